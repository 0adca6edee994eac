"""Scores, and differences between models."""

import pandas as pd

from morphstore.analysis import accuracy, comparison
from morphstore.analysis.scores import UNKNOWN, described, groupings, references
from morphstore.progress import counted
from morphstore.reporting import charts, maps
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import (
    contrast,
    estimate,
    family,
    number,
    scope,
    series,
    unequal_training,
)
from morphstore.reporting.sections.context import MEAN_INTERVALS, Context, by_language

_MAP = "Languages are ordered by family. A cell is the mean of its tasks, and empty if it has none."


def accuracy_section(context: Context) -> Section:
    tasks, palette, metric = context.accuracy, context.palette, context.metric
    groups, count = accuracy.by_group(tasks), tasks["task"].nunique()
    settings = {m: described(own) for m, own in context.references.groupby("model", sort=False)}
    stated = [
        f" {series(m for m in settings if settings[m] == text)}: {text}."
        for text in dict.fromkeys(filter(None, settings.values()))
    ]
    about = f"Test {metric} on unperturbed sentences, averaged over seeds.{''.join(stated)}"
    section = Section("accuracy", "Accuracy" if metric == "accuracy" else "Scores", about)

    for name, own in tasks.groupby("metric"):
        trivial = context.references.loc[context.references["metric"] == name, "trivial"].iloc[0]
        section.findings.append(_means(str(name), trivial, own, groups[groups["metric"] == name]))
    section.findings += context.flawed
    # Baselines and random models say little of what is hard for the others.
    pretrained = tasks[(context.references["weights"] != "").to_numpy()]
    hardest = accuracy.hardest(pretrained if len(pretrained) else tasks)
    if len(ranked := hardest[hardest["metric"] == hardest["metric"][0]]) > 3:
        worst = (f"{r['task']} ({number(r['score'])}%)" for r in ranked[:3].to_dict("records"))
        mean = f", on average over {ranked['models'][0]} models," if ranked["models"][0] > 1 else ""
        section.findings.append(f"The hardest tasks{mean} are {series(worst)}.")

    if count > 1:
        cells = by_language(tasks, "score", tasks["model"].map(palette.name))
        caption = f"Test {metric} by language and task. {_MAP}"
        section.plot("accuracy_map", caption, *maps.heat_maps(cells, context.axis, signed=False))
    for name, rows in _by_language_and_not(groups):
        draws = (
            charts.dots(own, "score", f"{str(kind)[0].upper()}{str(kind)[1:]} (%)", palette)
            for kind, own in rows.groupby("metric")
        )
        section.plot(f"accuracy_by_{name}", f"Mean {metric} by {name}. {MEAN_INTERVALS}", *draws)
    section.table("accuracy_by_task", f"Test {metric} (%) by task.", tasks)
    section.table("accuracy_by_group", f"Mean {metric} (%) by group.", groups)
    if count > 1:
        section.table(
            "hardest_tasks",
            "The tasks with the lowest mean score (%) over pretrained models.",
            hardest,
        )
    if (tasks["language"] != UNKNOWN).any():
        section.table("task_counts", "Tasks by language and family.", accuracy.task_counts(tasks))
    return section


def _means(metric: str, trivial: str, tasks: pd.DataFrame, groups: pd.DataFrame) -> str:
    count = tasks["task"].nunique()
    each = (
        f"{estimate(row, 'score')} for {row['model']}"
        + ("" if row["tasks"] == count else f" (on {counted(row['tasks'], 'task')})")
        for row in groups[groups["by"] == "all"].to_dict("records")
    )
    subject = (
        f"Mean {metric} over {scope({'tasks': count, 'languages': tasks['language'].nunique()})}"
        if count > 1
        else f"On {tasks['task'].iloc[0]}, {metric}"
    )
    majority = number(tasks.groupby("task")["majority"].first().mean())
    return f"{subject} is {series(each, None)}. {trivial.capitalize()} gives {majority}%."


def _by_language_and_not(groups: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Languages are many, and get a figure of their own."""
    languages = groups["by"] == "language"
    parts = [("group", groups[~languages]), ("language", groups[languages])]
    return [(name, rows) for name, rows in parts if len(rows)]


def comparison_section(context: Context) -> Section | Missing:
    title, palette = "Differences between models", context.palette
    tasks = comparison.between_models(references(context.gathered.scores), context.rivals.labels)
    if tasks.empty:
        cause = f"No task has results for both {series(context.rivals.labels)} and another model."
        return Missing(title, f"{cause} --against can name another, or majority.")
    groups = comparison.across_tasks(tasks, groupings(tasks))
    overall = groups[groups["by"] == "all"]
    about = (
        "Models are paired on each test sentence and each seed. "
        f"{family(overall['p'])} A task is won or lost clearly if its p stays below 0.05 under the "
        f"correction for {counted(tasks['p'].count(), 'test')}. Intervals are not corrected."
    )
    section = Section("comparison", title, about)
    for row in overall.to_dict("records"):
        own = tasks[(tasks["model"] == row["model"]) & (tasks["against"] == row["against"])]
        finding = f"{contrast(row, row['model'], row['against'])}.{unequal_training(own)}"
        if row["tasks"] > 1:
            finding += (
                f" It wins {counted(row['won'], 'task')} ({row['clearly_won']} clearly) and loses "
                f"{row['lost']} ({row['clearly_lost']} clearly)."
            )
        section.findings.append(finding)

    if tasks["task"].nunique() > 1:
        pairs = (
            tasks["model"].map(palette.name)
            + " \N{MINUS SIGN} "
            + tasks["against"].map(palette.name)
        )
        drawn = maps.heat_maps(by_language(tasks, "difference", pairs), "Difference (points)", True)
        section.plot("difference_map", f"Differences in {context.metric}. {_MAP}", *drawn)
    shown = groups[groups["by"] != "language"]
    shown = shown.assign(panel="against " + shown["against"].map(palette.name))
    one = shown["panel"].nunique() == 1
    axis = f"Difference{' ' + shown['panel'].iloc[0] if one else ''} (points)"
    drawn = [charts.dots(shown, "difference", axis, palette, None if one else "panel", zero=True)]
    section.plot("difference_by_group", f"Mean differences. {MEAN_INTERVALS}", *drawn)
    section.table("difference_by_task", "Differences in points, by task.", tasks)
    caption = "Mean differences in points. Each grouping is one family for the correction."
    section.table("difference_by_group", caption, groups)
    return section
