"""Layers, poolings, heads, train sizes and fine-tuning."""

from dataclasses import replace

import pandas as pd

from morphstore.analysis import ablations, comparison
from morphstore.analysis.scores import balanced, groupings, varying
from morphstore.encoders.names import PRETRAINED, parse_name
from morphstore.learners.heads import TRAININGS
from morphstore.probes.spec import ProbeSpec
from morphstore.progress import counted
from morphstore.reporting import charts
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import contrast, family, number, series, span, unequal_training
from morphstore.reporting.sections.context import MEAN_INTERVALS, Context
from morphstore.study.loading import command, load_study
from morphstore.study.settings import UNPERTURBED

_DEPTHS = {"layer": "Layer (0 is the embeddings)", "relative_depth": "Relative depth"}
_SIZES = (100, 200, 500, 1000)


def _bands(context: Context, table: pd.DataFrame) -> str:
    return f"Bands are 95% intervals over {context.over(table)}."


def _depths(table: pd.DataFrame) -> dict[str, str]:
    """Relative depth adds nothing unless the models differ in depth."""
    differ = table.groupby("layer")["relative_depth"].nunique().max() > 1
    return {"": "layer"} | ({"_relative": "relative_depth"} if differ else {})


def layers_section(context: Context) -> Section | Missing:
    title, palette = "Layer curves", context.palette
    tasks = ablations.layer_scores(context.scores)
    if tasks.empty:
        return context.missing(
            title, "No task has probes on two single layers.", "layers", layers="mix,each"
        )
    section = Section("layers", title, "Each probe reads one layer, in place of the mix.")
    curves = ablations.layer_curves(tasks)
    peaks = curves.loc[curves.groupby("model", sort=False)["score"].idxmax()]
    pooled = "{} pooling, " if curves["pooling"].nunique() > 1 else ""
    each = (
        f"layer {r['layer']} of {r['model']} ({pooled.format(r['pooling'])}{number(r['score'])}% "
        f"on {counted(r['tasks'], 'task')})"
        for r in peaks.to_dict("records")
    )
    section.findings.append(
        f"Of single layers, {context.metric} is highest at {series(each, None)}."
    )
    varied = ["layers", "pooling"] if pooled else ["layers"]
    section.findings += context.departures(ablations.single_layers(context.scores), *varied)
    for suffix, x in _depths(curves).items():
        drawn = charts.curves(curves, x, "score", (_DEPTHS[x], context.axis), palette)
        caption = f"Mean {context.metric} of each layer alone. {_bands(context, curves)}"
        section.plot(f"layer_curves{suffix}", caption, drawn)
    section.table("layer_curves", f"Mean {context.metric} (%) of each layer alone.", curves)
    section.table("layers_by_task", f"Test {context.metric} (%) of each layer alone.", tasks)

    gaps = ablations.contrasts(context.scores, "layers", "mix").query("against == 'mix'")
    if len(gaps):
        _add_against_mix(section, context, gaps)
    return section


def _add_against_mix(section: Section, context: Context, tasks: pd.DataFrame) -> None:
    single = tasks["layers"].str.isdecimal()
    rows = pd.concat([balanced(tasks[single], "layers", 1), tasks[~single]])
    gaps = _overall(rows, ["model", "layers", "against"])
    section.notes += context.departures(varying(context.scores, "layers"), "layers")
    for row in gaps[gaps["layers"] == "concat"].to_dict("records"):
        section.notes.append(f"In {row['model']}, {contrast(row, 'concatenation', 'the mix')}.")
    if single.any():
        titles = _DEPTHS["layer"], "Layer \N{MINUS SIGN} mix (points)"
        drawn = charts.curves(_by_layer(gaps), "layer", "difference", titles, context.palette, True)
        caption = f"Each layer against the mix, paired by task. {_bands(context, gaps)}"
        section.plot("layer_differences", caption, drawn)
    caption = "Each choice of layers against the mix, in points. p is corrected for all rows."
    section.table("layer_differences", caption, gaps)


def _overall(tasks: pd.DataFrame, pair: list[str]) -> pd.DataFrame:
    return comparison.across_tasks(tasks, (), pair).drop(columns=["by", "group"])


def _by_layer(table: pd.DataFrame) -> pd.DataFrame:
    single = table[table["layers"].str.isdecimal()]
    return single.assign(layer=single["layers"].astype(int))


def weights_section(context: Context) -> Section | Missing:
    title, weights = "Learned layer weights", ablations.layer_weights(context.scores)
    if weights.empty and not any(
        TRAININGS[h].protocol is None for h in context.scores["head"] if h
    ):
        return Missing(title, "Only a network, such as mlp50, learns a mix of layers.")
    if weights.empty:
        return context.missing(title, "No probe mixes layers.", "layers", layers="mix")
    about = (
        "The mix starts with equal weights. They need not show which layer is best: layers may "
        "differ in scale, and training is too short to move the weights far."
    )
    section = Section("weights", title, about)
    peaks = weights.loc[weights.groupby("model", sort=False)["weight"].idxmax()]
    each = (
        f"layer {row['layer']} of {row['model']} ({number(row['weight'])}% of an equal share)"
        for row in peaks.to_dict("records")
    )
    section.findings.append(f"The mix gives most weight to {series(each, None)}.")
    section.findings += context.departures(ablations.mixes(context.scores), "layers")
    bands = f" {_bands(context, weights)}" if weights["tasks"].max() > 1 else ""
    for suffix, x in _depths(weights).items():
        drawn = charts.curves(
            weights, x, "weight", (_DEPTHS[x], "Weight (% of an equal share)"), context.palette
        )
        section.plot(
            f"layer_weights{suffix}", f"Each layer's mean weight in the mix.{bands}", drawn
        )
    section.table(
        "layer_weights",
        "Each layer's mean weight in the mix, in percent of an equal share.",
        weights,
    )
    return section


