"""Which of a series' perturbations, seeds and controls a query reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import pandas as pd

from morphstore.intervals.conditions import Tally
from morphstore.learners import controls
from morphstore.metrics import Among, Outcomes
from morphstore.query import best
from morphstore.query.query import Query, Scope
from morphstore.query.series import NONE, Found, Runs, Series, is_coalition
from morphstore.query.tallies import tallies, tally
from morphstore.views.perturbations import PAPER, Perturbation


class Probes(NamedTuple):
    """One condition's results, over seeds."""

    series: Series
    perturbation: str | None
    runs: Runs
    controls: dict[str, Runs]

    @property
    def seeds(self) -> list[int]:
        return [seed for seed in self.runs if seed is not None]

    @property
    def predictions(self) -> Outcomes:
        return self.series.predictions(self.runs)

    def tally(self) -> Tally:
        return tally(self.series.grid.task, self.series.metric, self.predictions, self.seeds)

    def tallies(self, groups: Sequence[Among]) -> list[Tally]:
        series = self.series
        return tallies(series.grid.task, series.metric, self.predictions, self.seeds, groups)

    @property
    def control_seeds(self) -> list[int]:
        """Its own seeds. A head with none stands against each of its controls' seeds."""
        return self.seeds or sorted({s or 0 for runs in self.controls.values() for s in runs})

    def place(self, seed: int) -> int:
        return self.runs[seed if self.seeds else None]

    def measures(self, seed: int | None) -> dict[str, float]:
        """The columns that its controls give one seed's probe, or the one of a head with none."""
        if seed is None:
            each = pd.DataFrame(map(self.measures, self.control_seeds))
            return {str(name): float(mean) for name, mean in each.mean().items()}
        series, at = self.series, self.series.results.at
        own = {name: at(runs[seed]).metrics for name, runs in self.controls.items() if seed in runs}
        size = series.setting.train_size
        return controls.measures(at(self.place(seed)).metrics, own, series.grid.task, size)


def probes_of(query: Query, series: Series, coalitions: bool = False) -> Iterator[Probes]:
    """Those that it has. A game's `coalitions` are left out unless they are wanted."""
    grid, seeds = series.grid, query.seeds(series.grid)
    controlled = set(series.results.column("control")[series.places].tolist()) - {None}
    controlled &= set(grid.controls) if query.exact else controlled
    asked: dict[Perturbation | str | None, int | None]
    if not grid.learner.mask:
        asked = (
            {None: None}
            if NONE in grid.named or grid.study.names("model") or query.scope is not Scope.ALL
            else {}
        )
    elif query.exact or grid.study.names("perturb") or (coalitions and grid.study.shapley):
        counts = grid.perturbations if coalitions else _named(query, series)
        asked = {perturbation: seeds and count for perturbation, count in counts.items()}
    else:
        held = series.conditions if coalitions else series.named
        names = [name for name, control in held if name and not control]
        if not coalitions:  # one with a name of its own, such as l2, has fewer seeds than `none`
            enough = len(series.runs(NONE, seeds))
            names = [name for name in names if len(series.runs(name, seeds)) >= enough]
        asked = dict.fromkeys(sorted(names, key=_rank), seeds)
    for perturbation, count in asked.items():
        if runs := series.runs(perturbation, count):
            name = perturbation.name if isinstance(perturbation, Perturbation) else perturbation
            own = {}
            if controlled and (not query.exact or perturbation in grid.named):
                own = {n: each for n in controlled if (each := series.runs(perturbation, count, n))}
            yield Probes(series, name, runs, own)


def lacking(query: Query, found: Found, plain: bool) -> dict[object, int]:
    """How many of the probes that the study asks for are not there, by point and perturbation.

    Where the study leaves a setting or the seeds open, any one will do. With `plain`, only the
    unperturbed ones count.
    """
    grid, seeds = found.grid, query.seeds(found.grid)
    if not found.asked or grid.learner.instant or grid.is_trial:
        return {}
    missing: dict[object, list[int]] = defaultdict(list)
    if grid.undecided:
        missing[grid.task, grid.label].append(best.lacking(grid, found.series[0].held))
    for series in (own for own in found.series if not own.is_undecided):
        for perturbation in _named(query, series) if grid.learner.mask and not plain else [NONE]:
            gaps = 0
            for control in (None, *(() if plain else grid.controls)):
                held = len(series.runs(perturbation, seeds, control))
                gaps += series.count(control) - held if seeds or not held else 0
            missing[grid.task, grid.label, series.point.setting, perturbation].append(gaps)
    return {point: min(gaps) for point, gaps in missing.items()}


def _named(query: Query, series: Series) -> dict[Perturbation, int]:
    """A report starts from the unperturbed probes."""
    grid = series.grid
    return ({NONE: len(grid.study.seed_range)} if query.scope is Scope.ALIKE else {}) | grid.named


@cache
def _rank(name: str) -> tuple[int, str]:
    return PAPER.index(name) if name in PAPER else len(PAPER) + is_coalition(name), name
