"""The names that splits go by, in a column and as files."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.tasks.read.frames import FORMATS
from morphstore.tasks.read.header import SPLIT_NAMES

NEEDED_SPLITS = ("train", "test")  # dev can be drawn from train

_PLAIN = ("", ".tsv", ".txt", ".csv")
_TAGGED = (".conll", ".conllup", ".cupt", ".iob", ".iob2", ".bio", ".bioes", ".bmes", ".ner")
_NAME = re.compile(rf"(?<![^-_. ])({'|'.join(SPLIT_NAMES)})(?![^-_. ])")
_SHARD = re.compile(r"-\d{5}-of-(\d{5})(-[0-9a-f]+)?")  # as the hub numbers a data set's files


def split_named(name: str, place: str) -> str:
    if name.casefold() not in SPLIT_NAMES:
        raise InputError(f"{place}: the split is {name!r}. Use train, dev or test.")
    return SPLIT_NAMES[name.casefold()]


def split_files(files: Iterable[Path]) -> dict[str, list[Path]]:
    """The files of one folder whose names make them each split.

    Bare names such as `train.tsv` win. Others, such as `eng.train`, count where a train file and a
    test file are named alike.
    """
    files = sorted(files)
    groups: dict[tuple[str, str], dict[str, list[Path]]] = {}  # by what is round the split's name
    for file in files:
        known = file.suffix.lower() in (*_PLAIN, *_TAGGED, *FORMATS)
        parts = _NAME.split(_SHARD.sub("", (file.stem if known else file.name).casefold()))
        if len(parts) == 3 and (known or not parts[2]) and not file.name.startswith((".", "~$")):
            before, name, after = parts
            groups.setdefault((before, after), {}).setdefault(SPLIT_NAMES[name], []).append(file)
    bare = groups.pop(("", ""), {})
    whole = [group for group in groups.values() if group.keys() >= {*NEEDED_SPLITS}]
    # A treebank comes with its raw text, in files such as en_ewt-ud-train.txt.
    is_treebank = any(file.suffix.lower() == ".conllu" for file in files)
    if bare.keys() >= {*NEEDED_SPLITS} or is_treebank or not whole:
        return {split: _plainest(found, split) for split, found in bare.items()}
    splits = {split for group in whole for split in group}
    return {split: [file for group in whole for file in group.get(split, ())] for split in splits}


def is_plain(file: Path) -> bool:
    """Named as `train.tsv` is. `train_log.txt` and `train.json` are often no task's."""
    return file.stem.casefold() in SPLIT_NAMES and file.suffix.lower() in _PLAIN


def parts_of(files: Sequence[Path]) -> list[Path]:
    """Of the files that are named as one split, the one that is read, or all its shards."""
    shard = _SHARD.search(files[0].name)
    if not shard or len({_SHARD.sub("", file.name) for file in files}) > 1:
        return [_one_of(files)]
    names, count = sorted(file.name[: shard.end(1)] for file in files), int(shard[1])
    if names != [f"{names[0][: shard.start()]}-{n:05}-of-{count:05}" for n in range(count)]:
        raise InputError(
            f"{files[0]}: its name says that the split has {counted(count, 'file')}, and the "
            f"folder has {', '.join(file.name for file in files)}. Download the split again."
        )
    return sorted(files) if files[0].suffix.lower() in FORMATS else [_one_of(files)]


def _one_of(files: Sequence[Path]) -> Path:
    first, *others = sorted(files, key=lambda file: file.suffix != ".tsv")
    if others and (first.suffix != ".tsv" or others[0].suffix == ".tsv"):
        raise InputError(
            f"{first}: {others[0].name} is beside it, and either could be the split. "
            "Move one of them away, or join them if they are its parts."
        )
    if others:
        log.warning(f"{others[0]} is not read, as {first.name} is beside it.")
    return first


def _plainest(files: list[Path], split: str) -> list[Path]:
    """`dev.tsv` wins over `dev.jsonl`, and over `validation.tsv` and the like."""
    files = [file for file in files if file.suffix.lower() in _PLAIN] or files
    return [file for file in files if file.stem.lower() == split] or files
