"""Probes on people's own activations, with no task file and no store."""

from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from morphstore import progress
from morphstore.errors import InputError
from morphstore.learners.conditions import BEST
from morphstore.learners.heads import training_of
from morphstore.learners.learner import Learner
from morphstore.learners.probe import SPEC_SETTINGS, result_of
from morphstore.metrics import Metric, of_labels
from morphstore.probes import small
from morphstore.probes.backends import Choice, choose_backend
from morphstore.probes.cpu import CpuBackend
from morphstore.probes.scaling import Floats, standardize
from morphstore.probes.spec import (
    HEADS,
    Backend,
    Outcome,
    Pool,
    Probe,
    ProbeSpec,
    Split,
    expand_layers,
    layers_read,
)
from morphstore.query.tables import RARELY_VARIED, Row, frame
from morphstore.store.rows import Rows
from morphstore.study.loading import validate
from morphstore.study.settings import ProbeSettings
from morphstore.tasks.task import SPLITS

# The most in the papers' tasks. With more, 50 hidden units lose what a linear classifier finds: up
# to 45 points at 500 classes. One matrix has further to go than two, so it takes larger steps.
_MOST_CLASSES = 18
_MANY_CLASSES: dict[str, Any] = {"head": "linear", "lr": 0.01}
_FACTS = ("epochs", "backend", "layer_weights")


def train_probes(
    rows: ArrayLike, labels: ArrayLike, split: ArrayLike, *, numeric: bool = False, **settings: Any
) -> pd.DataFrame:
    """Train probes on an array of shape (rows, layers, dim), and return a row per probe.

    `labels` and `split` have an entry for each row, and a split is "train", "dev" or "test".
    The settings are the keywords `layers`, `head`, `seeds`, `dropout`, `lr`, `batch_size`,
    `max_epochs`, `protocol`, `backend`, `device` and `threads` of `sweep`. Beside the scores come
    `layer_weights` and each test row's label in `predictions`.

    Each feature is standardised by the train rows, into a float16 copy. With more than 18 classes
    the default head is `linear`. `protocol="paper"` does neither.

    With `numeric=True` the labels are numbers to predict, and the head is `ridge`.
    """
    chosen = validate(ProbeSettings, settings, {name: name for name in settings})
    array = _checked_rows(rows)
    count, depth, _ = array.shape
    classes, splits = _checked_splits(np.asarray(labels), np.asarray(split), count, numeric)
    train, dev, test = splits
    metric = of_labels(test.labels)
    if chosen.protocol == "auto" and len(classes) > _MOST_CLASSES and "head" not in settings:
        chosen = validate(ProbeSettings, _MANY_CLASSES | settings)

    table = _conditions(chosen, metric, depth)
    is_small = small.applies(chosen.protocol, len(train.rows), len(dev.rows))
    probes = [Probe(_spec(row, depth), len(classes), train, dev, test) for row in table]
    probes = [small.in_one_run(p) if is_small and p.spec.head in HEADS else p for p in probes]
    heads = dict.fromkeys(probe.spec.head for probe in probes)
    prepared = _pool(array, train, chosen) if heads.keys() & HEADS else Pool(array)
    choices = {head: _choice(chosen, head, prepared) for head in heads}

    with progress.bar("Training probes", len(probes)) as advance:

        def finished(backend: Backend, members: list[int], member: int, outcome: Outcome) -> None:
            index = members[member]
            result = result_of(probes[index], outcome, backend)
            table[index] |= {**result.metrics, **{name: getattr(result, name) for name in _FACTS}}
            answers = result.predictions
            table[index]["predictions"] = answers if numeric else classes[answers]
            advance(1)

        for choice in dict.fromkeys(choices.values()):
            if choice.notice:
                progress.log.warning(choice.notice)
            members = [i for i, probe in enumerate(probes) if choices[probe.spec.head] == choice]
            # Ridge standardises for itself, and rounds nothing.
            pool = prepared if probes[members[0]].spec.head in HEADS else Pool(array)
            report = partial(finished, choice.backend, members)
            choice.backend.train(pool, [probes[i] for i in members], report)
    trained, asked = pd.DataFrame(table), chosen.values("layers")
    if BEST in asked:
        wanted = [x for own in asked if own != BEST for x in expand_layers(own, range(depth))]
        parts = [trained[trained["layers"].isin(wanted)], _best(trained, str(metric.dev_column))]
        trained = pd.concat(parts, ignore_index=True)
    return frame(trained.astype({"layers": str}), unless_constant=RARELY_VARIED)


def _conditions(chosen: ProbeSettings, metric: Metric, depth: int) -> list[Row]:
    """Each probe's settings, with None for those that its head has no use for."""
    asked: list[Any] = ["each" if own == BEST else own for own in chosen.values("layers")]
    usual = {**Learner.defaults, **metric.defaults}
    lists = {
        "layers": chain(*(expand_layers(own, range(depth)) for own in asked)),
        **{name: chosen.values(name, usual) for name in SPEC_SETTINGS},
        "seed": chosen.seed_range,
    }
    rows = {}
    for values in product(*lists.values()):
        row: Row = dict(zip(lists, values, strict=True))
        training = training_of(row["head"])
        if metric.predicts not in training.predicts:
            raise InputError(
                f"head: {row['head']} predicts {' or '.join(training.predicts)}, and these labels "
                f"are {metric.predicts}. Leave out head=."
            )
        row |= dict.fromkeys([*training.ignores, *["seed"] * (not training.seeded)])
        rows[tuple(row.values())] = row
    return list(rows.values())


