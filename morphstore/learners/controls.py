"""Controls: the same probe on other labels, or scored in another way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from math import log, log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore import hashing, rng
from morphstore.learners.conditions import Condition
from morphstore.probes.spec import Outcome, Probe, Split
from morphstore.tasks.task import Task

# Voita and Titov's: the shares of the train split after which a new probe takes over the code.
_BLOCKS = (0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.0625, 0.125, 0.25, 0.5)
# Factors of the logits, from the uniform code to the probe's own.
_CONFIDENCES = (0, 0.125, 0.25, 0.5, 1)

Metrics = Mapping[str, float]


class Control(NamedTuple):
    labels: str  # true; forms, fixed for each word type; or shuffled
    score: str  # test; fit, on the train split; or code, its length in an online code


CONTROLS = {
    "forms": Control("forms", "test"),
    "fit": Control("true", "fit"),
    "forms_fit": Control("forms", "fit"),
    "shuffled": Control("shuffled", "test"),
    "code": Control("true", "code"),
    "shuffled_code": Control("shuffled", "code"),
}
# The columns that `measures` gives.
ACCURACIES = (
    "control_accuracy",
    "selectivity",
    "seen_forms",
    "train_accuracy",
    "control_train_accuracy",
    "shuffled_accuracy",
)
CODES = ("codelength", "compression", "shuffled_compression")


def asked(selectivity: bool, shuffled: bool, mdl: bool) -> list[str]:
    """The names of the controls that these flags ask for."""
    names = ["forms", "fit", "forms_fit"] if selectivity else []
    flags = {"shuffled": shuffled, "code": mdl, "shuffled_code": shuffled and mdl}
    return names + [name for name, flag in flags.items() if flag]


def probes_for(condition: Condition, probe: Probe, task: Task) -> list[Probe]:
    """What a control trains in place of a probe. The last one's test split ends in the task's."""
    (labels, score), train_size = CONTROLS[str(condition.control)], condition.train_size
    train, dev, test = probe.train, probe.dev, probe.test
    key = rng.stream_key(probe.spec.seed, rng.Stream.CONTROL)
    if labels == "forms":
        drawn = form_labels(task, train_size, probe.spec.seed)
        pairs = zip((train, dev, test), task.splits(train_size), strict=True)
        train, dev, test = (Split(split.rows, drawn[members]) for split, members in pairs)
    elif labels == "shuffled":
        train, dev = (
            Split(split.rows, split.labels[rng.permutation(rng.draw(key, n), len(split.labels))])
            for n, split in enumerate((train, dev))
        )
    if score != "code":
        # Stopping by dev would end a probe before it had learned labels that dev cannot share.
        return [replace(probe, train=train, dev=train if score == "fit" else dev, test=test)]

    order = rng.permutation(rng.draw(key, 2), len(train.labels))
    blocks = [(_part(train, order[:a]), _part(train, order[a:b])) for a, b in _cuts(len(order))]
    probes = []
    for number, (known, coded) in enumerate(blocks, 1):
        scored = [coded, dev] if condition.small else [coded]
        if number == len(blocks):  # the test split gives the control's result its scores
            scored.append(test)
        joined = Split(np.hstack([s.rows for s in scored]), np.hstack([s.labels for s in scored]))
        probes.append(replace(probe, train=known, dev=dev, test=joined, details=condition.small))
    return probes


def form_labels(task: Task, train_size: int, seed: int) -> NDArray[Any]:
    """Each example's label in the control task: its form takes a random train example's."""
    known = task.targets[task.splits(train_size)[0]]
    bits = rng.draw(rng.stream_key(seed, rng.Stream.CONTROL), _form_hashes(task))
    donors = (bits * np.int64(len(known))) >> 32  # the shift scales 32 bits to an index
    return np.asarray(known[donors])


def codelength(probes: Sequence[Probe], outcomes: Sequence[Outcome], condition: Condition) -> float:
    """In bits. The first block is sent with the uniform code, and each other with a probe's."""
    cuts = _cuts(condition.train_size)
    losses = (
        _tempered(probe, outcome, b - a)
        if condition.small
        else outcome.test_loss[: b - a].sum(dtype=float)
        for probe, outcome, (a, b) in zip(probes, outcomes, cuts, strict=True)
    )
    return float(cuts[0][0] * log2(probes[0].classes) + sum(losses) / log(2))


def _tempered(probe: Probe, outcome: Outcome, block: int) -> float:
    """A block's cost in nats, from a probe that dev did not stop and that is too sure of itself.

    The code mixes its answers at several temperatures, weighted by how well each predicts dev.
    """
    assert outcome.test_logits is not None
    count = block + len(probe.dev.labels)
    logits, labels = outcome.test_logits[:count].astype(float), probe.test.labels[:count]
    logits -= logits[np.arange(count), labels, None]
    losses = np.array([np.logaddexp.reduce(share * logits, axis=1) for share in _CONFIDENCES])
    with_block, dev_alone = losses.sum(axis=1), losses[:, block:].sum(axis=1)
    return float(np.logaddexp.reduce(-dev_alone) - np.logaddexp.reduce(-with_block))


def measures(
    plain: Metrics, controls: Mapping[str, Metrics], task: Task, train_size: int
) -> dict[str, float]:
    """The columns that these controls give a probe. For numbers, an accuracy is a correlation."""
    found: dict[str, float] = {}
    metric = task.metric.plain
    test, dev = metric.column, str(metric.dev_column)
    if {"forms", "fit", "forms_fit"} <= controls.keys():
        control = controls["forms"][test]
        found |= {
            "control_accuracy": control,
            "selectivity": plain[test] - control,
            "seen_forms": float(has_seen_form(task, train_size).mean()),
            "train_accuracy": controls["fit"][dev],
            "control_train_accuracy": controls["forms_fit"][dev],
        }
    uniform = train_size * log2(len(task.classes))
    if "code" in controls and (bits := controls["code"].get("codelength")):
        found |= {"codelength": bits, "compression": uniform / bits}
    if "shuffled" in controls:
        found["shuffled_accuracy"] = controls["shuffled"][test]
    if "shuffled_code" in controls and (bits := controls["shuffled_code"].get("codelength")):
        found["shuffled_compression"] = uniform / bits
    return found


@lru_cache(maxsize=16)
def has_seen_form(task: Task, train_size: int) -> NDArray[np.bool_]:
    """For each test target, whether its form is that of a train target."""
    train, _, test = task.splits(train_size)
    forms = _forms(task)
    known = {forms[n] for n in train}
    return np.array([forms[n] in known for n in test])


def _forms(task: Task) -> list[str]:
    """Each example's target word."""
    return [example.form for example in task.examples]


@lru_cache(maxsize=1)
def _form_hashes(task: Task) -> NDArray[np.uint32]:
    forms = _forms(task)
    hashes = {form: int(hashing.digest(form)[:8], 16) for form in set(forms)}
    return np.array([hashes[form] for form in forms], np.uint32)


def _cuts(size: int) -> list[tuple[int, int]]:
    """Where each block but the first begins and ends."""
    return list(pairwise([*sorted({max(1, int(share * size)) for share in _BLOCKS}), size]))


def _part(split: Split, places: NDArray[np.int64]) -> Split:
    return Split(split.rows[places], split.labels[places])
