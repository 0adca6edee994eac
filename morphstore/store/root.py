"""Opening a store, and its format version."""

import json
from pathlib import Path

from morphstore.errors import DamageError, StoreError
from morphstore.store.bucket import Bucket
from morphstore.store.catalog import Catalog
from morphstore.store.features import Features
from morphstore.store.files import Files
from morphstore.store.folder import Folder
from morphstore.store.ledger import Ledger
from morphstore.store.medium import Place
from morphstore.store.statistics import Statistics

FORMAT = 1
MARKER_NAME = "zarr.json"
_MARKER = json.dumps(
    {"zarr_format": 3, "node_type": "group", "attributes": {"morphstore": {"format": FORMAT}}}
)


class Store:
    """Opening writes nothing: a store that does not exist yet reads as empty until `create`.

    What a `base` holds is read as the store's own, and nothing is ever written there.
    """

    def __init__(self, place: Place, base: Place | None = None) -> None:
        self.files = _files_at(place)
        self.root = self.files.root
        self.exists = _is_store(self.files, "--store")
        bases = [] if base in (None, place) else [_files_at(base)]
        if bases and not _is_store(bases[0], "--base"):
            raise StoreError(f"--base: there is no store at {base}. Check the path.")
        self.catalog = Catalog(self.files, *bases)
        self.ledger = Ledger(self.files, *bases)
        self.features = Features(self.files, *bases)
        self.statistics = Statistics(self.files, *bases)

    def create(self) -> None:
        if not self.exists:
            self.files.write(self.root / MARKER_NAME, _MARKER.encode())
            self.exists = True


def _files_at(place: Place) -> Files:
    return Files(Bucket(url) if (url := str(place)).startswith("s3://") else Folder(Path(place)))


def _is_store(files: Files, flag: str) -> bool:
    """False if there is nothing there yet."""
    if isinstance(files.root, Path) and files.root.is_file():
        raise StoreError(f"{flag}: {files.name} is a file. Give a folder.")
    names = {path.name for path in files.listing(files.root)} - {"lost+found"}
    if not names:
        return False
    marker = files.root / MARKER_NAME
    try:
        attributes = json.loads(files.read_unchecked(marker) or b"")["attributes"]
        version = int(attributes["morphstore"]["format"])
    except (ValueError, KeyError, TypeError):
        if len(names & {"encoders", "features", "ledger", "tasks"}) > 1:
            raise DamageError(
                f"{files.medium.show(marker)} is missing or unreadable",
                f"If no newer morphstore has written here, make it a file that holds {_MARKER}",
            ) from None
        raise StoreError(
            f"{flag}: {files.name} holds other files and is not a store. "
            "Give an existing store, or a new or empty folder."
        ) from None
    if version > FORMAT:
        raise StoreError(
            f"{files.name} has store format {version}, and this morphstore reads up to format "
            f"{FORMAT}. Upgrade morphstore, or choose another {flag}."
        )
    return True
