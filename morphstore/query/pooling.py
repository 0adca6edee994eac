"""`--pooling best`: first or last, chosen once for a task and a model."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from morphstore.store.ledger import Results
from morphstore.store.root import Store
from morphstore.study.grid import LISTS, Grid
from morphstore.study.settings import PLAIN

_CANDIDATES = ("last", "first")  # the earlier wins a tie


def undecided(grid: Grid) -> bool:
    return grid.best is None and any(setting.pooling == "best" for setting in grid.settings)


def trial(grid: Grid) -> Grid:
    """The unperturbed probes that decide. A setting that varies, within a grid or between grids,
    takes its default, so that an ablation has the pooling of the study that it is compared with."""
    study = grid.study
    defaults = study.defaults()
    varied = [n for n in LISTS if len(getattr(study, n)) > 1 or getattr(study, n) == ("each",)]
    varied += [n for n in (*LISTS, "seeds") if len({getattr(p, n) for p in grid.peers}) > 1]
    changes = {name: getattr(defaults, name) for name in varied}
    changes |= {"pooling": _CANDIDATES, "perturb": ("none",), **PLAIN}
    return replace(grid, study=study.model_copy(update=changes))


def trials(grids: Iterable[Grid]) -> list[Grid]:
    return [trial(grid) for grid in grids if undecided(grid)]


def decide(grid: Grid, store: Store) -> Grid:
    """The grid with its choice made, if it needs one and the ledger has the trial."""
    return decide_from(grid, store.ledger.results(grid.task.digest)) if undecided(grid) else grid


def decide_from(grid: Grid, ledger: Results) -> Grid:
    if not undecided(grid):
        return grid
    deciding = trial(grid)
    results = deciding.among(ledger)
    if len(results) < len(deciding.conditions):
        return grid
    hits: Counter[str | None] = Counter()  # whole numbers, so that a tie is exact
    for condition, result in results.items():
        hits[condition.pooling] += round(result.dev_accuracy * len(grid.task.dev))
    return replace(grid, best=max(_CANDIDATES, key=lambda pooling: hits[pooling]))


def either(grid: Grid) -> list[Grid]:
    """Grids with every row that this one may come to read."""
    if not undecided(grid):
        return [grid]
    return [trial(grid), *(replace(grid, best=pooling) for pooling in _CANDIDATES)]
