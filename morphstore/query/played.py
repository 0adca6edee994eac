"""The games that a report shows: those that the study names, or else all that the ledger has."""

from collections.abc import Iterator, Sequence

from morphstore.errors import InputError
from morphstore.games.game import SYNTAX
from morphstore.query import shapley
from morphstore.query.series import Found
from morphstore.tasks.trees import has_trees

Games = Sequence[tuple[str, int | None]]  # each with its --coalitions


def games_played(
    found: Found, games: Games, groups: shapley.Groups = shapley.WHOLE
) -> Iterator[shapley.Played]:
    grid = found.grid
    # The fully masked coalition shows whether any game has been begun. Pairs have none.
    begun = [own for own in found.series if grid.task.pairs or own.runs("keep:0", 1)]
    if not grid.study.shapley and not (begun and grid.learner.sees_context):
        return
    for name in grid.study.shapley:
        budgets = [budget for game, budget in games if game == name and budget]
        tries = [grid.study.coalitions, *(() if grid.study.coalitions else budgets)]
        own = (grid.changed(shapley=(name,), coalitions=budget) for budget in tries)
        each = (shapley.play(found, g, False, True, groups) for g in own)
        yield min(each, key=lambda p: not p.values)
    for name, budget in () if grid.study.shapley else games:
        if name != SYNTAX or has_trees(grid.task):
            own_grid = grid.changed(shapley=(name,), coalitions=budget)
            try:
                yield shapley.play(found._replace(series=begun), own_grid, False, True, groups)
            except InputError:  # the game does not suit this task, and nobody has asked for it
                continue
