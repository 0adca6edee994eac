import numpy as np
import pandas as pd
import pytest
from scipy import stats

from morphstore.analysis import comparison
from morphstore.analysis.scores import GROUPS
from morphstore.intervals.conditions import Tally


def scores(tasks, lead=0.0, seeds=10):
    """Two models, each with sentences of its own that it finds hard whatever the seed."""
    chance, rows = np.random.default_rng(0), []
    for task in range(tasks):
        shared = chance.normal(size=200)
        for model, skill in (("a", 1.5), ("b", 1.5 + lead)):
            correct = (
                shared + 0.7 * chance.normal(size=200) + 0.3 * chance.normal(size=(seeds, 200))
                < skill
            )
            about = dict.fromkeys(GROUPS, f"group {task // 8}") | {
                "task": f"t{task}",
                "model": model,
            }
            rows.append(
                about
                | {
                    "score": 100 * correct.mean(),
                    "train_size": 100,
                    "seed_scores": dict(enumerate(100 * correct.mean(axis=1))),
                }
                | {"tally": Tally.of(correct, np.ones(200), range(seeds))}
            )
    return pd.DataFrame(rows)


def test_under_the_null_one_test_in_twenty_finds_a_difference_but_the_seed_test_finds_many():
    tasks = comparison.corrected(comparison.model_pairs(scores(800), ["a"]), seed_test=True)
    low, high = stats.binom.interval(0.999, len(tasks), 0.05)
    assert low <= (tasks["p"] < 0.05).sum() <= high
    assert ((tasks["low"] > 0) | (tasks["high"] < 0)).equals(tasks["p"] < 0.05)
    assert not (tasks["p_corrected"] < 0.05).any()
    assert (tasks["p_seeds"] < 0.05).mean() > 0.4


def test_a_real_lead_is_found_and_the_tests_are_scipy_s():
    rows = scores(40, lead=0.4)
    tasks = comparison.corrected(comparison.model_pairs(rows, ["a"]), seed_test=True)
    (overall,) = comparison.across_tasks(tasks).to_dict("records")
    a, b = (rows[rows["model"] == model] for model in "ab")
    by_language = (own.groupby("language")["score"].mean() for own in (b, a))
    assert overall["p"] == pytest.approx(stats.ttest_rel(*by_language).pvalue)
    assert (overall["tasks"], overall["languages"]) == (40, 5)
    assert overall["p"] < 1e-3 < overall["low"]
    assert overall["won"] == (b["score"].to_numpy() > a["score"].to_numpy()).sum()
    assert overall["clearly_won"] == (tasks["p"] < 0.05 / 40).sum() > 0
    first = [list(own["seed_scores"].iloc[0].values()) for own in (b, a)]
    assert tasks["p_seeds"][0] == pytest.approx(stats.ttest_rel(*first).pvalue)


def test_a_model_ties_with_its_copy_and_two_models_are_compared_once():
    rows = scores(3).query("model == 'a'")
    tasks = comparison.between_models(pd.concat([rows, rows.assign(model="copy")]), ["a", "copy"])
    (overall,) = comparison.across_tasks(tasks).to_dict("records")
    assert (overall["model"], overall["tied"], overall["p"]) == ("copy", 3, 1)
    assert overall["low"] < -1 < 1 < overall["high"]
