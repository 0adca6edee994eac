"""A segment: an immutable Zarr group of rows with their keys and origins.

zarr writes the metadata and the small arrays. The rows' one shard is appended and read directly,
which needs no 512 MB buffer and checks each chunk against the record. `shard.py` has its layout.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from morphstore.errors import StoreError
from morphstore.store.files import Files, Piece, Record, packed, piece_of, random_name, size_of
from morphstore.store.rows import STORAGES, Keys, Rows
from morphstore.store.shard import Shard, ShardFile

# Large enough to read at the disk's speed, and so small that a view reads little besides itself.
_BAND_ROWS = 64
_SHARD = "activations/c.0.0.0"


class Origin(NamedTuple):
    """What a row is, for people who open a segment with zarr or xarray."""

    sentence: str
    word: int
    pooling: str


@dataclass(frozen=True)
class Segment:
    files: Files
    path: PurePath  # of the record
    record: Record

    @classmethod
    def open(cls, files: Files, path: PurePath) -> "Segment | None":
        record = files.read_record(path)
        if record is None:
            return None
        older = {"chunk_layers": len(record["layers"]), "storage": "float16"}
        return cls(files, path, older | record)

    @cached_property
    def keys(self) -> Keys:
        return np.frombuffer(self._read("key/c.0.0"), "<u8").reshape(-1, 2)

    def cost(self, layers: Sequence[int]) -> int:
        """The bytes that it takes to read these layers of all its rows."""
        read = max(len(layers), int(self.record["chunk_layers"]))
        return self._shard_bytes * read // len(self.record["layers"])

    def holds(self, layers: Sequence[int]) -> bool:
        return set(layers) <= set(self.record["layers"])

    def shard(self, layers: Sequence[int]) -> Shard:
        scales = None
        if self._name("scale/c.0.0") in self.record["files"]:
            scales = np.frombuffer(self._read("scale/c.0.0"), "<f4").reshape(len(self.keys), -1)
        file = ShardFile(self.files, self.path, self.record, self._name(_SHARD))
        return Shard(file, self.record, layers, scales)

    @cached_property
    def _shard_bytes(self) -> int:
        return size_of(self.record, self._name(_SHARD))

    def _name(self, member: str) -> str:
        return f"{self.path.stem}.zarr/{member}"

    def _read(self, member: str) -> bytes:
        return self.files.read(self.path, self.record, self._name(member))


class SegmentWriter:
    """Append rows, and then `publish` or `discard`."""

    def __init__(
        self, files: Files, shelf: PurePath, layers: Sequence[int], dim: int, storage: str
    ) -> None:
        self._files = files
        self._folder = shelf / f"{random_name()}.zarr"
        self._layers = list(layers)
        # The rows that do not fill a band yet.
        self._tail = np.empty((0, len(layers), dim), STORAGES[storage])
        self._shard: IO[bytes] | None = None
        self._pieces: list[Piece] = []
        self._keys: list[Keys] = []
        self._scales: list[Any] = []
        self._origins: list[Origin] = []
        self.opened = time.monotonic()
        self.bytes = 0

    def append(self, keys: Keys, rows: Rows, origins: Sequence[Origin]) -> None:
        values = np.concatenate([self._tail, rows.values])
        whole = len(values) - len(values) % _BAND_ROWS
        for start in range(0, whole, _BAND_ROWS):
            self._write_band(values[start : start + _BAND_ROWS])
        self._tail = values[whole:].copy()
        self._keys.append(keys)
        self._scales.append(rows.scales)
        self._origins.extend(origins)
        self.bytes += rows.values.nbytes

    def publish(self) -> None:
        band_rows = min(_BAND_ROWS, len(self._origins))
        if len(self._tail):
            self._write_band(np.pad(self._tail, ((0, band_rows - len(self._tail)), (0, 0), (0, 0))))
        chunks = len(self._pieces) // 2
        size = self._pieces[0][0] + self._pieces[1][0]
        shard_index = [(i * size, size) for i in range(chunks)]
        self._write(np.array(shard_index, "<u8").tobytes())

        pieces: dict[str, list[Piece] | str] = {_SHARD: packed(self._pieces)}
        with self._files.writing():
            assert self._shard is not None
            self._files.medium.finish(self._folder / _SHARD, self._shard)
        for member, data in self._describe(band_rows, chunks // len(self._layers)).items():
            pieces[member] = [self._files.write(self._folder / member, data)]
        record = {
            "rows": len(self._origins),
            "layers": self._layers,
            "chunk_rows": band_rows,
            "chunk_layers": 1,
            "storage": self._tail.dtype.name,
            "files": {f"{self._folder.name}/{member}": p for member, p in pieces.items()},
        }
        self._files.publish(self._folder.with_suffix(".json"), record)

    def discard(self) -> None:
        """What cannot be removed now has no record, and a repair clears it."""
        with suppress(OSError):
            if self._shard:
                self._shard.close()
        with suppress(OSError, StoreError):
            if not self._files.exists(self._folder.with_suffix(".json")):
                self._files.medium.remove(self._folder)

    def _write_band(self, values: NDArray[Any]) -> None:
        for layer in values.swapaxes(0, 1):
            self._write(np.ascontiguousarray(layer).tobytes())

    def _write(self, data: bytes) -> None:
        """Append data and its checksum, as Zarr's crc32c codec lays out a chunk or the index."""
        piece = piece_of(data)
        checksum = piece[1].to_bytes(4, "little")
        with self._files.writing():
            self._shard = self._shard or self._files.medium.begin(self._folder / _SHARD)
            self._shard.writelines([data, checksum])
        self._pieces += [piece, piece_of(checksum)]

    def _describe(self, band_rows: int, bands: int) -> dict[str, bytes]:
        """Every file of the group but the shard."""
        import zarr
        from zarr.codecs import Crc32cCodec
        from zarr.storage import MemoryStore

        members: dict[str, Any] = {}
        group = zarr.create_group(MemoryStore(members))
        flat: Any = {"name": "default", "separator": "."}  # fewer inodes than a folder per axis
        group.create_array(
            "activations",
            shape=(len(self._origins), *self._tail.shape[1:]),
            dtype=self._tail.dtype,
            chunks=(band_rows, 1, self._tail.shape[2]),
            shards=(bands * band_rows, *self._tail.shape[1:]),
            compressors=Crc32cCodec(),
            fill_value=np.nan if self._tail.dtype.kind == "f" else -128,
            chunk_key_encoding=flat,
            dimension_names=("row", "layer", "dim"),
        )
        sentences, words, poolings = zip(*self._origins, strict=True)
        text = np.dtypes.StringDType()
        arrays = {
            "key": (np.concatenate(self._keys).astype("<u8"), ("row", "half")),
            "layer": (np.array(self._layers, "<i4"), ("layer",)),
            "sentence": (np.array(sentences, text), ("row",)),
            "word": (np.array(words, "<i4"), ("row",)),
            "pooling": (np.array(poolings, text), ("row",)),
        }
        scales = np.concatenate(self._scales).astype("<f4")
        if (scales != 1).any():
            arrays["scale"] = (scales, ("row", "layer"))
        for name, (data, dimensions) in arrays.items():
            group.create_array(
                name,
                data=data,
                chunks=data.shape,
                compressors="auto" if data.dtype == text else None,
                chunk_key_encoding=flat,
                dimension_names=dimensions,
                config={"write_empty_chunks": True},
            )
        return {name: buffer.to_bytes() for name, buffer in members.items()}
