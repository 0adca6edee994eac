"""CoNLL-U files, read as surface words: a multiword token is one word, and empty nodes are none.

`conllu.parse` gives no line numbers and splits on two spaces, so only its field parsers are used.
"""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from conllu.exceptions import ParseException
from conllu.parser import parse_dict_value, parse_id_value, parse_int_value

from morphstore.errors import InputError
from morphstore.tasks import limits
from morphstore.tasks.text import read_lines

BLANK = "_"
ROOT = -1
UNATTACHED = -2  # the HEAD column is blank

_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_ENTITY_KEYS = ("NER", "ner", "NE", "name")
_HAS_ENTITY = re.compile(f"(?:{'|'.join(_ENTITY_KEYS)})=")
# How a spreadsheet saves a comma, a quotation mark, and features that hold a comma.
_QUOTED_FORMS = {'","': ",", '""""': '"'}
_UNQUOTE = "looks quoted, as a spreadsheet saves it. Save the file with no quoting."


class Sentence(NamedTuple):
    """Columns with an item for each surface word. A multiword token's POS and FEATS are blank."""

    words: tuple[str, ...]
    upos: tuple[str, ...]
    xpos: tuple[str, ...]
    feats: tuple[str, ...]
    heads: tuple[int, ...]  # indices of words from 0, or ROOT, or UNATTACHED
    relations: tuple[str, ...]
    entities: tuple[str, ...]


class _Word(NamedTuple):
    form: str
    upos: str
    xpos: str
    feats: str
    head: int
    relation: str
    entity: str


class _Span(NamedTuple):
    """A multiword token, and the words that it covers."""

    parts: range
    token: _Word
    line: int


def read_conllu(path: Path) -> list[Sentence]:
    sentences = [_sentence(path, lines) for lines in _blocks(path)]
    forms = {word for sentence in sentences for word in sentence.words}
    for quoted, bare in _QUOTED_FORMS.items():
        if quoted in forms and bare not in forms:
            number = next(n for n, line in read_lines(path) if f"\t{quoted}\t" in line)
            raise InputError(f"{path}:{number}: the form {quoted} {_UNQUOTE}")
    return sentences


@lru_cache(maxsize=2**16)
def features(feats: str) -> Mapping[str, str]:
    """A FEATS column's values by name."""
    if feats.startswith('"'):
        raise ValueError(f"FEATS {_UNQUOTE}")
    pairs = parse_dict_value(feats) or {}
    if len(pairs) < sum("=" in part for part in feats.split("|")):
        raise ValueError(
            f"FEATS repeats a feature in {feats!r}. Join its values with a comma: Case=Acc,Dat."
        )
    return {name.strip(): value.strip() for name, value in pairs.items() if value and value.strip()}


def _blocks(path: Path) -> Iterator[list[tuple[int, str]]]:
    block: list[tuple[int, str]] = []
    for number, raw in read_lines(path):
        line = raw.lstrip("\ufeff ").rstrip("\t ")  # joined files keep their byte order marks
        if line.startswith("#"):
            if line.startswith("# global.columns") and line.upper().split()[3:13] != [*_COLUMNS]:
                raise InputError(
                    f"{path}:{number}: this is CoNLL-U Plus, with columns of its own. "
                    f"Convert it to CoNLL-U: {' '.join(_COLUMNS)}."
                )
        elif line:
            block.append((number, line))
            # Multiword tokens and empty nodes have lines too. This only bounds the memory.
            if len(block) > 3 * limits.SENTENCE_WORDS:
                _sentence(path, block)
                raise InputError(f"{path}:{number}: {_too_long()}")
        elif block:
            yield block
            block = []
    if block:
        yield block


def _sentence(path: Path, lines: Sequence[tuple[int, str]]) -> Sentence:
    words: list[_Word] = []
    numbers: list[int] = []
    spans: list[_Span] = []
    number = 0
    try:
        for number, line in lines:
            fields = _fields(line)
            identifier = _identifier(fields[0])
            expected = len(words) + 1
            if isinstance(identifier, int):
                if identifier != expected:
                    raise ValueError(
                        f"the ID is {identifier} where {expected} should come. Number each "
                        "sentence's words from 1, and put a blank line between sentences."
                    )
                if identifier > limits.SENTENCE_WORDS:
                    raise ValueError(_too_long())
                words.append(_word(fields))
                numbers.append(number)
            elif identifier[1] == "-":
                first, _, last = identifier
                if first != expected or (spans and len(words) in spans[-1].parts):
                    raise ValueError(
                        f"the multiword token {fields[0]} is misplaced. Put it just before "
                        f"word {first}, and let it overlap no other."
                    )
                spans.append(_Span(range(first - 1, last), _word(fields), number))
        if not words:
            raise ValueError("the sentence has no words. Add them, or remove these lines.")
        if spans and spans[-1].parts.stop > len(words):
            number = spans[-1].line
            raise ValueError(
                f"the multiword token ends at word {spans[-1].parts.stop}, but the sentence has "
                f"{len(words)}. Correct its ID, or restore the missing words."
            )
        for index, word in enumerate(words):
            if word.head >= len(words):
                number = numbers[index]
                raise ValueError(
                    f"HEAD is {word.head + 1}, but the sentence ends at word {len(words)}. Correct "
                    "it, or check for a stray blank line or a file that was cut short."
                )
    except ValueError as error:
        raise InputError(f"{path}:{number}: {error}") from None
    return Sentence(*zip(*(_surface(words, spans) if spans else words), strict=True))


