"""The transfer command: a matrix for each kind of task and model."""

from typing import Any

from morphstore.analysis.scores import SETTINGS, kinds
from morphstore.analysis.transfer import named
from morphstore.api import transfer as api
from morphstore.cli import show
from morphstore.cli.flags import StudyArgument, with_study_flags
from morphstore.query import caveats
from morphstore.tasks.read.text import visible

_LEGEND = (
    "Accuracy in percent, trained on a row and tested on a column, over the labels that both have. "
    "The majority label's is in parentheses. Numbers have Spearman's correlation."
)


@with_study_flags
def transfer(study: StudyArgument, **flags: Any) -> None:
    pairs = api.transfer(study, **flags)
    if "source" not in pairs:  # a plan
        show.table(pairs)
        return
    headings = ["tasks", "model", *(name for name in SETTINGS if name in pairs)]
    for _, own in pairs.assign(tasks=kinds(pairs)).groupby(headings, sort=False):
        cells = named(own)
        cells["cell"] = list(map("{:.1f} ({:.0f})".format, cells["score"], cells["majority"]))
        matrix = cells.pivot(index="row", columns="column", values="cell")
        first = own.iloc[0]
        show.console.print(show.heading_of(first, [n for n in headings if first[n]]), style="bold")
        show.table(matrix.reset_index(names=" "), numbers=list(matrix.columns))
        for row in cells.to_dict("records"):
            if text := caveats.phrase(row):
                show.console.print(visible(f"{row['row']} to {row['column']} has {text}."))
        show.console.print()
    show.console.print(_LEGEND)
