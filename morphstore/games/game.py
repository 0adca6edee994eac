"""Players and coalitions. Bit p of a coalition's number is set if it holds player p."""

import re
from dataclasses import dataclass

# 15 players already make 32,768 coalitions.
MAX_RADIUS = 7
SYNTAX = "syntax"
PAIR = "pair"
PAIR_PLAYERS = ("target", "target2", "before", "between", "after")
COLUMN = "@"  # before the name of a column of word indices, where a relation could stand

_SYNTAX_PLAYERS = "head/determiners/adpositions/modifiers/dependents"
_GROUPS = {
    "determiners": "det",
    "adpositions": "case",
    "modifiers": "amod nummod nmod advmod acl advcl appos compound",
}
_RELATION = rf"(?:[a-z]+(?::[a-z]+)*|{COLUMN}\w[\w.-]*)"
_PLAYER = re.compile(rf"(?:([^\W\d][\w-]*)=)?({_RELATION}(?:\+{_RELATION})*)", re.IGNORECASE)


@dataclass(frozen=True)
class Game:
    """Its players are either offsets from -radius to radius, of which the outermost include
    everything beyond, or else roles: those of a pair, or the target, each group of relations and
    columns, and the rest."""

    name: str
    players: tuple[str, ...]
    relations: tuple[tuple[str, ...], ...] = ()

    @property
    def has_roles(self) -> bool:
        return bool(self.relations) or self.name == PAIR

    @property
    def radius(self) -> int:
        return len(self.players) // 2

    @property
    def offsets(self) -> range:
        return range(-self.radius, self.radius + 1)

    @property
    def coalitions(self) -> range:
        return range(2 ** len(self.players))

    @property
    def needs_trees(self) -> bool:
        return any(not name.startswith(COLUMN) for group in self.relations for name in group)

    def on(self, kind: str) -> "Game":
        """As it is played on a kind of task. A pair has more sides than a word."""
        return parse(PAIR) if (self.name, kind) == ("sides", "pair") else self

    def played(self, budget: int | None) -> int:
        """How many coalitions a budget pays for. They come in pairs."""
        return min(budget // 2 * 2, len(self.coalitions)) if budget else len(self.coalitions)

    def members(self, coalition: int) -> list[bool]:
        return [bool(coalition >> player & 1) for player in range(len(self.players))]

    def seeds(self, coalition: int) -> int:
        """More for the smallest and largest coalitions, whose scores weigh most in the values."""
        size = coalition.bit_count()
        return {0: 10, 1: 3}.get(min(size, len(self.players) - size), 1)


def is_syntactic(name: str) -> bool:
    return name.partition(":")[0] == SYNTAX


def offset(game: str, player: str) -> int:
    """In a game of offsets, whose players may have names."""
    parsed = parse(game)
    return parsed.offsets[parsed.players.index(player)]


def parse(name: str) -> Game:
    if is_syntactic(name):
        return _syntactic(name)
    if name == "sides":
        return Game(name, ("left", "target", "right"))
    if name == PAIR:
        return Game(name, PAIR_PLAYERS)
    match = re.fullmatch(r"window:([0-9]+)", "window:4" if name == "positions" else name)
    radius = int(match[1]) if match else 0
    if not 1 <= radius <= MAX_RADIUS:
        raise ValueError(
            f"{name!r} is no game. Use positions, sides, window:N with N from 1 to {MAX_RADIUS}, "
            "pair, syntax, or syntax:PLAYER/PLAYER/..."
        )
    return Game(name, tuple(map(str, range(-radius, radius + 1))))


def _syntactic(name: str) -> Game:
    players, groups = ["target"], list[tuple[str, ...]]()
    for text in (_SYNTAX_PLAYERS if name == SYNTAX else name.partition(":")[2]).split("/"):
        if not (match := _PLAYER.fullmatch(text.replace(" ", ""))):
            raise ValueError(
                f"{text!r} is no player. Write a game like syntax:head/det+nummod/subject=nsubj, "
                "or with columns of word indices, syntax:@subject/@attractor"
            )
        players.append(match[1] or match[2].replace(COLUMN, ""))
        named = (own if own.startswith(COLUMN) else own.lower() for own in match[2].split("+"))
        groups.append(tuple(" ".join(_GROUPS.get(own, own) for own in named).split()))
    players.append("rest")
    for names in (players, [relation for group in groups for relation in group]):
        if twice := [own for own in names if names.count(own) > 1]:
            raise ValueError(
                f"{name} has {twice[0]} twice. Name each once; every game has target and rest"
            )
    if len(players) > 2 * MAX_RADIUS + 1:
        raise ValueError(f"{name} has over {2 * MAX_RADIUS + 1} players. Join some with +")
    return Game(name, tuple(players), tuple(groups))