def pooling_section(context: Context) -> Section | Missing:
    title, tasks = "Poolings", ablations.contrasts(context.scores, "pooling", "last")
    if tasks.empty:
        return context.missing(
            title, "No task has two poolings.", "pooling", pooling="first,last,mean"
        )
    section = Section("pooling", title, "Which of the target's subwords a probe reads.")
    _add_contrasts(section, context, tasks, "pooling", "{} pooling")
    layered = _by_layer(ablations.contrasts(context.scores, "pooling", "last", ["layers"]))
    layered = layered[layered["against"].isin(layered["against"][:1])]
    parts = [balanced(own, "layers") for _, own in layered.groupby("pooling", sort=False)]
    if any(map(len, parts)):
        curves = _overall(pd.concat(parts), ["model", "pooling", "against", "layer"])
        others = " or ".join(curves["pooling"].unique()).capitalize()
        titles = _DEPTHS["layer"], f"{others} \N{MINUS SIGN} {curves['against'][0]} (points)"
        drawn = charts.curves(curves, "layer", "difference", titles, context.palette, zero=True)
        section.plot(
            "pooling_by_layer", f"Poolings at each layer. {_bands(context, curves)}", drawn
        )
        section.table(
            "pooling_by_layer", "Differences between poolings by layer, in points.", curves
        )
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
    for model, own in groups[groups["by"] == "all"].groupby("model", sort=False):
        rows = own.sort_values("difference", key=abs, ascending=False).to_dict("records")
        sentences = [
            f"In {model}, {contrast(r, phrase.format(r[setting]), phrase.format(r['against']))}."
            for r in rows
        ]
        section.findings += sentences[:1]
        section.notes += sentences[1:]
    section.findings += context.departures(varying(context.scores, setting), setting)
    section.about += f" {family(groups.loc[groups['by'] == 'all', 'p'])}"
    shown = groups.assign(panel=groups[setting] + " \N{MINUS SIGN} " + groups["against"])
    drawn = charts.dots(shown, "difference", "Difference (points)", context.palette, "panel", True)
    caption = f"Differences between {section.title.lower()}"
    section.plot(f"{setting}_differences", f"{caption}, paired by task. {MEAN_INTERVALS}", drawn)
    section.table(f"{setting}_differences", f"{caption}, in points.", groups)
    section.table(f"{setting}_by_task", f"{caption}, in points, by task.", tasks)


def size_section(context: Context) -> Section | Missing:
    title, curves = "Train size", ablations.size_curves(context.scores)
    if curves.empty:
        most = int(context.references["train_size"].max())
        sizes = [size for size in _SIZES if size < most] or [max(most // 2, 1)]
        return context.missing(title, "No task has two train sizes.", "head", train_size=sizes)
    section = Section("size", title, "Probes are trained on nested subsets of the train split.")
    for model, own in curves.groupby("model", sort=False):
        rows = own.to_dict("records")
        ends = (
            f"{number(row['score'])}% with {span(pd.Series([row['fewest'], row['most']]))}"
            for row in (rows[0], rows[-1])
        )
        scope = counted(rows[0]["tasks"], "task")
        section.findings.append(f"On {scope}, {model} scores {series(ends)} training examples.")
    section.findings += context.departures(varying(context.scores, "size"), "size")
    if (curves["fewest"] != curves["most"]).any():
        section.about += (
            " A task that is too small for a size uses all it has, and a point is at the mean."
        )
    drawn = charts.curves(
        curves, "train_size", "score", ("Training examples", context.axis), context.palette
    )
    caption = f"Mean {context.metric} by train size, on the tasks that have every size."
    section.plot("train_size", f"{caption} {_bands(context, curves)}", drawn)
    section.table("train_size", caption, curves)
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
    table = _overall(tasks, pair).join(times, pair)
    section.about += f" {family(table['p'])}"
    table["time_ratio"] = table["seconds"] / table["seconds_against"]
    for row in table.to_dict("records"):
        caveat = unequal_training(tasks[tasks["model"] == row["model"]])
        subject = f"With {row['optimizer']}, {row['model']}"
        section.findings.append(
            f"{contrast(row, subject, row['against'])}.{caveat} A run takes {row['seconds']:,.1f} "
            f"s, against {row['seconds_against']:.2g} s for a probe."
        )
    shown = table.assign(by="optimizer", group=table["optimizer"])
    drawn = charts.dots(
        shown, "difference", "Fine-tuned \N{MINUS SIGN} frozen (points)", context.palette, zero=True
    )
    section.plot("fine_tuning", f"Fine-tuning against probing. {MEAN_INTERVALS}", drawn)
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
