"""Finding treebanks among files and folders, and grouping them by language."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from morphstore.errors import InputError
from morphstore.machine import user_path
from morphstore.progress import log
from morphstore.tasks.metadata import folded
from morphstore.tasks.read.text import printable, refuse_compressed
from morphstore.tasks.read.walking import walk
from morphstore.treebanks.languages import UD_FOLDER, code_of, language_name, language_of

_SPLIT = re.compile(
    r"(?:(?P<stem>.*)[-_. ])?"
    r"(?:(?P<train>train(?:ing)?)|(?P<dev>dev(?:el(?:opment)?)?|val(?:id(?:ation)?)?)|test)"
    r"(?:[-_. \d].*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Treebank:
    name: str
    folder: Path
    language: str | None
    code: str | None  # from the files' names
    files: tuple[tuple[str | None, Path], ...]  # each with the split that its name gives


def find_treebanks(
    arguments: Sequence[str | os.PathLike[str]], languages: Sequence[str] = ()
) -> dict[str, list[Treebank]]:
    """Each language's treebanks, whatever the arguments' order. `languages` keeps only those."""
    if not arguments:
        raise InputError("TREEBANK: give at least one CoNLL-U file or folder.")
    stated: dict[Path, set[str]] = defaultdict(set)
    paths: dict[Path, Path] = {}
    for language, root in sorted(map(_argument, arguments)):
        for path in _search(root):
            paths.setdefault(path.resolve(), path)
            stated[path.resolve()] |= {language} - {""}
    # A treebank's files share a folder, a stem and a language, and all or none name a split.
    groups: dict[tuple[Path, str, str, bool], list[tuple[str | None, Path]]] = defaultdict(list)
    for real, path in paths.items():
        if len(stated[real]) > 1:
            raise InputError(
                f"{path}: it is given as {' and '.join(sorted(stated[real]))}. Choose."
            )
        folder, stem, split = _place(path)
        groups[folder, stem, "".join(stated[real]), split is None].append((split, path))
    treebanks = [_treebank(*key[:3], files) for key, files in sorted(groups.items())]
    return _by_language(treebanks, languages)


def _argument(argument: str | os.PathLike[str]) -> tuple[str, Path]:
    """`LANGUAGE=PATH` states a language, unless a file has that very name."""
    if not isinstance(argument, str | os.PathLike) or argument == "":
        raise InputError(f"TREEBANK: {argument!r} is no path. Give a CoNLL-U file or a folder.")
    text = os.fspath(argument)
    language, _, path = text.partition("=")
    if not path or os.sep in language or os.path.lexists(text):
        return "", user_path(text)
    try:
        return language_name(language), user_path(path)
    except ValueError as error:
        raise InputError(f"{text}: {error}.") from None


def _search(root: Path) -> list[Path]:
    if not os.path.exists(root):  # noqa: PTH110 (Path.exists raises if a parent is unreadable)
        raise InputError(f"{root}: there is no such file or folder. Check the path.")
    if not root.is_dir():
        refuse_compressed(root)
        return [root]
    if files := list(_walk(root)):
        return files
    raise InputError(
        f"{root}: there is no .conllu file here or below. Give a treebank's folder, "
        "or name the files themselves if they end in something else."
    )


def _walk(root: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot read it ({error.strerror}). Check its rights.")

    # A UD repository keeps drafts of the same text in not-to-release.
    for _, files in walk(root, refuse, skipped=["not-to-release"]):
        yield from (f for f in files if f.suffix.lower() == ".conllu" and f.name[0] != ".")


def _place(path: Path) -> tuple[Path, str, str | None]:
    """A file's treebank, as a folder and the start of the file's name, and its split."""
    folder = Path(os.path.abspath(path.parent))  # noqa: PTH100 (a link keeps its given name)
    if match := _SPLIT.fullmatch(path.stem):
        stem = match["stem"] or ""
    elif folder.name.isalpha() and (match := _SPLIT.fullmatch(folder.name)):
        folder, stem = folder.parent, ""
    else:
        return folder, path.stem, None
    return folder, stem, "train" if match["train"] else "dev" if match["dev"] else "test"


def _treebank(
    folder: Path, stem: str, language: str, files: Sequence[tuple[str | None, Path]]
) -> Treebank:
    name = folder.name if UD_FOLDER.fullmatch(folder.name) or not stem else stem.removesuffix("-ud")
    return Treebank(
        printable(name),
        folder,
        language or language_of(folder.name, stem),
        code_of(stem),
        tuple(sorted(files, key=lambda file: file[1].name)),
    )


def _by_language(
    treebanks: Sequence[Treebank], languages: Sequence[str]
) -> dict[str, list[Treebank]]:
    known = {folded(t.language) for t in treebanks if t.language}
    codes = {t.code for t in treebanks if t.code and not t.language}
    named = []
    for treebank in treebanks:
        language = treebank.language
        # One --language names loose files too, but never those whose code shows another language.
        if not language and len(languages) == 1:
            unclaimed = len(codes) == 1 and folded(languages[0]) not in known
            language = languages[0] if unclaimed or not treebank.code else None
        if not language:
            language = treebank.code or re.sub(r"^\W+|\s", "_", treebank.name) or "Unknown"
            log.warning(
                f"The language of {treebank.files[0][1]} is unknown, so it is called {language}. "
                "To name it, give the treebank as LANGUAGE=PATH."
            )
        named.append(replace(treebank, language=language))
    groups: dict[str, list[Treebank]] = defaultdict(list)
    for treebank in named:
        groups[folded(str(treebank.language))].append(treebank)
    found = {min(str(t.language) for t in group): group for group in groups.values()}
    if absent := [language for language in languages if folded(language) not in groups]:
        raise InputError(
            f"--language: no treebank is in {absent[0]}. These are in {', '.join(sorted(found))}. "
            "To state a treebank's language, give it as LANGUAGE=PATH."
        )
    wanted = set(map(folded, languages)) or groups.keys()
    return {name: found[name] for name in sorted(found) if folded(name) in wanted}
