"""The tokenizers command: a table of all words and one of targets, with models side by side."""

from collections.abc import Hashable, Mapping
from typing import Annotated, Any

import pandas as pd
import typer

from morphstore.api import tokenizers as api
from morphstore.cli import show
from morphstore.cli.flags import Value, Values, joined, text_option
from morphstore.study.settings import Study

_HEADINGS = {"all": "All words", "targets": "Targets"}
_LEGEND = """\
fertility: pieces per word. split, unknown: words with several pieces, and with an unknown one.
first, last: characters in a word's first and last piece. ± gives the standard deviation.
entropy: of the first / last piece, in bits."""
_RANK = "rank r: the correlation of a word's pieces with the logarithm of its frequency rank."
_AGREEMENT = "agreement: of all / first / last pieces with the morphemes, in the segmented words."


def _as_in_studies(name: str, metavar: str) -> Any:
    return text_option(str(Study.model_fields[name].description), metavar)


def tokenizers(
    context: typer.Context,
    inputs: Annotated[
        list[str],
        typer.Argument(
            help="Task folders, tables, treebanks and files of plain text, or one TOML file.",
            metavar="INPUT",
        ),
    ],
    model: Annotated[
        Values,
        text_option(
            "A hub name, NAME@REVISION, a folder or LABEL=MODEL.",
            "A,B,...",
            Study.model_fields["model"].default,
        ),
    ] = None,
    segmentation: Annotated[
        Value,
        text_option("Compare with these morphemes: word, tab, morphemes on each line.", "FILE"),
    ] = None,
    over: Annotated[
        Values, text_option("Count tokens, types or both.", "A,B,...", "tokens")
    ] = None,
    by_rank: Annotated[
        bool, typer.Option("--by-rank", help="A line for each band of frequency ranks.")
    ] = False,
    language: Annotated[
        Values, text_option("Only tasks and treebanks in these languages.", "A,B,...")
    ] = None,
    pos: Annotated[
        Values,
        text_option("Only tasks on these parts of speech. Picks a treebank's targets.", "A,B,..."),
    ] = None,
    feature: Annotated[
        Values, text_option("Only tasks on these features. Picks a treebank's targets.", "A,B,...")
    ] = None,
    tag_column: Annotated[Value, _as_in_studies("tag_column", "COLUMN")] = None,
    nfc: Annotated[
        bool | None, typer.Option("--nfc/--no-nfc", help=Study.model_fields["nfc"].description)
    ] = None,
    store: Annotated[Value, _as_in_studies("store", "DIR")] = None,
    out: Annotated[Value, _as_in_studies("out", "FILE")] = None,
) -> None:
    flags = {name: value for name, value in context.params.items() if name != "inputs"}
    table = api.tokenizers(inputs, **joined(flags))
    for (words, unit), rows in table.groupby(["words", "over"]):
        show.console.print(f"{_HEADINGS[str(words)]}, over {unit}", style="bold")
        show.table(pd.DataFrame(map(_line, rows.to_dict("records"))))
        show.console.print()
    notes = [_LEGEND, None if by_rank else _RANK, _AGREEMENT if segmentation else None]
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
            "{:.2f} / {:.2f} / {:.2f}", "whole_agreement", "first_agreement", "last_agreement"
        )
    return line
