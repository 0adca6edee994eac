"""Users' text files: UTF-8, with any line ends, and with or without a byte order mark."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from morphstore.errors import InputError
from morphstore.tasks import limits

Line = tuple[int, str]  # its number from 1, and its text without the line end

_UNDECODED = re.compile("[\0\udc80-\udcff]")  # a NUL means UTF-16, or no text at all
# A terminal would obey these or break the line at them, and neither XML nor TeX takes them all.
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_COMPRESSED = (".tgz", ".gz", ".zip", ".tar", ".xz", ".bz2")


def read_lines(path: Path) -> Iterator[Line]:
    """One at a time, so that a huge file is refused before it fills the memory."""
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            pieces = pairwise(
                chain([""], iter(partial(file.readline, limits.LINE_CHARACTERS + 2), ""))
            )
            # CRLF that was written as text on Windows is CR CR LF, and ends one line, not two.
            lines = (piece for last, piece in pieces if piece != "\r\n" or last[-1:] != "\r")
            for number, ended in enumerate(lines, start=1):
                line = ended.rstrip("\r\n")
                if _UNDECODED.search(line):
                    raise InputError(
                        f"{path}:{number}: this is not UTF-8 text. Save it as UTF-8: an editor "
                        "offers that under Save As, and a spreadsheet calls it CSV UTF-8."
                    )
                if len(line) > limits.LINE_CHARACTERS:
                    raise InputError(
                        f"{path}:{number}: the line has more than {limits.LINE_CHARACTERS:,} "
                        "characters. Check that this is the right file, and that its lines end."
                    )
                yield number, line
    except OSError as error:
        raise InputError(f"{path}: cannot read it ({error.strerror}). Check the path.") from error


def filled_lines(path: Path) -> Iterator[Line]:
    """The lines that are not blank, without the byte order marks that joined files keep."""
    bare = ((number, line.lstrip("\ufeff")) for number, line in read_lines(path))
    return ((number, line) for number, line in bare if line.strip())


def read_text(path: Path) -> str:
    return "".join(f"{line}\n" for _, line in read_lines(path))


def refuse_compressed(path: Path) -> None:
    if path.suffix.lower() in _COMPRESSED:
        raise InputError(f"{path}: this is compressed. Unpack it, and give what it holds.")


def listed(value: Any) -> Any:
    """One value, several, or several in a comma-separated string."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if hasattr(value, "__iter__") else [value]


def split_commas(value: Any) -> list[Any]:
    """The same, where each of several strings may have commas too, as a repeated flag's may."""
    return [
        p for item in listed(value) for p in (listed(item) if isinstance(item, str) else [item])
    ]


def most(flags: Iterable[object]) -> bool:
    """Whether more than half are true."""
    answers = [bool(flag) for flag in flags]
    return 2 * sum(answers) > len(answers)


def printable(name: str) -> str:
    """A file's name with any bytes that are not UTF-8 replaced."""
    return os.fsencode(name).decode(errors="replace")


def visible(text: str) -> str:
    """With escapes in place of control characters."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
