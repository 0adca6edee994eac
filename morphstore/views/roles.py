"""The player that each word belongs to in a game of syntax."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from morphstore import hashing
from morphstore.tasks.examples import TASKS_AT_HAND
from morphstore.tasks.task import Task
from morphstore.tasks.trees import Tree, trees_of

UNSEEN = 255  # a word that a causal model never reads, and so is no player's


@dataclass(frozen=True)
class Roles:
    """The target is player 0, a group of relations is its place plus 1, and the rest come last."""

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
    players = {relation: n for n, group in enumerate(groups, 1) for relation in group}
    sentences = []
    for example, tree in zip(task.examples, trees_of(task), strict=True):
        own = _word_players(tree, example.anchor, players, rest=len(groups) + 1)
        if causal:
            own[example.anchor + 1 :] = [UNSEEN] * (len(own) - example.anchor - 1)
        sentences.append(own)
    numbers = np.array([number for own in sentences for number in own], np.uint8)
    digest = hashing.digest_bytes(numbers.tobytes())
    return Roles(digest, numbers, np.array([len(own) for own in sentences], np.intp))


def _word_players(tree: Tree, target: int, players: dict[str, int], rest: int) -> list[int]:
    """A subtype such as nmod:poss goes with nmod, unless it is named itself."""
    numbers = [rest] * len(tree.words)
    for word, head in enumerate(tree.heads):
        names: Sequence[str] = ["head"] if word == tree.heads[target] else []
        if head == target:
            relation = (tree.relations[word] or "").lower()
            names = [relation, relation.partition(":")[0], "dependents"]
        numbers[word] = next((players[name] for name in names if name in players), rest)
    numbers[target] = 0
    return numbers
