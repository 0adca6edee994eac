"""`--pooling best` and `--layers best`. Unperturbed probes choose by their mean dev score."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from morphstore.learners.conditions import BEST, SETTINGS
from morphstore.query.series import NONE, Held, series_of
from morphstore.store.root import Store
from morphstore.study.grid import Asked, Grid, Point
from morphstore.study.settings import PLAIN

_FINE = 2**20  # dev scores are told apart to this fraction of an example


def _poolings(grid: Grid) -> tuple[str, ...]:
    """The task's default, and the paper's two. The earlier wins a tie, as does the lower layer."""
    return tuple(dict.fromkeys((grid.task_defaults.get("pooling", "last"), "last", "first")))


def trial(grid: Grid, setting: str) -> Grid:
    """The probes that decide one setting. Each of a grid's points has a best layer of its own.

    The pooling is chosen once for a task and a model. So there a setting that varies, within a grid
    or between grids, takes its default, and an ablation has the pooling of the main study.
    """
    plain = replace(grid, is_trial=True).changed(perturb=("none",), **PLAIN)
    if setting == "layers":
        return plain.changed(layers=("each",))
    study, defaults = grid.study, grid.study.defaults()
    varied = [n for n in SETTINGS if study.values(n)[1:] or {"each", BEST} & {*study.values(n)}]
    varied += [n for n in (*SETTINGS, "seeds") if len({getattr(p, n) for p in grid.peers}) > 1]
    own = {name: (value,) for name, value in grid.task_defaults.items()}
    usual = {name: own.get(name, getattr(defaults, name)) for name in varied}
    return plain.changed(**usual | {"pooling": _poolings(grid)})


def trials(grids: Iterable[Grid], stages: int | None = None) -> list[Grid]:
    """Those that are still needed. A later stage has its real settings once the earlier has run."""
    return [trial(grid, setting) for grid in grids for setting in grid.undecided[:stages]]


def decide(grid: Grid, store: Store) -> Grid:
    """The grid with as many of its choices made as the ledger has the trials for."""
    return (
        decide_from(grid, Held(store.ledger.results(grid.task.digest))) if grid.undecided else grid
    )


def as_held(grid: Grid, held: Held) -> Grid:
    """A trial needs every setting. One that a filter leaves open takes the ledger's only value."""
    if not grid.undecided:
        return grid
    study, learner = grid.study, grid.learner
    unfiltered = series_of(replace(grid, study=study.defaults()), held, exact=False)
    if not (every := [series for series in unfiltered if series.runs(NONE, None)]):
        return grid
    settings = [series.setting for series in every]
    found = {n: {getattr(setting, n) for setting in settings} - {None} for n in learner.settings}
    changes: dict[str, Any] = {name: tuple(own) for name, own in found.items() if len(own) == 1}
    counts = (len(own.runs(NONE, None)) for own in every if learner.has_seeds(own.setting))
    changes["seeds"] = min(counts, default=None)
    changes["protocol"] = "auto" if any(setting.small for setting in settings) else "paper"
    return grid.changed(**{name: own for name, own in changes.items() if not study.names(name)})


def decide_from(grid: Grid, held: Held) -> Grid:
    for setting in grid.undecided:
        if not (hits := _dev_hits(trial(grid, setting), held)):
            break
        if setting == "pooling":
            sums = Counter({point.setting.pooling: count for point, count in hits.items()})
            grid = replace(grid, best_pooling=max(_poolings(grid), key=sums.__getitem__))
        else:
            layers: dict[Asked, Counter[int]] = defaultdict(Counter)
            for point, count in hits.items():
                layers[point.asked][int(point.setting.layers or 0)] = count
            grid = replace(grid, best_layers={a: c.most_common(1)[0][0] for a, c in layers.items()})
    return grid


def lacking(grid: Grid, held: Held) -> int:
    """How many probes the next trial lacks."""
    seeds = len(grid.study.seed_range)
    series = (each for own in trials([grid], 1) for each in series_of(own, held, exact=True))
    return sum(each.count() - len(each.runs(NONE, seeds)) for each in series)


def either(grid: Grid) -> list[Grid]:
    """Grids with every row that this one may come to read."""
    if not grid.undecided:
        return [grid]
    poolings = _poolings(grid) if "pooling" in grid.undecided else [grid.best_pooling]
    grids = [replace(grid, best_pooling=pooling) for pooling in poolings]
    if "layers" in grid.undecided:
        grids = [own.changed(layers=(*own.study.values("layers"), "each")) for own in grids]
    return [*trials([grid]), *grids]


def _dev_hits(trial: Grid, held: Held) -> dict[Point, int]:
    """Whole numbers, so that a tie is exact. Empty unless the ledger has all of the trial."""
    seeds, unit = len(trial.study.seed_range), len(trial.task.dev) * _FINE
    scores = held.results.column(str(trial.learner.metric(trial.task).dev_column))
    hits = {}
    for series in series_of(trial, held, exact=True):
        if len(runs := series.runs(NONE, seeds)) < series.count():
            return {}
        hits[series.point] = sum(round(scores[at] * unit) for at in runs.values())
    return hits
