"""Files with a word on each line, in any number of columns, and a blank line between sentences."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from operator import eq
from pathlib import Path
from typing import NamedTuple

from morphstore.errors import InputError
from morphstore.progress import counted
from morphstore.tasks import limits
from morphstore.tasks.read.conllu import BLANK, COLUMNS, declared_columns
from morphstore.tasks.read.header import TAGS, WORDS, names_tags
from morphstore.tasks.read.labels import OUTSIDE, is_entity_tag
from morphstore.tasks.read.layout import SAMPLE_LINES
from morphstore.tasks.read.text import Line, most, read_lines

LAYOUT = "Put a word, a tab and its tag on each line, and a blank line between sentences."

_HEADER = re.compile(rf"\W*{WORDS}\W+{TAGS}\W*", re.IGNORECASE)
_REVERSED_HEADER = re.compile(rf"\W*{TAGS}\W+{WORDS}\W*", re.IGNORECASE)
_DOCUMENT = "-DOCSTART-"
_STATEMENT = re.compile(r"# *(\w[^\t]* =( |$)|(newdoc|newpar)$)|# id [^\t]*\t\w+=")
_NUMBER = re.compile(r"(\d+)(?:([-.])(\d+))?")  # of a word, a multiword token or an empty node
_EXPRESSIONS = "PARSEME:MWE"
# A spreadsheet quotes a comma, and a word with a quotation mark, which it doubles.
_QUOTED_WORD = re.compile(r'","|"[^"]*(""[^"]*)+"')


class Block(NamedTuple):
    """A sentence, by column."""

    places: Sequence[str]  # of its words
    columns: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Corpus:
    """Sentences with columns of annotations, from lines or from the lists in a table's rows."""

    place: str
    names: Sequence[str]  # of the columns, or empty strings
    word: int  # the words' column
    tags: Sequence[int]  # those that hold the tags unless the user says otherwise: the last does
    sentences: Sequence[Block]


@dataclass(frozen=True)
class Shape:
    """How a file's lines are laid out, as its first ones show."""

    tabbed: bool  # a word may then hold a space
    width: int
    numbered: bool
    names: Sequence[str]
    header: str | None  # the line, if it is no comment
    rows: list[list[str]]  # the first words' cells

    def is_comment(self, text: str, leading: bool) -> bool:
        """`#` and `#hashtag` are words too. A `leading` line comes before its sentence's words."""
        if not text.startswith("#"):
            return False
        cells = _cells(text, self.tabbed)
        if self.numbered or _STATEMENT.match(text) or (len(cells) == 1 and " " in text):
            return True
        if not leading or (len(cells) == 1 and text.strip("#") and "=" not in text):
            return False
        if len(cells) != self.width:
            return True
        # A comment may have as many words as a line has columns, but none of them is a tag.
        spaced = not self.tabbed and self.width > 2 and cells[0] == "#" != cells[1]
        return spaced and not any(any(map(eq, cells, row)) for row in self.rows)


def shape_of(sample: Sequence[Line], wanted: str | None = None, tabbed: bool = False) -> Shape:
    """From the first lines that are not blank. `wanted` is a name that a header may have."""
    texts = [line.removeprefix("\ufeff").rstrip("\t ") for _, line in sample]
    declared = next(filter(None, map(declared_columns, texts)), [])
    texts = [text for text in texts if text and not text.startswith(_DOCUMENT)]
    texts = [text for text in texts if not text.startswith("#")] or texts
    tabbed = tabbed or any("\t" in text for text in texts)
    rows = [_cells(text, tabbed) for text in texts]
    width = len(declared) or max(
        2, *(size for size, _ in Counter(map(len, rows)).most_common(1)), 0
    )
    headed = bool(texts) and _is_header(texts[0], rows[0], width, wanted)
    header, names = (texts[0], rows.pop(0)) if headed else (None, declared)
    rows = [row for row in rows if len(row) == width]
    numbered = width > 2 and most(_NUMBER.fullmatch(row[0]) for row in rows)
    if len(names) != width:
        is_conllu = (
            numbered
            and width == len(COLUMNS)
            and most(re.fullmatch(r"\d+|_", row[6]) for row in rows)
        )
        names = list(COLUMNS) if is_conllu else [""] * width
    return Shape(tabbed, width, numbered, names, header, rows)


def read_conll(path: Path, wanted: str | None = None) -> Corpus:
    filled = ((number, line) for number, line in read_lines(path) if line.strip("\t "))
    words = (line for line in filled if not line[1].startswith("# ") or declared_columns(line[1]))
    sample = list(islice(words, SAMPLE_LINES))
    if sample and _REVERSED_HEADER.fullmatch(sample[0][1]):
        raise InputError(f"{path}:{sample[0][0]}: the tag's column comes first. {LAYOUT}")
    shape = shape_of(sample, wanted, any("\t" in line.rstrip("\t ") for _, line in words))
    word, tags = _roles(shape)
    sentences = [_block(path, rows, shape, word) for rows in _sentences(path, shape)]
    return Corpus(str(path), shape.names, word, tags, sentences)


def _roles(shape: Shape) -> tuple[int, Sequence[int]]:
    """The column of the words, and those that may hold the tags."""
    entities = [all(map(is_entity_tag, column)) for column in zip(*shape.rows, strict=True)]
    if entities == [True, False] and {row[0] for row in shape.rows} > {OUTSIDE}:
        return 1, [0]  # as in MIT's corpora
    # Universal NER has two more columns, with another corpus's tag and the annotator's name.
    if shape.numbered and entities[2::2] == [True, False] and shape.width == 5:
        return 1, [2]
    word = _word_column(shape)
    return word, range(word + 1, shape.width)


