"""A treebank's licence, from the files beside it."""

import re
from pathlib import Path

from morphstore.errors import InputError
from morphstore.tasks.read.text import read_text

_DECLARED = re.compile(r"^Licen[cs]e: *(\S.*)", re.MULTILINE)  # in every UD README's metadata
_COMMONS = re.compile(r"creativecommons\.org/licenses/([a-z-]+)/(\d\.\d)")


def licence_in(folder: Path) -> str | None:
    for text in _texts(folder, "readme"):
        if match := _DECLARED.search(text):
            return match[1].strip()
    for text in _texts(folder, "licen"):
        if match := _COMMONS.search(text):
            return f"CC {match[1].upper()} {match[2]}"
        if text.strip():
            return text.strip().splitlines()[0].strip()
    return None


def _texts(folder: Path, start: str) -> list[str]:
    texts = []
    for path in sorted(folder.glob("*")):
        if path.name.lower().startswith(start) and path.is_file():
            try:
                texts.append(read_text(path))
            except InputError:  # a PDF, say, is no reason to refuse the treebank
                texts.append(f"see {path.name}")
    return texts
