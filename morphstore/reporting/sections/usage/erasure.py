"""The effect of erasure by layer, beside the probes of those layers."""

import pandas as pd

from morphstore.analysis.scores import described
from morphstore.analysis.statistics import bonferroni
from morphstore.intervals.student import LEVEL
from morphstore.query.usage import Usage
from morphstore.reporting import stacks
from morphstore.reporting.parts import Section
from morphstore.reporting.phrases import estimate, number, p_value
from morphstore.reporting.sections.context import Context
from morphstore.reporting.stacks import FEW, PANELS

_ERASURE = (
    "Erasure changes one layer so that no linear probe can read the feature there. A fall beyond "
    "the control's shows that the model relies on what was removed, which includes whatever goes "
    "with the feature in the task's train examples. No fall does not show that the feature is "
    "unused: the model may hold it in a form that is not linear, in other words than the task's "
    "targets, or in an earlier layer that it has already read, and later layers may restore it. "
    "Reversal pushes vectors as far again, to where the model may never have been."
)
_CURVE = ["task", "model", "scoring", "erased", "pooling", "strength"]
_VERBS = {1.0: "erasing", 2.0: "reversing"}
_PROBED = ["erased", "model", "layer", "metric", "score", "low", "high", "majority"]


def add_erasures(section: Section, context: Context, usage: Usage) -> None:
    table = usage.erasures.drop(columns="digest")
    table = table.assign(p_corrected=table.groupby("model")["p"].transform(bonferroni))
    table = pd.concat(own.sort_values("layer") for _, own in table.groupby(_CURVE, sort=False))
    way = table["strength"].map(lambda own: _VERBS.get(own, f"erasing at strength {own:g}"))
    how = pd.Series("", table.index)
    for name in ("scoring", "pooling"):
        if table.groupby("model")[name].nunique().max() > 1:
            how += " (" + table[name] + f" {name})"
    panel = table["erased"] + "\non " + table["task"]
    shown = table.assign(verb=way, how=how, way=way + how, panel=panel)
    layers = usage.layers.reindex(columns=[*dict.fromkeys([*usage.layers, *_PROBED, "trivial"])])

    for _, own in shown.groupby("model", sort=False):
        curves = [rows for _, rows in own.groupby(_CURVE, sort=False)]
        if len(curves) > FEW:  # the largest of the clear falls come first
            curves.sort(key=lambda rows: min(_falls(rows)["change"], default=0))
        said = [_erasure(rows, layers) for rows in curves]
        section.find("table:erasure", *said[:FEW])
        section.notes += said[FEW:PANELS]
    section.notes.append(_ERASURE)

    largest = shown.groupby("panel", sort=False)["change"].min().nsmallest(PANELS).index
    probes = layers.merge(shown[["erased", "model", "panel"]].drop_duplicates())
    metric = " or ".join(probes["metric"].unique()) or "accuracy"
    caption = (
        f"Above, the test {metric} of a probe on each layer"
        + (f" ({described(probes.assign(layers=''))})" if len(probes) else "")
        + ". Below, the change in accuracy on the pairs when that layer "
        "is edited. Bars are 95% intervals."
    )
    if len(largest) < shown["panel"].nunique():
        caption += " These panels have the largest falls, and the table has all."
    shown = shown[shown["panel"].isin(largest)].astype({"way": "category"})
    draws = (
        stacks.by_layer(
            probes[probes["panel"].isin(part)],
            shown[shown["panel"].isin(part)],
            f"Probe's {metric} (%)",
            context.palette,
        )
        for part in stacks.parts(shown)
    )
    section.plot("erasure", caption, *draws)
    caption = (
        "Accuracy (%) with one layer edited. The change and the control's are in points. p tests "
        "the eraser against its control, and is corrected for all of a model's rows."
    )
    alike = [name for name in ("scoring", "pooling") if table[name].nunique() == 1]
    section.table("erasure", caption, table.drop(columns=alike).reset_index(drop=True))
    caption = "The probes of single layers, in percent."
    section.table("erasure_probes", caption, layers[_PROBED].rename(columns={"erased": "task"}))


def _falls(curve: pd.DataFrame) -> pd.DataFrame:
    """Those that the corrected test tells from the control's."""
    is_fall = (curve["high"] < 0) & (curve["change"] < curve["control"])
    return curve[is_fall & (curve["p_corrected"] < LEVEL)]


def _erasure(curve: pd.DataFrame, probes: pd.DataFrame) -> str:
    falls = _falls(curve)
    row = (falls if len(falls) else curve).nsmallest(1, "change").to_dict("records")[0]
    subject = f"In {row['model']}, {row['verb']} {row['erased']}{row['how']}"
    size = (
        f"{estimate(row, 'change', ' points')} at layer {row['layer']}, against "
        f"{number(row['control'])} for the control (corrected {p_value(row['p_corrected'])})"
    )
    text = f"{subject} {'lowers' if len(falls) else 'does not clearly lower'} accuracy"
    if len(curve) > 1:
        where = f"at {len(falls) or 'any'} of {len(curve)} layers"
        which = "of these changes" if len(falls) else "change"
        text += f" on {row['task']} {where}. The lowest {which} is {size}."
    else:
        text += f" on {row['task']}: {size}."
    same = probes[["erased", "model", "layer"]] == [row["erased"], row["model"], row["layer"]]
    for probe in probes[same.all(axis=1)].to_dict("records"):
        text += f" A probe's {probe['metric']} there is {estimate(probe, 'score')}."
    return text
