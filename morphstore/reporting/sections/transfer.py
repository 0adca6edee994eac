"""Probes that are trained on one language and tested on others."""

import pandas as pd

from morphstore.analysis import transfer
from morphstore.analysis.scores import kinds
from morphstore.analysis.statistics import bonferroni
from morphstore.metrics import Correlation
from morphstore.progress import counted
from morphstore.query.transfer import are_alike
from morphstore.reporting import maps
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import estimate, family, is_clear, series
from morphstore.reporting.sections.context import Context
from morphstore.study.loading import command

_TITLE = "Transfer"
_ABOUT = (
    "A probe is trained on one task, and tested on another with the same feature and part of "
    "speech. Both are cut to the labels that they share, so pairs differ in difficulty: compare "
    "each with its majority label. Pairs share tasks, so a mean of them would have no interval."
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
    across = pairs[pairs["source"] != pairs["target"]]
    across = across.assign(p_corrected=bonferroni(across["p_majority"]))
    section.about += f" {family(across['p_majority'])}"
    for model, own in across.groupby("model", sort=False):
        section.find("transfer", f"In {model}, {beaten(own)}.")
    if lacking := [m for m in context.references["model"].unique() if m not in set(pairs["model"])]:
        section.notes.append(f"`morphstore transfer` has no results here for {series(lacking)}.")
    for count, (kind, own) in enumerate(pairs.groupby(kinds(pairs), sort=False), 1):
        cells = transfer.named(own)
        cells = cells.assign(panel=cells["model"], value=cells["score"])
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


def beaten(pairs: pd.DataFrame) -> str:
    if pairs["p_corrected"].isna().all():
        count = counted(len(pairs), "pair")
        return f"none of {count} has a test against the majority label, which needs more seeds"
    rows = pairs.sort_values("score").to_dict("records")
    clear = [row for row in rows if is_clear(row) and row["score"] > row["majority"]]
    text = (
        f"a probe from another task is clearly above the majority label in {len(clear)} of "
        f"{counted(len(pairs), 'pair')}"
    )
    ends = {(row["source"], row["target"]): row for row in (*clear[:1], *clear[-1:])}
    each = (f"{estimate(row, 'score')} from {a} to {b}" for (a, b), row in ends.items())
    return f"{text}, with {'between ' * (len(ends) > 1)}{series(each)}" if clear else text
