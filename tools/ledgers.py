"""Generated tasks, models and results: a ledger of any size, with no encoding and no training."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from morphstore import hashing
from morphstore.learners.conditions import Condition
from morphstore.learners.entries import entry_of
from morphstore.learners.learner import scored
from morphstore.learners.majority import MajorityLearner, majority_result
from morphstore.query import best
from morphstore.run.executors.here import register
from morphstore.run.plan import Work
from morphstore.store.root import Store
from morphstore.study import recorded
from morphstore.study.grid import Grid, load_grids
from morphstore.study.loading import StudySource, load_study
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS

Accuracy = Callable[[Grid, Condition], float]

LETTERS = "aeiouklmnprstvázőšя"


def write_task(
    folder: Path, sizes: tuple[int, int, int] = (2000, 200, 200), classes: int = 4
) -> Path:
    """As in the first paper's tasks, a sentence has 3 to 40 words, which follow Zipf's law."""
    chance = _chance(folder.parts[-2:])
    spellings = chance.choice(list(LETTERS), (8000, 12))
    lengths = np.minimum(2 + np.arange(8000) // 20, chance.integers(4, 13, 8000))
    words = np.array(["".join(s[:n]) for s, n in zip(spellings, lengths, strict=True)], object)
    folder.mkdir(parents=True)
    for split, size in zip(SPLITS, sizes, strict=True):
        drawn = words[chance.zipf(1.15, (size, 40)) % len(words)]
        counts = chance.integers(3, 41, size)
        examples = (
            Example(tuple(drawn[i, :count]), int(chance.integers(count)), f"L{i % classes}")
            for i, count in enumerate(counts)
        )
        write_examples(folder / f"{split}.tsv", examples)
    return folder


def write_model(folder: Path, layers: int = 12) -> Path:
    """Only the shape, which is all that results need."""
    from transformers import BertConfig

    config = BertConfig(num_hidden_layers=layers)
    config.update({"name": folder.name})  # so that two models of one shape differ
    config.save_pretrained(folder)
    return folder


def fill(source: StudySource, accuracy: Accuracy, /, **flags: Any) -> None:
    """Add what `sweep` would, with each probe right about as often as `accuracy` says."""
    study = load_study(source, {"precision": "float32", **flags})
    store = Store(study.store)
    for grid in load_grids(study, store):
        register(Work(grid.task, grid.label, grid.learner, ()), store)
        recorded.note([grid], store)
        for _ in range(len(grid.undecided)):
            for trial in best.trials([best.decide(grid, store)], 1):
                _add(trial, accuracy, store)
        _add(best.decide(grid, store), accuracy, store)
        store.ledger.compact(grid.task.digest)


def _add(grid: Grid, accuracy: Accuracy, store: Store) -> None:
    """An example is as hard for every model and condition, give or take each probe's luck."""
    from scipy.special import ndtri

    task, labels = grid.task, grid.task.test_labels
    hardness = _chance(task.digest).normal(size=len(labels))
    dev_hardness = _chance([task.digest, "dev"]).normal(size=len(task.dev))
    entries = []
    for key, condition in grid.keys.items():
        chance = _chance(key)
        if isinstance(grid.learner, MajorityLearner):
            result = majority_result(task, condition.train_size)
        else:
            skill = ndtri(accuracy(grid, condition))
            right = _is_right(hardness, skill, chance)
            dev = _is_right(dev_hardness, skill, _chance([key, "dev"]))
            wrong = (labels + chance.integers(1, len(task.classes), len(labels))) % len(
                task.classes
            )
            predictions = np.where(right, labels, wrong).astype(np.int32)
            need = grid.learner.need(condition)
            weights = _weights(len(need.layers), chance) if need else None
            facts: dict[str, Any] = {
                "epochs": 20,
                "best_epoch": 15,
                "backend": "cpu",
                "build": "avx2",
            }
            facts |= {"layer_weights": weights, "seconds": 300.0 if condition.optimizer else 0.1}
            result = scored(task.metric, float(dev.mean()), predictions, **facts)
        entries.append(entry_of(task, grid.learner, condition, result))
    store.ledger.add(task.digest, entries)


def _is_right(hardness: np.ndarray, skill: float, chance: np.random.Generator) -> np.ndarray:
    return np.asarray(0.8 * hardness + 0.6 * chance.normal(size=len(hardness)) < skill)


def _weights(layers: int, chance: np.random.Generator) -> list[float]:
    """The last layer but one weighs most."""
    return list(chance.dirichlet([150 if n == layers - 2 else 100 for n in range(layers)]))


def _chance(seed: object) -> np.random.Generator:
    return np.random.default_rng(int(hashing.digest(seed), 16))
