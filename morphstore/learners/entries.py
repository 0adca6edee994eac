"""From a condition to its result's key and columns in the ledger, and back."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from morphstore import hashing
from morphstore.learners.conditions import SETTINGS, Condition
from morphstore.learners.heads import training_of
from morphstore.learners.interventions import intervention_of
from morphstore.learners.learner import HEAD_SETTINGS, Learner
from morphstore.probes import small
from morphstore.probes.spec import PROTOCOL_VERSION, layers_read
from morphstore.store.ledger import Entry, Result
from morphstore.tasks.task import Task

# The columns that vary within a series of results.
VARYING = ("perturbation", "seed", "control")
# Any later setting is left out of a key at its default, or it would orphan every stored result.
_ALWAYS_KEYED = {*HEAD_SETTINGS, "pooling", "optimizer", "encoder_lr"}


def key_of(task: Task, learner: Learner, condition: Condition) -> str:
    return hashing.digest_bytes(task.digest.encode().join(_around_task(learner, condition)))


def entry_of(task: Task, learner: Learner, condition: Condition, result: Result) -> Entry:
    text = task.digest.encode().join(_around_task(learner, condition))
    return Entry(hashing.digest_bytes(text), text.decode(), cells_of(learner, condition), result)


def name_of(identity: Mapping[str, Any]) -> str:
    """A learner's cell in the ledger."""
    return hashing.canonical(identity).decode()


def cells_of(learner: Learner, condition: Condition) -> dict[str, Any]:
    keyed = _keyed(learner, condition)
    texts = {"protocol": str(keyed["protocol"])} if "protocol" in keyed else {}
    return {"learner": name_of(learner.identity), **keyed, **texts}


def condition_of(learner: Learner, cells: Mapping[str, Any]) -> Condition | None:
    """Of a series. None if this release would not write those cells."""
    values = {name: cells.get(name, SETTINGS[name].default) for name in learner.settings}
    training = training_of(values.get("head"))
    values |= dict.fromkeys(training.ignores)
    is_small = cells.get("protocol") == small.NAME
    if "layers" in values and (model := learner.origin):
        read, every = tuple(cells.get("layers", ())), tuple(range(model.encoder.layers))
        if cells.get("concat") or len(read) > 1 or read == every:
            values["layers"] = "concat" if cells.get("concat") else "mix"
            values["keep_layers"] = () if read == every else read
        else:
            (values["layers"],) = read
    if learner.model and not (is_small or training.protocol):
        values["standardize"] = cells.get("standardize", False)
    condition = Condition(**values, small=is_small, intervention=intervention_of(cells))
    return condition if cells_of(learner, condition) == cells else None


@lru_cache(maxsize=1 << 16)  # a study's tasks mostly have the same conditions
def _around_task(learner: Learner, condition: Condition) -> list[bytes]:
    """The JSON that a key hashes, before and after its task's digest."""
    text = hashing.canonical({"task": "\0", **learner.identity, **_keyed(learner, condition)})
    before, _, after = text.rpartition(rb"\u0000")
    return [before, after]


def _keyed(learner: Learner, asked: Condition) -> dict[str, Any]:
    condition = learner.as_run(asked)
    values, training = vars(condition), condition.training
    keyed = {
        name: values[name]
        for name in (*learner.settings, *learner.fixed)
        if name in _ALWAYS_KEYED or values[name] != SETTINGS[name].default
        if name not in training.ignores
    }
    if "train_size" in keyed:
        keyed["protocol"] = training.protocol or (
            small.NAME if condition.small else PROTOCOL_VERSION
        )
    if condition.layers is not None and (model := learner.origin):
        held = condition.keep_layers or range(model.encoder.layers)
        keyed["layers"] = list(layers_read(condition.layers, held))
        keyed["concat"] = condition.layers == "concat"
    if condition.intervention:
        keyed |= condition.intervention.cells
    if condition.perturbation:
        keyed["perturbation"] = condition.perturbation.name
    if condition.seed is not None:
        keyed["seed"] = condition.seed
    return keyed | {name: values[name] for name in ("standardize", "control") if values[name]}
