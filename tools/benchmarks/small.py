"""The default probe on cuts of six tasks, against logistic regression on the same rows."""

import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import morphstore
from benchmarks.timing import DISTIL, Options, show
from morphstore.probes.small import PAPER_TRAIN
from morphstore.run.rows.rowset import RowSet
from morphstore.study.grid import Grid, load_grids
from morphstore.study.loading import load_study
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS, Task

_TASKS = (
    "case_noun/German",
    "case_noun/Hungarian",
    "case_noun/Russian",
    "gender_noun/Swedish",
    "number_noun/English",
    "tense_verb/Polish",
)
_MODELS = (DISTIL, "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
_SIZES = (30, 60, 200, 600)

Places = NDArray[np.intp]


def measure(options: Options) -> None:
    tasks, cuts, steps = [options.tasks / name for name in _TASKS], [], []
    for folder, model in product(tasks, _MODELS):
        flags = {"model": model, "store": options.store, "device": "cpu"}
        sizes = [PAPER_TRAIN - 1, PAPER_TRAIN]
        curve = morphstore.sweep(folder, train_size=sizes, **flags).groupby("train_size")
        steps.append(100 * curve["test_accuracy"].mean().diff().iloc[-1])
        study = load_study(folder, flags)
        (grid,) = load_grids(study, study.open_store())
        rows = _rows(grid)
        for ratio, size in product((1, 9), _SIZES):
            splits = _cut(grid.task, size, ratio)
            scores = {
                p: _probe(grid.task, splits, flags | {"protocol": p}) for p in ("auto", "paper")
            }
            baseline = _regression(rows, grid.task.labels, splits)
            cuts.append({"ratio": ratio, "size": size, **scores, "baseline": baseline})
    for _, own in pd.DataFrame(cuts).groupby(["ratio", "size"]):
        mean, worst = own.mean(), (own["auto"] - own["baseline"]).min()
        note = f"regression {mean['baseline']:.1f}, worst {worst:+.1f}; paper {mean['paper']:.1f}"
        show(f"{mean['size']:.0f} examples, {mean['ratio']:.0f}:1", f"{mean['auto']:.1f}", note)
    note = f"tasks from {min(steps):+.1f} to {max(steps):+.1f}"
    show(f"From {sizes[0]:,} to {sizes[1]:,}", f"{np.mean(steps):+.1f}", note)


def _cut(task: Task, size: int, ratio: int) -> list[Places]:
    """Every other class is `ratio` times as frequent in train and in dev. Test stays whole."""

    def first(count: int, split: Places, offset: float) -> Places:
        split = np.random.default_rng(0).permutation(split)
        labels = pd.Series(task.labels[split])
        ranks = labels.groupby(labels).cumcount().to_numpy()
        turns = (ranks + offset) / np.where(labels % 2, 1, ratio)
        return np.sort(split[np.argsort(turns, kind="stable")[:count]])

    train, dev, test = task.splits()
    return [first(size, train, 0), first(size // 10, dev, 0.5), test]  # train has every class


def _probe(task: Task, splits: list[Places], flags: dict[str, Any]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        for name, places in zip(SPLITS, splits, strict=True):
            write_examples(Path(folder, f"{name}.tsv"), [task.examples[n] for n in places])
        return float(100 * morphstore.sweep(folder, **flags)["test_accuracy"].mean())


def _rows(grid: Grid) -> NDArray[np.float32]:
    model, view = grid.learner.model, grid.conditions[0].view
    assert model is not None
    rowset = RowSet.of(grid.task, model.encoder, {view: len(grid.task.train)})
    rows = np.full((len(rowset.keys), len(model.layers), model.encoder.dim), np.nan, np.float32)
    for members, own in rowset.read(grid.study.open_store(), model.layers, np.arange(len(rowset))):
        rows[members] = own.values * own.scales[:, :, None]
    return rows[rowset.rows[view]]


def _regression(
    rows: NDArray[np.float32], labels: NDArray[np.int32], splits: list[Places]
) -> float:
    """On the mean of the standardised layers, standardised again."""
    train, _, test = splits

    def standardised(values: NDArray[np.float32]) -> NDArray[np.float32]:
        flat = values.reshape(len(values), -1)
        return np.asarray(StandardScaler().fit(flat[train]).transform(flat)).reshape(values.shape)

    inputs = standardised(standardised(rows).mean(axis=1))
    fitted = LogisticRegression(max_iter=1000).fit(inputs[train], labels[train])
    return float(100 * fitted.score(inputs[test], labels[test]))
