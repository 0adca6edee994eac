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
from morphstore.learners.learner import Learner
from morphstore.learners.probe import SPEC_SETTINGS, result_of
from morphstore.probes import small
from morphstore.probes.backends import Choice, choose_backend
from morphstore.probes.cpu import CpuBackend
from morphstore.probes.scaling import Floats, standardize
from morphstore.probes.spec import (
    Backend,
    Outcome,
    Pool,
    Probe,
    ProbeSpec,
    Split,
    expand_layers,
    layers_read,
)
from morphstore.query.listing import SCORES
from morphstore.query.tables import RARELY_VARIED, frame
from morphstore.store.rows import Rows
from morphstore.study.loading import validate
from morphstore.study.settings import ProbeSettings
from morphstore.tasks.task import SPLITS

# The most in the papers' tasks. With more, 50 hidden units lose what a linear classifier finds: up
# to 45 points at 500 classes. One matrix has further to go than two, so it takes larger steps.
_MOST_CLASSES = 18
_MANY_CLASSES: dict[str, Any] = {"head": "linear", "lr": 0.01}


def train_probes(
    rows: ArrayLike, labels: ArrayLike, split: ArrayLike, **settings: Any
) -> pd.DataFrame:
    """Train probes on an array of shape (rows, layers, dim), and return a row per probe.

    `labels` and `split` have an entry for each row, and a split is "train", "dev" or "test".
    The settings are the keywords `layers`, `head`, `seeds`, `dropout`, `lr`, `batch_size`,
    `max_epochs`, `protocol`, `backend`, `device` and `threads` of `sweep`. Beside the scores come
    `layer_weights` and each test row's label in `predictions`.

    Each feature is standardised by the train rows, into a float16 copy. With more than 18 classes
    the default head is `linear`. `protocol="paper"` does neither.
    """
    chosen = validate(ProbeSettings, settings, {name: name for name in settings})
    array = _checked_rows(rows)
    count, depth, _ = array.shape
    classes, (train, dev, test) = _checked_splits(np.asarray(labels), np.asarray(split), count)
    pool = _pool(array, train, chosen)
    if chosen.protocol == "auto" and len(classes) > _MOST_CLASSES and "head" not in settings:
        chosen = validate(ProbeSettings, _MANY_CLASSES | settings)

    asked = chosen.values("layers")
    expanded = (expand_layers("each" if own == BEST else own, range(depth)) for own in asked)
    lists = {
        "layers": dict.fromkeys(chain(*expanded)),
        **{name: chosen.values(name) or [Learner.defaults[name]] for name in SPEC_SETTINGS},
        "seed": chosen.seed_range,
    }
    table: list[dict[str, Any]] = [
        dict(zip(lists, values, strict=True)) for values in product(*lists.values())
    ]
    specs = (
        {
            **row,
            "layers": layers_read(row["layers"], range(depth)),
            "concat": row["layers"] == "concat",
        }
        for row in table
    )
    probes = [Probe(ProbeSpec(**spec), len(classes), train, dev, test) for spec in specs]
    if small.applies(chosen.protocol, len(train.rows), len(dev.rows)):
        probes = list(map(small.in_one_run, probes))
    choices = {head: _choice(chosen, head, len(classes), pool) for head in chosen.values("head")}

    with progress.bar("Training probes", len(probes)) as advance:

        def finished(backend: Backend, members: list[int], member: int, outcome: Outcome) -> None:
            index = members[member]
            result = result_of(probes[index], outcome, backend)
            facts = {**vars(result), **result.metrics}
            table[index] |= {name: facts[name] for name in (*SCORES, "layer_weights")}
            table[index]["predictions"] = classes[result.predictions]
            advance(1)

        for choice in dict.fromkeys(choices.values()):
            if choice.notice:
                progress.log.warning(choice.notice)
            members = [i for i, probe in enumerate(probes) if choices[probe.spec.head] == choice]
            report = partial(finished, choice.backend, members)
            choice.backend.train(pool, [probes[i] for i in members], report)
    trained = pd.DataFrame(table)
    if BEST in asked:
        wanted = [x for own in asked if own != BEST for x in expand_layers(own, range(depth))]
        parts = [trained[trained["layers"].isin(wanted)], _best(trained, len(dev.rows))]
        trained = pd.concat(parts, ignore_index=True)
    return frame(trained.astype({"layers": str}), unless_constant=RARELY_VARIED)


def _best(trained: pd.DataFrame, dev: int) -> pd.DataFrame:
    """For each setting, the probes of the lowest layer with the most dev examples right."""
    single = trained[~trained["layers"].isin(["mix", "concat"])].sort_values(
        "layers", kind="stable"
    )
    hits = (
        (single["dev_accuracy"] * dev)
        .round()
        .groupby([single[n] for n in (*SPEC_SETTINGS, "layers")])
        .transform("sum")
    )
    winners = single.loc[hits.groupby([single[name] for name in SPEC_SETTINGS]).idxmax()]
    best = single.merge(winners[[*SPEC_SETTINGS, "layers"]])
    return best.assign(best_layer=best["layers"], layers=BEST)


def _pool(array: Floats, train: Split, chosen: ProbeSettings) -> Pool:
    """Other tools' activations are not centred, and their layers and features differ in size."""
    if chosen.protocol == "paper":
        dtype = np.float16 if array.dtype == np.float16 else np.float32
        return Pool(np.require(array, dtype, ["CONTIGUOUS", "ALIGNED"]))
    scores = Rows.empty(len(array), array.shape[1], array.shape[2]).values
    standardize(Pool(array), np.arange(len(array)), train.rows, scores, chosen.threads)
    return Pool(scores)


def _choice(chosen: ProbeSettings, head: str, classes: int, pool: Pool) -> Choice:
    choice = choose_backend(chosen.backend, classes, chosen.device, chosen.threads, head)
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
    labels: NDArray[Any], split: NDArray[Any], count: int
) -> tuple[NDArray[Any], list[Split]]:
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
    numbers, classes = pd.factorize(labels, sort=True)
    members = [np.flatnonzero(split == name) for name in SPLITS]
    if unseen := np.setdiff1d(numbers, numbers[members[0]]).tolist():
        raise InputError(
            f"labels: {classes.tolist()[unseen[0]]!r} is in no train row. "
            "Drop its rows, or add some to train."
        )
    if len(classes) < 2:
        raise InputError("labels: they are all the same. A probe needs at least two classes.")
    return classes, [Split(m.astype(np.int32), numbers[m].astype(np.int32)) for m in members]
