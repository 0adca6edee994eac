"""The folders between the root and a segment are Zarr groups, so that zarr can walk down them.

morphstore needs none of their metadata. It is always the same, so writers cannot disagree.
"""

import json
from pathlib import PurePath

from morphstore.store.files import ZARR_METADATA, Files, Record


def metadata(attributes: Record) -> str:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes})


_PLAIN = metadata({}).encode()


def mark(files: Files, shelf: PurePath) -> None:
    """A shelf, and the folders above it."""
    for path in _metadata_of(shelf):
        if not files.exists(path):
            files.write(path, _PLAIN)


def mark_all(files: Files) -> None:
    for shelf in _shelves(files):
        mark(files, shelf)


def altered(files: Files) -> list[PurePath]:
    """Metadata that is missing is not among it, since a writer may be about to add that."""
    paths = {path for shelf in _shelves(files) for path in _metadata_of(shelf)}
    return [path for path in sorted(paths) if files.read_unchecked(path) not in (None, _PLAIN)]


def _metadata_of(shelf: PurePath) -> list[PurePath]:
    return [folder / ZARR_METADATA for folder in (shelf.parent.parent, shelf.parent, shelf)]


def _shelves(files: Files) -> list[PurePath]:
    encoders = files.folders(files.root / "features")
    return [shelf for encoder in encoders for shelf in files.folders(encoder)]
