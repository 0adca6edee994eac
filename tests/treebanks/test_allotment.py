import random
from fractions import Fraction
from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from morphstore.treebanks.allotment import Demand, allot


def legal_counts(demand):
    for counts in product(range(1, demand.size + 1), repeat=demand.classes):
        if sum(counts) == demand.size and max(counts) <= demand.imbalance * min(counts):
            yield counts


@given(
    st.integers(1, 16),
    st.lists(st.integers(0, 12), min_size=2, max_size=3),
    st.sampled_from([Fraction(1), Fraction(3, 2), Fraction(3)]),
)
def test_lack_and_quotas_agree_with_enumeration(size, supply, imbalance):
    demand = Demand(size, len(supply), imbalance)
    lacks = {
        counts: sum(max(0, need - have) for need, have in zip(counts, supply, strict=True))
        for counts in legal_counts(demand)
    }
    assert bool(demand.floors) == bool(lacks)
    if lacks:
        assert demand.lack(supply) == min(lacks.values())
        if not demand.lack(supply):
            assert lacks[tuple(demand.quotas(supply))] == 0


def test_a_planted_solution_with_little_slack_is_found():
    """Every form is in every split, so the first draw leaves train a third of what it needs."""
    for seed in range(10):
        draw = random.Random(seed)
        forms, totals = [], [0, 0, 0]
        for number in range(300):
            counts = [draw.randint(1, 9), draw.randint(1, 3), draw.randint(1, 3)]
            forms.append({split: {number % 3: count} for split, count in enumerate(counts)})
            owner = {0: 1, 1: 2}.get(number % 10, 0)
            totals[owner] += counts[owner]
        demands = [Demand(total, 3, Fraction(3)) for total in totals]
        allotment = allot(forms, [[0] * 3] * 3, demands, seed)
        for split, demand in enumerate(demands):
            supply = [0] * 3
            for number, owner in enumerate(allotment.owners):
                supply[number % 3] += forms[number][split][number % 3] * (owner == split)
            assert supply == allotment.supplies[split]
            assert demand.lack(supply) == 0
