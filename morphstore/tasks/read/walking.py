"""Searching a user's folders."""

import os
from collections.abc import Callable, Container, Iterator
from pathlib import Path


def walk(
    root: Path, unreadable: Callable[[OSError], None], skipped: Container[str] = ()
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder and its files, in order, through links, and not into stores or hidden folders."""
    seen: set[Path] = set()
    for name, children, files in os.walk(root, onerror=unreadable, followlinks=True):
        folder = Path(name)
        seen.add(folder.resolve())
        children[:] = sorted(
            child
            for child in children
            if not child.startswith(".")
            and not child.endswith(".zarr")
            and child not in skipped
            and (folder / child).resolve() not in seen
        )
        yield folder, [folder / file for file in sorted(files)]
