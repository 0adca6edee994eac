"""The columns of a table of examples, and the names by which a header may call them."""

import re
from collections.abc import Mapping, Sequence

from morphstore.errors import InputError
from morphstore.tasks.pairs import ALTERNATIVE

ColumnPlaces = dict[str, int]  # each column's index among a line's cells

# Of a table with no header, as the authors' are.
UNNAMED: ColumnPlaces = {"sentence": 0, "target": 1, "index": 2, "label": 3, "mask": 4}
NEEDED = "sentence, label, and index or target"
NEEDED_TO_PREDICT = "sentence, and index or target unless every word is one"
_OF_SENTENCES = " To label whole sentences, drop or rename any column that seems to name a word."
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "validation", "valid", "val", "testa"), "dev"),
    **dict.fromkeys(("test", "testing", "testb"), "test"),
}

# What the header of a tagged corpus may call its words and its tags.
WORDS = "(word|token|form|text)s?"
_SCHEME = "[ux]?pos|part.of.speech|ner?|entity|bio|bioes|iob2?"
TAGS = f"({_SCHEME}|((gold|{_SCHEME})[-_ ]?)?(tag|label|class))s?"
_TAGS_AMONG_MORE = re.compile(rf"(.*[-_: ])?{TAGS}([-_: ].*)?", re.IGNORECASE)
_TOKENS = ("tokens", "words")

# A column's own name wins over the others, so a table may also have a `text` or a `tag` of its own.
_NAMES = {
    "sentence": ("sentence", "sentences", "text", *_TOKENS),
    "target": ("target", "targetword", "targetform", "word", "form", "token"),
    "index": ("index", "targetindex", "targetidx", "wordindex", "idx", "position"),
    "target2": (),
    "index2": (),
    "label": ("label", "labels", "class", "tag"),
    "value": (),
    "mask": ("mask", "maskoffsets", "maskpositions"),
    "split": ("split", "set", "subset", "partition"),
}
SECOND = ("target2", "index2")
_NAMES_IN_PAIR = _NAMES | {name: (*_NAMES[name], f"{name}1") for name in ("target", "index")}
# Of a table of minimal pairs: ours, BLiMP's and MultiBLiMP's.
_SIDES = {
    "good": ("sentencegood", "goodsentence", "sen", "grammatical", "acceptable", "correct"),
    "bad": ("sentencebad", "badsentence", "wrongsen", "ungrammatical", "unacceptable", "incorrect"),
}
# A column of such a name is likelier a misnamed index or target than a fact about a sentence.
_POINTS_AT_WORDS = re.compile(
    r".*(index|indices|idx|target|span|position|offset).*|start|begin|(word|token)(\d|id|no|pos)"
)


def recognised(header: Sequence[str]) -> dict[str, list[int]]:
    """Each column that the header names, and the cells that do so."""
    found = _found(header, _NAMES)
    if any(found[column] for column in SECOND):
        found = _found(header, _NAMES_IN_PAIR)
    if found["label"]:  # beside which a value is one of the table's own columns
        del found["value"]
    return {column: cells for column, cells in found.items() if cells}


def without(header: Sequence[str], *columns: str) -> list[str]:
    """With no name for any cell that could be one of these columns."""
    names = {name for column in columns for name in (column, *_NAMES[column])}
    return ["" if _bare(cell) in names else cell for cell in header]


def names_value(header: Sequence[str]) -> bool:
    """Even beside a label."""
    return "value" in map(_bare, header)


def pair_columns(header: Sequence[str]) -> dict[str, list[int]]:
    """The cells that name the good sentence, and the bad one."""
    return _found(header, _SIDES)


def names_pairs(header: Sequence[str]) -> bool:
    """Whether it has `good` and `bad`, or a target and its alternative.

    Beside a sentence and its label, those are a task's own columns.
    """
    named = recognised(header).keys()
    if "sentence" in named and named & {"label", "value"}:
        return False
    if "sentence" in named and named & {"index", "target"} and ALTERNATIVE in map(_bare, header):
        return True
    return all(pair_columns(header).values())


def _found(header: Sequence[str], known: Mapping[str, Sequence[str]]) -> dict[str, list[int]]:
    names = list(map(_bare, header))
    return {
        column: [i for i, name in enumerate(names) if name == column]
        or [i for i, name in enumerate(names) if name in others]
        for column, others in known.items()
    }


def token_columns(header: Sequence[str]) -> list[int]:
    return [i for i, cell in enumerate(header) if _bare(cell) in _TOKENS]


def names_tags(cell: str) -> bool:
    """Such as `ner_tags`, `UPOS` or `CONLL:NER`."""
    return _TAGS_AMONG_MORE.fullmatch(cell) is not None


def _bare(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def named_columns(header: Sequence[str], place: str, labelled: bool = True) -> ColumnPlaces:
    found = recognised(header)
    for column, (first, *others) in found.items():
        if others and not (column == "sentence" and len(others) == len(token_columns(header)) == 1):
            raise InputError(
                f"{place}: {header[first]!r} and {header[others[0]]!r} could each be the {column} "
                f"column. Name one of them {column}, and the other something else."
            )
    needed: list[tuple[str, ...]] = [("sentence",)]
    if labelled:
        needed.append(("label", "value"))
    pointing = labelled and any(_POINTS_AT_WORDS.fullmatch(_bare(name)) for name in header)
    if pointing or found.keys() & {*SECOND}:
        needed.append(("index", "target"))
    for choices in needed:
        if found.keys().isdisjoint(choices):
            names = ", ".join(repr(name) for name in header[:20] if name) or "no columns"
            raise InputError(
                f"{place}: no column is named {' or '.join(choices)}. The table has {names}, and "
                f"needs {NEEDED if labelled else NEEDED_TO_PREDICT}."
                f"{_OF_SENTENCES if pointing and 'index' in choices else ''}"
            )
    return {column: cells[0] for column, cells in found.items()}
