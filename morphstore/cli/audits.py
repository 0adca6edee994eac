"""The audit command: one task in full, or a line for each of several."""

import json
from collections.abc import Hashable, Mapping
from itertools import combinations
from typing import Any

import pandas as pd

from morphstore.api import audits
from morphstore.cli import show
from morphstore.cli.flags import SELECTING, STUDY, StudyArgument, with_flags
from morphstore.progress import counted
from morphstore.tasks.metadata import GROUPS
from morphstore.tasks.read.text import visible
from morphstore.tasks.task import SPLITS

_LISTED_CLASSES = 30
_PAIRS = list(combinations(SPLITS, 2))

_Row = Mapping[Hashable, Any]


@with_flags(STUDY, hidden=STUDY.keys() - {*SELECTING, "out"})
def audit(study: StudyArgument, **flags: Any) -> None:
    rows = audits.audit(study, **flags).to_dict("records")
    if len(rows) == 1:
        _in_full(rows[0])
        return
    show.table(pd.DataFrame(map(_in_brief, rows)), numbers=["classes"])
    show.console.print(
        "\nimbalance: the commonest class over the rarest, in the worst split.\n"
        "shared: target forms in both train and dev / train and test / dev and test.\n"
        "leaks: dev and test examples that train has too.\n"
        "majority, ending: test accuracy of the commonest label, and of a lookup by word ending.\n"
        "Audit one task to see its classes."
    )


def _in_brief(row: _Row) -> dict[str, Any]:
    classes = pd.notna(row["classes"])  # a task of numbers or of trees has none
    return {
        **{name: row[name] for name in ("task", *SPLITS)},
        "classes": str(row["classes"]) if classes else None,
        "imbalance": round(max(row[f"imbalance_{s}"] for s in SPLITS), 1) if classes else None,
        "shared": "/".join(str(row[f"shared_{a}_{b}"]) for a, b in _PAIRS),
        **{name: row[name] for name in ("duplicates", "conflicts", "leaks")},
        **{name: f"{row[name]:.1%}" if classes else None for name in ("majority", "ending")},
    }


def _in_full(row: _Row) -> None:
    known = [name for name in ("task", *GROUPS) if row[name]]
    heading = ", ".join(f"{name} {row[name]}" for name in known)
    show.console.print(visible(heading), style="bold")
    findings = {
        "Shared forms": ", ".join(f"{row[f'shared_{a}_{b}']:,} in {a} and {b}" for a, b in _PAIRS),
        "Duplicates": f"{row['duplicates']:,} (examples that repeat an earlier one)",
        "Conflicts": f"{row['conflicts']:,} (examples that also occur with another label)",
        "Leaks": f"{row['leaks']:,} (dev and test examples that train has too)",
    }
    if pd.isna(row["classes"]):
        show.table(pd.DataFrame([{split: row[split] for split in SPLITS}]))
    else:
        findings = _with_classes(row, findings)
    show.console.print()
    for name, finding in findings.items():
        show.console.print(visible(f"{name:<14}{finding}"))


def _with_classes(row: _Row, findings: dict[str, str]) -> dict[str, str]:
    """Print them, and add what depends on them to the findings."""
    classes = [[label, *counts] for label, counts in json.loads(row["class_counts"]).items()]
    if len(classes) > _LISTED_CLASSES + 1:
        _, *others = zip(*classes[_LISTED_CLASSES:], strict=True)
        classes[_LISTED_CLASSES:] = [[f"({len(others[0]):,} others)", *map(sum, others)]]
    classes.append([f"(all {row['classes']:,})", *(row[split] for split in SPLITS)])
    show.table(pd.DataFrame(classes, columns=["class", *SPLITS]))

    longest = counted(row["ending_length"], "character")
    return {
        "Imbalance": ", ".join(f"{row[f'imbalance_{s}']:.1f}:1 in {s}" for s in SPLITS),
        **findings,
        "Majority": f"{row['majority']:.1%} test accuracy",
        "Word ending": f"{row['ending']:.1%} test accuracy, from up to {longest}",
    }
