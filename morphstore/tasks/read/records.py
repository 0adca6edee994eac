"""From the cells of a table, wherever it came from, to examples."""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.tasks import limits
from morphstore.tasks.examples import Example
from morphstore.tasks.forms import composed, is_composed

# str.split() would also cut at U+2028 or a no-break space inside a word.
_WORD = re.compile(r"[^ \t\r\n]+")
_SPECIAL_SPACE = re.compile(r"[^\S ]")
# An offset up to this may be meant for longer sentences than a small file has.
_NEAR = 10
# pandas and spreadsheets write 3.0 in a column that has gaps.
_NUMBER = re.compile(r"([-+]?\d{1,9})(?:\.0*)?")


@dataclass(frozen=True, slots=True)
class Record:
    """A line of a file or of a DataFrame. A cell that it lacks is empty."""

    place: str
    sentence: str = ""
    target: str = ""
    index: str = ""
    label: str = ""
    mask: str = ""
    split: str = ""
    cut: bool = False  # it is certain where its words end, as in a list
    row: int = 0  # its number among its table's


def words_of(sentence: str) -> list[str]:
    return _WORD.findall(sentence)


def examples_of(records: Sequence[Record], labelled: bool = True) -> tuple[Example, ...]:
    examples = []
    labels: set[str] = set()
    longest = max((len(words_of(r.sentence)) for r in records if r.mask), default=0)
    for record in records:
        try:
            examples.append(_example(record, labelled, longest))
        except ValueError as error:
            cause = str(error)
            if _count_from_one(records):
                verb = "count" if record.target else "seem to count"
                cause = f"the indices {verb} from 1, and must count from 0. Subtract 1 from each."
            raise InputError(f"{record.place}: {cause}") from None
        labels.add(examples[-1].label)
        check_class_count(len(labels), record.place)
    if all(not r.target and e.anchor for r, e in zip(records, examples, strict=True)):
        log.warning(
            f"{records[0].place}: no index is 0. They are read as counting from 0, so this target "
            f"is {examples[0].form!r}. A target column would confirm that."
        )
    return tuple(examples)


def check_class_count(count: int, place: str) -> None:
    if count > limits.CLASSES:
        raise InputError(
            f"{place}: there are more than {limits.CLASSES:,} different labels. Check that the "
            "label column holds classes, and not words or numbers of lines."
        )


def some(labels: Iterable[str]) -> str:
    """The first few in order, for a message."""
    ordered = sorted(labels)
    return ", ".join(ordered[:20]) + (", ..." if len(ordered) > 20 else "")


def whole_number(text: str) -> int | None:
    match = _NUMBER.fullmatch(text.replace("\N{MINUS SIGN}", "-"))
    return int(match[1]) if match else None


def _example(record: Record, labelled: bool, longest: int) -> Example:
    words = tuple(map(sys.intern, words_of(record.sentence)))
    if not words or (labelled and not record.label.strip()):
        raise ValueError(
            f"the {'label' if words else 'sentence'} is empty. Fill it in, or drop the line."
        )
    if len(words) > limits.SENTENCE_WORDS:
        raise ValueError(
            f"the sentence has {len(words):,} words, and the limit is {limits.SENTENCE_WORDS:,}. "
            "Keep only the target's own sentence."
        )
    # A target that was typed beside a pasted sentence may be in another Unicode form.
    spelled = words if is_composed(record.sentence) else tuple(map(composed, words))
    wanted = composed(record.target)
    if wanted not in spelled:
        _check_spacing(record)
    target = _position(spelled, record.index, wanted) if record.index else _search(spelled, wanted)
    if not wanted and not record.cut and _SPECIAL_SPACE.search(" ".join(words[: target + 1])):
        raise ValueError(
            "a no-break or other special space comes before the target's end, so the index could "
            "mean two words. Separate words with plain spaces, or add a column named target."
        )
    masked = _masked(record.mask, target, len(words), longest) if record.mask else ()
    return Example(words, target, record.label.strip(), masked)


def _check_spacing(record: Record) -> None:
    if record.target in record.sentence.split():
        raise ValueError(
            f"a no-break or other special space joins the target {record.target!r} to its "
            "neighbour. Separate the words with plain spaces."
        )


def _position(words: tuple[str, ...], cell: str, target: str) -> int:
    index = whole_number(cell)
    if index is None or index < 0:
        raise ValueError(
            f"the index is {cell!r}, not a whole number from 0. Give the target's place "
            "among the words. A header goes first, and names sentence, target, index and label."
        )
    if index >= len(words):
        cause = f"index {index} is past the end of a sentence of {counted(len(words), 'word')}."
    elif target and words[index] != target:
        cause = f"word {index} is {words[index]!r}, not the target {target!r}."
    else:
        return index
    if not target:
        raise ValueError(f"{cause} Indices count words from 0, and spaces separate words.")
    if index > 0 and words[index - 1 : index] == (target,):
        raise ValueError(f"{cause} Indices count from 0, so use {index - 1}.")
    if target in words:
        raise ValueError(f"{cause} The target is at index {words.index(target)}.")
    raise ValueError(
        f"{cause} The target must be one of the sentence's words, which spaces separate."
    )


def _search(words: tuple[str, ...], target: str) -> int:
    if not target:
        raise ValueError("there is neither a target nor an index. Give one, or drop the line.")
    places = [i for i, word in enumerate(words) if word == target]
    if not places:
        raise ValueError(
            f"the target {target!r} is not one of the sentence's words, which only spaces "
            "separate. Spell it as in the sentence, and put spaces round punctuation."
        )
    if len(places) > 1:
        raise ValueError(
            f"the target {target!r} is ambiguous: it is word {places[0]} and word {places[1]}. "
            "Say which in a column named index, which other lines may leave empty."
        )
    return places[0]


def _masked(cell: str, target: int, length: int, longest: int) -> tuple[int, ...]:
    """As in the authors' code, an offset that falls outside the sentence masks nothing."""
    parts = [whole_number(part) for part in re.findall(r"[^,;\s]+", cell.strip("[]()"))]
    offsets = {offset for offset in parts if offset is not None}
    distances = set(map(abs, offsets))
    if None in parts:
        cause = "not whole numbers such as -2,-1"
    elif len(parts) == length > 2 and offsets <= {0, 1}:
        cause = "a flag for each word and not distances from the target, such as -2,-1"
    elif any(n >= max(longest, _NEAR) and n - 1 not in distances for n in distances):
        cause = "further from the target than any sentence here has words"
    else:
        return tuple(sorted(target + n for n in offsets if 0 <= target + n < length))
    raise ValueError(
        f"the offsets to mask are {cell!r}, {cause}. Correct them, or leave the cell empty. "
        "Under a header, only a column named mask masks."
    )


def _count_from_one(records: Iterable[Record]) -> bool:
    """Whether every index fits when counted from 1, and some index fits only then."""
    proven = False
    for record in records:
        if not record.index:
            continue
        words, target = words_of(composed(record.sentence)), composed(record.target)
        index = whole_number(record.index) or 0
        if not 0 < index <= len(words) or target not in ("", words[index - 1]):
            return False
        proven = proven or index == len(words) or target not in ("", words[index])
    return proven
