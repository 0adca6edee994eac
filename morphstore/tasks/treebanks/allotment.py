"""Giving each target form to one split, so that every split can be filled within the imbalance.

That is a partition problem, solved here by local search. An integer programming library would
break ties differently from one release to the next, and a seed must always give the same task.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from morphstore import rng

Counts = Sequence[int]  # examples of each class
Holdings = Mapping[int, Mapping[int, int]]  # of one form: examples by split and then by class

# Each round raises the price of a split that is still short. Small steps let it take first the
# forms that cost the others least, and this many span any ratio of prices that could matter.
_ROUNDS = 200
_PRICE_STEP = 1.1


@dataclass(frozen=True)
class Demand:
    """A split's size, and how many times its smallest class its largest may be."""

    size: int
    classes: int
    imbalance: Fraction

    def ceiling(self, floor: int) -> int:
        return floor * self.imbalance.numerator // self.imbalance.denominator

    @cached_property
    def floors(self) -> range:
        """The sizes that the smallest class may have. It is empty if no counts would do."""
        sizes = range(1, self.size // self.classes + 1)
        return sizes[bisect_left(sizes, self.size, key=lambda n: self.classes * self.ceiling(n)) :]

    def lack(self, supply: Counts) -> int:
        """The fewest further examples with which this supply would fill the split."""

        def below(floor: int) -> int:
            return sum(floor - count for count in supply if count < floor)

        def unfilled(floor: int) -> int:
            ceiling = self.ceiling(floor)
            return self.size - sum(min(count, ceiling) for count in supply)

        free = min(*supply, self.floors[-1])
        if free in self.floors and unfilled(free) <= 0:
            return 0
        # One need rises with the floor and the other falls, so the best is where they cross.
        cross = bisect_left(self.floors, True, key=lambda floor: below(floor) >= unfilled(floor))
        return min(max(below(n), unfilled(n)) for n in self.floors[max(cross - 1, 0) : cross + 1])

    def unevenness(self, supply: Counts) -> float:
        share = self.size // self.classes
        return sum((share - count) ** 2 for count in supply if count < share) / share**2

    def quotas(self, supply: Counts) -> list[int]:
        """The most even counts that fill the split, from a supply that lacks nothing."""
        quotas, left = [0] * self.classes, self.size
        for done, label in enumerate(sorted(range(self.classes), key=supply.__getitem__)):
            quotas[label] = min(supply[label], left // (self.classes - done))
            left -= quotas[label]
        return quotas


@dataclass(frozen=True)
class Allotment:
    owners: list[int]  # each form's split
    supplies: list[list[int]]  # each split's examples of each class


def allot(forms: Sequence[Holdings], demands: Sequence[Demand], key: int) -> Allotment:
    """Start from owners drawn by lot. If no allotment will do, return the nearest that was seen."""
    lots = rng.draw(key, range(len(forms))).tolist()
    owners = [sorted(form)[lot % len(form)] for form, lot in zip(forms, lots, strict=True)]
    supplies = [[0] * demand.classes for demand in demands]
    for form, owner in zip(forms, owners, strict=True):
        for label, count in form[owner].items():
            supplies[owner][label] += count
    search = _Search(forms, demands, key, owners, supplies)
    nearest = search.fill()
    if nearest:
        return nearest
    search.even_out()
    return Allotment(owners, supplies)


@dataclass(frozen=True)
class _Search:
    """Changes `owners` and `supplies` in place."""

    forms: Sequence[Holdings]
    demands: Sequence[Demand]
    key: int
    owners: list[int]
    supplies: list[list[int]]

    def fill(self) -> Allotment | None:
        """Move forms to the splits that are short. On failure, return the nearest miss."""
        lacks = [d.lack(supply) for d, supply in zip(self.demands, self.supplies, strict=True)]
        prices = [1.0] * len(lacks)
        least, nearest = sum(lacks), self._copy()
        for turn in range(_ROUNDS):
            for taker, demand in enumerate(self.demands):
                if not lacks[taker]:
                    continue
                wanted = {
                    label
                    for label in range(demand.classes)
                    if demand.lack(_changed(self.supplies[taker], {label: 1}, 1)) < lacks[taker]
                }
                for form, giver, gained, left in self._offers(taker, wanted, turn):
                    after = demand.lack(gained), self.demands[giver].lack(left)
                    gain, loss = lacks[taker] - after[0], after[1] - lacks[giver]
                    if gain * prices[taker] > loss * prices[giver]:
                        self._move(form, taker, gained, left)
                        lacks[taker], lacks[giver] = after
                        if not lacks[taker]:
                            break
                if sum(lacks) < least:
                    least, nearest = sum(lacks), self._copy()
                if lacks[taker]:
                    prices[taker] *= _PRICE_STEP
            if not any(lacks):
                return None
        return nearest

    def even_out(self) -> None:
        """Bring the classes nearer to equal sizes, as far as every split stays filled."""
        for taker, demand in enumerate(self.demands):
            share = demand.size // demand.classes
            wanted = {label for label, count in enumerate(self.supplies[taker]) if count < share}
            for form, giver, gained, left in self._offers(taker, wanted, _ROUNDS):
                other = self.demands[giver]
                gain = demand.unevenness(self.supplies[taker]) - demand.unevenness(gained)
                loss = other.unevenness(left) - other.unevenness(self.supplies[giver])
                if gain > loss and not other.lack(left):
                    self._move(form, taker, gained, left)

    @cached_property
    def _contested(self) -> list[int]:
        return [number for number, form in enumerate(self.forms) if len(form) > 1]

    def _offers(
        self, taker: int, wanted: set[int], turn: int
    ) -> Iterator[tuple[int, int, list[int], list[int]]]:
        """Others' forms that have a wanted class here: each, its owner, and both new supplies."""
        offered = [
            form
            for form in self._contested
            if self.owners[form] != taker and not wanted.isdisjoint(self.forms[form].get(taker, ()))
        ]
        for place in rng.permutation(rng.draw(self.key, turn), len(offered)).tolist():
            form = offered[place]
            giver, holdings = self.owners[form], self.forms[form]
            gained = _changed(self.supplies[taker], holdings[taker], 1)
            yield form, giver, gained, _changed(self.supplies[giver], holdings[giver], -1)

    def _move(self, form: int, taker: int, gained: list[int], left: list[int]) -> None:
        self.supplies[taker], self.supplies[self.owners[form]] = gained, left
        self.owners[form] = taker

    def _copy(self) -> Allotment:
        return Allotment(list(self.owners), list(self.supplies))


def _changed(supply: Counts, counts: Mapping[int, int], sign: int) -> list[int]:
    changed = list(supply)
    for label, count in counts.items():
        changed[label] += sign * count
    return changed
