"""Each layer alone, against the mix of all, and the weights that the mix has learnt."""

import pandas as pd

from morphstore.analysis import ablations, comparison, layers
from morphstore.analysis.scores import balanced, varying
from morphstore.learners.heads import TRAININGS
from morphstore.reporting.curves import LAYER, curves
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import (
    Row,
    contrast,
    differs,
    distance,
    estimate,
    is_clear,
    number,
    outcomes,
    scope,
    series,
)
from morphstore.reporting.sections.context import Context, qualify, state

_ABOUT = (
    "Each probe reads one layer, in place of the mix. The best layer is chosen on the dev split "
    "and tested on the test split, so the highest point of a curve need not be it. The findings' p "
    "has Bonferroni's correction for the rows of its table."
)
_DEPTHS = {"layer": LAYER, "relative_depth": "Relative depth"}
_MIX = "mix of all layers"


def layers_section(context: Context) -> Section | Missing:
    title, rows = "Layer curves", layers.single_layers(context.scores)
    if rows.empty:
        return context.missing(
            title, "No task has probes on two single layers.", "layers", layers="mix,each"
        )
    section, tasks = Section("layers", title, _ABOUT), layers.by_task(rows)
    best = layers.best_against_mix(rows, context.scores)
    _add_curves(section, context, tasks, _levels(context, rows, best))
    _add_best(section, best)
    _add_peaks(section, context, rows)
    varied = ["layers", "pooling"] if rows["pooling"].nunique() > 1 else ["layers"]
    qualify(section, context.departures(rows, *varied))
    gaps = ablations.contrasts(context.scores, "layers", "mix").query("against == 'mix'")
    if len(gaps):
        _add_against_mix(section, context, gaps)
    return section


def _levels(context: Context, rows: pd.DataFrame, best: pd.DataFrame) -> pd.DataFrame:
    """For each task, the mixes, the models that have no curve, and the trivial answer."""
    others, tasks = layers.baselines(rows, context.gathered.scores), rows.drop_duplicates("task")
    parts = [
        best.assign(name=_MIX, value=best["score_against"]),
        others.assign(name=others["model"], value=others["score"]),
        tasks.assign(name=tasks["trivial"], value=tasks["majority"], model=""),
    ]
    return pd.concat(own[["task", "name", "model", "value"]] for own in parts)


def _add_curves(
    section: Section, context: Context, tasks: pd.DataFrame, levels: pd.DataFrame
) -> None:
    """A lone task's panel takes the place of the mean."""
    means, count, palette = layers.curves(tasks), tasks["task"].nunique(), context.palette
    panels, lines = (own.assign(panel=own["task"]) for own in (tasks, levels))
    caption = (
        f"Test {context.metric} of each layer alone{', with a scale for each task' * (count > 1)}. "
        "Bands are 95% intervals over test sentences and seeds."
    )
    drawn = curves(panels, "layer", "score", (LAYER, context.axis), palette, lines)
    section.plot("layers_by_task" if count > 1 else "layer_curves", caption, *drawn)
    # A line stands beside a mean only if it is of the same tasks.
    groups = levels.groupby(["name", "model"], sort=False)["value"]
    flat = groups.mean()[groups.size() == count].reset_index()
    for suffix, x in _depths(means).items():
        if suffix or count > 1:
            alike = flat if (means["tasks"] == count).all() else None
            drawn = curves(means, x, "score", (_DEPTHS[x], context.axis), palette, alike)
            caption = f"Mean {context.metric} by {x.replace('_', ' ')}. {context.bands(means)}"
            section.plot(f"layer_curves{suffix}", caption, *drawn)
    section.table("layer_curves", f"Mean {context.metric} (%) of each layer alone.", means)
    caption = f"Test {context.metric} (%) of each layer alone. The chosen one is the best on dev."
    section.table("layers_by_task", caption, tasks)


def _depths(table: pd.DataFrame) -> dict[str, str]:
    """Relative depth adds nothing unless the models differ in depth."""
    differ = table.groupby("layer")["relative_depth"].nunique().max() > 1
    return {"": "layer"} | ({"_relative": "relative_depth"} if differ else {})


def _add_best(section: Section, tasks: pd.DataFrame) -> None:
    if tasks.empty:
        return
    means = comparison.overall(tasks, ["model"])
    for row in means.to_dict("records"):
        own = tasks[tasks["model"] == row["model"]]
        alone = f"the best layer on dev, {own['layer'].iloc[0]},"
        said = contrast(row, "each task's best layer on dev" if len(own) > 1 else alone, "the mix")
        above = [r for r in own.to_dict("records") if is_clear(r) and r["difference"] > 0]
        if above:
            most = max(above, key=lambda own: own["difference"])
            where = f". On {most['task']}, layer {most['layer']} has" if len(own) > 1 else ":"
            said += f"{where} {number(most['score'])}% against {number(most['score_against'])}%"
        state(section, "best_layer", differs(row), f"In {row['model']}, {said}.")
    caption = "The best layer on dev against the mix, in points on the test split"
    section.table("best_layer", f"{caption}, as a mean over tasks.", means)
    section.table("best_layer_by_task", f"{caption}, by task.", tasks)


