"""Opening a store, and its format version."""

import json
from pathlib import Path

from morphstore.errors import DamageError, StoreError
from morphstore.progress import log
from morphstore.store import groups
from morphstore.store.bucket import Bucket
from morphstore.store.catalog import Catalog
from morphstore.store.features import Features
from morphstore.store.files import ZARR_METADATA, Files
from morphstore.store.folder import Folder
from morphstore.store.ledger import Ledger
from morphstore.store.medium import Place
from morphstore.store.statistics import Statistics

# Format 2 adds `groups`, and a result's condition as columns. Format 3 gives a segment's layers
# chunks of their own. An older store is read as it is, and upgraded when it first gets rows or
# results. Its segments and results are not rewritten.
FORMAT = 3
_MARKER = groups.metadata({"morphstore": {"format": FORMAT}})


class Store:
    """Opening writes nothing: a store that does not exist yet reads as empty until `create`.

    What a `base` holds is read as the store's own, and nothing is ever written there.
    """

    def __init__(self, place: Place, base: Place | None = None) -> None:
        self.files = _files_at(place)
        self.root = self.files.root
        found = _format(self.files, "--store")
        self.exists, self.format = found is not None, found or FORMAT
        bases = [] if base in (None, place) else [_files_at(base)]
        if bases and _format(bases[0], "--base") is None:
            raise StoreError(f"--base: there is no store at {base}. Check the path.")
        self.catalog = Catalog(self.files, *bases)
        self.ledger = Ledger(self.files, *bases, upgrade=self.upgrade)
        self.features = Features(self.files, *bases, upgrade=self.upgrade)
        self.statistics = Statistics(self.files, *bases)

    def create(self) -> None:
        if not self.exists:
            self.files.write(self.root / ZARR_METADATA, _MARKER.encode())
            self.exists = True

    def upgrade(self) -> None:
        """Bring it to this format. If that is cut short, a repair adds the groups that it lacks."""
        if self.format < FORMAT:
            self.files.write(self.root / ZARR_METADATA, _MARKER.encode())
            self.format = FORMAT
            log.info(
                f"{self.files.name} now has format {FORMAT}, which an older morphstore refuses."
            )
            groups.mark_all(self.files)


def _files_at(place: Place) -> Files:
    return Files(Bucket(url) if (url := str(place)).startswith("s3://") else Folder(Path(place)))


def _format(files: Files, flag: str) -> int | None:
    """None if there is nothing there yet."""
    if isinstance(files.root, Path) and files.root.is_file():
        raise StoreError(
            f"{flag}: {files.name} is a file. Give a folder. If it is an export, read it into one "
            "with `morphstore store import`."
        )
    names = {path.name for path in files.listing(files.root)} - {"lost+found"}
    if not names:
        return None
    marker = files.root / ZARR_METADATA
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
    return version
