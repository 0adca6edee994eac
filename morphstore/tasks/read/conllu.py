"""CoNLL-U files, read as surface words: a multiword token is one word, and empty nodes are none.

`conllu.parse` gives no line numbers and splits on two spaces, so only its field parsers are used.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from conllu.exceptions import ParseException
from conllu.parser import parse_dict_value, parse_id_value, parse_int_value
from numpy.typing import NDArray

from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.tasks import limits
from morphstore.tasks.forms import composed, is_composed
from morphstore.tasks.graphs import ROOT, fault_in
from morphstore.tasks.read.labels import OUTSIDE
from morphstore.tasks.read.text import Line, read_lines

T = TypeVar("T")

BLANK = "_"
NO_ENTITY = (BLANK, "O", "o")
UNATTACHED = -2  # the HEAD column is blank

COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_DECLARATION = re.compile(r"# *global\.columns *=")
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
    lemmas: tuple[str, ...]

    @property
    def is_tree(self) -> bool:
        """Whether every word has a head, but for one root. `read_conllu` can rule out cycles."""
        return self.heads.count(ROOT) == 1 and UNATTACHED not in self.heads

    def in_nfc(self) -> "Sentence":
        """To order sentences by, so that a treebank's Unicode form decides no sample."""
        if is_composed(" ".join(self.words)):
            return self
        return self._replace(words=tuple(map(composed, self.words)))


class _Span(NamedTuple):
    """A multiword token, and the words that it covers."""

    parts: range
    form: str
    misc: str
    line: int


class _LineError(Exception):
    """Its arguments are a line's number and what is wrong there."""


def read_conllu(path: Path, trees: bool = False) -> list[Sentence]:
    """If its `trees` are needed, a cycle is refused."""
    try:
        by_line = {lines[0][0]: _sentence(lines, trees) for lines in _blocks(path)}
    except _LineError as error:
        raise InputError(f"{path}:{error.args[0]}: {error.args[1]}") from None
    sentences = list(by_line.values())
    if trees and (lacking := [n for n, sentence in by_line.items() if not sentence.is_tree]):
        cause = "a HEAD is _" if UNATTACHED in by_line[lacking[0]].heads else "it has several roots"
        log.warning(
            f"{path}:{lacking[0]}: the sentence is no whole tree, as {cause}. The tasks of "
            f"--syntax leave out {counted(len(lacking), 'such sentence')}."
        )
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


def coded(columns: Iterable[Iterable[str]]) -> tuple[NDArray[np.int32], "pd.Index[str]"]:
    """Each string's number, in order of first appearance, and the distinct strings."""
    codes, strings = pd.factorize(np.fromiter(chain.from_iterable(columns), object))
    return codes.astype(np.int32), pd.Index(strings)


def declared_columns(line: str) -> list[str]:
    """The names in the comment with which a file in CoNLL-U Plus starts."""
    match = _DECLARATION.match(line)
    return line[match.end() :].upper().split() if match else []


def _standard(line: str, declared: Sequence[str], number: int, count: int) -> str:
    """A line of CoNLL-U Plus in CoNLL-U's columns. It is its sentence's word `count`."""
    fields = line.split("\t")
    if len(fields) != len(declared) or "FORM" not in declared:
        raise _LineError(
            number,
            f"global.columns names {' '.join(declared)}, and this line has {len(fields)} columns. "
            "Name FORM, and give each column a value or _, with tabs between them.",
        )
    named = {"ID": str(count)} | dict(zip(declared, fields, strict=True))
    if entity := next((named[name] for name in declared if name.endswith("NER")), None):
        named["MISC"] = f"NER={OUTSIDE if entity == '*' else entity}"
    return "\t".join(named.get(name, BLANK) for name in COLUMNS)


def _blocks(path: Path) -> Iterator[list[Line]]:
    block: list[Line] = []
    declared: list[str] = []
    for number, raw in read_lines(path):
        line = raw.lstrip("\ufeff ").rstrip("\t ")  # joined files keep their byte order marks
        # Where a line starts with its form, that may be a #.
        if line.startswith("#") and (declared[:1] != ["FORM"] or "\t" not in line):
            declared = declared_columns(line) or declared
        elif line:
            if declared and tuple(declared) != COLUMNS:
                line = _standard(line, declared, number, len(block) + 1)
            block.append((number, line))
            # Multiword tokens and empty nodes have lines too. This only bounds the memory.
            if len(block) > 3 * limits.SENTENCE_WORDS:
                _split_lines(block)  # raises at an earlier line, if one is at fault
                raise _LineError(number, _too_long())
        elif block:
            yield block
            block = []
    if block:
        yield block


