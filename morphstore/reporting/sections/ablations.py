"""Poolings, heads, train sizes and fine-tuning."""

from dataclasses import replace

import pandas as pd

from morphstore.analysis import ablations, comparison
from morphstore.analysis.scores import balanced, groupings, varying
from morphstore.encoders.names import PRETRAINED, parse_name
from morphstore.learners.heads import TRAININGS
from morphstore.probes.spec import ProbeSpec
from morphstore.reporting import charts
from morphstore.reporting.curves import LAYER, curves
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import contrast, differs, family, number, span, unequal_training
from morphstore.reporting.sections.context import Context, named, qualify, state
from morphstore.reporting.sections.layers import by_layer
from morphstore.study.loading import command, load_study
from morphstore.study.settings import UNPERTURBED

_SIZES = (100, 200, 500, 1000)


def pooling_section(context: Context) -> Section | Missing:
    title, tasks = "Poolings", ablations.contrasts(context.scores, "pooling", "last")
    if tasks.empty:
        return context.missing(
            title, "No task has two poolings.", "pooling", pooling="first,last,mean"
        )
    section = Section("pooling", title, "Which of the target's subwords a probe reads.")
    _add_contrasts(section, context, tasks, "pooling", "{} pooling")
    layered = by_layer(ablations.contrasts(context.scores, "pooling", "last", ["layers"]))
    layered = layered[layered["against"].isin(layered["against"][:1])]
    parts = [balanced(own, "layers") for _, own in layered.groupby("pooling", sort=False)]
    if any(map(len, parts)):
        gaps = comparison.overall(pd.concat(parts), ["model", "pooling", "against", "layer"])
        others = " or ".join(gaps["pooling"].unique()).capitalize()
        titles = LAYER, f"{others} \N{MINUS SIGN} {gaps['against'][0]} (points)"
        drawn = curves(gaps, "layer", "difference", titles, context.palette, shown=[0])
        section.plot("pooling_by_layer", f"Poolings at each layer. {context.bands(gaps)}", *drawn)
        section.table("pooling_by_layer", "Differences between poolings by layer, in points.", gaps)
    return section


def heads_section(context: Context) -> Section | Missing:
    title, tasks = "Heads", ablations.contrasts(context.scores, "head", ProbeSpec.head)
    if tasks.empty:
        wanted = {grid.task.metric.predicts for grid in context.gathered.grids}
        heads = [name for name, own in TRAININGS.items() if wanted.intersection(own.predicts)]
        if len(heads) == len(wanted):
            return Missing(title, "Only one head suits these tasks.")
        return context.missing(title, "No task has two heads.", "head", head=heads)
    section = Section("heads", title, "The classifier that reads the target's vector.")
    _add_contrasts(section, context, tasks, "head", "the {} head")
    return section


def _add_contrasts(
    section: Section, context: Context, tasks: pd.DataFrame, setting: str, phrase: str
) -> None:
    kinds = [name for name in groupings(tasks) if name != "language"]
    groups = comparison.across_tasks(tasks, kinds, ["model", setting, "against"])
    overall = groups[groups["by"] == "all"]
    for row in overall.sort_values("difference", key=abs, ascending=False).to_dict("records"):
        said = contrast(row, phrase.format(row[setting]), phrase.format(row["against"]))
        state(section, f"{setting}_differences", differs(row), f"In {row['model']}, {said}.")
    qualify(section, context.departures(varying(context.scores, setting), setting))
    section.about += f" {family(overall['p'])}"
    shown = named(groups, tasks)
    shown["panel"] = groups[setting] + " \N{MINUS SIGN} " + groups["against"]
    drawn = charts.dots(shown, "difference", "Difference (points)", context.palette, zero=True)
    caption = f"Differences between {section.title.lower()}"
    paired = f"{caption}, paired by task. {context.lines(shown)}"
    section.plot(f"{setting}_differences", paired, *drawn)
    section.table(f"{setting}_differences", f"{caption}, in points.", groups)
    section.table(f"{setting}_by_task", f"{caption}, in points, by task.", tasks)