def _spec(row: Row, depth: int) -> ProbeSpec:
    given = {name: value for name, value in row.items() if value is not None}
    layers = given.pop("layers")
    return ProbeSpec(layers_read(layers, range(depth)), layers == "concat", **given)


def _best(trained: pd.DataFrame, score: str) -> pd.DataFrame:
    """For each setting, the probes of the lowest layer with the best mean dev score."""
    single = trained[~trained["layers"].isin(["mix", "concat"])].sort_values(
        "layers", kind="stable"
    )
    settings = single.groupby(SPEC_SETTINGS, dropna=False).ngroup()
    # Rounded, so that the order of a sum decides no tie.
    means = single[score].groupby([settings, single["layers"]]).transform("mean").round(12)
    winners = single["layers"][means.groupby(settings).transform("idxmax")].to_numpy()
    best = single[single["layers"] == winners]
    return best.assign(best_layer=best["layers"], layers=BEST)


def _pool(array: Floats, train: Split, chosen: ProbeSettings) -> Pool:
    """Other tools' activations are not centred, and their layers and features differ in size."""
    if chosen.protocol == "paper":
        dtype = np.float16 if array.dtype == np.float16 else np.float32
        return Pool(np.require(array, dtype, ["CONTIGUOUS", "ALIGNED"]))
    scores = Rows.empty(len(array), array.shape[1], array.shape[2]).values
    standardize(Pool(array), np.arange(len(array)), train.rows, scores, chosen.threads)
    return Pool(scores)


def _choice(chosen: ProbeSettings, head: str, pool: Pool) -> Choice:
    choice = choose_backend(chosen.backend, chosen.device, chosen.threads, head)
    backend = choice.backend
    # A GPU holds the whole array in float16, and the kernel needs some room beside it.
    too_large = backend.name == "cuda" and 2.5 * pool.values.size > backend.free_memory()
    if too_large and chosen.backend == "auto":
        notice = "Training on the CPU: the rows do not fit the GPU."
        return Choice(CpuBackend(chosen.threads), notice)
    return choice


def _checked_rows(rows: ArrayLike) -> Floats:
    try:
        array = np.asarray(rows)
        array = array if array.dtype.kind == "f" else array.astype(float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"rows: this is not an array of numbers ({error}). "
            "Pass a NumPy array, or a tensor as tensor.detach().float().cpu()."
        ) from error
    if array.ndim != 3 or array.size == 0:
        raise InputError(
            f"rows: the shape is {array.shape}, and must be (rows, layers, dim) with none empty. "
            "For one layer, pass rows[:, None]."
        )
    for index, row in enumerate(array):
        if not (np.abs(row) <= np.finfo(np.float32).max).all():
            raise InputError(f"rows: row {index} has a NaN or an infinity. Correct or drop it.")
    return array


def _checked_splits(
    labels: NDArray[Any], split: NDArray[Any], count: int, numeric: bool
) -> tuple[NDArray[Any], list[Split]]:
    """The classes, of which numbers have none, and the splits."""
    for name, values in (("labels", labels), ("split", split)):
        if values.shape != (count,):
            raise InputError(
                f"{name}: the shape is {values.shape}. Give one for each of {count} rows."
            )
        if pd.isna(values).any():
            raise InputError(
                f"{name}: row {pd.isna(values).argmax()} has none. Give one, or drop it."
            )
    if set(split.tolist()) != set(SPLITS):
        found = ", ".join(sorted(map(repr, set(split.tolist())))[:10])
        raise InputError(
            f"split: it has {found}. Use each of 'train', 'dev' and 'test', and no other."
        )
    members = [np.flatnonzero(split == name).astype(np.int32) for name in SPLITS]
    classes, targets = (_checked_values if numeric else _checked_classes)(labels, members[0])
    return classes, [Split(own, targets[own]) for own in members]


def _checked_values(labels: NDArray[Any], train: NDArray[np.int32]) -> tuple[NDArray[Any], ...]:
    values = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").to_numpy(float)
    if not (finite := np.isfinite(values)).all():
        raise InputError(
            f"labels: row {finite.argmin()} has {labels.tolist()[finite.argmin()]!r}, not a finite "
            "number. Correct or drop it."
        )
    if not np.ptp(values[train]):
        raise InputError("labels: train's are all the same. A probe needs at least two values.")
    return np.zeros(0), values


def _checked_classes(labels: NDArray[Any], train: NDArray[np.int32]) -> tuple[NDArray[Any], ...]:
    numbers, classes = pd.factorize(labels, sort=True)
    if unseen := np.setdiff1d(numbers, numbers[train]).tolist():
        hint = " To predict a number, give numeric=True." * (labels.dtype.kind in "fiu")
        raise InputError(
            f"labels: {classes.tolist()[unseen[0]]!r} is in no train row. "
            f"Drop its rows, or add some to train.{hint}"
        )
    if len(classes) < 2:
        raise InputError("labels: they are all the same. A probe needs at least two classes.")
    return classes, numbers.astype(np.int32)
