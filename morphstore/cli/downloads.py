"""The command that downloads."""

from typing import Annotated

import typer

from morphstore.api import downloads
from morphstore.downloads.sources import PAPERS, UD_RELEASE


def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help=f"{', '.join(PAPERS)}, or a treebank such as UD_French-Sequoia. "
            f"NAME@RELEASE chooses a release other than {UD_RELEASE}.",
            metavar="NAME",
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(help="Hub names or NAME@REVISION, comma-separated.", metavar="LIST"),
    ] = None,
    cache: Annotated[
        str | None,
        typer.Option(
            help="Where to keep everything. Default: $MORPHSTORE_CACHE, else ~/.cache/morphstore "
            "and, for models, the Hugging Face cache.",
            metavar="DIR",
        ),
    ] = None,
    mirror: Annotated[
        str | None,
        typer.Option(
            help="A URL or folder in place of github.com. Default: $MORPHSTORE_MIRROR. "
            "Models follow $HF_ENDPOINT.",
            metavar="URL",
        ),
    ] = None,
) -> None:
    fetched = downloads.fetch(names or (), model=model or (), cache=cache, mirror=mirror)
    for path in fetched["path"]:
        print(path)
