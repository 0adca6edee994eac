"""`results --examples` and `results --by`: which test examples a condition's probes get right."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from morphstore.intervals import within
from morphstore.query import caveats, tables
from morphstore.query.grouping import Group, Grouping, example_columns
from morphstore.query.probes import Probes, probes_of
from morphstore.query.query import Query
from morphstore.query.series import Found
from morphstore.tasks.columns import joined
from morphstore.tasks.examples import sentence_texts

_OWN = ["sentence", "target", "target2"]


def examples_table(query: Query) -> pd.DataFrame:
    def read(probes: Probes, columns: pd.DataFrame) -> pd.DataFrame:
        shown = probes.series.metric.shown(probes.predictions)
        own = columns.assign(**shown)
        answer = "value" if probes.series.grid.task.numeric else "label"
        first = [name for name in dict.fromkeys([*_OWN, answer, *shown]) if name in own]
        return own[[*first, *own.columns.drop(first)]]

    def parts(grid_probes: Sequence[Probes]) -> list[pd.DataFrame]:
        grid = grid_probes[0].series.grid
        columns = example_columns(grid, query.store).assign(sentence=sentence_texts(grid.task.test))
        return [read(probes, columns) for probes in grid_probes]

    return _table(query, parts, with_caveats=False)


def groups_table(query: Query, by: Sequence[str]) -> pd.DataFrame:
    """Scores are by the task's metric, as fractions."""
    grids = query.each(lambda found: found.is_held)
    if not (held := [grid for grid, has in zip(grids.grids, grids.values, strict=True) if has]):
        return pd.DataFrame()
    grouping = Grouping(by, held, query.store)
    grouping.warn_of_lacking()
    table = _table(query, partial(_by_groups, grouping))
    return table if table.empty else grouping.typed(table)


def _by_groups(grouping: Grouping, each: Sequence[Probes]) -> list[pd.DataFrame]:
    grid = each[0].series.grid
    groups = list(grouping.groups(grid.task.name, grid.label))
    return [_by_group(probes, groups) for probes in each]


def _by_group(probes: Probes, groups: Sequence[Group]) -> pd.DataFrame:
    tallies = probes.tallies([among for _, among in groups])
    rows = [
        values
        | {"examples": int(among.sum())}
        # Words with no entity, true or predicted, have no F1.
        | {
            name: end / 100 if tally.totals.any() else np.nan
            for name, end in zip(("score", "low", "high"), estimate, strict=False)
        }
        for (values, among), tally, estimate in zip(
            groups, tallies, within.scores(tallies), strict=True
        )
    ]
    return pd.DataFrame(rows)


def _table(
    query: Query, parts: Callable[[Sequence[Probes]], list[pd.DataFrame]], with_caveats: bool = True
) -> pd.DataFrame:
    """Each condition's part, after the columns that say which condition it is."""
    answers = query.each(partial(_read, query, parts))
    distinct = {tuple(about.values()): (about, p) for own in answers.values for about, p in own}
    if not (found := [(about, part) for about, part in distinct.values() if len(part)]):
        return pd.DataFrame()
    about = tables.frame([about for about, _ in found], [*tables.RARELY_VARIED, *tables.STUDY_WIDE])
    places = np.repeat(np.arange(len(found)), [len(part) for _, part in found])
    own = joined([part for _, part in found])
    table = pd.concat([about.iloc[places].reset_index(drop=True), own], axis=1)
    return caveats.added(table, answers.caveats) if with_caveats else table


def _read(
    query: Query, parts: Callable[[Sequence[Probes]], list[pd.DataFrame]], found: Found
) -> list[tuple[tables.Row, pd.DataFrame]]:
    grid, each = found.grid, [p for series in found.series for p in probes_of(query, series)]
    abouts = [
        {"task": grid.task.name, "model": grid.label, "perturbation": probes.perturbation}
        | tables.settings_of(probes.series.setting)
        | tables.study_wide(grid, probes.series.setting)
        for probes in each
    ]
    return list(zip(abouts, parts(each), strict=True)) if each else []
