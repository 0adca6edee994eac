"""A first run, from a generated task to Shapley values."""

import time
from pathlib import Path
from typing import Annotated

import typer

from morphstore.api import studies
from morphstore.cli import show
from morphstore.study.loading import command, load_study
from morphstore.tasks.german import write_german_case
from morphstore.tasks.read.tsv import read_examples
from morphstore.treebanks.output import open_output

_TASK = "case_noun/Generated_German"


def demo(
    out: Annotated[Path, typer.Option(help="A folder for the task and its store.")] = Path(
        "morphstore-demo"
    ),
    store: Annotated[str | None, typer.Option(help="Default: store.zarr in that folder.")] = None,
    model: Annotated[str, typer.Option(help="A masked language model.")] = (
        "distilbert/distilbert-base-multilingual-cased"
    ),
    precision: Annotated[str, typer.Option(help="For encoding.")] = "auto",
    device: Annotated[str, typer.Option(help="For encoding.")] = "auto",
) -> None:
    folder = out / _TASK
    flags = {"store": store or out / "store.zarr", "precision": precision, "device": device}
    study = load_study(folder, {"model": model, "shapley": "sides", **flags})
    with open_output(out, overwrite=True) as output:  # which keeps a copy of an edited task
        write_german_case(output.draft(_TASK))
        output.accept(_TASK)

    _step("1. A task from a small grammar: which case is the noun in?")
    for words, target, label, *_ in read_examples(folder / "train.tsv")[:4]:
        marked = (f"*{word}*" if i == target else word for i, word in enumerate(words))
        show.console.print(f"{label}  {' '.join(marked)}")

    start = time.monotonic()
    _step(
        "2. Encode each sentence under every masking of left, target and right",
        command("extract", study),
    )
    studies.extract(study)
    _step("3. Train probes on the stored rows", command("sweep", study))
    results = studies.sweep(study)
    show.sweep(results[results["perturbation"].isin(["none", "targ"])])
    _step("4. Share the accuracy out among the three", command("shapley", study))
    show.shapley(studies.shapley(study))
    first = time.monotonic() - start

    _step("5. Run it all again")
    studies.extract(study)
    studies.sweep(study)
    studies.shapley(study)
    again = time.monotonic() - start - first
    show.console.print(f"The first run took {first:.1f} s, and the second {again:.1f} s.")


def _step(title: str, equivalent: str | None = None) -> None:
    show.console.print(f"\n{title}", style="bold green")
    if equivalent:
        show.console.print(f"$ {equivalent}", style="dim")
