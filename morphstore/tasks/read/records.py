"""From the cells of a table, wherever it came from, to examples."""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.tasks import limits
from morphstore.tasks.examples import Example, index_text
from morphstore.tasks.forms import composed, is_composed

# str.split() would also cut at U+2028 or a no-break space inside a word.
_WORD = re.compile(r"[^ \t\r\n]+")
_SPECIAL_SPACE = re.compile(r"[^\S ]")
# An offset up to this may be meant for longer sentences than a small file has.
_NEAR = 10
# pandas and spreadsheets write 3.0 in a column that has gaps.
_NUMBER = re.compile(r"([-+]?\d{1,9})(?:\.0*)?")
RANGE = re.compile(r"(\d{1,9}) ?[-\N{EN DASH}] ?(\d{1,9})")
# What a spreadsheet makes of 2-4.
_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+.*|\d+[-. ]+[^\W\d]{3,}\.?|[^\W\d]{3,}[-. ]+\d+")

MULTI_LABEL = (
    "That is a multi-label example, and a probe gives one label. Keep one, or make a task of yes "
    "and no for each label."
)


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
    target2: str = ""
    index2: str = ""
    spans: int = 1  # how many its table names: none for a sentence, and two for a pair
    cut: bool = False  # it is certain where its words end, as in a list
    row: int = 0  # its number among its table's


def words_of(sentence: str) -> list[str]:
    return _WORD.findall(sentence)


def examples_of(
    records: Sequence[Record], labelled: bool = True, numeric: bool = False
) -> tuple[Example, ...]:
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
        if not numeric:
            labels.add(examples[-1].label)
            check_class_count(len(labels), record.place)
    if not any(r.target or r.target2 for r in records) and all(
        e.spans and min(span.start for span in e.spans) for e in examples
    ):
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


@lru_cache(maxsize=4096)  # so that the examples of one sentence share its words
def _words(sentence: str) -> tuple[str, ...]:
    return tuple(map(sys.intern, words_of(sentence)))


def _example(record: Record, labelled: bool, longest: int) -> Example:
    words = _words(record.sentence)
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
    cells = [(record.target, record.index, ""), (record.target2, record.index2, "2")]
    spans = [_span(record, spelled, *own) for own in cells[: record.spans]]
    example = Example.over(words, spans, record.label.strip())
    if not record.mask:
        return example
    if example.bounds is not None:
        raise ValueError(
            "offsets to mask count from one target word, and this example has none or several. "
            "Leave the cell empty, and mask with --perturb."
        )
    return example._replace(masked=_masked(record.mask, example.anchor, len(words), longest))


def _span(record: Record, words: tuple[str, ...], target: str, index: str, suffix: str) -> range:
    """`suffix` ends the names of its two columns."""
    wanted = composed(target)
    if record.cut and wanted.replace(" ", "_") in words:  # an item of a list may hold a space
        wanted = wanted.replace(" ", "_")
    if wanted not in words:
        _check_spacing(target, record.sentence)
    if ends := RANGE.fullmatch(index):
        span = _range(words, int(ends[1]), int(ends[2]), wanted, suffix)
    elif index:
        span = range(first := _position(words, index, wanted, suffix), first + 1)
    else:
        span = _search(words, wanted, suffix)
    if not wanted and not record.cut and _SPECIAL_SPACE.search(" ".join(words[: span.stop])):
        raise ValueError(
            "a no-break or other special space comes before the target's end, so the index could "
            "mean two words. Separate words with plain spaces, or add a column named target."
        )
    return span


def _range(words: tuple[str, ...], first: int, last: int, target: str, suffix: str) -> range:
    span, name = range(first, last + 1), f"index{suffix} {first}-{last}"
    if first > last:
        raise ValueError(f"{name} is backwards. Give the span's first word and then its last.")
    held = " ".join(words[first : last + 1])
    if last >= len(words):
        cause = f"{name} is past the end of a sentence of {counted(len(words), 'word')}."
    elif target and held.replace("_", " ") != " ".join(words_of(target)).replace("_", " "):
        cause = f"{name} is {held!r}, not the target{suffix} {target!r}."
    else:
        return span
    raise ValueError(f"{cause} A range counts words from 0, and includes both its ends.")


def _check_spacing(target: str, sentence: str) -> None:
    if target in sentence.split():
        raise ValueError(
            f"a no-break or other special space joins the target {target!r} to its "
            "neighbour. Separate the words with plain spaces."
        )


def _position(words: tuple[str, ...], cell: str, target: str, suffix: str) -> int:
    index = whole_number(cell)
    if _DATE.fullmatch(cell):
        raise ValueError(
            f"the index{suffix} is {cell!r}. A spreadsheet makes such a date of a range like 2-4: "
            "format the column as text, and enter the ranges again."
        )
    if index is None or index < 0:
        raise ValueError(
            f"the index{suffix} is {cell!r}, not a whole number from 0. Give the target's place "
            "among the words, or a range such as 2-4. A header goes first, and names sentence, "
            "target, index and label."
        )
    if index >= len(words):
        length = counted(len(words), "word")
        cause = f"index{suffix} {index} is past the end of a sentence of {length}."
    elif target and words[index] != target:
        cause = f"word {index} is {words[index]!r}, not the target{suffix} {target!r}."
    else:
        return index
    if not target:
        raise ValueError(
            f"{cause} Indices count words from 0, and spaces separate words. If the column "
            "numbers the lines, drop it."
        )
    if index > 0 and words[index - 1 : index] == (target,):
        raise ValueError(f"{cause} Indices count from 0, so use {index - 1}.")
    if places := _places(words, target):
        raise ValueError(f"{cause} The target is at index {index_text(places[0])}.")
    raise ValueError(
        f"{cause} The target must be one of the sentence's words, which spaces separate."
    )


def _places(words: tuple[str, ...], target: str) -> list[range]:
    wanted = tuple(words_of(target))
    starts = (i for i in range(len(words)) if words[i : i + len(wanted)] == wanted)
    return [range(start, start + len(wanted)) for start in starts]


def _search(words: tuple[str, ...], target: str, suffix: str) -> range:
    if not target:
        raise ValueError(
            f"there is neither a target{suffix} nor an index{suffix}. Give one, or drop the line."
        )
    if not (places := _places(words, target)):
        raise ValueError(
            f"the target{suffix} {target!r} is not one of the sentence's words, which only spaces "
            "separate. Spell it as in the sentence, and put spaces round punctuation."
        )
    if len(places) > 1:
        first, second = map(index_text, places[:2])
        raise ValueError(
            f"the target{suffix} {target!r} is ambiguous: it is word {first} and word {second}. "
            f"Say which in a column named index{suffix}, which other lines may leave empty."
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
