"""The words of a study's inputs, counted: tasks, treebanks and plain text alike."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from morphstore.downloads.cache import is_fetched
from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.study.selection import load_tasks
from morphstore.study.settings import Study
from morphstore.tasks.examples import target_words, without_repeats
from morphstore.tasks.forms import composed
from morphstore.tasks.read.conllu import BLANK, Sentence, features, read_conllu
from morphstore.tasks.read.frames import FORMATS
from morphstore.tasks.read.kinds import OTHER_FORMATS
from morphstore.tasks.read.plain import count_words, is_tagged
from morphstore.tasks.read.splits import NEEDED_SPLITS, split_files
from morphstore.tasks.read.text import printable
from morphstore.tasks.read.walking import walk
from morphstore.tasks.stored import is_stored
from morphstore.tasks.task import Task
from morphstore.treebanks.finding import Treebank, find_treebanks
from morphstore.treebanks.languages import language_key

OVERALL = "overall"

_TREEBANKS = (".conllu", ".conll", ".conllup", ".cupt")
# The task reader says how to convert those that it does not read.
_TABLES = (".csv", ".tsv", *FORMATS, *OTHER_FORMATS)
_INPUTS = "Give a folder of tasks, a table, a treebank, or a file of plain text."


@dataclass(frozen=True)
class WordCounts:
    name: str
    kind: str  # task, treebank, text or overall
    words: Counter[str]
    targets: Counter[str] = field(default_factory=Counter)
    language: str | None = None
    pos: str | None = None
    feature: str | None = None
    digest: str | None = None  # a task's


def count_inputs(study: Study) -> list[WordCounts]:
    """Each once, however many of the study's grids have it."""
    inputs = (counts for grid in study.grids for counts in _count_grid(grid))
    return list({(counts.name, counts.digest): counts for counts in inputs}.values())


def _count_grid(study: Study) -> list[WordCounts]:
    """The tasks, then the treebanks, then the plain text."""
    kinds = [(_kind(place), place) for place in study.tasks]
    tasks = tuple(place for kind, place in kinds if kind == "task")
    treebanks, plain = (
        [place for kind, place in kinds if kind == wanted and isinstance(place, Path)]
        for wanted in ("treebank", "text")
    )
    chosen = load_tasks(study.model_copy(update={"tasks": tasks})) if tasks else []
    others = [*_treebanks(treebanks, study), *_plain(plain, study)]
    return [*map(_task, chosen), *(map(_in_nfc, others) if study.nfc else others)]


def pooled(inputs: Sequence[WordCounts]) -> WordCounts:
    whole = WordCounts(OVERALL, OVERALL, Counter())
    for counts in inputs:
        whole.words.update(counts.words)
        whole.targets.update(counts.targets)
    return whole


def _kind(place: Path | pd.DataFrame) -> str:
    if isinstance(place, pd.DataFrame) or is_fetched(place) or is_stored(place):
        return "task"
    if os.path.isdir(place):  # noqa: PTH112 (Path raises if a name is too long or unreadable)
        return _folder_kind(place)
    if not os.path.exists(place):  # noqa: PTH110
        if "=" in place.parts[0]:  # LANGUAGE=PATH
            return "treebank"
        raise InputError(f"{place}: there is no such folder or file. {_INPUTS}")
    suffix = place.suffix.lower()
    if suffix in (".conll", ".tsv") and is_tagged(place):
        return "text"
    return "treebank" if suffix in _TREEBANKS else "task" if suffix in _TABLES else "text"


def _folder_kind(root: Path) -> str:
    """Tasks win, so that a folder means here what it means to a sweep."""
    folders = [files for _, files in walk(root, lambda _: None)]  # the readers report those
    splits = list(filter(None, map(split_files, folders)))
    suffixes = {file.suffix.lower() for files in folders for file in files}
    if ".conllu" in suffixes and not any(own.keys() >= {*NEEDED_SPLITS} for own in splits):
        return "treebank"
    if not splits and ".txt" in suffixes:
        raise InputError(
            f"{root}: there is no task or treebank here or below. Give files of plain text by "
            "their own names."
        )
    return "task"


def _task(task: Task) -> WordCounts:
    examples = task.examples
    sentences = without_repeats(examples) if task.in_runs else [e.words for e in examples]
    words = Counter(word for sentence in sentences for word in sentence or ())
    targets = Counter(target_words(examples))
    return WordCounts(
        task.name, "task", words, targets, task.language, task.pos, task.feature, task.digest
    )


def _treebanks(places: Sequence[Path], study: Study) -> list[WordCounts]:
    if not places:
        return []
    found = find_treebanks(places)
    wanted = set(map(language_key, study.language))
    kept = [t for name, group in found.items() for t in group if language_key(name) in wanted]
    if wanted and not kept:
        raise InputError(
            f"--language: no treebank is in {', '.join(study.language)}. Choose from "
            f"{', '.join(found)}, or give a treebank as LANGUAGE=PATH."
        )
    treebanks = kept or [treebank for group in found.values() for treebank in group]
    uses = Counter(treebank.name for treebank in treebanks)
    inputs = []
    for treebank in treebanks:
        name = treebank.name if uses[treebank.name] == 1 else printable(str(treebank.files[0][1]))
        inputs.append(_treebank(treebank, name, study))
    if not any(counts.words for counts in inputs):
        raise InputError(
            f"{treebanks[0].files[0][1]}: it has no sentences, or withholds its text (every form "
            "is _). Give a treebank that has words."
        )
    for counts in inputs:
        if not counts.words:
            log.warning(f"Skipping {counts.name}: it has no sentences, or every form is _.")
        elif (study.pos or study.feature) and not counts.targets:
            log.warning(f"{counts.name}: no word fits --pos and --feature, so it has no targets.")
    return [counts for counts in inputs if counts.words]


def _treebank(treebank: Treebank, name: str, study: Study) -> WordCounts:
    pos, feature = (",".join(values) or None for values in (study.pos, study.feature))
    counts = WordCounts(name, "treebank", Counter(), Counter(), treebank.language, pos, feature)
    for _, path in treebank.files:
        shown = [s for s in read_conllu(path) if any(word != BLANK for word in s.words)]
        counts.words.update(word for sentence in shown for word in sentence.words)
        if pos or feature:
            counts.targets.update(_targets(shown, study))
    return counts


def _targets(sentences: Iterable[Sentence], study: Study) -> Iterator[str]:
    """The words with one of the study's parts of speech, and a value for one of its features."""
    tags, names = ({value.casefold() for value in values} for values in (study.pos, study.feature))
    for sentence in sentences:
        for word, tag, feats in zip(sentence.words, sentence.upos, sentence.feats, strict=True):
            if tags and tag.casefold() not in tags:
                continue
            if not names or not names.isdisjoint(map(str.casefold, features(feats))):
                yield word


def _plain(paths: Sequence[Path], study: Study) -> list[WordCounts]:
    if paths and (study.language or study.pos or study.feature):
        log.warning("--language, --pos and --feature do not apply to plain text: all of it counts.")
    once = {path.resolve(): path for path in paths}.values()
    return [WordCounts(printable(str(path)), "text", count_words(path)) for path in once]


def _in_nfc(counts: WordCounts) -> WordCounts:
    def normalised(words: Counter[str]) -> Counter[str]:
        merged: Counter[str] = Counter()
        for word, count in words.items():
            merged[composed(word)] += count
        return merged

    return replace(counts, words=normalised(counts.words), targets=normalised(counts.targets))
