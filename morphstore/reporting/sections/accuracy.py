"""Scores, and differences between models."""

from collections.abc import Iterator

import pandas as pd

from morphstore.analysis import accuracy, comparison
from morphstore.analysis.scores import UNKNOWN, described, groupings, references
from morphstore.intervals.student import LEVEL
from morphstore.progress import counted
from morphstore.reporting import charts, maps
from morphstore.reporting.parts import Missing, Section, Spread
from morphstore.reporting.phrases import (
    contrast,
    estimate,
    family,
    number,
    scope,
    series,
    unequal_training,
)
from morphstore.reporting.sections.context import Context, by_language, named
from morphstore.reporting.style import Draw, Palette

_MAP = "Languages are ordered by family. A cell is the mean of its tasks, and empty if it has none."
_LISTED = 42  # tasks, at most, that get a line each in a figure
_NAMED = 3  # tasks: the hardest, or all if they are too few for their mean to say much


def accuracy_section(context: Context) -> Section:
    tasks, palette, metric = context.accuracy, context.palette, context.metric
    groups, count = accuracy.by_group(tasks), tasks["task"].nunique()
    settings = {m: described(own) for m, own in context.references.groupby("model", sort=False)}
    stated = [
        f" {series(m for m in settings if settings[m] == text)}: {text}."
        for text in dict.fromkeys(filter(None, settings.values()))
    ]
    seeded = ", averaged over seeds" if tasks["seeds"].notna().any() else ""
    about = f"Test {metric} on unperturbed sentences{seeded}.{''.join(stated)}"
    section = Section("accuracy", "Accuracy" if metric == "accuracy" else "Scores", about)

    trivial = context.references.groupby("metric")["trivial"].first()
    for name, own in tasks.groupby("metric"):
        sentence = _means(str(name), trivial[name], own, groups[groups["metric"] == name])
        section.find("accuracy_by_group", sentence)
    section.find("table:accuracy_by_task", *context.flawed)
    for (kind, task), own in tasks.groupby(["metric", "task"], sort=False):
        if 1 < tasks["task"][tasks["metric"] == kind].nunique() <= _NAMED:
            each = (f"{estimate(r, 'score')} for {r['model']}" for r in own.to_dict("records"))
            section.find("accuracy_by_task", f"On {task}, {kind} is {series(each, None)}.")
    # Baselines and random models say little of what is hard for the others.
    pretrained = tasks[(context.references["weights"] != "").to_numpy()]
    hardest = accuracy.hardest(pretrained if len(pretrained) else tasks)
    section.find("hardest_tasks", *_hardest(hardest[hardest["metric"] == hardest["metric"][0]]))

    if count <= _LISTED:
        caption = f"Test {metric} by task. Lines are 95% intervals over test sentences and seeds."
        shown = tasks.assign(by="task", group=tasks["task"], tasks=1)
        name = "accuracy_by_task" if count > 1 else "accuracy_by_group"  # which one task is too
        section.plot(name, caption, *_dots(shown, palette, trivial))
    if count > 1:
        cells = by_language(tasks, "score", tasks["model"])
        caption = f"Test {metric} by language and task. {_MAP}"
        section.plot("accuracy_map", caption, *maps.heat_maps(cells, context.axis, signed=False))
        # Languages are many, and get a figure of their own.
        for is_language, rows in named(groups, tasks).groupby(groups["by"] == "language"):
            name = "language" if is_language else "group"
            caption = f"Mean {metric} by {name}. {context.lines(rows)}"
            section.plot(f"accuracy_by_{name}", caption, *_dots(rows, palette))
    section.table("accuracy_by_task", f"Test {metric} (%) by task.", tasks)
    section.table("accuracy_by_group", f"Mean {metric} (%) by group.", groups)
    if count > 1:
        section.table(
            "hardest_tasks",
            "The tasks with the lowest mean score (%) over pretrained models. Each is tested "
            "against the mean of the others.",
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


def _hardest(ranked: pd.DataFrame) -> list[str]:
    clear = ranked[(ranked["p_corrected"] < LEVEL) & (ranked["score"] < ranked["others"])]
    if len(ranked) <= _NAMED or clear.empty:
        return []
    models = ranked["models"].iloc[0]
    mean = f", in the mean of {models} models" if models > 1 else ""
    each = (
        f"{row['task']} ({estimate(row, 'score')})" for row in clear[:_NAMED].to_dict("records")
    )
    more = ", among others" if len(clear) > _NAMED else ""
    return [f"Clearly harder than the average task{mean}: {series(each)}{more}."]


def _dots(
    table: pd.DataFrame, palette: Palette, trivial: "pd.Series[str] | None" = None
) -> Iterator[Draw]:
    for metric, own in table.groupby("metric"):
        axis = f"{str(metric)[0].upper()}{str(metric)[1:]} (%)"
        name = None if trivial is None else trivial[str(metric)]
        yield from charts.dots(own, "score", axis, palette, trivial=name)


def comparison_section(context: Context) -> Section | Missing:
    title, palette = "Differences between models", context.palette
    rows = references(context.gathered.scores)
    tasks = comparison.between_models(rows, context.rivals.labels)
    if tasks.empty:
        cause = f"No task has results for both {series(context.rivals.labels)} and another model."
        return Missing(title, f"{cause} --against can name another, or majority.")
    groups = comparison.across_tasks(tasks, groupings(tasks))
    overall = groups[groups["by"] == "all"]
    about = (
        "Models are paired on each test sentence and each seed. "
        f"{family(overall['p'])} A task's difference is clear if its p stays below 0.05 under the "
        f"correction for {counted(tasks['p'].count(), 'test')}. Intervals are not corrected."
    )
    section = Section("comparison", title, about)
    for row in overall.to_dict("records"):
        own = tasks[(tasks["model"] == row["model"]) & (tasks["against"] == row["against"])]
        finding = f"{contrast(row, row['model'], row['against'])}.{unequal_training(own)}"
        section.find("difference_by_group", finding)

    if tasks["task"].nunique() > 1:
        pairs = tasks["model"] + " \N{MINUS SIGN} " + tasks["against"]
        drawn = maps.heat_maps(by_language(tasks, "difference", pairs), "Difference (points)", True)
        section.plot("difference_map", f"Differences in {context.metric}. {_MAP}", *drawn)
    shown, axis = named(groups[groups["by"] != "language"], tasks), "Difference (points)"
    shown = shown.assign(panel="against " + shown["against"])
    drawn = charts.dots(shown, "difference", axis, palette, zero=True)
    section.plot("difference_by_group", f"Mean differences. {context.lines(shown)}", *drawn)
    caption = (
        f"Test {context.metric} (%) of each model. The best of a line is bold. \N{DAGGER} marks "
        "a score that is clearly below it: paired p < 0.05, with Bonferroni's correction for every "
        "two models on every task, or in the mean."
    )
    standings = comparison.standings(rows, palette.ordered(rows["model"]))
    section.table("tasks_by_models", caption, standings, Spread("task", "model", "score"))
    section.table("difference_by_task", "Differences in points, by task.", tasks)
    caption = "Mean differences in points. Each grouping is one family for the correction."
    section.table("difference_by_group", caption, groups)
    return section
