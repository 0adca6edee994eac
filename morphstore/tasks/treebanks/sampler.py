"""Sampling one task: fixed sizes, no target form in two splits, and a bound on class imbalance."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction

from morphstore import hashing, rng
from morphstore.progress import counted
from morphstore.tasks import limits
from morphstore.tasks.task import SPLITS
from morphstore.tasks.treebanks.allotment import Counts, Demand, allot
from morphstore.tasks.treebanks.corpus import InfeasibleError
from morphstore.tasks.treebanks.rules import Rules
from morphstore.tasks.treebanks.targets import Candidates, Target

_LISTED = 8  # classes in one message


def sample(candidates: Candidates, rules: Rules) -> list[list[Target]]:
    """Train, dev and test. Each task has its own random key, so no task affects another."""
    key = int(hashing.digest([rules.seed, candidates.pos, candidates.feature.lower()])[:8], 16)
    classes = _classes(candidates, rules)
    numbers = {label: number for number, label in enumerate(classes)}
    pools = [[t for t in split if t.label in numbers] for split in candidates.splits]
    imbalance = Fraction(str(rules.max_imbalance))
    demands = [Demand(size, len(classes), imbalance) for size in rules.sizes]
    faults = [
        _fault(split, demand, classes, _supply(pool, classes))
        for split, demand, pool in zip(SPLITS, demands, pools, strict=True)
    ]
    if any(faults):
        raise InfeasibleError("; ".join(filter(None, faults)))

    forms: dict[str, dict[int, dict[int, int]]] = defaultdict(dict)
    for split, pool in enumerate(pools):
        for (form, label), count in Counter((t.form, t.label) for t in pool).items():
            forms[form].setdefault(split, {})[numbers[label]] = count
    allotment = allot(list(forms.values()), demands, key)
    if short := [
        f"{name} lacks {counted(lack, 'example')} ({_listing(classes, supply)})"
        for name, demand, supply in zip(SPLITS, demands, allotment.supplies, strict=True)
        if (lack := demand.lack(supply))
    ]:
        raise InfeasibleError(
            "no target form may be in two splits, and in the best division found "
            + " and ".join(short)
        )

    # Train comes last, and also gets the forms that dev and test were allotted but did not draw.
    owners = dict(zip(forms, allotment.owners, strict=True))
    dev, test = (
        _draw([t for t in pools[n] if owners[t.form] == n], demands[n], classes, rng.draw(key, n))
        for n in (1, 2)
    )
    taken = {target.form for target in (*dev, *test)}
    free = [target for target in pools[0] if target.form not in taken]
    return [_draw(free, demands[0], classes, rng.draw(key, 0)), dev, test]


def _classes(candidates: Candidates, rules: Rules) -> list[str]:
    counts, least = candidates.occurrences, rules.min_class_count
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
            f"{demand.size - sum(supply):,} short of its size of {demand.size:,}"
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


def _supply(pool: Sequence[Target], classes: Sequence[str]) -> list[int]:
    counts = Counter(target.label for target in pool)
    return [counts[label] for label in classes]


def _draw(
    pool: Sequence[Target], demand: Demand, classes: Sequence[str], key: rng.Bits
) -> list[Target]:
    """Every form of a class is drawn once before any is drawn again, so none dominates."""
    quotas = dict(zip(classes, demand.quotas(_supply(pool, classes)), strict=True))
    seen: dict[tuple[str, str], int] = defaultdict(int)
    rounds: dict[int, list[Target]] = defaultdict(list)
    for place in rng.permutation(key, len(pool)).tolist():
        target = pool[place]
        pair = target.form, target.label
        rounds[seen[pair]].append(target)
        seen[pair] += 1
    drawn = []
    for targets in rounds.values():
        for target in targets:
            if quotas[target.label]:
                quotas[target.label] -= 1
                drawn.append(target)
    return [drawn[place] for place in rng.permutation(rng.draw(key, 0), len(drawn)).tolist()]