def size_section(context: Context) -> Section | Missing:
    title, rows = "Train size", ablations.sized(context.scores)
    if rows.empty:
        whole = int(context.references["train_size"].max())
        sizes = [size for size in _SIZES if size < whole] or [max(whole // 2, 1)]
        return context.missing(title, "No task has two train sizes.", "head", train_size=sizes)
    section = Section("size", title, "Probes are trained on nested subsets of the train split.")
    means = ablations.size_curves(rows)
    gains = comparison.overall(ablations.size_gains(rows), ["model", *comparison.SIZES])
    for row in gains.to_dict("records"):
        own = means.loc[means["model"] == row["model"], ["fewest", "most"]]
        fewest, most = span(own.iloc[0]), span(own.iloc[-1])
        said = contrast(
            row, f"{context.metric} with {most} training examples", f"that with {fewest}"
        )
        state(section, "train_size", differs(row), f"In {row['model']}, {said}.")
    qualify(section, context.departures(varying(context.scores, "size"), "size"))
    section.about += f" {family(gains['p'])}"
    if (means["fewest"] != means["most"]).any():
        section.about += (
            " A task that is too small for a size uses all it has, and a point is at the mean."
        )
    titles = "Train examples", context.axis
    drawn = curves(means, "train_size", "score", titles, context.palette)
    caption = f"Mean {context.metric} by train size, on the tasks that have every size."
    section.plot("train_size", f"{caption} {context.bands(means)}", *drawn)
    section.table("train_size", caption, means)
    return section


def tuning_section(context: Context) -> Section | Missing:
    title, tasks = "Fine-tuning", ablations.fine_tuning(context.scores)
    if tasks.empty:
        return _untuned(title, context)
    about = (
        "All weights are trained, against a probe on the same weights frozen. Times are for one "
        "run, on whichever machine made it, and a probe's leaves out encoding."
    )
    section = Section("tuning", title, about)
    pair = ["model", "optimizer", "against"]
    times = tasks.groupby(pair)[["seconds", "seconds_against"]].mean()
    table = comparison.overall(tasks, pair).join(times, pair)
    section.about += f" {family(table['p'])}"
    table["time_ratio"] = table["seconds"] / table["seconds_against"]
    for row in table.to_dict("records"):
        caveat = unequal_training(tasks[tasks["model"] == row["model"]])
        subject = f"With {row['optimizer']}, {row['model']}"
        section.find(
            "fine_tuning",
            f"{contrast(row, subject, row['against'])}.{caveat} A run takes "
            f"{number(row['seconds'])} s, against {number(row['seconds_against'], '.2f')} s for a "
            "probe.",
        )
    shown = table.assign(by="optimizer", group=table["optimizer"])
    drawn = charts.dots(
        shown, "difference", "Fine-tuned \N{MINUS SIGN} frozen (points)", context.palette, zero=True
    )
    section.plot("fine_tuning", f"Fine-tuning against probing. {context.lines(shown)}", *drawn)
    section.table("fine_tuning", "Fine-tuning against probing: points, and seconds a run.", table)
    section.table("fine_tuning_by_task", "Fine-tuning against probing, by task.", tasks)
    return section


def _untuned(title: str, context: Context) -> Missing:
    for grid in context.gathered.study.grids:
        for name in (name for name in map(parse_name, grid.model) if name.kind == PRETRAINED):
            tuned = replace(name, kind="finetune").text
            study = load_study(grid, {"model": [tuned], **UNPERTURBED})
            cause = (
                f"No model is both frozen and fine-tuned. After this, add {tuned} to the study's "
                "models."
            )
            return Missing(title, cause, command("sweep", study))
    return Missing(title, "It needs a pretrained model, both frozen and fine-tuned.")
