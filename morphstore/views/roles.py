"""The player that each word belongs to, in a game of syntax or over a pair."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from morphstore import hashing
from morphstore.errors import InputError
from morphstore.games.game import COLUMN, PAIR, PAIR_PLAYERS, Game
from morphstore.tasks.examples import TASKS_AT_HAND
from morphstore.tasks.read.indices import word_indices
from morphstore.tasks.read.syntax import Tree
from morphstore.tasks.task import Task
from morphstore.tasks.trees import has_trees, trees_of

UNSEEN = 255  # a word that a causal model never reads, and so is no player's


@dataclass(frozen=True)
class Roles:
    """The target is player 0, and the others follow in the game's order."""

    digest: str
    numbers: NDArray[np.uint8] = field(compare=False)  # of each example's words, end to end
    sizes: NDArray[np.intp] = field(compare=False)
    targets: int = 1  # how many players the target is

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        return np.cumsum(self.sizes) - self.sizes

    def of(self, example: int) -> NDArray[np.uint8]:
        return self.numbers[self.starts[example] :][: self.sizes[example]]

    def exists(self, player: int) -> NDArray[np.bool_]:
        """For each example, whether the player has a word in it."""
        return np.asarray(np.logical_or.reduceat(self.numbers == player, self.starts))


@lru_cache(maxsize=2 * TASKS_AT_HAND)
def roles_of(task: Task, game: Game, causal: bool) -> Roles:
    sentences = _by_relation(task, game.relations) if game.relations else _around_pair(task)
    if causal:
        for own, example in zip(sentences, task.examples, strict=True):
            own[max(span.stop for span in example.spans) :] = UNSEEN
    numbers, sizes = np.concatenate(sentences), np.array(list(map(len, sentences)), np.intp)
    return Roles(hashing.digest_bytes(numbers.tobytes()), numbers, sizes, 1 + (game.name == PAIR))


def _around_pair(task: Task) -> list[NDArray[np.uint8]]:
    """A word that is in both spans is the first's."""
    sentences = []
    for example in task.examples:
        first, second = example.spans
        own = np.full(len(example.words), PAIR_PLAYERS.index("between"), np.uint8)
        own[: min(first.start, second.start)] = PAIR_PLAYERS.index("before")
        own[max(first.stop, second.stop) :] = PAIR_PLAYERS.index("after")
        own[second.start : second.stop], own[first.start : first.stop] = 1, 0
        sentences.append(own)
    return sentences


def _by_relation(task: Task, groups: Sequence[Sequence[str]]) -> list[NDArray[np.uint8]]:
    """A word is the target's, or else that of the first column to name it, or its relation's."""
    players = {name: n for n, group in enumerate(groups, 1) for name in group}
    columns = [
        (players.pop(name), word_indices(task, name.removeprefix(COLUMN)))
        for name in reversed(list(players))
        if name.startswith(COLUMN)
    ]
    trees, rest = _trees(task, players), len(groups) + 1
    sentences = []
    for number, example in enumerate(task.examples):
        own = np.full(len(example.words), rest, np.uint8)
        if trees:
            own[:] = _tree_players(trees[number], set().union(*example.spans), players, rest)
        for player, indices in columns:
            own[indices[number]] = player
        for span in example.spans:
            own[span.start : span.stop] = 0
        sentences.append(own)
    return sentences


def _trees(task: Task, relations: Collection[str]) -> list[Tree]:
    if not has_trees(task) and (meant := [n for n in relations if n in task.columns.table]):
        raise InputError(
            f"--shapley: {task.name} has no dependency trees, in which to find the relation "
            f"{meant[0]}. For its column of that name, write {COLUMN}{meant[0]}."
        )
    return trees_of(task) if relations else []


def _tree_players(tree: Tree, target: set[int], players: dict[str, int], rest: int) -> list[int]:
    """A subtype such as nmod:poss goes with nmod, unless it is named itself."""
    numbers, heads = [], {tree.heads[word] for word in target}
    for word, head in enumerate(tree.heads):
        names: Sequence[str] = ["head"] if word in heads else []
        if head in target:
            relation = (tree.relations[word] or "").lower()
            names = [relation, relation.partition(":")[0], "dependents"]
        numbers.append(next((players[name] for name in names if name in players), rest))
    return numbers