def _fields(line: str) -> list[str]:
    fields = line.split("\t")
    if " " in line:
        fields = [field.strip(" ") for field in fields]
    if len(fields) != len(_COLUMNS):
        remedy = (
            "Separate them with tabs, and start any title or comment with #."
            if len(fields) == 1
            else f"They are {' '.join(_COLUMNS)}, with _ for a missing value."
        )
        raise ValueError(f"CoNLL-U has 10 columns, but this line has {len(fields)}. {remedy}")
    if "" in fields:
        raise ValueError(f"{_COLUMNS[fields.index('')]} is empty. Write _ for a missing value.")
    return fields


def _word(fields: Sequence[str]) -> _Word:
    """Strings are interned, or a large treebank would hold millions of copies of a few."""
    _, form, _, upos, xpos, feats, head, relation, _, misc = fields
    features(feats)
    return _Word(
        sys.intern(form.replace(" ", "_")),
        sys.intern(upos),
        sys.intern(xpos),
        sys.intern(feats),
        _head(head),
        sys.intern(relation),
        _entity(misc) if _HAS_ENTITY.search(misc) else BLANK,
    )


@lru_cache(maxsize=2**14)
def _identifier(text: str) -> int | tuple[int, str, int]:
    try:
        if (identifier := parse_id_value(text)) is not None:
            return identifier
    except (ParseException, ValueError):
        pass
    raise ValueError(
        f"the ID is {text[:40]!r}. Write a number such as 3, a rising range such as 3-4, or 3.1 "
        "for an empty node. A header or a comment must start with #."
    )


@lru_cache(maxsize=2**14)
def _head(text: str) -> int:
    if text == BLANK:
        return UNATTACHED
    try:
        if (head := parse_int_value(text)) is not None and head >= 0:
            return head - 1
    except (ParseException, ValueError):
        pass
    raise ValueError(f"HEAD is {text[:40]!r}. Write a word's ID, 0 for the root, or _.")


def _entity(misc: str) -> str:
    pairs = parse_dict_value(misc) or {}
    return sys.intern(next(filter(None, map(pairs.get, _ENTITY_KEYS)), BLANK))


def _surface(words: Sequence[_Word], spans: Sequence[_Span]) -> list[_Word]:
    """Put each multiword token in place of its parts, and renumber the heads."""
    starts = {span.parts.start: span for span in spans}
    surface: list[_Word] = []
    places: list[int] = []
    while len(places) < len(words):
        span = starts.get(len(places))
        surface.append(_joined(span, words) if span else words[len(places)])
        places += [len(surface) - 1] * (len(span.parts) if span else 1)
    return [w if w.head < 0 or places[w.head] == w.head else _moved(w, places) for w in surface]


def _moved(word: _Word, places: Sequence[int]) -> _Word:
    return _Word(*word[:4], places[word.head], *word[5:])  # `_replace` takes four times as long


def _joined(span: _Span, words: Sequence[_Word]) -> _Word:
    """The token attaches as its part nearest the root does, so the sentence stays a tree."""

    def depth(index: int) -> int:
        steps = 0
        while index >= 0 and steps <= len(words):  # a parser's output may have a cycle
            index, steps = words[index].head, steps + 1
        return steps

    top = words[min(span.parts, key=depth)]
    tags = [span.token.entity, *(words[part].entity for part in span.parts)]
    entity = next((tag for tag in tags if tag not in (BLANK, "O")), BLANK)
    return _Word(span.token.form, BLANK, BLANK, BLANK, top.head, top.relation, entity)


def _too_long() -> str:
    return (
        f"the sentence has more than {limits.SENTENCE_WORDS:,} words. "
        "Divide it, with a blank line between sentences."
    )
