"""What kind of file this is, so that none is read as another."""

import re
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from morphstore.errors import InputError
from morphstore.tasks.read.conll import shape_of
from morphstore.tasks.read.conllu import COLUMNS, declared_columns
from morphstore.tasks.read.frames import FORMATS
from morphstore.tasks.read.header import UNNAMED, recognised
from morphstore.tasks.read.labels import is_entity_tag
from morphstore.tasks.read.layout import (
    SAMPLE_LINES,
    SEPARATORS,
    find_layout,
    has_index,
    loose_cells,
)
from morphstore.tasks.read.senteval import is_senteval
from morphstore.tasks.read.text import Line, most, read_lines

Kind = Literal["a sentence", "a word and its tag"]  # what a line holds

TREEBANK_REMEDY = "Sample tasks from it with `morphstore tasks`."
OTHER_FORMATS = (".xls", ".ods", ".numbers")
_CONLLU_WORD = re.compile(r"[0-9]+(\t[^\t]+){5}\t([0-9]+|_)(\t[^\t]+){3}")
_INDEX_IN_CSV = re.compile(r"[,;|] ?[0-9]+ ?[,;|]")
_WORD_AND_TAG_IN_CSV = re.compile(
    r'([^\s,;|]+|[,;|]|"[^\s]+")((?:[,;|][^\s,;|]+)*) ?[,;|] ?([^\s,;|]+)'
)
_SEVERAL_WORDS = re.compile(r"""\S \S|^\[['"]""")


def kind_of(path: Path, tag_column: str | None = None) -> Kind | None:
    """By the first lines. None if they do not say, and a reader must find the faulty one."""
    refuse_other_format(path)
    if path.suffix.lower() in FORMATS:
        return "a sentence"
    sample = first_lines(path)
    if is_table(sample) or is_senteval(sample):
        return "a sentence"
    if is_treebank(sample) and not tag_column:
        raise InputError(
            f"{path}: this is a CoNLL-U treebank, not a task. {TREEBANK_REMEDY} To tag one of its "
            "columns, give --tag-column."
        )
    lines = (line.strip("\t ") for _, line in sample if not line.startswith("# "))
    if most(map(_is_word_and_tag, lines)) or has_tag_columns(
        sample, tag_column=tag_column, expected=True
    ):
        return "a word and its tag"
    if (layout := find_layout(sample)) and not layout.header:
        return "a sentence"
    refuse_tags_in_csv(path, sample, expected=True)
    return None


def check_holds_examples(path: Path) -> None:
    """Enough to tell a split from a log or a file of metrics."""
    if read := FORMATS.get(path.suffix.lower()):
        holds = "sentence" in recognised(read(path).header)
    else:
        holds = is_treebank(first_lines(path)) or kind_of(path) is not None
    if not holds:
        raise InputError(f"{path}: it holds neither sentences nor tagged words.")


def refuse_other_format(path: Path) -> None:
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(
            f"{path}: a {path.suffix} file cannot be read. Save it as .xlsx, or as CSV in UTF-8."
        )


def refuse_tags_in_csv(
    path: Path, sample: Sequence[Line], classes: Collection[str] = (), expected: bool = False
) -> None:
    """CSV has no blank lines to end a sentence. Unless tags are `expected`, lines may be prose."""
    matches = (_WORD_AND_TAG_IN_CSV.fullmatch(line.strip()) for _, line in sample)
    if most(
        m and ((expected and not m[2]) or is_entity_tag(m[3]) or m[3] in classes) for m in matches
    ):
        raise InputError(
            f"{path}:{sample[0][0]}: the lines hold a word and a tag, with no tab between them. "
            "Save a tagging file with tabs, and a blank line between sentences."
        )


def first_lines(path: Path) -> list[Line]:
    """Those that are not blank, and enough of them even after a long preamble of comments."""
    filled = (line for line in read_lines(path) if line[1].strip())
    sample = list(islice(filled, SAMPLE_LINES))
    if most(line.startswith("# ") for _, line in sample):
        sample += islice((line for line in filled if not line[1].startswith("# ")), SAMPLE_LINES)
    return sample


def is_treebank(sample: Sequence[Line]) -> bool:
    """In plain CoNLL-U. A file in CoNLL-U Plus names its columns, and may have ten too."""
    texts = [line.strip("\t ") for _, line in sample]
    if any(declared_columns(text) not in ([], list(COLUMNS)) for text in texts):
        return False
    return most(_CONLLU_WORD.fullmatch(text) for text in texts if not text.startswith("# "))


def has_tag_columns(
    sample: Sequence[Line],
    classes: Collection[str] = (),
    tag_column: str | None = None,
    expected: bool = False,
) -> bool:
    """Whether lines hold a word and its tags. Unless they are `expected`, they may be prose."""
    shape = shape_of(sample, tag_column)
    words = [line for _, line in sample if not line.startswith(("#", "-DOCSTART-"))]
    if not shape.rows or 2 * (len(shape.rows) + bool(shape.header)) <= len(words):
        return False
    if most(" " in row[int(shape.numbered)] for row in shape.rows):
        return False
    # Prose has words such as e-mail too, but not in one place on every line, and not several.
    columns = [cells for cells in list(zip(*shape.rows, strict=True))[1:] if len(set(cells)) > 1]
    if (expected or len(shape.rows) > 2) and any(
        most(is_entity_tag(tag) or tag in classes for tag in column) for column in columns
    ):
        return True
    # The sample holds no blank lines, so a gap in its numbers shows one.
    has_gaps = sample[-1][0] - sample[0][0] >= len(sample)
    headed = shape.width > 2 and any(shape.names)
    if expected:
        return shape.width > 2 and (headed or shape.numbered or has_gaps or bool(tag_column))
    return shape.tabbed and (headed or shape.numbered or has_gaps)


def is_example(cells: Sequence[str]) -> bool:
    """Whether a line with no header above it has a sentence, and then one of its words."""
    return len(cells) > 1 and cells[UNNAMED["target"]] in cells[UNNAMED["sentence"]].split()


def is_table(sample: Sequence[Line]) -> bool:
    """Whether lines plainly hold sentences."""
    if not (layout := find_layout(sample)):
        return False
    separator, header = layout
    rows = [loose_cells(line, separator) for number, line in sample if number >= (header or 0)]
    if not header:
        return most(is_example(row) and has_index(row) for row in rows)
    named = recognised(rows[0])
    if "sentence" not in named:
        return False
    cells = (cell for row in rows[1:] for cell in row[named["sentence"][0] :][:1])
    return len(named) > 2 or most(map(_SEVERAL_WORDS.search, cells))


def _is_word_and_tag(line: str) -> bool:
    if "\t" in line:
        return len(re.split("[\t ]+", line)) == 2
    # Not `word, tag`, nor a sentence of two words in a CSV file.
    word, *tags = re.split(" +", line)
    separated = len(word) > 1 and word[-1] in SEPARATORS
    return len(tags) == 1 and not separated and not _INDEX_IN_CSV.search(line)
