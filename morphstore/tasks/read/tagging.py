"""Tagging tasks: an example for each tagged word of a corpus, and the files that hold them."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from morphstore import metrics
from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.tasks import limits
from morphstore.tasks.examples import Example
from morphstore.tasks.forms import composed
from morphstore.tasks.read.conll import LAYOUT, Block, Corpus
from morphstore.tasks.read.conllu import COLUMNS
from morphstore.tasks.read.corpora import TELLING_WORDS, word_level
from morphstore.tasks.read.header import recognised
from morphstore.tasks.read.labels import spellings
from morphstore.tasks.read.tables import as_word, column_names

UNTAGGED = "_"  # such a word is context, and no target

_IGNORED = (UNTAGGED, "-100")  # as transformers marks one among numbered tags
_LANGUAGE = re.compile(r"[a-z][-a-z]{1,11}:")  # WikiANN writes it before every word
# What a task calls CoNLL-U's columns. The others are of no use for grouping words.
_TREEBANK = dict.fromkeys(COLUMNS, "") | {"DEPREL": "relation"}
_TREEBANK |= {name: name.lower() for name in ("LEMMA", "UPOS", "XPOS", "FEATS")}


def write_tagging(path: Path, sentences: Iterable[Iterable[tuple[str, str]]]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        for sentence in sentences:
            file.writelines([*(f"{word}\t{tag}\n" for word, tag in sentence), "\n"])


def tagged_examples(
    corpora: Sequence[Corpus], columns: Sequence[int], nfc: bool
) -> list[tuple[Example, ...]]:
    """For each of a task's splits. The examples of a sentence share its tuple of words."""
    places = list(map(_first_places, corpora, columns))
    spelled = spellings({tag for own in places for tag in own}, nfc, tagging=True)
    tags = {tag: name.strip() for tag, name in spelled.items()}
    splits = []
    for corpus, column, first in zip(corpora, columns, places, strict=True):
        examples = tuple(
            Example(words, target, tags[block.columns[column][kept]])
            for block, places, words in sentences_of(corpus)
            for target, kept in enumerate(places)
            if block.columns[column][kept] in tags
        )
        if not examples:
            raise InputError(f"{corpus.place}: there is no tagged word. {LAYOUT}")
        _check_columns(corpus, examples, {tags[tag]: place for tag, place in first.items()})
        splits.append(examples)
    first = {tags[tag]: place for own in reversed(places) for tag, place in own.items()}
    _check_entity_tags(first, corpora[0].names[columns[0]])
    return splits


def word_columns(corpus: Corpus, tags: int) -> pd.DataFrame:
    """The other named columns, for each example. One about a sentence holds for all its words."""
    named = recognised(corpus.names)
    read = {corpus.word, tags, *named.get("split", ()), *named.get("sentence", ())}
    names = column_names(_TREEBANK.get(name, name) for name in corpus.names)
    wanted = [number for number in names if number not in read]
    tagged = [
        (block, n)
        for block in corpus.sentences
        for n, (word, tag) in enumerate(
            zip(block.columns[corpus.word], block.columns[tags], strict=True)
        )
        if word and tag not in _IGNORED
    ]
    by_word, columns = word_level(corpus) if wanted else (), {}
    for number in wanted:
        cells = [
            " ".join(
                block.columns[number][n : n + 1] if number in by_word else block.columns[number]
            )
            for block, n in tagged
        ]
        if {*cells} - {"", UNTAGGED}:
            columns[names[number]] = ["" if cell == UNTAGGED else composed(cell) for cell in cells]
    return pd.DataFrame(columns, index=[block.places[n] for block, n in tagged])


def sentences_of(corpus: Corpus) -> Iterator[tuple[Block, list[int], tuple[str, ...]]]:
    """Each with the places in it of the words that are not empty, and those words."""
    forms = {word for block in corpus.sentences for word in block.columns[corpus.word]}
    if "" in forms:
        empty = [
            place
            for block in corpus.sentences
            for place, word in zip(block.places, block.columns[corpus.word], strict=False)
            if not word
        ]
        log.warning(f"{empty[0]}: the word is empty. Skipping {counted(len(empty), 'such word')}.")
    prefix = _prefix(forms - {""}, corpus.place)
    spelled = {form: sys.intern(as_word(form.removeprefix(prefix))) for form in forms}
    for block in corpus.sentences:
        words = block.columns[corpus.word]
        if len(words) > limits.SENTENCE_WORDS:
            raise InputError(
                f"{block.places[0]}: this sentence has more than {limits.SENTENCE_WORDS:,} words. "
                "Divide it."
            )
        kept = [n for n, word in enumerate(words) if word]
        yield block, kept, tuple(spelled[words[n]] for n in kept)


def _prefix(forms: set[str], place: str) -> str:
    match = _LANGUAGE.match(min(forms, default=""))
    if not match or len(forms) < 2 or not all(form.startswith(match[0]) for form in forms):
        return ""
    log.info(f"{place}: every word starts with {match[0]!r}, which is dropped as its language.")
    return match[0]


def _first_places(corpus: Corpus, column: int) -> dict[str, str]:
    """Where each tag first occurs."""
    first: dict[str, str] = {}
    for block in corpus.sentences:
        words, tags = block.columns[corpus.word], block.columns[column]
        if len(words) != len(tags):
            raise InputError(
                f"{block.places[0]}: there are {counted(len(words), 'word')} and "
                f"{counted(len(tags), 'tag')}. Give each word one tag."
            )
        for place, word, tag in zip(block.places, words, tags, strict=False):
            if word and tag not in first and tag not in _IGNORED:
                _check_tag(tag, place, len(first))
                first[tag] = place
    return first


def _check_tag(tag: str, place: str, count: int) -> None:
    if not tag.strip():
        raise InputError(f"{place}: a tag is empty. Write _ for a word that has none.")
    if count == limits.CLASSES:
        raise InputError(
            f"{place}: there are more than {limits.CLASSES:,} tags. Check that the word comes "
            "first and the tag last, or give --tag-column."
        )


def _check_columns(corpus: Corpus, examples: Sequence[Example], places: Mapping[str, str]) -> None:
    """An unknown header and swapped columns both read as words and tags."""
    if len(examples) < TELLING_WORDS:
        return
    first = examples[0].label
    if len(places) > len({e.form for e in examples}):
        log.warning(
            f"{corpus.place}: it has more tags than forms. Check that the word comes first."
        )
    elif any(corpus.names):
        return
    elif examples[0].anchor == 0 and sum(example.label == first for example in examples) == 1:
        log.warning(
            f"{places[first]}: no other word has the tag {first!r}. If this line is "
            "a header or a title, remove it."
        )


def _check_entity_tags(places: Mapping[str, str], column: str) -> None:
    """One mistyped tag, or numbers for them all, would turn entity-level F1 into another score."""
    others = [tag for tag in places if not metrics.are_entity_tags(["O", tag])]
    numbered = "ner" in column.casefold() and all(map(str.isdecimal, places))
    if others and (numbered or any(re.match("[BI][-_].", tag, re.IGNORECASE) for tag in places)):
        log.warning(
            f"{places[others[0]]}: {others[0]!r} is no BIO or BIOES tag, so F1 is a "
            "mean over tags and not over entities. Write O, or a prefix and a type, such as B-PER."
        )
