"""What to know about tasks before trusting a score on them."""

import json
from typing import Any

import pandas as pd

from morphstore.learners.majority import majority_result
from morphstore.progress import tracked
from morphstore.study.loading import StudySource, load_for_reading
from morphstore.study.output import deliver
from morphstore.study.selection import load_tasks
from morphstore.tasks import flaws
from morphstore.tasks.endings import ending_lookup
from morphstore.tasks.metadata import GROUPS
from morphstore.tasks.task import SPLITS, Task


def audit(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Return a row per task: sizes, class balance, overlap, repeats, and scores with no model.

    The arguments are those of `extract`. Only those that select tasks matter, and `out=`.
    """
    settings = load_for_reading(study, flags)
    rows = [_row(task) for task in tracked("Auditing", load_tasks(settings))]
    table = pd.DataFrame(rows)
    if len(table) and table["classes"].isna().any():  # as it is for numbers and trees
        table = table.astype({"classes": "Int64", "ending_length": "Int64"})
    return deliver(table, settings.out)


def _row(task: Task) -> dict[str, Any]:
    balance, scores = _of_classes(task)
    if task.numeric or task.is_tree:
        balance, scores = dict.fromkeys(balance), dict.fromkeys(scores)
    return {
        "task": task.name,
        **{name: getattr(task, name) for name in GROUPS},
        **{split: len(getattr(task, split)) for split in SPLITS},
        **balance,
        **{f"shared_{a}_{b}": forms for (a, b), forms in flaws.shared_forms(task).items()},
        **flaws.repeats(task)._asdict(),
        **scores,
    }


def _of_classes(task: Task) -> tuple[dict[str, Any], dict[str, Any]]:
    counts = flaws.class_counts(task)
    by_split = dict(zip(SPLITS, zip(*counts.values(), strict=True), strict=True))
    lookup = ending_lookup(task)
    balance = {f"imbalance_{split}": flaws.imbalance(by_split[split]) for split in SPLITS}
    return {"classes": len(counts), **balance}, {
        "majority": majority_result(task, len(task.train)).metrics.get("test_accuracy"),
        "ending": lookup.test_accuracy,
        "ending_length": lookup.length,
        "class_counts": json.dumps(counts, ensure_ascii=False),
    }
