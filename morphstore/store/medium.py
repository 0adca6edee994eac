"""What a store needs of the place that holds it."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import IO, NamedTuple, Protocol

Place = Path | str  # a folder, or a bucket's URL
Span = tuple[int, int]  # offset and size


class Stat(NamedTuple):
    path: PurePath
    bytes: int
    modified: float


class Medium(Protocol):
    """Every failure is an OSError, and a file that is not there a FileNotFoundError."""

    @property
    def root(self) -> PurePath: ...

    @property
    def disk(self) -> str:
        """What can become full, as the subject of a sentence."""

    def show(self, path: PurePath) -> str:
        """As a user would type it."""

    def free(self) -> int | None:
        """Bytes, if there is a limit to ask for."""

    def keeps_removed(self) -> bool:
        """Whether a file that is removed still takes its space."""

    def names(self, folder: PurePath) -> list[str]:
        """Of its files and folders. The list is empty if there is no such folder."""

    def walk(self, folder: PurePath) -> Iterator[Stat]:
        """Every file below it."""

    def size(self, path: PurePath) -> int: ...

    def read(self, path: PurePath) -> bytes: ...

    def read_spans(self, path: PurePath, spans: Sequence[Span], cache: bool) -> Iterator[bytes]:
        """Fastest if the spans ascend. Without `cache`, the system need not keep them in memory."""

    def write(self, path: PurePath, data: bytes, replace: bool = True) -> None:
        """Atomically and durably. Without `replace`, a file that is there stays as it is."""

    def begin(self, path: PurePath) -> IO[bytes]:
        """A large file, which need not be there until `finish`."""

    def finish(self, path: PurePath, file: IO[bytes]) -> None:
        """Close a file from `begin`, and make it durable."""

    def remove(self, path: PurePath) -> None:
        """A file or a whole folder, durably, if it is there."""

    def move(self, path: PurePath, place: PurePath) -> None:
        """A file or a whole folder, if it is there."""
