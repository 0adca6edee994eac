"""What `make test` leaves to `make test-full`, by the markers `full` and `covering`."""

import os
import random
from collections import defaultdict
from itertools import combinations

import pytest

FULL = bool(os.environ.get("MORPHSTORE_TEST_FULL"))


def covering(cases, strength, seed):
    """The indices of a few cases, in which all `strength` values that meet in any case meet."""
    groups = [set(combinations(enumerate(case), min(strength, len(case)))) for case in cases]
    order = random.Random(seed).sample(range(len(cases)), len(cases))
    chosen, seen = [], set()
    for gain in range(max(map(len, groups)), 0, -1):  # the cases that add most go first
        for index in order:
            if len(groups[index] - seen) >= gain:
                chosen.append(index)
                seen |= groups[index]
    return sorted(chosen)


@pytest.hookimpl(trylast=True)  # after -k, so that a sample covers the cases that were asked for
def pytest_collection_modifyitems(config, items):
    omitted = set() if FULL else _left_out(items)
    config.hook.pytest_deselected(items=list(omitted))
    items[:] = [item for item in items if item not in omitted]


def _left_out(items):
    """A case that this machine skips stays, and covers nothing."""
    omitted, tests = set(), defaultdict(list)
    for item in items:
        if item.get_closest_marker("full"):
            omitted.add(item)
        elif item.get_closest_marker("covering") and not _skipped(item):
            tests[item.nodeid.partition("[")[0]].append(item)
    for name, own in tests.items():
        pairs = own[0].get_closest_marker("covering").kwargs.get("pairs")
        # Arrays and dicts have no hash, but pytest gives every case the same objects.
        cases = [[id(value) for value in item.callspec.params.values()] for item in own]
        omitted |= set(own) - {own[index] for index in covering(cases, 2 if pairs else 1, name)}
    return omitted


def _skipped(item):
    return any(mark.args[0] for mark in item.iter_markers("skipif"))
