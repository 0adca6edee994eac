"""Sampling one task: fixed sizes, no form or lemma in two splits, and a bound on imbalance."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import pandas as pd

from morphstore import hashing, rng
from morphstore.progress import counted
from morphstore.tasks import limits
from morphstore.tasks.task import SPLITS
from morphstore.treebanks.allotment import Allotment, Counts, Demand, allot
from morphstore.treebanks.corpus import InfeasibleError
from morphstore.treebanks.rules import Rules
from morphstore.treebanks.targets import Candidates, Target

_LISTED = 8  # classes in one message
# A split is varied enough with so many forms, or if a form has at most so many examples.
_VARIED, _REPEATS = 30, 2


def sample(candidates: Candidates, rules: Rules) -> list[list[Target]]:
    """Train, dev and test. Each task has its own random key, so no task affects another."""
    key = int(hashing.digest([rules.seed, candidates.pos, candidates.feature.lower()])[:8], 16)
    classes = _classes(candidates, rules)
    table = candidates.table[candidates.table["label"].isin(classes)]
    table = table.assign(label=table["label"].cat.set_categories(classes))
    pools = [table[table["split"] == split] for split in range(len(SPLITS))]
    imbalance = Fraction(str(rules.max_imbalance))
    demands = [Demand(size, len(classes), imbalance) for size in rules.sizes]
    faults = [
        _fault(split, demand, classes, _supply(pool))
        for split, demand, pool in zip(SPLITS, demands, pools, strict=True)
    ]
    if any(faults):
        raise InfeasibleError("; ".join(filter(None, faults)))

    contested, allotment = _allot(table, demands, key)
    if short := [
        f"{name} lacks {counted(lack, 'example')} ({_listing(classes, supply)})"
        for name, demand, supply in zip(SPLITS, demands, allotment.supplies, strict=True)
        if (lack := demand.lack(supply))
    ]:
        raise _unsplittable(f"in the best division found {' and '.join(short)}", rules)

    def owned(split: int) -> pd.DataFrame:
        lost = [f for f, owner in zip(contested, allotment.owners, strict=True) if owner != split]
        return pools[split][~pools[split]["group"].isin(lost)]

    dev, test = (_draw(owned(n), demands[n], rng.draw(key, n)) for n in (1, 2))
    # Train also gets the forms that dev and test were allotted but did not draw.
    free = pools[0][~pools[0]["group"].isin([*dev["group"], *test["group"]])]
    train = _draw(free, demands[0], rng.draw(key, 0))
    drawn = [train, dev, test]
    if rules.disjoint != "none" and any(narrow := list(map(_too_few, SPLITS, drawn))):
        raise _unsplittable(f"there are too few: {'; '.join(filter(None, narrow))}", rules)
    return list(map(candidates.targets, drawn))


def _unsplittable(cause: str, rules: Rules) -> InfeasibleError:
    unit, remedy = {
        "form": ("target form", ". --disjoint none lets the splits share forms"),
        "lemma": ("lemma", ". --disjoint form or none lets the splits share lemmas"),
        "none": ("example", ""),
    }[rules.disjoint]
    return InfeasibleError(f"no {unit} may be in two splits, and {cause}{remedy}")


def _too_few(split: str, drawn: pd.DataFrame) -> str | None:
    """In a closed class, such as pronouns, a score says only which few words a split got."""
    counts = drawn["group"].value_counts().to_numpy()
    # As many equally common forms would repeat as often as these do.
    effective = len(drawn) ** 2 / (counts**2).sum()
    if effective >= min(len(drawn) / _REPEATS, _VARIED):
        return None
    return f"{split}'s {len(drawn):,} targets would vary as little as {int(effective)} of them"


def _allot(table: pd.DataFrame, demands: Sequence[Demand], key: int) -> tuple[list[int], Allotment]:
    """The groups of targets that occur in several splits, and which split gets each."""
    numbered = table[["group", "split"]].assign(label=table["label"].cat.codes)
    counts = numbered.groupby(["group", "split", "label"]).size().reset_index()
    shared = counts.groupby("group")["split"].transform("nunique") > 1
    fixed = [[0] * demand.classes for demand in demands]
    for _, split, label, count in counts[~shared].to_numpy().tolist():
        fixed[split][label] += count
    forms: dict[int, dict[int, dict[int, int]]] = defaultdict(dict)
    for form, split, label, count in counts[shared].to_numpy().tolist():
        forms[form].setdefault(split, {})[label] = count
    return list(forms), allot(list(forms.values()), fixed, demands, key)


def _classes(candidates: Candidates, rules: Rules) -> list[str]:
    counts, least = candidates.occurrences, rules.min_class_count
    if not counts and candidates.unwanted:
        raise InfeasibleError(
            f"no {candidates.pos} with {candidates.feature} meets --where "
            f"{','.join(map(str, rules.where))}"
        )
    if not counts:
        raise InfeasibleError(f"no {candidates.pos} has a single value of {candidates.feature}")
    ranked = sorted(counts, key=lambda label: (-counts[label], label))
    if len(ranked) == 1:
        raise InfeasibleError(f"{ranked[0]} is the only class, and a task needs two")
    if counts[ranked[1]] < least:
        raise InfeasibleError(
            f"a task needs two classes, and the second largest, {ranked[1]}, occurs "
            f"{counted(counts[ranked[1]], 'time')}: {least - counts[ranked[1]]:,} short of "
            f"--min-class-count {least}"
        )
    classes = sorted(label for label in counts if counts[label] >= least)
    if len(classes) > limits.CLASSES:
        raise InfeasibleError(
            f"there are {len(classes):,} classes, and a task may have {limits.CLASSES:,}: "
            "raise --min-class-count"
        )
    return classes


def _fault(split: str, demand: Demand, classes: Sequence[str], supply: Counts) -> str | None:
    """Why a split could not be filled even if it kept all of its forms."""
    bound = f"--max-imbalance {float(demand.imbalance):g}"
    if not demand.floors:
        return (
            f"--sizes gives {split} {counted(demand.size, 'example')}, "
            f"which {demand.classes} classes cannot share within {bound}"
        )
    if sum(supply) < demand.size:
        return (
            f"{split} has {counted(sum(supply), 'candidate')}, "
            f"{demand.size - sum(supply):,} short of the {demand.size:,} in --sizes"
        )
    if lack := demand.lack(supply):
        return (
            f"{split} lacks {counted(lack, 'example')} of its rarer classes to reach "
            f"{demand.size:,} within {bound} ({_listing(classes, supply)})"
        )
    return None


def _listing(classes: Sequence[str], supply: Counts) -> str:
    rarest = [f"{label} {count}" for count, label in sorted(zip(supply, classes, strict=True))]
    return ", ".join(rarest[:_LISTED]) + (", ..." if len(rarest) > _LISTED else "")


def _supply(pool: pd.DataFrame) -> list[int]:
    return pool["label"].value_counts(sort=False).tolist()


def _draw(pool: pd.DataFrame, demand: Demand, key: rng.Bits) -> pd.DataFrame:
    """Every form of a class is drawn once before any is drawn again, so none dominates."""
    quotas = np.array(demand.quotas(_supply(pool)))
    pool = pool.iloc[rng.permutation(key, len(pool))]
    repeats = pool.groupby(["form", "label"], observed=True, sort=False).cumcount()
    pool = pool.iloc[np.argsort(repeats.to_numpy(), kind="stable")]
    ranks = pool.groupby("label", observed=True, sort=False).cumcount()
    drawn = pool[ranks.to_numpy() < quotas[pool["label"].cat.codes]]
    return drawn.iloc[rng.permutation(rng.draw(key, 0), len(drawn))]
