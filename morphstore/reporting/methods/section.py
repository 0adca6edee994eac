"""The methods paragraph, and the tables of the models and tasks that it refers to."""

from importlib.metadata import version

import pandas as pd

from morphstore import hashing
from morphstore.progress import counted
from morphstore.reporting.methods.models import about_models, models_table
from morphstore.reporting.methods.probes import about_probes, about_targets
from morphstore.reporting.methods.usage import about_usage
from morphstore.reporting.methods.variations import about_additions, about_variations
from morphstore.reporting.parts import Section
from morphstore.reporting.phrases import series, span
from morphstore.reporting.sections.context import Context
from morphstore.study.grid import Grid
from morphstore.tasks.metadata import GROUPS
from morphstore.tasks.task import SPLITS

_INTERVALS = (
    "Within a task they are Student's, with sentences and seeds as crossed random factors, "
    "paired between conditions, and Satterthwaite's degrees of freedom. They are widened for "
    "skew, and to Clopper and Pearson's bound where few sentences differ; ratios have "
    "Fieller's interval. Across tasks they come from a jackknife over languages, or over the "
    "tasks of a single language, and are at least as wide as the tasks' own noise makes them. "
    "In each analysis, Bonferroni's correction takes the tests by task as one family, and "
    "those of each grouping of tasks as another."
)
_OF_MODELS = ["task", "model", "standardized", "kept_layers"]


def methods_section(context: Context) -> Section:
    """Its `about` is the paragraph."""
    scores, usage = context.gathered.scores.reindex(columns=_OF_MODELS), context.gathered.usage
    present = set(zip(scores["task"], scores["model"], strict=True)) if context.has_probes else ()
    grids = [grid for grid in context.gathered.grids if (grid.task.name, grid.label) in present]
    models = models_table([*grids, *usage.grids], scores)
    if grids:
        tasks, every = _tasks(grids), context.gathered.scores
        sentences = [
            _about_tasks(tasks, context),
            about_models(models),
            *about_probes(every, context.gathered.crossings),
            *about_targets(grids, every),
            *about_variations(context, models),
            *about_additions(context),
            *about_usage(usage),
            *context.flawed,
        ]
    else:
        tasks = pd.DataFrame()
        sentences = [f"We used morphstore {version('morphstore')}.", about_models(models)]
        sentences += about_usage(usage)
    section = Section("methods", "Methods", " ".join([*sentences, context.meaning, _INTERVALS]))
    section.table(
        "models", "The models, each with its hub commit or the digest of its files.", models
    )
    section.table("tasks", "The tasks, each with its sizes and the digest of its examples.", tasks)
    return section


def _tasks(grids: list[Grid]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "task": task.name,
            **{name: getattr(task, name) for name in GROUPS},
            **{split: len(getattr(task, split)) for split in SPLITS},
            "classes": None if task.numeric or task.is_tree else len(task.classes),
            "digest": task.digest,
        }
        for task in dict.fromkeys(grid.task for grid in grids)
    ).astype({"classes": "Int64"})


def _about_tasks(tasks: pd.DataFrame, context: Context) -> str:
    languages = tasks["language"].nunique()
    where = f" in {counted(languages, 'language')}" if languages else ""
    sizes = series(f"{span(tasks[split])} {split}" for split in SPLITS)
    digests = f"digest {tasks['digest'][0]}"
    if len(tasks) > 1:
        digests = f"joint digest {hashing.digest(sorted(tasks['digest']))}"
    # A stored task is read as it was stored.
    composed = context.gathered.study.nfc and all(
        task.in_nfc() is task for task in {grid.task for grid in context.gathered.grids}
    )
    nfc = ", normalised to Unicode NFC" if composed else ""
    return (
        f"We used morphstore {version('morphstore')} on {counted(len(tasks), 'task')}{where}, with "
        f"{sizes} examples ({digests}){nfc}."
    )