def _add_peaks(section: Section, context: Context, rows: pd.DataFrame) -> None:
    peaks = comparison.overall(layers.peak_against_ends(rows), ["model", "layer", "against"])
    for model, own in peaks.groupby("model", sort=False):
        ends = own.sort_values("against").to_dict("records")
        subject = f"In {model}, layer {ends[0]['layer']} is the best on dev ({scope(ends[0])})"
        if each := ", and ".join(filter(None, map(_against_end, ends))):
            said = f"{subject}. Its test {context.metric} is {each}."
            state(section, "peak_layer", any(map(_is_above, ends)), said)
        else:
            each = " or ".join(str(row["against"]) for row in ends)
            section.notes.append(f"{subject}, but on test it is not clearly above layer {each}.")
    caption = "The layer with the best mean on dev against the first and the last, in test points."
    section.table("peak_layer", caption, peaks)


def _is_above(row: Row) -> bool:
    """In the mean if that is clear, or else on more tasks than it is clearly below."""
    lead = row["difference"] if is_clear(row) else row["clearly_won"] - row["clearly_lost"]
    return bool(lead > 0)


def _against_end(row: Row) -> str:
    """Whatever is clear, in either direction."""
    other = f"layer {row['against']}"
    if not is_clear(row):
        return f"clearly {tasks}" if (tasks := outcomes(row, other)) else ""
    contrary = outcomes({**row, "clearly_won" if row["difference"] > 0 else "clearly_lost": 0})
    return f"{distance(row)} {other}" + f" (but clearly {contrary})" * bool(contrary)


def _add_against_mix(section: Section, context: Context, tasks: pd.DataFrame) -> None:
    single = tasks["layers"].str.isdecimal()
    rows = pd.concat([balanced(tasks[single], "layers", 1), tasks[~single]])
    gaps = comparison.overall(rows, ["model", "layers", "against"])
    section.notes += context.departures(varying(context.scores, "layers"), "layers")
    for row in gaps[gaps["layers"] == "concat"].to_dict("records"):
        said = f"In {row['model']}, {contrast(row, 'concatenation', 'the mix')}."
        state(section, "table:layer_differences", differs(row), said)
    if single.any():
        titles = LAYER, "Layer \N{MINUS SIGN} mix (points)"
        drawn = curves(by_layer(gaps), "layer", "difference", titles, context.palette, shown=[0])
        caption = f"Each layer against the mix, paired by task. {context.bands(gaps)}"
        section.plot("layer_differences", caption, *drawn)
    caption = "Each choice of layers against the mix, in points. p is corrected for all rows."
    section.table("layer_differences", caption, gaps)


def by_layer(table: pd.DataFrame) -> pd.DataFrame:
    single = table[table["layers"].str.isdecimal()]
    return single.assign(layer=single["layers"].astype(int))


def weights_section(context: Context) -> Section | Missing:
    title, weights = "Learned layer weights", layers.weights(context.scores)
    if weights.empty and not any(
        TRAININGS[h].protocol is None for h in context.scores["head"] if h
    ):
        return Missing(title, "Only a network, such as mlp50, learns a mix of layers.")
    if weights.empty:
        return context.missing(title, "No probe mixes layers.", "layers", layers="mix")
    about = (
        "The mix starts with equal weights. They do not show which layer is best: layers may "
        "differ in scale, and training is too short to move the weights far. A weight is a finding "
        f"only if it is clearly above {layers.MOVED}% of an equal share."
    )
    section = Section("weights", title, about)
    for model, own in weights[weights["moved"]].groupby("model", sort=False):
        rows = own.to_dict("records")
        each = series(f"layer {row['layer']} ({estimate(row, 'weight')})" for row in rows)
        said = f"In {model}, the mix gives far more than an equal share to {each}."
        section.find("layer_weights", said)
    qualify(section, context.departures(layers.mixes(context.scores), "layers"))
    bands = f" {context.bands(weights)}" if weights["tasks"].max() > 1 else ""
    equal = pd.DataFrame({"name": ["an equal share"], "value": 100, "model": ""})
    for suffix, x in _depths(weights).items():
        titles = _DEPTHS[x], "Weight (% of an equal share)"
        drawn = curves(weights, x, "weight", titles, context.palette, equal, [0, layers.MOVED])
        caption = f"Mean weights in the mix, by {x.replace('_', ' ')}.{bands}"
        section.plot(f"layer_weights{suffix}", caption, *drawn)
    caption = "Each layer's mean weight in the mix, in percent of an equal share."
    section.table("layer_weights", caption, weights.drop(columns="moved"))
    return section
