"""A bundle: a store without features, in a zip file."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from morphstore.errors import InputError, StoreError, first_line
from morphstore.store import upkeep
from morphstore.store.files import ZARR_METADATA
from morphstore.store.medium import Place
from morphstore.store.root import Store
from morphstore.store.saving import replacing

_REMEDY = "Give a file from `morphstore store export`, or a store's folder."


@contextmanager
def packing(path: Path) -> Iterator[Store]:
    """An empty store, which becomes the file. An earlier file stays until the new one is whole."""
    if path.suffix.lower() != ".zip" or path.is_dir():
        raise InputError(f"--out: {path} is not a file that ends in .zip. Name one that does.")
    if path.exists() and not _is_bundle(path):
        raise InputError(
            f"--out: {path} is not an earlier export, and would be lost. Choose another."
        )
    try:
        with tempfile.TemporaryDirectory() as folder, replacing(path) as draft:
            store = Store(Path(folder))
            store.create()
            yield store
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
                for member in sorted(filter(Path.is_file, Path(folder).rglob("*"))):
                    archive.write(member, member.relative_to(folder))
    except OSError as error:
        raise InputError(
            f"--out: cannot write {path} ({error.strerror}). Choose another."
        ) from error


def _is_bundle(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return b"morphstore" in archive.read(ZARR_METADATA)
    except (OSError, KeyError, zipfile.BadZipFile, zlib.error):
        return False


@contextmanager
def unpacked(path: Place) -> Iterator[Store]:
    """A bundle or another store, with every record but the features' checked."""
    if isinstance(path, Path) and not path.exists():
        raise InputError(f"{path}: there is no such file or folder. {_REMEDY}")
    with tempfile.TemporaryDirectory() as folder:
        root = path if isinstance(path, str) or path.is_dir() else _extract(path, Path(folder))
        try:
            marked = isinstance(root, str) or (root / ZARR_METADATA).exists()
            if not marked or not (store := Store(root)).exists:
                raise InputError(f"{path}: this holds no store. {_REMEDY}")
            if problem := next(upkeep.problems(store), None):
                raise StoreError(
                    f"{problem}, so nothing was imported. Copy it again, or repair the store that "
                    "it came from with `morphstore store verify --repair`."
                )
        except StoreError as error:
            raise StoreError(
                str(error).replace(str(root), str(path)).removeprefix("--store: ")
            ) from error
        yield store


def _extract(path: Path, folder: Path) -> Path:
    """The store's root, which is deeper if someone has unpacked the file and packed it again."""
    try:
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
    except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path}: cannot unpack it ({first_line(error)}). If it was cut short, copy it again. "
            f"{_REMEDY}"
        ) from error
    markers = sorted(folder.rglob(ZARR_METADATA), key=lambda marker: len(marker.parts))
    return markers[0].parent if markers else folder
