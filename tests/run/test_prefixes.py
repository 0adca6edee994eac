"""A causal model's views share their prefixes, however their rows are supplied."""

import random

import pytest
from support import models, stores

import morphstore
from morphstore.encoders import tree
from morphstore.encoders.forward import Encoder
from morphstore.run import plan, sweep
from morphstore.run.rows import extraction
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples

EXAMPLES = 24


@pytest.fixture(scope="module")
def game(tmp_path_factory):
    """Its sentences are long, so that a prefix which ran twice would show."""
    chance = random.Random(0)
    examples = [Example(tuple(chance.choices("abcdefgh", k=14)), 12, y) for y in "xy" * 12]
    folder = tmp_path_factory.mktemp("long")
    for split, own in {
        "train": examples[:16],
        "dev": examples[16:20],
        "test": examples[20:],
    }.items():
        write_examples(folder / f"{split}.tsv", own)
    return {
        "tasks": folder,
        "model": models.save_gpt2(tmp_path_factory.mktemp("gpt2")),
        "precision": "float32",
        "shapley": "window:2",
    }


class Tokens:
    def __init__(self):
        self.run, self.sentences = 0, []

    @property
    def distinct(self):
        return len({own[:end] for own in self.sentences for end in range(1, len(own) + 1)})


@pytest.fixture
def tokens(monkeypatch):
    """Those that pass a network's embeddings, and the sentences that are asked for."""
    counts, read = Tokens(), Encoder.read

    def count(_, given):
        counts.run += given[0].numel()

    def spy(self, aligned, depth):
        for row, end in enumerate(aligned.positions + aligned.lengths):
            counts.sentences.append(tuple(aligned.ids.line(row)[:end]))
        with self.layers.network.wte.register_forward_pre_hook(count):
            yield from read(self, aligned, depth)

    monkeypatch.setattr(Encoder, "read", spy)
    monkeypatch.setattr("morphstore.encoders.forward._CPU_BATCH_TOKENS", 10_000)
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 1)  # a unit for each view
    return counts


def swept(game, **flags):
    flags = game | {"seeds": 1, "max_epochs": 2, "protocol": "paper", "threads": 1} | flags
    return morphstore.sweep(flags.pop("tasks"), **flags)


def extracted(game):
    flags = game | {"threads": 1}
    return morphstore.extract(flags.pop("tasks"), **flags)


@pytest.mark.parametrize("flags", [{}, {"extract": "stream"}, {"disk_budget": "5kB"}])
def test_each_distinct_prefix_runs_once(game, flags, tokens, monkeypatch):
    table = swept(game, **flags)
    assert tokens.run == tokens.distinct < sum(map(len, tokens.sentences)) / 3
    monkeypatch.setattr(tree, "_FAMILIES", ())
    stores.assert_alike(table, swept(game, store="plain"))


def test_a_disk_budget_still_stores_the_unperturbed_rows(game):
    rows = swept(game, dry_run=True).iloc[0]
    swept(game, disk_budget="5kB")
    left = swept(game, seeds=2, lr=0.5, dry_run=True)["rows_to_encode"][0]
    assert rows["rows"] - left == 5000 // (rows["disk_bytes"] // rows["rows"]) > EXAMPLES
    assert not swept(game, shapley=None, lr=0.5, dry_run=True)["rows_to_encode"][0]


def test_small_slabs_repeat_little(game, tokens, monkeypatch):
    monkeypatch.setattr(extraction, "_SLAB_ROWS", EXAMPLES // 3)
    extracted(game)
    assert tokens.distinct < tokens.run < 1.15 * tokens.distinct


def test_two_workers_halves_share_no_long_prefix(game, tokens, monkeypatch):
    run = sweep.run_here
    monkeypatch.setattr(sweep, "run_here", lambda works, *rest: run(plan.halves(*works), *rest))
    extracted(game)
    assert tokens.distinct < tokens.run < 1.01 * tokens.distinct
