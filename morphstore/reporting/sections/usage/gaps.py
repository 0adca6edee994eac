"""What the section lacks, and the commands that supply it."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from morphstore.query import tables
from morphstore.query.usage import PREFERENCE, PROBE, Usage, can_judge
from morphstore.reporting.parts import Missing
from morphstore.reporting.sections.context import Context
from morphstore.study.loading import command, load_study
from morphstore.study.settings import ERASING, JUDGING, UNPERTURBED
from morphstore.tasks.pairs import ALTERNATIVE
from morphstore.tasks.stored import PREFIX

TITLE = "Encoded and used"


def unjudged(context: Context) -> Missing:
    cause = "No minimal pairs have been judged."
    tasks = dict.fromkeys(grid.task for grid in context.gathered.grids)
    if not any(ALTERNATIVE in task.columns.table for task in tasks):
        return Missing(
            TITLE, f"{cause} `morphstore judge` needs pairs, or tasks with alternatives."
        )
    return Missing(TITLE, cause, _judge(context, context.gathered.study.named_models, erase="own"))


def _judge(context: Context, models: Any, **flags: Any) -> str | None:
    texts = [n.text if n.label == n.text else f"{n.label}={n.text}" for n in models]
    if not (able := list(dict.fromkeys(filter(can_judge, texts)))):
        return None
    study = load_study(context.gathered.study, UNPERTURBED | {"model": able} | flags)
    return command("judge", study, {*JUDGING} - {*ERASING} | flags.keys())


def missing(context: Context, usage: Usage) -> Iterator[Missing]:
    names = [grid.name for grid in usage.grids]
    if usage.erasures.empty:
        cause = "No feature has been erased. `judge --erase` takes the task that has it."
        is_own = all(grid.task.pairs and grid.task.pairs.source for grid in usage.grids)
        yield Missing("Erasure", cause, _judge(context, names, erase="own") if is_own else None)
    elif unprobed := _lacking(usage.erasures, usage.layers, "erased"):
        digests = {name: digest for digest, name in usage.sources.items()}
        sweeps = (_sweep(usage, digests[task], m, layers=("each",)) for task, m in unprobed)
        cause = "An erased task has no probes on single layers."
        yield Missing("Probes beside erasure", cause, "\n".join(sweeps))
    if usage.values.empty:
        cause = "No game has been played on the pairs."
        yield Missing("The preference's game", cause, _judge(context, names, shapley="sides"))
        return
    own = {g.task.name: g.task.pairs.source for g in usage.grids if g.task.pairs}
    probes, preferences = (usage.values[usage.values["of"] == of] for of in (PROBE, PREFERENCE))
    if commands := [
        _sweep(usage, digest, model, shapley=(game,))
        for task, model, game in _lacking(preferences, probes, "task", "game")
        if (digest := own[task])
    ]:
        cause = "The pairs' own task lacks the same game."
        yield Missing("The probe's game beside the preference's", cause, "\n".join(commands))


def _lacking(wanted: pd.DataFrame, held: pd.DataFrame, task: str, *more: str) -> list[Any]:
    names = [task, "model", *more]
    own, theirs = (t.reindex(columns=names).itertuples(False, None) for t in (wanted, held))
    known = set(theirs)
    return [row for row in dict.fromkeys(own) if row not in known]


def _sweep(usage: Usage, digest: str, model: str, **flags: Any) -> str:
    grid = next(grid for grid in usage.grids if grid.label == model)
    wide = tables.study_wide(grid, grid.settings[0])
    flags |= {name: wide[name] for name in ("precision", "storage", "bos")}
    flags |= {"tasks": PREFIX + digest[:8], "model": grid.name.text, "base": grid.study.base}
    return command("sweep", load_study(grid.study.defaults(), flags))
