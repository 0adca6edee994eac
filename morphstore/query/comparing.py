"""The conditions that `compare` sets side by side."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from morphstore.errors import InputError
from morphstore.intervals.conditions import Tally
from morphstore.metrics import Among
from morphstore.progress import counted, log
from morphstore.query import best, gaps, scores
from morphstore.query.grouping import Grouping
from morphstore.query.probes import Probes
from morphstore.query.query import Answers, Query
from morphstore.query.series import NONE, Found
from morphstore.query.tables import Row
from morphstore.query.tallies import tallies
from morphstore.study.loading import flag, validate
from morphstore.study.settings import Study
from morphstore.tasks.read.records import some


def with_value(query: Query, name: str, text: str) -> tuple[Query, Any]:
    """With one more value of a setting in each grid, which is returned as the study has it."""
    given = validate(Study, {"tasks": ["."], name: text}, {name: f"--against {name}"})
    value, *more = given.values(name)
    if more or value == "each":
        raise InputError(f"--against: {name}={text} stands for several values. Give one.")

    grids = [
        grid.changed(**{name: tuple(dict.fromkeys([*grid.values(name), value]))})
        for grid in query.grids
        if name in grid.learner.settings or (name == "perturb" and grid.learner.mask)
    ]
    if not grids and not query.unknown:
        raise InputError(f"--against: {flag(name)} applies to none of the study's models.")
    return replace(query, grids=grids, also={name: [value]}), value


def compared(query: Query, varied: str | None = None) -> tuple[pd.DataFrame, Answers[Any]]:
    """Rows of the table of scores, with their `answers`: for each task and model the nearest to
    the first paper's protocol, at each value of a `varied` column and, if asked, at each layer."""
    answers = query.each(partial(_read, varied))
    rows = [row for own in answers.values for row in own]
    nearest: dict[object, Row] = {}
    for row in sorted(rows, key=lambda row: row["remoteness"]):
        nearest.setdefault((row["task"], row["model"], row["each"], row.get(varied or "")), row)
    # Another grid's nearest may have other settings, and then needs its own counterpart.
    wanted = {id(row) for row in nearest.values()}
    rows = rows if varied else [row for row in rows if id(row) in wanted]
    if (missing := sum(row["lacking"] for row in rows)) or query.unknown:
        cause = f"lacks the results of {counted(missing, 'probe')}" if missing else "lacks results"
        raise gaps.error(query, cause)
    return pd.DataFrame([row | {"nearest": id(row) in wanted} for row in rows]), answers


def _read(varied: str | None, found: Found) -> list[Row]:
    grid, seeds = found.grid, len(found.grid.study.seed_range)
    by_layer = "each" in grid.study.values("layers") and varied != "layers"
    groups: dict[object, dict[object, list[Probes]]] = defaultdict(lambda: defaultdict(list))
    asked = list(grid.named if grid.learner.mask else [NONE])
    if NONE in asked and varied != "perturbation":  # which is the nearest
        asked = [NONE]
    for series in (own for own in found.series if not own.setting.intervention):
        for perturbation in asked:
            name = perturbation.name if grid.learner.mask else None
            texts = scores.texts_of(series, name)
            others = tuple(text for column, text in texts.items() if column != varied)
            probes = Probes(series, name, series.runs(perturbation, seeds), {})
            groups[texts["layers"] if by_layer else ""][others].append(probes)

    def remoteness(own: list[Probes]) -> tuple[float, ...]:
        return min(scores.remoteness(probes.series, probes.perturbation) for probes in own)

    rows = []
    for layers, alike in groups.items():
        for probes in min(alike.values(), key=remoteness):
            series, name = probes.series, probes.perturbation
            lacking = series.count() - len(probes.runs)
            if series.is_undecided:
                lacking = best.lacking(grid, series.held)
            row = scores.named(series, name) if lacking else scores.row_of(probes)
            answers = None if lacking else _answers(probes)
            rows.append(row | {"each": layers, "lacking": lacking, "answers": answers})
    return rows


def _answers(probes: Probes) -> Callable[[Sequence[Among]], list[Tally]]:
    """As `probes.tallies`, without holding on to the rest of their task's ledger."""
    series = probes.series
    return partial(tallies, series.grid.task, series.metric, probes.predictions, probes.seeds)


def by_examples(pairs: pd.DataFrame, grouping: Grouping) -> pd.DataFrame:
    """Each pair again for each group of its test examples, with the tallies of that `group`.

    Where the groups depend on the model, as pieces do, they are the first model's if it has any.
    """
    rows, groups = [], []
    for pair in pairs.to_dict("records"):
        models = (m for m in (pair["model"], pair["against"]) if grouping.has(pair["task"], m))
        own = list(grouping.groups(pair["task"], next(models, "")))
        masks = [among for _, among in own]
        sides = {end: pair[f"answers{end}"](masks) for end in ("", "_against")}
        for number, (values, among) in enumerate(own):
            row: Row = {str(name): cell for name, cell in pair.items()}
            for end, each in sides.items():
                row |= {f"tally{end}": each[number], f"score{end}": each[number].scores.mean()}
            if row["tally"].totals.any() and row["tally_against"].totals.any():
                rows.append(row | {"examples": int(among.sum())})
                groups.append(values)
    if lacking := set(pairs["task"]) - {row["task"] for row in rows}:
        log.warning(f"Leaving out {some(lacking)}, with no {grouping.names[0]}.")
    # In the order of the bins, and as text like every other group's name.
    (values_in_order,) = (own for _, own in grouping.typed(pd.DataFrame(groups)).items())
    ordered = (
        values_in_order.sort_values(kind="stable").astype(object).fillna("(no value)").map(str)
    )
    return pd.DataFrame(rows).assign(group=pd.Categorical(ordered.sort_index(), ordered.unique()))
