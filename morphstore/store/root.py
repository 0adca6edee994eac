"""Opening a store, and its format version."""

import json
from pathlib import Path

from morphstore.errors import DamageError, StoreError
from morphstore.store.catalog import Catalog
from morphstore.store.features import Features
from morphstore.store.files import Files
from morphstore.store.ledger import Ledger
from morphstore.store.statistics import Statistics

FORMAT = 1
MARKER_NAME = "zarr.json"
_MARKER = json.dumps(
    {"zarr_format": 3, "node_type": "group", "attributes": {"morphstore": {"format": FORMAT}}}
)


class Store:
    """Opening writes nothing: a store that does not exist yet reads as empty until `create`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = Files(root)
        self.catalog = Catalog(self.files)
        self.ledger = Ledger(self.files)
        self.features = Features(self.files)
        self.statistics = Statistics(self.files)
        self.exists = self._check()

    def create(self) -> None:
        if not self.exists:
            self.files.write(self.root / MARKER_NAME, _MARKER.encode())
            self.exists = True

    def _check(self) -> bool:
        if self.root.is_file():
            raise StoreError(f"--store: {self.root} is a file. Give a folder.")
        names = {path.name for path in self.files.listing(self.root)} - {"lost+found"}
        if not names:
            return False
        marker = self.root / MARKER_NAME
        try:
            with self.files.reading():
                text = marker.read_bytes() if marker.name in names else b""
            version = int(json.loads(text)["attributes"]["morphstore"]["format"])
        except (ValueError, KeyError, TypeError):
            if len(names & {"encoders", "features", "ledger", "tasks"}) > 1:
                raise DamageError(
                    f"{marker} is missing or unreadable",
                    f"If no newer morphstore has written here, make it a file that holds {_MARKER}",
                ) from None
            raise StoreError(
                f"--store: {self.root} holds other files and is not a store. "
                "Give an existing store, or a new or empty folder."
            ) from None
        if version > FORMAT:
            raise StoreError(
                f"{self.root} has store format {version}, and this morphstore reads up to format "
                f"{FORMAT}. Upgrade morphstore, or choose another --store."
            )
        return True
