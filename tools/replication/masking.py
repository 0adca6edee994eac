"""The effects of masking, for each group of tasks that the first paper's section 6 speaks of."""

from collections.abc import Iterator

import pandas as pd

import morphstore
from morphstore.study.loading import load_study
from morphstore.study.settings import Study

_MASKS = ["targ", "l2", "r2"]
# A title, the tasks as a pandas query, and what the paper says of mBERT.
_GROUPS = (
    ("All", "task == task", "`targ` 16.1; `l2` clearly above `r2`"),
    (
        "Case: Germanic, Semitic, Slavic",
        "feature == 'Case' and family in ('Germanic', 'Semitic', 'Slavic')",
        "`l2` moderate; `r2` slightly below 0",
    ),
    ("Case: Indic", "feature == 'Case' and family == 'Indic'", "`r2` over 20; `l2` near 0"),
    ("Uralic", "family == 'Uralic'", "`targ` over 20; `l2` and `r2` negligible"),
    ("Adjectives' gender and number", "pos == 'ADJ' and feature != 'Case'", "`targ` small"),
    ("Verbs", "pos == 'VERB'", "Nearly all from the target"),
)


def effects(study: Study) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each task and perturbation, and one in words for each group that has a task."""
    by_task = morphstore.tables(study)["effects_by_task"]
    return by_task, pd.DataFrame(_groups(study, by_task))


def _groups(study: Study, by_task: pd.DataFrame) -> Iterator[dict[str, object]]:
    for title, query, paper in _GROUPS:
        names = set(by_task.query(query)["task"])
        if not (tasks := [t for t in study.tasks if any(is_called(str(t), n) for n in names)]):
            continue
        tables = morphstore.tables(load_study(study, {"tasks": tasks}))
        means = tables["effects_by_group"].query("by == 'all'").set_index("perturbation")
        sides = tables["left_against_right"].set_index("words").loc[2]
        yield {
            "Group": title,
            "Model": sides["model"],
            "Tasks": len(tasks),
            **{f"`{mask}`": _shown(*means.loc[mask, ["effect", "low", "high"]]) for mask in _MASKS},
            "`l2` less `r2`": _shown(*sides[["difference", "low", "high"]]),
            "The paper": paper,
        }


def is_called(path: str, name: str) -> bool:
    """A study calls a task by the shortest end of its path that no other task has."""
    return f"/{path}".endswith(f"/{name}")


def _shown(value: float, low: float, high: float) -> str:
    return f"{value:z.1f} [{low:z.1f}, {high:z.1f}]"
