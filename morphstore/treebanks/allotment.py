"""Giving each target form to one split, so that every split can be filled within the imbalance.

That is a partition problem, solved here by local search. An integer programming library would
break ties differently from one release to the next, and a seed must always give the same task.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from heapq import heapify, heappop, heappush
from math import inf

from morphstore import rng

Counts = Sequence[int]  # examples of each class
Holdings = Mapping[int, Mapping[int, int]]  # of one form: examples by split and then by class

# The search gives up after this many rounds without a nearer miss.
_PATIENCE = 40


@dataclass(frozen=True)
class Demand:
    """A split's size, and how many times its smallest class its largest may be."""

    size: int
    classes: int
    imbalance: Fraction

    def ceiling(self, floor: int) -> int:
        """The most that any class may have, if the smallest has `floor`."""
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


def allot(
    forms: Sequence[Holdings], fixed: Sequence[Counts], demands: Sequence[Demand], key: int
) -> Allotment:
    """Share out the forms that several splits have. `fixed` is each split's supply without them.

    The owners are first drawn by lot. If no allotment will do, this is the nearest that was seen.
    """
    lots = rng.draw(key, range(len(forms))).tolist()
    owners = [sorted(form)[lot % len(form)] for form, lot in zip(forms, lots, strict=True)]
    supplies = [list(supply) for supply in fixed]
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
        """Each split in turn takes what it lacks. On failure, return the nearest miss."""
        moves: Counter[int] = Counter()
        least, nearest, improved = self._lack(), self._copy(), 0
        turn = 0
        while least and turn - improved < _PATIENCE:
            turn += 1
            for taker in range(len(self.demands)):
                self._take(taker, turn, moves)
                if (lack := self._lack()) < least:
                    least, nearest, improved = lack, self._copy(), turn
        return nearest if least else None

    def even_out(self) -> None:
        """Bring the classes nearer to equal sizes, as far as every split stays filled."""
        for taker, demand in enumerate(self.demands):
            share = demand.size // demand.classes
            wanted = {label for label, count in enumerate(self.supplies[taker]) if count < share}
            for form in self._offers(taker, wanted, 0):
                giver = self.owners[form]
                other, (gained, left) = self.demands[giver], self._after(form, taker)
                gain = demand.unevenness(self.supplies[taker]) - demand.unevenness(gained)
                loss = other.unevenness(left) - other.unevenness(self.supplies[giver])
                if gain > loss and not other.lack(left):
                    self._move(form, taker)

    def _take(self, taker: int, turn: int, moves: Counter[int]) -> None:
        """Take forms until the split is filled, first those that cost their owners least."""

        @cache
        def lack(split: int, *supply: int) -> int:
            return self.demands[split].lack(supply)

        def short(split: int) -> int:
            return lack(split, *self.supplies[split])

        def price(form: int) -> tuple[float, float]:
            giver, (gained, left) = self.owners[form], self._after(form, taker)
            gain, loss = short(taker) - lack(taker, *gained), lack(giver, *left) - short(giver)
            if not gain:
                # More of a common class may not help at once, yet it lowers what the rare ones
                # must reach. It is worth taking if it is free.
                supply = self.supplies[taker]
                useful = any(supply[label] < ceiling for label in self.forms[form][taker])
                return (0, 0) if useful and not loss else (inf, inf)
            # A form gets dearer each time that it moves, so two splits cannot trade it for ever.
            return (loss + moves[form]) / gain, sum(self.forms[form][giver].values()) / gain

        if not short(taker):
            return
        supply, demand = self.supplies[taker], self.demands[taker]
        ceiling = demand.ceiling(min(min(supply) + short(taker), demand.floors[-1]))
        wanted = {label for label, count in enumerate(supply) if count < ceiling}
        queue = [(price(form), n, form) for n, form in enumerate(self._offers(taker, wanted, turn))]
        heapify(queue)
        while queue and short(taker):
            listed, place, form = heappop(queue)
            if (now := price(form)) > listed:  # moves since have made it less of a bargain
                heappush(queue, (now, place, form))
            elif now[0] < inf:
                self._move(form, taker)
                moves[form] += 1

    def _lack(self) -> int:
        return sum(map(Demand.lack, self.demands, self.supplies))

    def _offers(self, taker: int, wanted: set[int], turn: int) -> list[int]:
        """The other splits' forms that have a wanted class in this one, shuffled."""
        offered = [
            form
            for form, holdings in enumerate(self.forms)
            if self.owners[form] != taker and not wanted.isdisjoint(holdings.get(taker, ()))
        ]
        return [offered[n] for n in rng.permutation(rng.draw(self.key, turn), len(offered))]

    def _after(self, form: int, taker: int) -> tuple[list[int], list[int]]:
        """The taker's supply and the owner's, if the form moved."""
        giver, holdings = self.owners[form], self.forms[form]
        gained = _changed(self.supplies[taker], holdings[taker], 1)
        return gained, _changed(self.supplies[giver], holdings[giver], -1)

    def _move(self, form: int, taker: int) -> None:
        self.supplies[taker], self.supplies[self.owners[form]] = self._after(form, taker)
        self.owners[form] = taker

    def _copy(self) -> Allotment:
        return Allotment(list(self.owners), list(self.supplies))


def _changed(supply: Counts, counts: Mapping[int, int], sign: int) -> list[int]:
    changed = list(supply)
    for label, count in counts.items():
        changed[label] += sign * count
    return changed
