"""Finding tasks, each with its name and what is known about it."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.metadata import Metadata, family_of
from morphstore.tasks.read.header import SPLIT_NAMES, names_pairs
from morphstore.tasks.read.kinds import TREEBANK_REMEDY, check_holds_examples
from morphstore.tasks.read.pairs import TABLE_SUFFIXES, holds_pairs
from morphstore.tasks.read.sources import FoundTask
from morphstore.tasks.read.splits import NEEDED_SPLITS, is_plain, split_files
from morphstore.tasks.read.text import printable, read_text, refuse_compressed
from morphstore.tasks.read.walking import walk
from morphstore.tasks.task import SPLITS

_A_TASK = "A task is a folder that holds train.tsv, dev.tsv and test.tsv, or one table's file."
_UNIVERSAL_POS = "adj|adp|adv|aux|cconj|det|intj|noun|num|part|pron|propn|punct|sconj|sym|verb|x"
_FEATURE_POS = re.compile(rf"(.+)_({_UNIVERSAL_POS})", re.IGNORECASE)
# Where `morphstore tasks` puts a folder for each language, besides `<feature>_<pos>`.
_BY_LANGUAGE = ("upos", "xpos", "ner", "relation", "arc", "depth", "tree")
# Folder names are lower case. Universal Dependencies capitalises these second parts too.
_SECOND_PART = re.compile(r"(?<=.)(form|type|class)\b")


def find_groups(
    groups: Sequence[Sequence[Path | pd.DataFrame]], pairs: bool = False
) -> list[list[FoundTask]]:
    """For each group, the tasks at or below its paths, each once, and then its DataFrames.

    A task has one name in all the groups, which no other task has. A folder's tables of minimal
    pairs count if `pairs` are wanted, or if it has nothing else.
    """
    search = cache(lambda root: {_path(task).resolve(): task for task in _search(root, pairs)})
    found = [
        {
            place: task
            for root in roots
            if isinstance(root, Path)
            for place, task in search(root).items()
        }
        for roots in groups
    ]
    frames = [_frames(roots) for roots in groups]
    taken = {frame.name for own in frames for frame in own}
    on_disk = {place: task for own in found for place, task in own.items()}
    # Each round puts one more parent folder in front of every name that is not unique.
    depth = max((len(_path(task).absolute().parts) for task in on_disk.values()), default=0)
    for _ in range(depth):
        uses = Counter([*taken, *(task.name for task in on_disk.values())])
        for place, task in on_disk.items():
            if uses[task.name] > 1:
                on_disk[place] = replace(task, name=_tail(_path(task), task.name.count("/") + 2))
    return [[*(on_disk[p] for p in own), *named] for own, named in zip(found, frames, strict=True)]


def _path(task: FoundTask) -> Path:
    assert isinstance(task.place, Path)
    return task.place


def _frames(roots: Sequence[Path | pd.DataFrame]) -> list[FoundTask]:
    frames = [root for root in roots if not isinstance(root, Path)]
    return [
        FoundTask(f, frame_name(i, len(frames)), Metadata(), pairs=names_pairs(list(map(str, f))))
        for i, f in enumerate(frames)
    ]


def frame_name(position: int, frames: int) -> str:
    return f"frame{position + 1}" if frames > 1 else "frame"


def _search(root: Path, pairs: bool) -> Iterator[FoundTask]:
    if os.path.isdir(root):  # noqa: PTH112 (Path raises if a name is too long or unreadable)
        yield from _walk(root, pairs)
        return
    if not os.path.exists(root):  # noqa: PTH110
        raise InputError(f"{root}: there is no such folder or file. {_A_TASK}")
    if not root.is_file():
        raise InputError(f"{root}: this is a pipe or a device. Save the table, and give its file.")
    refuse_compressed(root)
    if holds_pairs(root):
        yield _pairs(root)
        return
    if split_files([root]) and len(split_files(filter(Path.is_file, root.parent.glob("*")))) > 1:
        raise InputError(
            f"{root}: this is a file of the task in its folder, and only one split of it. "
            f"Give the folder, {root.parent}."
        )
    name, known = _from_path(root.with_suffix(""))
    yield FoundTask(root, name, _metadata(known), (root,))


def _walk(root: Path, pairs: bool) -> Iterator[FoundTask]:
    incomplete: list[str] = []
    hints: list[str] = []
    loose: list[Path] = []
    found = False
    for folder, files in walk(root, _pass_over):
        named = split_files(files)
        fault = _fault(named, searched=folder != root) if named else None
        if fault or not named:
            loose += [file for file in files if _is_loose_table(file)]
        if fault and not any(holds_pairs(own[0]) for own in named.values()):
            incomplete.append(fault)
        elif named and not fault:
            found = True
            yield _folder(folder, tuple(file for split in SPLITS for file in named.get(split, ())))
        hints = hints or list(filter(None, map(_hint, files)))
    for file in filter(holds_pairs, loose if pairs or not found else ()):
        found = True
        yield _pairs(file)
    if not found:
        cause = incomplete[0] if incomplete else f"{root}: there is no task here or below"
        raise InputError(f"{cause}. {_A_TASK}{hints[0] if hints and not incomplete else ''}")
    for cause in incomplete:
        log.warning(f"Skipping a task: {cause}.")


def _is_loose_table(file: Path) -> bool:
    hidden = file.name.startswith((".", "~$"))
    return file.suffix.lower() in TABLE_SUFFIXES and not hidden and file.is_file()


def _pairs(file: Path) -> FoundTask:
    """On the hub, each of MultiBLiMP's languages and BLiMP's paradigms is named by its folder."""
    nameless = re.fullmatch(r"data|(train|test)(-\d+-of-\d+.*)?", file.stem)
    name, known = _from_path(file.parent if nameless else file.with_suffix(""))
    return FoundTask(file, name, _metadata(known), (file,), pairs=True)


def _fault(named: Mapping[str, Sequence[Path]], searched: bool) -> str | None:
    """Why a folder's files are no task. A search must get past a run's `train_log.txt`."""
    if missing := [split for split in NEEDED_SPLITS if split not in named]:
        some = next(iter(named.values()))[0]
        return f"{some.with_name(missing[0])}{some.suffix} is missing"
    try:
        if searched and not is_plain(train := named["train"][0]):
            check_holds_examples(train)
    except InputError as error:
        return str(error).removesuffix(".")
    return None


def _pass_over(error: OSError) -> None:
    log.warning(f"Skipping {error.filename}: cannot read it ({error.strerror}).")


def _hint(file: Path) -> str | None:
    if file.suffix.lower() == ".conllu":
        return f" {file} is a treebank. {TREEBANK_REMEDY}"
    if SPLIT_NAMES.keys() & re.split("[^a-z]+", file.name.lower()):
        return f" If {file} is a split, give the files those names, and unpack any archive."
    if file.suffix.lower() in (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"):
        return f" A search passes over single files: give one by its name, such as {file}."
    return None


def _folder(path: Path, files: tuple[Path, ...]) -> FoundTask:
    name, known = _from_path(path)
    file = path / "task.json"
    if file.exists():
        try:
            stated = Metadata.model_validate_json(read_text(file))
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(
                f"{': '.join(map(str, (file, *fault['loc'])))}: {fault['msg']}. "
                'Write it like {"language": "German", "pos": "NOUN", "feature": "Case"}.'
            ) from error
        known |= {key: value for key, value in stated if value}
    return FoundTask(path, name, _metadata(known), files)


def _metadata(known: dict[str, str]) -> Metadata:
    return Metadata(**{"family": family_of(known.get("language")), **known})


def _from_path(path: Path) -> tuple[str, dict[str, str]]:
    """A task's name, and what `<feature>_<pos>/<Language>` says about it."""
    parent, _, own = _tail(path, 2).rpartition("/")
    if match := _FEATURE_POS.fullmatch(own):
        return own, _feature_and_pos(match)
    if match := _FEATURE_POS.fullmatch(parent):
        return f"{parent}/{own}", {"language": own, **_feature_and_pos(match)}
    return f"{parent}/{own}" if parent in _BY_LANGUAGE else own, {}


def _feature_and_pos(match: re.Match[str]) -> dict[str, str]:
    feature = _SECOND_PART.sub(lambda part: part[0].capitalize(), match[1].capitalize())
    return {"feature": feature, "pos": match[2].upper()}


def _tail(path: Path, parts: int) -> str:
    """The last parts of the absolute path."""
    absolute = os.path.abspath(path)  # noqa: PTH100 (a link keeps the name that the user gave it)
    return printable(str(Path(*Path(absolute).parts[-parts:])))
