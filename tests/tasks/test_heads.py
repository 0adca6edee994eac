import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csgraph
from scipy.stats import spearmanr
from support.trees import random_heads

from morphstore.errors import InputError
from morphstore.store.root import Store
from morphstore.tasks import graphs
from morphstore.tasks.examples import Example
from morphstore.tasks.heads import NO_HEAD, Attachment, Forest, head_tag
from morphstore.tasks.read.folders import find_groups
from morphstore.tasks.stored import find_stored, store_task
from morphstore.tasks.task import Task

TREES = [random_heads(size, random.Random(n)) for n, size in enumerate([1, 2, 5, 5, 9, 30, 60])]
GOOD = "She\thead:2\nsees\thead:0\nit\thead:2\n.\thead:2:punct\n\n"


def forest_of(trees, punctuation=()):
    return Forest.of(
        [
            Example(("w",) * len(heads), word, head_tag(head, word in punctuation))
            for heads in trees
            for word, head in enumerate(heads)
        ]
    )


def edges_of(heads):
    return {frozenset(pair) for pair in enumerate(heads) if pair[1] >= 0}


@pytest.mark.parametrize("heads", TREES)
def test_distances_depths_and_spanning_trees_are_scipys(heads):
    size, root = len(heads), heads.index(-1)
    joined = np.equal.outer(heads, range(size))
    paths = csgraph.shortest_path(joined, directed=False)
    assert np.array_equal(graphs.distances(heads), paths)
    assert np.array_equal(graphs.depths(heads), paths[root])
    assert graphs.spanning_tree(paths, root).tolist() == heads
    lengths = np.random.default_rng(size).random((size, size))
    lengths += lengths.T
    theirs = set(map(frozenset, np.argwhere(csgraph.minimum_spanning_tree(lengths)).tolist()))
    assert edges_of(graphs.spanning_tree(lengths, root).tolist()) == theirs


def test_the_correlation_is_a_mean_over_lengths_from_5_to_50():
    forest, draw = forest_of(TREES), np.random.default_rng(0)
    predicted = [(own + draw.normal(size=own.shape)).round() for own in forest.distances]
    each = [
        np.mean([spearmanr(a, b).statistic for a, b in zip(*pair, strict=True)])
        for pair in list(zip(predicted, forest.distances, strict=True))[2:6]
    ]
    assert forest.correlation(predicted) == pytest.approx(np.mean([np.mean(each[:2]), *each[2:]]))
    assert np.isnan(forest_of(TREES[:2]).correlation(predicted[:2]))


def test_uuas_ignores_direction_and_punctuation():
    forest = forest_of([[1, -1, 1, 2, 1], [-1, 0]], punctuation=[4])
    guess = np.array([-1, 0, 0, 2, NO_HEAD, -1, 0])
    metric = Attachment(forest)
    assert metric.scores(guess) == {"test_uuas": 3 / 4, "test_root": 1 / 2}
    shown = metric.shown(np.array([guess, guess, forest.heads]))
    assert shown["prediction"].tolist()[:5] == ["head:0", "head:1", "head:1", "head:3", None]
    np.testing.assert_allclose(shown["correct"], [1, np.nan, 1 / 3, 1, np.nan, np.nan, 1])


def test_a_chain_and_a_spanning_tree_pass_over_punctuation():
    forest = forest_of([[-1, 0, 0, 0], [-1, 0], [2, 2, -1]], punctuation=[1])
    no = NO_HEAD
    assert forest.chain(False).tolist() == [-1, no, 0, 2, -1, no, -1, no, 0]
    assert forest.chain(True).tolist() == [2, no, 3, -1, -1, no, 2, no, -1]
    apart = [np.abs(forest.positions[s, None] - forest.positions[s]) for s in forest.sentences]
    assert np.array_equal(forest.parsed(apart, -forest.positions), forest.chain(True))


def read(test=GOOD, dev=GOOD):
    shutil.rmtree("own", ignore_errors=True)
    Path("own").mkdir()
    train = "".join(GOOD.replace("it", f"thing{n}") for n in range(20))
    for split, text in {"train": train, "dev": dev, "test": test}.items():
        if text:
            Path(f"own/{split}.tsv").write_text(text)
    return find_groups([[Path("own")]])[0][0].read()


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("a\thead:0\nb\thead:3\nc\thead:2\n", ":7: the heads go round in a cycle, 2 -> 3 -> 2"),
        ("a\thead:1\n", ":6: the sentence has no root, and word 1 is its own head"),
        ("a\thead:0\nb\thead:7\n", ":7: the head is 7, but the sentence has 2 words"),
        ("a\thead:0\nb\thead:0\n", ":7: word 2 is a second root"),
        ("a\thead:0\nb\thed:1\n", ":7: 'hed:1' names no head"),
        ("a\thead:0\nb\t_\n", ":7: '_' names no head"),
    ],
)
def test_a_faulty_tree_gets_its_file_line_and_cause(sentence, message):
    with pytest.raises(InputError, match=f"test.tsv{message}"):
        read(GOOD + sentence)


def test_a_stored_task_is_one_of_trees_only_if_it_was_read_as_one():
    """0.1.0 took any such tags for classes, even with a cycle."""
    task, store = read(), Store(Path("store"))
    store.create()
    for own in (task, Task("tags", task.train, task.dev, task.test, tagging=True)):
        store_task(own, store.catalog)
    (found,) = find_stored([[Path("stored:")]], store, ())
    assert {own.name: own.read().metric.name for own in found} == {
        "own": "UUAS",
        "tags": "accuracy",
    }


def test_a_split_must_have_an_edge_to_score():
    with pytest.raises(InputError, match=r"test\.tsv: no tree of test joins two words"):
        read("Yes\thead:0\n!\thead:1:punct\n")


def test_dev_and_train_sizes_are_drawn_in_whole_sentences(notices):
    task = read(GOOD + "".join(f"w\thead:{n}\n" for n in range(9)), dev=None)
    assert task.is_tree
    assert [len(forest.sentences) for forest in task.forests] == [18, 2, 2]
    assert "WARNING" not in notices.text
    sentences = task.splits(10)[0] // 4
    assert sorted(np.bincount(sentences)[np.unique(sentences)]) == [2, 4, 4]
    assert set(task.splits(6)[0]) < set(task.splits(10)[0])
