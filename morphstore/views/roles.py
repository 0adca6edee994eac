"""The player that each word belongs to in a game of syntax."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from morphstore import hashing
from morphstore.errors import InputError
from morphstore.games.game import COLUMN
from morphstore.tasks.examples import TASKS_AT_HAND
from morphstore.tasks.read.indices import word_indices
from morphstore.tasks.read.syntax import Tree
from morphstore.tasks.task import Task
from morphstore.tasks.trees import has_trees, trees_of

UNSEEN = 255  # a word that a causal model never reads, and so is no player's


@dataclass(frozen=True)
class Roles:
    """The target is player 0, each of the game's groups its place plus 1, and the rest last."""

    digest: str
    numbers: NDArray[np.uint8] = field(compare=False)  # of each example's words, end to end
    sizes: NDArray[np.intp] = field(compare=False)

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        return np.cumsum(self.sizes) - self.sizes

    def of(self, example: int) -> NDArray[np.uint8]:
        return self.numbers[self.starts[example] :][: self.sizes[example]]

    def exists(self, player: int) -> NDArray[np.bool_]:
        """For each example, whether the player has a word in it."""
        return np.asarray(np.logical_or.reduceat(self.numbers == player, self.starts))


@lru_cache(maxsize=2 * TASKS_AT_HAND)
def roles_of(task: Task, groups: tuple[tuple[str, ...], ...], causal: bool) -> Roles:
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
            own[:] = _tree_players(trees[number], example.anchor, players, rest)
        for player, indices in columns:
            own[indices[number]] = player
        for span in example.spans:
            own[span.start : span.stop] = 0
        if causal:
            own[example.spans[-1].stop :] = UNSEEN
        sentences.append(own)
    numbers = np.concatenate(sentences)
    digest = hashing.digest_bytes(numbers.tobytes())
    return Roles(digest, numbers, np.array([len(own) for own in sentences], np.intp))


def _trees(task: Task, relations: Collection[str]) -> list[Tree]:
    if not has_trees(task) and (meant := [n for n in relations if n in task.columns.table]):
        raise InputError(
            f"--shapley: {task.name} has no dependency trees, in which to find the relation "
            f"{meant[0]}. For its column of that name, write {COLUMN}{meant[0]}."
        )
    return trees_of(task) if relations else []


def _tree_players(tree: Tree, anchor: int, players: dict[str, int], rest: int) -> list[int]:
    """A subtype such as nmod:poss goes with nmod, unless it is named itself."""
    numbers = []
    for word, head in enumerate(tree.heads):
        names: Sequence[str] = ["head"] if word == tree.heads[anchor] else []
        if head == anchor:
            relation = (tree.relations[word] or "").lower()
            names = [relation, relation.partition(":")[0], "dependents"]
        numbers.append(next((players[name] for name in names if name in players), rest))
    return numbers