def _sentence(lines: Sequence[Line], tree: bool) -> Sentence:
    """Work goes by column, which is several times faster than by word."""
    words, numbers, spans = _split_lines(lines)
    if not words:
        raise _LineError(lines[0][0], "the sentence has no words. Add them, or remove this line.")
    if spans and spans[-1].parts.stop > len(words):
        raise _LineError(
            spans[-1].line,
            f"the multiword token ends at word {spans[-1].parts.stop}, but the sentence has "
            f"{len(words)}. Correct its ID, or restore the missing words.",
        )
    _, forms, lemmas, upos, xpos, feats, head_ids, relations, _, misc = zip(*words, strict=True)
    _parsed(features, feats, numbers)
    heads = _parsed(_head, head_ids, numbers)
    if max(heads) >= len(words):
        raise _LineError(
            numbers[heads.index(max(heads))],
            f"HEAD is {max(heads) + 1}, but the sentence ends at word {len(words)}. Correct it, "
            "or check for a stray blank line or a file that was cut short.",
        )
    if tree and (fault := fault_in(heads)):
        raise _LineError(numbers[fault.word], f"{fault.cause}. Correct the HEAD column.")
    tagged = _HAS_ENTITY.search("|".join(misc))
    sentence = Sentence(
        words=_interned(form.replace(" ", "_") for form in forms),
        upos=_interned(upos),
        xpos=_interned(xpos),
        feats=_interned(feats),
        heads=heads,
        relations=_interned(relations),
        entities=_interned(map(_entity, misc)) if tagged else (BLANK,) * len(words),
        lemmas=_interned(lemmas),
    )
    return _surface(sentence, spans) if spans else sentence


def _split_lines(lines: Sequence[Line]) -> tuple[list[list[str]], list[int], list[_Span]]:
    """The words' fields and line numbers, and the multiword tokens."""
    words: list[list[str]] = []
    numbers: list[int] = []
    spans: list[_Span] = []
    for number, line in lines:
        try:
            fields = _fields(line)
            identifier = _identifier(fields[0])
        except ValueError as error:
            raise _LineError(number, error) from None
        expected = len(words) + 1
        if identifier == expected:
            if expected > limits.SENTENCE_WORDS:
                raise _LineError(number, _too_long())
            words.append(fields)
            numbers.append(number)
        elif isinstance(identifier, int):
            raise _LineError(
                number,
                f"the ID is {identifier} where {expected} should come. Number each sentence's "
                "words from 1, and put a blank line between sentences.",
            )
        elif identifier[1] == "-":
            first, _, last = identifier
            if first != expected or (spans and len(words) in spans[-1].parts):
                raise _LineError(
                    number,
                    f"the multiword token {fields[0]} is misplaced. Put it just before "
                    f"word {first}, and let it overlap no other.",
                )
            spans.append(_Span(range(first - 1, last), fields[1], fields[-1], number))
    return words, numbers, spans


def _fields(line: str) -> list[str]:
    fields = line.split("\t")
    if " " in line:
        fields = [field.strip(" ") for field in fields]
    if len(fields) != len(COLUMNS):
        remedy = (
            "Separate them with tabs, and start any title or comment with #."
            if len(fields) == 1
            else f"They are {' '.join(COLUMNS)}, with _ for a missing value."
        )
        raise ValueError(f"CoNLL-U has 10 columns, but this line has {len(fields)}. {remedy}")
    if "" in fields:
        raise ValueError(f"{COLUMNS[fields.index('')]} is empty. Write _ for a missing value.")
    return fields


def _parsed(
    parse: Callable[[str], T], column: Sequence[str], numbers: Sequence[int]
) -> tuple[T, ...]:
    """Each cell's value. After an error, the count of values so far gives the faulty line."""
    values: list[T] = []
    try:
        values.extend(map(parse, column))
    except ValueError as error:
        raise _LineError(numbers[len(values)], error) from None
    return tuple(values)


def _interned(column: Iterable[str]) -> tuple[str, ...]:
    """A large treebank would otherwise hold millions of copies of a few strings."""
    return tuple(map(sys.intern, column))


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


@lru_cache(maxsize=2**14)
def _entity(misc: str) -> str:
    pairs = parse_dict_value(misc) or {}
    return next(filter(None, map(pairs.get, _ENTITY_KEYS)), BLANK)


def _surface(sentence: Sentence, spans: Sequence[_Span]) -> Sentence:
    """Put each multiword token in place of its parts, and renumber the heads."""

    def depth(index: int) -> int:
        steps = 0
        while index >= 0 and steps <= len(sentence.heads):  # a parser's output may have a cycle
            index, steps = sentence.heads[index], steps + 1
        return steps

    words: list[Any] = list(zip(*sentence, strict=True))
    widths = [1] * len(words)
    for parts, form, misc, _ in reversed(spans):
        # The token attaches as its part nearest the root does, so the sentence stays a tree.
        top = min(parts, key=depth)
        tags = [_entity(misc), *sentence.entities[parts.start : parts.stop]]
        entity = next((tag for tag in tags if tag not in NO_ENTITY), BLANK)
        head, relation = sentence.heads[top], sentence.relations[top]
        token = form.replace(" ", "_"), BLANK, BLANK, BLANK, head, relation, entity, BLANK
        words[parts.start : parts.stop] = [token]
        widths[parts.start : parts.stop] = [len(parts)]
    places = [place for place, width in enumerate(widths) for _ in range(width)]
    joined = Sentence(*zip(*words, strict=True))
    return joined._replace(heads=tuple(h if h < 0 else places[h] for h in joined.heads))


def _too_long() -> str:
    return (
        f"the sentence has more than {limits.SENTENCE_WORDS:,} words. "
        "Divide it, with a blank line between sentences."
    )
