"""Running FILE.py:NAME or MODULE:NAME as it is on disk, and the digest of an encoder's code."""

import importlib
import runpy
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType

from morphstore import hashing
from morphstore.encoders.usercode import imports
from morphstore.encoders.usercode.running import Reach, file_of, home
from morphstore.machine import user_path


@dataclass(frozen=True)
class Code:
    """No path enters a digest, so files can move."""

    files: tuple[Path, ...]
    written: str  # a digest of the files, which needs none of them to run
    digest: str  # of those, and of whatever else the encoder runs


# The text of each imported file when it was first seen. A reload gives its module a new spec.
_imported: dict[Path, tuple[object, bytes]] = {}
_last: dict[str, tuple[object, Code]] = {}  # one at a time, since an encoder may be large


def code_on_disk(place: str, also: Iterable[Path] = ()) -> Code | None:
    """Nothing runs. `also` has files that only a run could find. None if the place is gone."""
    if (root := _root(place)) is None:
        return None
    files = imports.graph(filter(Path.is_file, {root, *also}), root)
    return _code(place.rpartition(":")[2], files, imports.read, ())


def code_of(encoder: object, place: str | None = None) -> Code:
    """An object has the digest of FILE.py:CLASS, if that is all that it runs."""
    root = _root(place) if place else file_of(home(type(encoder)))
    name = place.rpartition(":")[2] if place else type(encoder).__name__
    text = _texts(root if place and _is_file(place) else None)
    reach = Reach(root, text).follow(encoder)
    files = imports.graph(reach.files | ({root} if root else set()), root, text)
    return _code(name, files, text, {each[1:] for each in reach.departures})


def load(place: str) -> tuple[object, Code]:
    """It runs again once any of its files changes. A class or a function is called."""
    encoder, earlier = _last.get(place, (None, None))
    also = earlier.files if earlier else ()
    if (now := code_on_disk(place, also)) and earlier and now.written == earlier.written:
        return encoder, code_of(encoder, place)
    del encoder
    _last.clear()
    module, _, name = place.rpartition(":")
    beside = [str(user_path(module).resolve().parent)] if _is_file(place) else []
    sys.path += beside  # as for a script, but last, so that it hides no library
    try:
        if root := _root(place):
            _refresh(root, also, bool(beside))
        found = (
            runpy.run_path(str(user_path(module).resolve()))[name]
            if beside
            else resolve_name(place)
        )
        encoder = found() if isinstance(found, type) or not hasattr(found, "encode") else found
    finally:
        for folder in set(beside) & set(sys.path):
            del sys.path[-1 - sys.path[::-1].index(folder)]
    _last[place] = encoder, code_of(encoder, place)
    return _last[place]


def _refresh(root: Path, also: Iterable[Path], is_run: bool) -> None:
    """Python imports a module once, though its file changes or another folder has a namesake."""
    importlib.invalidate_caches()
    for file, module in _modules(root).items():
        namesakes = imports.module_files(module.__name__, [str(root.parent)])
        if is_run and file in _imported and namesakes and file not in namesakes:
            sys.modules.pop(module.__name__, None)
    modules, text = _modules(root), _texts(None)
    reloaded: set[Path] = set()
    for file, needs in imports.graph(filter(Path.is_file, {root, *also}), root).items():
        if file not in modules or file.suffix != ".py" or (is_run and file == root):
            continue
        departures = Reach(root, text).follow(*vars(modules[file]).values()).departures
        edited = text(file) != imports.read(file) or any(file == each[0] for each in departures)
        if edited or reloaded.intersection(needs):
            # Python trusts its bytecode if an edit kept the size, and came in the same second.
            with suppress(OSError):
                Path(vars(modules[file]).get("__cached__") or "").unlink()
            importlib.reload(modules[file])
            reloaded.add(file)


def _code(
    name: str, files: Iterable[Path], text: Callable[[Path], bytes], rest: Iterable[object]
) -> Code:
    written = hashing.digest([name, sorted(hashing.digest_bytes(text(file)) for file in files)])
    digest = hashing.digest([written, sorted(map(repr, rest))]) if rest else written
    return Code(tuple(files), written[:16], digest[:16])


def _texts(run: Path | None) -> Callable[[Path], bytes]:
    """Gives each file's text as this process has it. The file that is `run` is never imported."""
    specs = {file: vars(module).get("__spec__") for file, module in _modules(None).items()}
    return partial(_text, {file: spec for file, spec in specs.items() if file != run})


def _text(specs: dict[Path, object], file: Path) -> bytes:
    if file in specs and file in _imported and _imported[file][0] is specs[file]:
        return _imported[file][1]
    text = imports.read(file) if file.is_file() else b""
    if file in specs:
        _imported[file] = specs[file], text
    return text


def _modules(root: Path | None) -> dict[Path, ModuleType]:
    """The imported ones, by their files. With a `root`, only the user's own."""
    # Not `isinstance`, to which a library of cffi's passes for a module.
    modules = (each for each in list(sys.modules.values()) if issubclass(type(each), ModuleType))
    files = {file_of(object.__getattribute__(module, "__dict__")): module for module in modules}
    return {f: m for f, m in files.items() if f and (not root or imports.is_own(f, root))}


def _root(place: str) -> Path | None:
    module = place.rpartition(":")[0]
    if _is_file(place):
        return file if (file := user_path(module).resolve()).is_file() else None
    files = [] if module == "__main__" else imports.module_files(module)
    return files[-1] if len(files) == module.count(".") + 1 else None


def _is_file(place: str) -> bool:
    return place.rpartition(":")[0].endswith(".py")
