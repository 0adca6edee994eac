"""The user's own files that a file imports, found without running any of them."""

import ast
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

Graph = dict[Path, list[Path]]  # what each file imports. Those come before it, but for cycles

_LIBRARIES = [
    Path(folder).resolve() for folder in (sysconfig.get_path("stdlib"), Path(__file__).parents[2])
]


def read(file: Path) -> bytes:
    """With one kind of line end, since git may check a file out with either."""
    return file.read_bytes().replace(b"\r\n", b"\n")


def is_own(file: Path, root: Path | None) -> bool:
    """Not part of an installed library, unless that is where the encoder's `root` file is."""
    if root and (file == root or any(map(file.is_relative_to, _packages(root)))):
        return True
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    return not installed and not any(map(file.is_relative_to, _LIBRARIES))


def graph(starts: Iterable[Path], root: Path | None, text: Callable[[Path], bytes] = read) -> Graph:
    """An import counts wherever it stands, in a function or under a condition too."""
    done: Graph = {}
    begun: Graph = {}
    waiting = sorted(starts)
    while waiting:
        if (file := waiting[-1]) in begun:
            done.setdefault(waiting.pop(), begun[file])
        else:
            begun[file] = [f for f in _imported(file, text(file), root) if is_own(f, root)]
            waiting += [other for other in begun[file] if other not in begun]
    return done


def module_files(name: str, folders: Sequence[str] | None = None) -> list[Path | None]:
    """Those of a dotted name's packages and module, as far as they exist. A package may have none.

    `find_spec` would import the packages, so it is asked for the first alone.
    """
    files: list[Path | None] = []
    for part in name.split("."):
        try:
            spec = find_spec(part) if folders is None else PathFinder.find_spec(part, folders)
        except (ImportError, ValueError):
            break
        if spec is None:
            break
        located = spec.has_location and Path(str(spec.origin)).is_file()
        files.append(Path(str(spec.origin)).resolve() if located else None)
        folders = list(spec.submodule_search_locations or ())
    return files


def _imported(file: Path, text: bytes, root: Path | None) -> Iterator[Path]:
    for level, name in _statements(text) if file.suffix == ".py" else ():
        first = name.partition(".")[0]
        if level:
            yield from filter(
                None, module_files(name, [str(p) for p in file.parents[level - 1 :][:1]])
            )
        elif first not in sys.stdlib_module_names and first != "__main__":
            beside = module_files(name, [str(root.parent)]) if root else []
            yield from filter(None, beside if any(beside) else module_files(name))


@lru_cache(maxsize=4096)
def _statements(text: bytes) -> list[tuple[int, str]]:
    """Each name that may be a module, with the number of dots before it."""
    found = []
    with suppress(SyntaxError, ValueError):  # running it reports that, if it is ever imported
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                found += [(0, alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                before = f"{node.module}." if node.module else ""
                found += [(node.level, before + alias.name) for alias in node.names]
                found += [] if node.module else [(node.level, "__init__")]
    return found


@lru_cache(maxsize=16)
def _packages(file: Path) -> list[Path]:
    return list(takewhile(lambda folder: (folder / "__init__.py").is_file(), file.parents))
