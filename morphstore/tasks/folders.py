"""Finding task folders, and reading each with what is known about it."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.kinds import is_tagging
from morphstore.tasks.tagging import read_tagging
from morphstore.tasks.task import SPLITS, Task
from morphstore.tasks.text import read_text
from morphstore.tasks.tsv import read_examples

_FILES = tuple(f"{split}.tsv" for split in SPLITS)
_SPLIT_FILE = re.compile(r"(train|dev|test)(\.tsv|\.txt|\.csv)?", re.IGNORECASE)
_UNIVERSAL_POS = "adj|adp|adv|aux|cconj|det|intj|noun|num|part|pron|propn|punct|sconj|sym|verb|x"
_FEATURE_POS = re.compile(rf"(.+)_({_UNIVERSAL_POS})", re.IGNORECASE)
# Folder names are lower case. Universal Dependencies capitalises these second parts too.
_SECOND_PART = re.compile(r"(?<=.)(form|type|class)\b")


class Metadata(BaseModel, str_strip_whitespace=True):
    """What task.json may say. Other keys are ignored."""

    language: str | None = None
    pos: str | None = None
    feature: str | None = None


@dataclass(frozen=True)
class TaskFolder:
    path: Path
    name: str
    metadata: Metadata

    def read(self) -> Task:
        named = _split_files(self.path, [path.name for path in self.path.iterdir()])
        for first, *others in named.values():
            if others:
                raise InputError(f"{first}: {others[0].name} is beside it. Keep one of the two.")
        files = [named[split][0] for split in SPLITS]
        tagging = is_tagging(files[0])
        train = read_tagging(files[0]) if tagging else read_examples(files[0])
        classes = {example.label for example in train}
        if len(classes) < 2:
            raise InputError(
                f"{files[0]}: every label is {train[0].label!r}. A task needs at least two classes."
            )
        dev, test = (read_tagging(f) if tagging else read_examples(f, classes) for f in files[1:])
        if unseen := sorted({example.label for example in dev + test} - classes):
            log.warning(f"{self.name}: train lacks the tags {', '.join(unseen)}.")
        return Task(self.name, train, dev, test, tagging=tagging, **self.metadata.model_dump())


def _split_files(folder: Path, names: Sequence[str]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for name in sorted(names):
        if (match := _SPLIT_FILE.fullmatch(name)) and not (folder / name).is_dir():
            files.setdefault(match[1].lower(), []).append(folder / name)
    return files


def find_tasks(roots: Sequence[Path]) -> list[TaskFolder]:
    """The task folders at or below the roots, each once and under a name of its own."""
    paths = {path.resolve(): path for root in roots for path in _search(root)}
    folders = [_describe(path) for path in paths.values()]
    for _ in range(max(len(path.parts) for path in paths)):
        uses = Counter(folder.name for folder in folders)
        folders = [
            replace(f, name=_tail(f.path, f.name.count("/") + 2)) if uses[f.name] > 1 else f
            for f in folders
        ]
    return folders


def _search(root: Path) -> Iterator[Path]:
    if not root.is_dir():
        cause = "this is a file" if root.exists() else "there is no such folder"
        raise InputError(f"{root}: {cause}. Give a folder that holds {', '.join(_FILES)}.")
    seen: set[Path] = set()
    incomplete: list[str] = []
    found = False
    for name, children, files in os.walk(root, followlinks=True):
        folder = Path(name)
        seen.add(folder.resolve())
        children[:] = sorted(
            child
            for child in children
            if not child.startswith(".")
            and not child.endswith(".zarr")
            and (folder / child).resolve() not in seen
        )
        named = _split_files(folder, files)
        suffix = next((paths[0].suffix for paths in named.values()), "")
        missing = [split + suffix for split in SPLITS if split not in named]
        if not missing:
            found = True
            yield folder
        elif len(missing) < len(_FILES):
            incomplete.append(f"{folder / missing[0]} is missing")
    if not found:
        cause = incomplete[0] if incomplete else f"{root}: there is no task here or below"
        raise InputError(f"{cause}. A task is a folder that holds {', '.join(_FILES)}.")
    for cause in incomplete:
        log.warning(f"Skipping a task: {cause}.")


def _describe(path: Path) -> TaskFolder:
    parent, _, own = _tail(path, 2).rpartition("/")
    name, known = own, {}
    if match := _FEATURE_POS.fullmatch(own):
        known = _feature_and_pos(match)
    elif match := _FEATURE_POS.fullmatch(parent):
        name, known = f"{parent}/{own}", {"language": own, **_feature_and_pos(match)}
    file = path / "task.json"
    if file.exists():
        try:
            known |= Metadata.model_validate_json(read_text(file)).model_dump(exclude_none=True)
        except ValidationError as error:
            raise InputError(
                f"{file}: {error.errors()[0]['msg']}. "
                'Write it like {"language": "German", "pos": "NOUN", "feature": "Case"}.'
            ) from error
    return TaskFolder(path, name, Metadata(**known))


def _feature_and_pos(match: re.Match[str]) -> dict[str, str]:
    feature = _SECOND_PART.sub(lambda part: part[0].capitalize(), match[1].capitalize())
    return {"feature": feature, "pos": match[2].upper()}


def _tail(path: Path, parts: int) -> str:
    absolute = os.path.abspath(path)  # noqa: PTH100 (a link keeps the name that the user gave it)
    return os.fsencode(Path(*Path(absolute).parts[-parts:])).decode(errors="replace")