def _word_column(shape: Shape) -> int:
    """The one so named, or else the first after any that number the words or name a document."""
    for number, name in enumerate(shape.names):
        if re.fullmatch(WORDS, name, re.IGNORECASE):
            return number
    for number, cells in enumerate(zip(*shape.rows, strict=True)):
        passed = most(map(_NUMBER.fullmatch, cells)) or most(a == b for a, b in pairwise(cells))
        if not passed or number == shape.width - 2:
            return number
    return 0


def _is_header(text: str, cells: Sequence[str], width: int, wanted: str | None) -> bool:
    if width == 2 and _HEADER.fullmatch(text):
        return True
    others = [cell for cell in cells if not re.fullmatch(WORDS, cell, re.IGNORECASE)]
    if len(others) == len(cells) or any(map(is_entity_tag, others)):
        return False
    known = (*COLUMNS, (wanted or "").upper()) if width > 2 else [(wanted or "").upper()]
    return any(
        cell and (cell.upper() in known or (width > 2 and names_tags(cell))) for cell in others
    )


def _cells(text: str, tabbed: bool) -> list[str]:
    if tabbed:
        return [cell.strip(" ") for cell in text.split("\t")]
    return re.findall("[^ ]+", text)


def _sentences(path: Path, shape: Shape) -> Iterator[dict[int, list[str]]]:
    """Each one's cells by their line's number."""
    rows: dict[int, list[str]] = {}
    for number, line in read_lines(path):
        text = line.rstrip("\t ")
        bare = text.removeprefix("\ufeff")  # joined files repeat the mark, and the header
        if not text or bare == shape.header or bare.startswith(_DOCUMENT):
            if rows:
                yield rows
            rows = {}
        elif not shape.is_comment(bare, leading=not rows):
            if len(rows) == limits.SENTENCE_WORDS:
                raise InputError(
                    f"{path}:{min(rows)}: this sentence has more than {limits.SENTENCE_WORDS:,} "
                    "words. Put a blank line between sentences."
                )
            rows[number] = _word_cells(text, shape, path, number)
    if rows:
        yield rows


def _word_cells(text: str, shape: Shape, path: Path, number: int) -> list[str]:
    cells = _cells(text, shape.tabbed)
    if len(cells) == shape.width - 1 and text[0] == " " and not shape.tabbed:
        cells.insert(0, "")  # the word was a space
    if len(cells) != shape.width:
        raise InputError(
            f"{path}:{number}: found {counted(len(cells), 'column')}, not {shape.width}. "
            f"{LAYOUT if shape.width == 2 else 'Write _ for a missing value.'} "
            "Remove any title, and start a comment with # and a space."
        )
    if text[-1] == '"' and all(len(c) > 2 and c[0] == c[-1] == '"' for c in cells[1:]):
        raise InputError(
            f"{path}:{number}: this looks quoted, as a spreadsheet saves it. "
            "Save the file with no quoting."
        )
    return cells


def _block(path: Path, rows: dict[int, list[str]], shape: Shape, word: int) -> Block:
    if _EXPRESSIONS in shape.names:
        _tag_expressions(list(rows.values()), shape.names.index(_EXPRESSIONS))
    if shape.numbered:
        rows = dict(_surface(path, rows))
    columns = [list(map(sys.intern, column)) for column in zip(*rows.values(), strict=True)]
    columns = columns or [[]] * shape.width
    columns[word] = list(map(_unquoted, columns[word]))
    return Block([f"{path}:{number}" for number in rows], columns)


def _unquoted(word: str) -> str:
    return word[1:-1].replace('""', '"') if _QUOTED_WORD.fullmatch(word) else word


def _tag_expressions(rows: list[list[str]], column: int) -> None:
    """PARSEME numbers a sentence's expressions: `1:VID`, then `1`. A word keeps its first one."""
    kinds: dict[str, str] = {}
    for row in rows:
        codes = [code.partition(":")[::2] for code in row[column].split(";")]
        kinds |= {number: kind for number, kind in codes if kind}
        number, kind = codes[0]
        if number in kinds:
            row[column] = f"{'B' if kind else 'I'}-{kinds[number]}"
        elif number == "*":
            row[column] = OUTSIDE


def _surface(path: Path, rows: dict[int, list[str]]) -> Iterator[tuple[int, list[str]]]:
    """As in a treebank, a multiword token is one word, and an empty node is none."""
    numbers = {line: _NUMBER.fullmatch(cells[0]) for line, cells in rows.items()}
    words = {int(m[1]): rows[line] for line, m in numbers.items() if m and not m[2]}
    passed = -1
    for line, match in numbers.items():
        if not match or (not match[2] and words[int(match[1])] is not rows[line]):
            raise InputError(
                f"{path}:{line}: {rows[line][0]!r} is not a number of this word's own. Number "
                "each sentence's words, and put a blank line between sentences."
            )
        if match[2] == "-":
            passed = int(match[3])
            parts = (cells for n, cells in words.items() if int(match[1]) <= n <= passed)
            yield line, list(map(_of_token, rows[line], *parts))
        elif not match[2] and int(match[1]) > passed:
            yield line, rows[line]


def _of_token(own: str, *parts: str) -> str:
    """A multiword token is in the entity that any of its parts is in."""
    if own not in (BLANK, OUTSIDE) or not all(map(is_entity_tag, parts)):
        return own
    return next((tag for tag in parts if tag != OUTSIDE), OUTSIDE)
