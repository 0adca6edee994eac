import random
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from support.tasks import find_tasks

from morphstore import hashing, rng
from morphstore.run.rows.rowset import RowSet
from morphstore.store.catalog import EncoderRecord
from morphstore.store.rows import distinct
from morphstore.tasks.examples import Example, PlainExamples
from morphstore.tasks.task import Task
from morphstore.views.keys import RowKeys, View
from morphstore.views.perturbations import masking, parse
from morphstore.views.sharing import sharing_of

WINDOW = [masking(kept) for kept in product([False, True], repeat=5)]
OTHERS = list(map(parse, ["permute", "shuffle", "l3"]))
VIEWS = [View(*own) for own in product([*WINDOW, *OTHERS], ["first", "last"])]


def write_task(folder):
    """Of so few words that examples share rows once some are masked."""
    folder.mkdir()
    draws = iter(rng.permutation(1, 5000).tolist())
    for split, size in (("train", 120), ("dev", 30), ("test", 30)):
        lines = []
        for n in range(size):
            words = [["a", "bär", "ő"][next(draws) % 3] for _ in range(1 + next(draws) % 7)]
            words[index := next(draws) % len(words)] = target = f"{split}{n % 20}"
            lines.append(f"{' '.join(words)}\t{target}\t{index}\t{'xy'[n % 2]}\n")
        (folder / f"{split}.tsv").write_text("".join(dict.fromkeys(lines)), "utf-8")
    return folder


def digest(rowset):
    arrays = rowset.keys, rowset.sentences, rowset.first_view, rowset.first_read
    return hashing.digest([array.tolist() for array in (*arrays, *rowset.rows.values())])


@pytest.mark.parametrize(
    ("causal", "size", "pinned"),
    [
        (False, 120, (3610, "e7bfbb4b4a9ed51c583a3d82fe17e0dc")),
        (True, 120, (1264, "fcdba58f4d37f00c52b8a549ce32e03b")),
        (False, 20, (1644, "63ce3eb9724dcf5098da4d8369d8be52")),
    ],
)
def test_keys_and_their_order_are_those_of_version_0_1_0(causal, size, pinned):
    plain = find_tasks([write_task(Path("task"))])[0].read()
    assert isinstance(plain.train, PlainExamples)
    for task in (plain, replace(plain, train=tuple(plain.train))):
        encoder = EncoderRecord({}, "", 1, 1, causal, 0)
        rowset = RowSet.of(task, encoder, dict.fromkeys(VIEWS, size))
        assert (len(rowset), digest(rowset)) == pinned


def random_example(chance):
    words = tuple(chance.choices("ab", k=chance.randint(1, 6)))
    masked = tuple(n for n in range(len(words)) if chance.random() < 0.1)
    return Example(words, chance.randrange(len(words)), "x", masked)


@pytest.mark.parametrize("causal", [False, True])
def test_comparing_sides_finds_the_rows_that_comparing_every_key_does(causal):
    chance = random.Random(0)
    for count in (1, 2, 5, 12, 40, 300):
        task = Task("", [random_example(chance) for _ in range(count)], (), ())
        keys, order = RowKeys(task, causal), np.arange(count)[::-1]
        views = chance.sample(VIEWS, len(VIEWS) - 3)
        wanted = distinct(np.concatenate([keys.of(view)[order] for view in views]))
        keys.of = None  # which only the slow way calls
        lots, sizes, numbered = sharing_of(keys, dict.fromkeys(views, order))
        assert all(map(np.array_equal, numbered(), wanted))
        rows = dict(zip(views, wanted[1].reshape(len(views), count), strict=True))
        assert all(sizes[lots[view]].sum() == count for view in views)
        for some in (chance.sample(views, n) for n in (1, 2, 9, len(views))):
            read = np.unique(np.concatenate([lots[view] for view in some]))
            assert sizes[read].sum() == len(np.unique([rows[view] for view in some]))
        assert sizes.sum() == len(wanted[0])
