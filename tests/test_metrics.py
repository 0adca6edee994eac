import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from seqeval import metrics as seqeval

from morphstore import metrics


def test_macro_f1_averages_the_classes_that_occur():
    labels, predictions = np.array([0, 0, 0, 3]), np.array([0, 0, 1, 3])
    assert metrics.macro_f1(labels, predictions) == pytest.approx((0.8 + 0 + 1) / 3)
    assert metrics.accuracy(labels, predictions) == 0.75


def test_no_label_is_a_miss_and_no_class():
    labels, predictions = np.array([0, 0, 1, 1]), np.array([0, -1, 1, 1])
    assert metrics.macro_f1(labels, predictions) == pytest.approx((2 / 3 + 1) / 2)
    assert metrics.accuracy(labels, predictions) == 0.75
    assert metrics.macro_f1(labels, np.full(4, metrics.NO_LABEL)) == 0


def entity_scores(tags, labels, predictions, follows):
    scores = metrics.EntityF1(labels, tags, follows).scores(predictions)
    return [scores[f"test_{name}"] for name in ("precision", "recall", "f1")]


def test_no_label_is_outside_every_entity():
    labels, predictions = np.array([1, 0, 1]), np.array([1, -1, -1])
    scores = entity_scores(["O", "S-PER"], labels, predictions, np.ones(3, bool))
    assert scores == pytest.approx((1, 1 / 2, 2 / 3))


def tagged(tags):
    pairs = st.tuples(st.sampled_from(tags), st.sampled_from(tags))
    return st.lists(st.lists(pairs, min_size=1, max_size=8), min_size=1, max_size=6)


SCHEMES = [
    ["O", *(f"{prefix}-{kind}" for prefix in prefixes for kind in ("PER", "WORK-OF-ART"))]
    for prefixes in ("BI", "BIES")
]


@settings(max_examples=300)
@given(st.sampled_from([*SCHEMES, list("OBIES")]).flatmap(tagged))
def test_entity_scores_agree_with_seqeval_on_any_sequence(sentences):
    true, predicted = ([[pair[i] for pair in s] for s in sentences] for i in (0, 1))
    tags, numbers = np.unique([pair for s in sentences for pair in s], return_inverse=True)
    follows = np.array([i > 0 for s in sentences for i in range(len(s))])
    scorers = seqeval.precision_score, seqeval.recall_score, seqeval.f1_score
    wanted = [score(true, predicted, zero_division=0) for score in scorers]
    for names in (str.maketrans("", ""), str.maketrans("S", "1"), str.maketrans("SE", "UL")):
        renamed = [tag[0].translate(names) + tag[1:] for tag in tags]
        got = entity_scores(renamed, *numbers.reshape(-1, 2).T, follows)
        assert got == pytest.approx(wanted)


def test_parts_of_speech_are_no_entity_tags():
    assert metrics.are_entity_tags(["1-LOC", "B-ORG", "O"])
    assert not metrics.are_entity_tags(["NOUN", "O"])
    assert not metrics.are_entity_tags(["E", "I", "S"])


def test_a_metric_s_parts_give_the_score_of_any_of_the_examples():
    labels, lines = np.array([1, 2, 0, 1]), np.array([[1, 2, 1, 0], [1, 1, 0, 1]])
    entities = metrics.EntityF1(labels, ["O", "B-X", "I-X"], np.ones(4, bool))
    for metric, whole, first in [
        (metrics.Accuracy(labels), [2 / 4, 3 / 4], [1, 1 / 2]),
        (entities, [2 / 4, 2 / 5], [1, 0]),
    ]:
        hits, totals = np.broadcast_arrays(*metric.parts(lines))
        assert hits.sum(1) / totals.sum(1) == pytest.approx(whole)
        assert hits[:, :2].sum(1) / totals[:, :2].sum(1) == pytest.approx(first)
        assert [metric.scores(line)[metric.column] for line in lines] == pytest.approx(whole)
    assert entities.scores(lines[1]) == pytest.approx(
        {"test_accuracy": 3 / 4, "test_f1": 2 / 5, "test_precision": 1 / 3, "test_recall": 1 / 2}
    )


@pytest.mark.parametrize("levels", [3, 1000])
def test_a_correlation_s_parts_say_how_an_example_that_counted_twice_would_move_it(levels):
    chance = np.random.default_rng(levels)
    values = chance.integers(levels, size=30).astype(float)
    answers = (values / levels + chance.normal(0, 0.3, 30)).round(1)
    hits, totals = metrics.Correlation(values).parts(answers[None])
    score = stats.spearmanr(values, answers)[0]
    assert hits.sum() / totals.sum() == pytest.approx(score)
    for example in range(0, 30, 6):
        more = np.append(np.tile(np.arange(30), 200), example)
        moved = stats.spearmanr(values[more], answers[more])[0] - score
        assert hits[0, example] - score == pytest.approx(len(more) * moved, abs=0.005)


def test_the_worst_predicted_numbers_come_first_and_a_constant_has_no_correlation():
    metric = metrics.Correlation(np.array([1.0, 2, 3, 6]))
    assert metric.mistakes(np.array([2.0, 2, -1, 8])).tolist() == [2, 3, 0]
    assert set(metric.scores(np.full(4, 3.0)).values()) == {0}
