"""The code that an object runs in this process, which its files may not show.

A script or a notebook holds much else, so only what the object reaches counts there. A module may
have been edited since it was imported, so whatever departs from its file counts too.
"""

import ast
import dis
import inspect
import linecache
import re
import sys
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from morphstore import hashing
from morphstore.encoders.usercode.imports import is_own

_MOST_ITEMS = 1000  # a longer collection is data, such as a vocabulary, and holds no code
_WRAPPED = ("__wrapped__", "__func__", "__self__", "func", "fget")
# A collection may be a cache, so it stays as it was first seen until its name is bound again.
_first_seen: dict[int, tuple[object, str | None]] = {}


@dataclass
class Reach:
    """What some objects reach of the user's own code."""

    root: Path | None
    text: Callable[[Path], bytes]
    files: set[Path] = field(default_factory=set)
    # What no file shows: the file that it departs from, if any, its name, and its code or value.
    _departures: set[tuple[Path | None, str, str]] = field(default_factory=set)
    _assigned: set[str] = field(default_factory=set)  # by functions: these are state, not code

    @property
    def departures(self) -> set[tuple[Path | None, str, str]]:
        return {each for each in self._departures if each[1] not in self._assigned}

    def follow(self, *values: object) -> "Reach":
        waiting, seen = list(values), {}
        while waiting:
            if id(value := waiting.pop()) not in seen:
                seen[id(value)] = value
                waiting += self._visit(value)
        return self

    def _visit(self, value: Any) -> Iterator[object]:
        if isinstance(value, ModuleType):
            self._is_own(vars(value))
        elif isinstance(value, FunctionType):
            yield from vars(value).values()
            if self._is_own(value.__globals__):
                yield from self._function(value)
        elif isinstance(value, type):
            yield from value.__bases__
            if self._is_own(space := home(value)):
                for name, member in vars(value).items():
                    self._constant(space, f".{name}", member)
                    yield member
        elif isinstance(value, dict | list | tuple):
            if len(value) <= _MOST_ITEMS:
                yield from value.values() if isinstance(value, dict) else value
        elif callable(value) or hasattr(type(value), "__get__") or self._is_own(home(type(value))):
            yield type(value)
            yield inspect.getattr_static(value, "__dict__", None) and vars(value)
            yield from (_slot(value, name) for name in _WRAPPED)
            if isinstance(value, partial):
                yield from (value.args, value.keywords)

    def _function(self, function: FunctionType) -> Iterator[object]:
        code, space = function.__code__, function.__globals__
        defaults = [function.__defaults__, function.__kwdefaults__]
        if (file := file_of(space)) is None:
            self._departures.add((None, "", f"{_source(code)}{_plain(defaults)}"))
        elif code.co_filename == space["__file__"] and code not in _compiled(self.text(file)):
            self._departures.add((file, "", _bytecode(code)))
        steps = [step for inner in _within(code) for step in dis.get_instructions(inner)]
        for before, step in pairwise(steps):
            if step.opname == "STORE_GLOBAL":
                self._assigned.add(step.argval)
            elif step.opname == "STORE_ATTR" and "self" not in before.argrepr:
                self._assigned.add(f".{step.argval}")
        used = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        modules = [space.get(name) for name in used]
        spaces = [vars(m) for m in modules if isinstance(m, ModuleType) and self._is_own(vars(m))]
        for where, names in [(space, used), *((each, attributes) for each in spaces)]:
            for name in names & where.keys():
                self._constant(where, name, where[name])
                yield where[name]
        yield defaults
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # it is empty
                yield cell.cell_contents

    def _constant(self, space: Mapping[str, Any], name: str, value: object) -> None:
        """A class's attribute has a dot before its name."""
        file = file_of(space)
        written = _literals(self.text(file)).get(name.lstrip(".")) if file else None
        if name.lstrip(".").startswith(("__", "_abc_")) or (file and written is None):
            return
        if isinstance(value, dict | list | set):
            held = (_first_seen.get(id(value)) or (value, _plain(value)))[1]
            _first_seen[id(value)] = value, held
        else:
            held = _plain(value)
        if held not in (None, written):
            self._departures.add((file, name, str(held)))

    def _is_own(self, space: Mapping[str, Any]) -> bool:
        """Of a module's namespace, whose file it notes."""
        if (file := file_of(space)) is None:
            return space.get("__name__") == "__main__" or not space.get("__spec__")
        if own := is_own(file, self.root):
            self.files.add(file)
        return own


def home(kind: type) -> Mapping[str, Any]:
    """The namespace of a class's module. That of a file that was run is only in its functions."""
    for member in vars(kind).values():
        if (
            isinstance(member, FunctionType)
            and member.__globals__.get("__name__", "builtins") == kind.__module__
        ):
            return member.__globals__
    return vars(sys.modules.get(kind.__module__, sys.modules["builtins"]))


def file_of(space: Mapping[str, Any]) -> Path | None:
    """A script or a notebook has none."""
    name = space.get("__file__")
    return (
        _resolved(name) if isinstance(name, str) and space.get("__name__") != "__main__" else None
    )


@cache
def _resolved(name: str) -> Path:
    return Path(name).resolve()


def _slot(value: object, name: str) -> object:
    """An attribute, without running any __getattr__."""
    with suppress(AttributeError):
        return object.__getattribute__(value, name)
    return None


def _source(code: CodeType) -> str:
    """Bytecode changes with Python's version, so it serves only where the source is lost."""
    lines = linecache.getlines(code.co_filename)
    if code not in _compiled("".join(lines)):
        return _bytecode(code)
    return textwrap.dedent("".join(inspect.getblock(lines[code.co_firstlineno - 1 :])))


def _bytecode(code: CodeType) -> str:
    return repr([(c.co_code, c.co_names, list(map(_plain, c.co_consts))) for c in _within(code)])


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)


@lru_cache(maxsize=256)
def _compiled(text: str | bytes) -> frozenset[CodeType]:
    with suppress(SyntaxError, ValueError):
        return frozenset(_within(compile(text, "", "exec", dont_inherit=True)))
    return frozenset()


@lru_cache(maxsize=256)
def _literals(text: bytes) -> dict[str, str | None]:
    """The constants of a file and its classes: literals under names that it binds just once."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return {}
    targets = (n for n in ast.walk(tree) if isinstance(getattr(n, "ctx", None), ast.Store))
    bound = Counter(getattr(node, "id", getattr(node, "attr", None)) for node in targets)
    classes = (node.body for node in tree.body if isinstance(node, ast.ClassDef))
    found = {}
    for node in (node for body in (tree.body, *classes) for node in body):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                with suppress(ValueError, TypeError):
                    literal = ast.literal_eval(value or "None")
                    if bound[name] == 1 and literal not in (None, [], {}, set()):
                        found[name] = _plain(literal)
    return found


def _plain(value: object) -> str | None:
    """A text that stands for plain data in every process. Other objects have none."""
    if value is None or isinstance(value, str | bytes | int | float | complex | range | slice):
        return repr(value)
    if isinstance(value, re.Pattern):
        return repr((value.pattern, value.flags))
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        return f"{value.shape}{hashing.digest_bytes(value.tobytes())}"
    if isinstance(value, set | frozenset):
        return hashing.digest(sorted(str(_plain(item)) for item in value))
    if isinstance(value, dict | list | tuple):
        return hashing.digest(
            list(map(_plain, value.items() if isinstance(value, dict) else value))
        )
    return None
