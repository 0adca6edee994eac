"""A game's coalitions on one task, as perturbations with their numbers of seeds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from morphstore.games import sampling
from morphstore.games.game import SYNTAX, Game, is_syntactic, parse
from morphstore.games.shapley import Sample
from morphstore.progress import log
from morphstore.store.rows import Indices
from morphstore.study.settings import Study
from morphstore.tasks.task import Task
from morphstore.views import perturbations
from morphstore.views.perturbations import Perturbation
from morphstore.views.roles import roles_of

Masking = Callable[[list[bool]], Perturbation]


@dataclass(frozen=True, eq=False)
class Coalitions:
    """Those that differ only in players which are absent, or unseen, are one perturbation."""

    counts: dict[Perturbation, int]  # how many probes each gets
    views: Indices  # for each coalition, its perturbation's place in `counts`
    sample: Sample | None


def coalitions_of(game: Game, task: Task, study: Study, causal: bool) -> Coalitions:
    """Each task has a sample of its own, so that sampling errors cancel in a mean over tasks."""
    if game.has_roles:
        roles = roles_of(task, game, causal)
        present = [bool(roles.exists(player).any()) for player in range(len(game.players))]
        masking: Masking = partial(perturbations.by_role, roles, present)
    else:
        low, high = task.reach
        reach = max(low, -game.radius), min(high, 0 if causal else game.radius)
        present = [reach[0] <= offset <= reach[1] for offset in game.offsets]
        masking = _within(reach)
    if (bystander := bystander_of(game, task)) is not None:
        present[bystander], masking = False, _keeping(bystander, masking)
    if (budget := game.played(study.coalitions)) >= 2 ** sum(present):
        exact = _coalitions if game.has_roles else _shared
        return exact(game, game.coalitions, masking, study.seeds, None)
    members = sampling.sample(len(game.players), budget, int(task.digest[:8], 16))
    sample = Sample(members, sum(own << player for player, own in enumerate(present)))
    return _coalitions(game, members.tolist(), masking, study.seeds, sample)


def bystander_of(game: Game, task: Task) -> int | None:
    """A minimal pair's target is what is judged. It stays in every coalition, and is no player."""
    if not task.pairs:
        return None
    return game.players.index("target" if "target" in game.players else "0")


def existence(game: Game, task: Task, causal: bool) -> NDArray[np.bool_]:
    """(players, test examples): whether each has it."""
    test = slice(-len(task.test), None)
    if game.has_roles:
        roles = roles_of(task, game, causal)
        return np.array([roles.exists(player)[test] for player in range(len(game.players))])
    (left, right), offsets = task.context[test].T, np.array(game.offsets)[:, None]
    return np.asarray((-left <= offsets) & (offsets <= right))


def warn_of_absent_players(played: Iterable[tuple[Task, str]]) -> None:
    """In a game that a user has written, such a player is likely a misspelt relation."""
    for task, name in played:
        if is_syntactic(name) and name != SYNTAX:
            game = parse(name)
            roles = roles_of(task, game, False)
            for number, player in enumerate(game.players[:-1]):
                if not roles.exists(number).any():
                    log.warning(
                        f"{task.name}: no target has the player {player}. Check its relations or "
                        "columns."
                    )


@cache
def _within(reach: tuple[int, int]) -> Masking:
    return lambda kept: perturbations.masking(kept).within(reach)


@lru_cache(maxsize=64)
def _keeping(player: int, masking: Masking) -> Masking:
    return lambda kept: masking([*kept[:player], True, *kept[player + 1 :]])


def _coalitions(
    game: Game, played: Sequence[int], masking: Masking, seeds: int | None, sample: Sample | None
) -> Coalitions:
    each = [masking(game.members(coalition)) for coalition in played]
    counts: dict[Perturbation, int] = {}
    for coalition, perturbation in zip(played, each, strict=True):
        counts[perturbation] = max(counts.get(perturbation, 0), seeds or game.seeds(coalition))
    place = {perturbation: i for i, perturbation in enumerate(counts)}
    return Coalitions(counts, np.array([place[perturbation] for perturbation in each]), sample)


_shared = cache(_coalitions)
