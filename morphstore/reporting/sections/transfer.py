"""Probes that are trained on one language and tested on others."""

from morphstore.analysis import transfer
from morphstore.analysis.scores import kinds
from morphstore.intervals.student import LEVEL
from morphstore.metrics import Correlation
from morphstore.progress import counted
from morphstore.query.transfer import are_alike
from morphstore.reporting import maps
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import number, series
from morphstore.reporting.sections.context import Context
from morphstore.study.loading import command

_TITLE = "Transfer"
_ABOUT = (
    "A probe is trained on one task, and tested on another with the same feature and part of "
    "speech. Both are cut to the labels that they share, so pairs differ in difficulty: compare "
    "each with its majority label. Pairs share tasks, so their mean has no interval."
)


def transfer_section(context: Context) -> Section | Missing:
    gathered = context.gathered
    if gathered.crossings.empty:
        tasks = list(dict.fromkeys(grid.task for grid in gathered.grids))
        if not any(are_alike(a, b) for n, a in enumerate(tasks) for b in tasks[:n]):
            return Missing(_TITLE, "No two tasks have one feature and part of speech.")
        cause = "No probe has been tested on another task."
        return Missing(_TITLE, cause, command("transfer", gathered.study))

    section, pairs = Section("transfer", _TITLE, _ABOUT), transfer.by_pair(gathered.crossings)
    if pairs["labels"].isna().any():
        section.about += (
            f" Numbers are not cut. For them, accuracy is {Correlation.name}, and the majority "
            "label is the mean value."
        )
    for model, own in pairs.groupby("model", sort=False):
        same = own["source"] == own["target"]
        if len(across := own[~same]):
            beaten = int(
                ((across["score"] > across["majority"]) & (across["p_majority"] < LEVEL)).sum()
            )
            section.findings.append(
                f"In {model}, mean accuracy is {number(across['score'].mean())}% on another task "
                f"and {number(own['score'][same].mean())}% on a probe's own. It is clearly above "
                f"the majority label in {beaten} of {counted(len(across), 'pair')}."
            )
    if lacking := [m for m in context.references["model"].unique() if m not in set(pairs["model"])]:
        section.notes.append(f"`morphstore transfer` has no results here for {series(lacking)}.")
    for count, (kind, own) in enumerate(pairs.groupby(kinds(pairs), sort=False), 1):
        cells = transfer.named(own)
        cells = cells.assign(panel=cells["model"].map(context.palette.name), value=cells["score"])
        order = sorted({*cells["row"], *cells["column"]})
        for side in ("row", "column"):
            cells[side] = cells[side].astype("category").cat.set_categories(order)
        caption = f"{kind or 'Transfer'}: accuracy when trained on a row and tested on a column."
        drawn = maps.heat_maps(cells, "Accuracy (%)", False, sides=("Trained on", "Tested on"))
        section.plot(f"transfer{count}", caption, *drawn)
    section.table(
        "transfer", "Accuracy (%), with an uncorrected test against the majority label.", pairs
    )
    return section
