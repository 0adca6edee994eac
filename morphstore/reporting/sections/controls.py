"""Whether the probes learned the task by themselves."""

from collections.abc import Iterator

import pandas as pd

from morphstore.analysis import controls
from morphstore.learners.heads import training_of
from morphstore.metrics import Correlation
from morphstore.progress import counted
from morphstore.reporting import charts
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import estimate
from morphstore.reporting.sections.context import Context, qualify

_TITLE = "Controls"
_ABOUT = (
    "A control task gives each word form a random label, and selectivity is the true task's "
    "accuracy less the control's. Compression is the length of the train labels in a uniform code "
    "over that in an online code, which probes on growing shares of them give: 1 is none. "
    "Shuffled labels show what chance gives."
)
# Below this percentage of test targets with a form that training has seen, a control is chance.
_UNSEEN = 1
_FIGURES = {
    "selectivity": ("Selectivity (points)", {"selectivity": "On the test split"}),
    "fit": (
        "Accuracy on the train split (%)",
        {"train_accuracy": "True labels", "control_train_accuracy": "Control labels"},
    ),
    "compression": (
        "Compression",
        {"compression": "True labels", "shuffled_compression": "Shuffled labels"},
    ),
    "shuffled": ("Test accuracy (%)", {"shuffled_accuracy": "Shuffled labels"}),
}


def controls_section(context: Context) -> Section | Missing:
    every = controls.measures(context.scores)
    if every.empty:
        lacking = {flag for h in context.references["head"] for flag, _ in training_of(h).lacks}
        flags = {flag: True for flag in ("selectivity", "mdl", "shuffled") if flag not in lacking}
        return context.missing(_TITLE, "No probe has a control.", "layers", **flags)
    tasks = controls.comparable(every)
    section, overall = Section("controls", _TITLE, _ABOUT), controls.overall(tasks)
    for model, own in overall.groupby("model", sort=False):
        section.find("controls", f"In {model}, {'; '.join(_clauses(own))}.")
    seen = tasks[tasks["measure"] == "seen_forms"].groupby("task")["value"].max()
    if unseen := int((seen < _UNSEEN).sum()):
        section.find(
            "controls_by_task",
            f"In {unseen} of {counted(len(seen), 'task')}, under {_UNSEEN}% of the test targets "
            "have a train target's form. The control's test accuracy is then chance by "
            "construction, so selectivity says nothing of the probe: compare the fits on the train "
            "split.",
        )
    qualify(section, context.departures(tasks))
    if (tasks["metric"] == Correlation.name).any():
        section.about += f" For numbers, each accuracy and fit is {Correlation.name}."

    for name, (axis, groups) in _FIGURES.items():
        if len(shown := overall[overall["measure"].isin(groups)]):
            shown = shown.assign(by="labels", group=shown["measure"].map(groups))
            caption = f"{axis}. {context.lines(shown)}"
            drawn = charts.dots(shown, "value", axis, context.palette, zero=True)
            section.plot(f"controls_{name}", caption, *drawn)
    units = "Accuracies and shares are in percent, selectivity in points and codelength in bits."
    section.table("controls", f"Means over tasks. {units}", overall)
    section.table("controls_by_task", f"Means over seeds. {units}", controls.by_task(every))
    return section


def _clauses(overall: pd.DataFrame) -> Iterator[str]:
    rows = {row["measure"]: row for row in overall.to_dict("records")}
    if "selectivity" in rows:
        true, control = (estimate(rows[f"{n}train_accuracy"], "value") for n in ("", "control_"))
        yield (
            f"selectivity is {estimate(rows['selectivity'], 'value', ' points')}, and a probe can "
            f"fit {true} of the true train labels and {control} of the control's"
        )
    if "compression" in rows:
        yield f"compression is {estimate(rows['compression'], 'value', '', '.2f')}"
    if "shuffled_accuracy" in rows:
        code = rows.get("shuffled_compression")
        yield f"shuffled labels give {estimate(rows['shuffled_accuracy'], 'value')}" + (
            f" and a compression of {estimate(code, 'value', '', '.2f')}" if code else ""
        )
