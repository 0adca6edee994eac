"""What to say when the ledger lacks results: where they may be, and what would compute them."""

import difflib
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations
from typing import Any

import pandas as pd

from morphstore import progress
from morphstore.encoders.identity import INT8
from morphstore.encoders.names import parse_name
from morphstore.encoders.usercode.versions import other_versions
from morphstore.errors import MorphstoreError, StoreError
from morphstore.learners.baselines import BASELINES
from morphstore.probes import small
from morphstore.query import tables
from morphstore.query.probes import Probes
from morphstore.query.query import Query, Scope, tasks_of
from morphstore.query.series import Found
from morphstore.study.grid import Grid, unknown_models
from morphstore.study.loading import command, flag_words, load_study
from morphstore.study.settings import JUDGING, UNPERTURBED, Study
from morphstore.tasks.read.records import some
from morphstore.tasks.stored import is_stored


def error(query: Query, cause: str) -> StoreError:
    """The cause follows the words "the store"."""
    advice = " There is no such store yet."
    if query.store.exists:
        unknown = ", ".join(unknown_models(query.grids, query.unknown))
        flags = _other_flags(query)
        advice = f" It has nothing of the model {unknown}." if unknown and not flags else ""
        advice += f"{_hints(query, flags)} `morphstore results` lists what it has."
        if any(own.wanted is None for own in query.open):  # there is no telling which model to run
            return StoreError(f"The store {query.study.store} {cause}.{advice}")
    return StoreError(
        f"The store {query.study.store} {cause}.{advice} Give the flags that the sweep had, or "
        "compute them with:\n  " + "\n  ".join(sweeps(query, query.study))
    )


def without_results(query: Query, table: pd.DataFrame) -> str:
    """The tasks and models that a user has named, and that have no row. Empty if all have."""
    places = (place for grid in query.study.grids for place in grid.tasks)
    bare = {name.label for name in query.names} - set(table["model"].unique())
    if not all(map(is_stored, places)):
        digests = {task.digest for task in query.tasks}
        derived = {t for t in query.tasks if t.between or (t.pairs and t.pairs.source in digests)}
        bare |= {task.name for task in query.tasks - derived} - set(table["task"].unique())
    return some(bare) if bare else ""


def hints(query: Query) -> str:
    """Sentences, each after a space."""
    return _hints(query, _other_flags(query))


def _hints(query: Query, other_flags: str) -> str:
    return (other_flags or _names(query)) + _other_code(query)


def sweeps(query: Query, study: Study) -> list[str]:
    """The commands that complete the study, the unperturbed results of a report, and its rivals."""
    studies = [study, *([load_study(study, query.also)] if query.also else [])]
    if query.scope is Scope.ALIKE and any("none" not in grid.perturb for grid in study.grids):
        studies.append(load_study(study, UNPERTURBED))
    instant = {kind for kind, learner in BASELINES.items() if learner.instant}
    if extra := [text for text in query.extra if parse_name(text).kind not in instant]:
        studies.append(load_study(study, {"model": extra, "shapley": []}))
    if all(task.pairs for task in query.tasks):
        return [command("judge", each, JUDGING) for each in studies]
    return [command("sweep", each) for each in studies]


def flags_of(probes: Probes) -> dict[str, Any]:
    """What their sweep was given, as far as it applies to them. None stands for a default."""
    series = probes.series
    grid, setting = series.grid, series.setting
    usual = grid.learner.usual() | grid.own_defaults
    usual |= {"train_size": len(grid.task.train), "seeds": 10, "storage": "float16", "bos": True}
    own = {name: getattr(setting, name) for name in grid.learner.settings}
    own |= {"seeds": len(probes.seeds) or None} | tables.study_wide(grid, setting)
    flags = {
        name: None if own[name] == usual[name] else own[name]
        for name in usual
        if own.get(name) is not None
    }
    if setting.is_network and small.applies("auto", setting.train_size, len(grid.task.dev)):
        flags["protocol"] = None if setting.small else "paper"
    return flags


def as_swept(study: Study, grids: Sequence[Grid], found: Sequence[dict[str, Any]]) -> Study:
    """With the models, and those of the `flags_of` some probes that agree, where it names none."""
    values = {name: {own[name] for own in found if name in own} for own in found for name in own}
    flags = {name: own.pop() for name, own in values.items() if len(own) == 1}
    names = {grid.name.text: grid.label for grid in grids}
    flags["model"] = [
        f"{label}={text}" if label.isidentifier() and label != text else text
        for text, label in names.items()
    ] or None
    return load_study(
        study, {n: v for n, v in flags.items() if not any(g.names(n) for g in study.grids)}
    )


def _names(query: Query) -> str:
    """For someone who has forgotten --model, or misspelt it or a rival's label."""
    labels = [name.label for name in query.study.named_models]
    for stranger in dict.fromkeys(each.name.label for each in query.unknown):
        close = difflib.get_close_matches(stranger, labels, n=1, cutoff=0.7)
        if close and stranger not in labels:
            return f" Did you mean --against {close[0]}?"
    names = sorted(record["name"] for record in query.store.catalog.names() if query.unknown)
    return f" The store knows {', '.join(names)}." if names else ""


def _other_flags(query: Query) -> str:
    """The fewest changes that find the most results, where other defaults computed them."""
    study = query.study
    tasks = cache(lambda nfc: tasks_of(load_study(study, {"nfc": nfc}), query.scope))
    # Each choice reads the ledger again, so only those that could matter are tried.
    others: dict[str, str | bool] = {}
    if query.exact or study.names("protocol"):
        others["protocol"] = "paper" if study.protocol == "auto" else "auto"
    with suppress(MorphstoreError), progress.redirected(lambda level, text: None):
        digests = {task.digest for task in query.tasks}
        if any(task.digest not in digests for own in tasks(not study.nfc) for task in own):
            others["nfc"] = not study.nfc
    if query.unknown or any(
        g.learner.origin and g.learner.origin.encoder.causal for g in query.grids
    ):
        others["bos"] = not study.bos
    for record in query.store.catalog.encoders():
        for name in ("precision", "storage"):
            if record.identity.get(name) == INT8 != getattr(study, name):
                others[name] = INT8

    def held(found: Found) -> int:
        return 0 if found.grid.learner.instant else sum(s.is_held for s in found.series)

    def count(changes: dict[str, str | bool]) -> int:
        other = load_study(study, changes)
        with suppress(MorphstoreError):  # such a study cannot be read
            return sum(
                Query.of(other, query.scope, query.extra, tasks(other.nfc)).each(held).values
            )
        return 0

    choices = (
        dict(some) for n in range(len(others) + 1) for some in combinations(others.items(), n)
    )
    with progress.redirected(lambda level, text: None):  # the tasks' notices have been given
        best = max(choices, key=count) if others else {}
    return f" It has results that {shlex.join(flag_words(best))} reads." if best else ""


def _other_code(query: Query) -> str:
    """Where results went when the code of a user's encoder changed."""
    used = {m.encoder.fingerprint: m.encoder for g in query.grids if (m := g.learner.origin)}
    catalog = query.store.catalog
    names = dict.fromkeys(name for own in used.values() for name in other_versions(own, catalog))
    return f" For an encoder's other code, give --model {' or '.join(names)}." if names else ""
