"""The tokenizers command: a table of all words and one of targets, with models side by side."""

from collections.abc import Hashable, Mapping
from typing import Annotated, Any

import pandas as pd
import typer

from morphstore.api import tokenizers as api
from morphstore.cli import show
from morphstore.cli.flags import STUDY, Values, with_flags

_HEADINGS = {"all": "All words", "targets": "Targets"}
_LEGEND = """\
fertility: subwords per word. split, unknown: words with several subwords, and with an unknown one.
first, last: characters in a word's first and last subword. ± gives the standard deviation.
entropy: of the first / last subword, in bits."""
_RANK = "rank r: the correlation of a word's subwords with the logarithm of its frequency rank."
_AGREEMENT = "agreement: of all / first / last subwords with the morphemes, in the segmented words."
_MODEL = f"A hub name, NAME@REVISION, a folder or LABEL=MODEL. Default: {STUDY['model'].default}."
_OF_A_STUDY = ("language", "pos", "feature", "tag_column", "nfc", "store", "out")


@with_flags(api.Options.model_fields | {name: STUDY[name] for name in _OF_A_STUDY})
def tokenizers(
    inputs: Annotated[
        list[str],
        typer.Argument(
            help="Task folders, tables, treebanks and files of plain text, or one TOML file. "
            "--language chooses among treebanks too, and --pos and --feature pick their targets.",
            metavar="INPUT",
        ),
    ],
    model: Annotated[Values, typer.Option(help=_MODEL, metavar="A,B,...")] = None,
    **flags: Any,
) -> None:
    table = api.tokenizers(inputs, model=model, **flags)
    for (words, unit), rows in table.groupby(["words", "over"]):
        show.console.print(f"{_HEADINGS[str(words)]}, over {unit}", style="bold")
        show.table(pd.DataFrame(map(_line, rows.to_dict("records"))))
        show.console.print()
    notes = [_LEGEND, None if flags["by_rank"] else _RANK, flags["segmentation"] and _AGREEMENT]
    show.console.print("\n".join(filter(None, notes)))


def _line(row: Mapping[Hashable, Any]) -> dict[str, Any]:
    def cell(form: str, *names: str) -> str | None:
        values = [row[name] for name in names]
        return None if any(map(pd.isna, values)) else form.format(*values)

    line = {"input": row["input"], "model": row["model"]}
    if "rank_from" in row:
        line["ranks"] = cell("{}-{}", "rank_from", "rank_to")
    line |= {
        "count": row["count"],
        "fertility": cell("{:.2f} ± {:.2f}", "fertility", "fertility_sd"),
        "split": cell("{:6.1%}", "split"),
        "unknown": cell("{:7.2%}", "unknown"),
        "first": cell("{:.1f} ± {:.1f}", "first_length", "first_length_sd"),
        "last": cell("{:.1f} ± {:.1f}", "last_length", "last_length_sd"),
        "entropy": cell("{:5.2f} / {:5.2f}", "first_entropy", "last_entropy"),
    }
    if "rank_correlation" in row:
        line["rank r"] = cell("{:z6.2f}", "rank_correlation")
    if "segmented" in row:
        line["segmented"] = cell("{:9.1%}", "segmented")
        line["agreement"] = cell(
            "{:6.1%} / {:6.1%} / {:6.1%}", "whole_agreement", "first_agreement", "last_agreement"
        )
    return line
