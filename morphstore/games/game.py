"""Players and coalitions. Bit p of a coalition's number is set if it holds player p."""

import re
from dataclasses import dataclass

# 15 players already make 32,768 coalitions.
MAX_RADIUS = 7


@dataclass(frozen=True)
class Game:
    """A player for each offset from -radius to radius. The outermost include everything beyond."""

    name: str
    radius: int

    @property
    def offsets(self) -> range:
        return range(-self.radius, self.radius + 1)

    @property
    def players(self) -> tuple[str, ...]:
        if self.name == "sides":
            return ("left", "target", "right")
        return tuple(str(offset) for offset in self.offsets)

    @property
    def coalitions(self) -> range:
        return range(2 ** len(self.offsets))

    def played(self, budget: int | None) -> int:
        """How many coalitions a budget pays for. They come in pairs."""
        return min(budget // 2 * 2, len(self.coalitions)) if budget else len(self.coalitions)

    def members(self, coalition: int) -> list[bool]:
        return [bool(coalition >> player & 1) for player in range(len(self.offsets))]

    def seeds(self, coalition: int) -> int:
        """More for the smallest and largest coalitions, whose scores weigh most in the values."""
        size = coalition.bit_count()
        return {0: 10, 1: 3}.get(min(size, len(self.offsets) - size), 1)


def parse(name: str) -> Game:
    match = re.fullmatch(r"window:([0-9]+)", name)
    radius = int(match[1]) if match else {"positions": 4, "sides": 1}.get(name, 0)
    if not 1 <= radius <= MAX_RADIUS:
        raise ValueError(
            f"{name!r} is no game. Use positions, sides, or window:N with N from 1 to {MAX_RADIUS}"
        )
    return Game(name, radius)
