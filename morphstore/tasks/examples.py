"""Examples: one at a time, and a whole split in the plain layout."""

import sys
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise, repeat
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from morphstore import _core
from morphstore.tasks.forms import composed, form_key, is_composed

TASKS_AT_HAND = 2  # one trains while the next one's rows are read
# Any character but Latin and Cyrillic letters and common punctuation, which NFC never changes.
_MAY_COMPOSE = r"[^\x{0}-\x{2ff}\x{400}-\x{482}\x{2010}-\x{2027}]"

Kind = Literal["word", "span", "pair", "sentence"]  # what a label is about
Bounds = tuple[tuple[int, int], ...]  # each span's first word, and the one after its last
Question = tuple[str, int | Bounds, tuple[int, ...]]  # a sentence, its target, its masked words


class Example(NamedTuple):
    words: tuple[str, ...]
    anchor: int  # the target's first word
    label: str
    masked: tuple[int, ...] = ()  # ascending indices of words that are masked in every view
    bounds: Bounds | None = None  # None if the target is the anchor alone

    @classmethod
    def over(cls, words: tuple[str, ...], spans: Sequence[range], label: str) -> "Example":
        """About one span, a pair of them or, with none, the sentence."""
        bounds = tuple((span.start, span.stop) for span in spans)
        one_word = len(spans) == len(spans[0]) == 1 if spans else False
        anchor = spans[0].start if spans else 0
        return cls(words, anchor, label, bounds=None if one_word else bounds)

    @property
    def spans(self) -> tuple[range, ...]:
        """The words that the label is about: the target. A sentence's label has none."""
        if self.bounds is None:
            return (range(self.anchor, self.anchor + 1),)
        return tuple(range(*own) for own in self.bounds)

    @property
    def extents(self) -> Bounds:
        """Those of its spans, or else that of the sentence."""
        if self.bounds is None:
            return ((self.anchor, self.anchor + 1),)
        return self.bounds or ((0, len(self.words)),)

    @property
    def forms(self) -> list[str]:
        """Each span as it is written, or else the sentence."""
        return [" ".join(self.words[start:stop]) for start, stop in self.extents]

    @property
    def form(self) -> str:
        """The target as one text."""
        return self.words[self.anchor] if self.bounds is None else " | ".join(self.forms)

    @property
    def hides_target(self) -> bool:
        return any(i in span for i in self.masked for span in self.spans)


def index_text(span: range) -> str:
    """As a table writes it, with both ends included."""
    return f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0])


@dataclass(frozen=True, eq=False)
class PlainExamples(Sequence[Example]):
    """Examples whose sentences are cut into words on first use. Reading results needs few words.

    Single spaces separate the words, no label has a space, and nothing is masked.
    """

    sentences: pa.StringArray
    forms: pa.StringArray  # of the targets
    lengths: NDArray[np.int32]
    anchors: NDArray[np.int32]
    labels: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Any) -> Any:
        return self._examples[index]

    def __iter__(self) -> Iterator[Example]:
        return iter(self._examples)

    def texts(self) -> list[str]:
        return list(self.sentences.to_numpy(zero_copy_only=False))

    def take(self, rows: Sequence[int]) -> "PlainExamples":
        places = np.array(rows, np.intp)
        return PlainExamples(
            self.sentences.take(places),
            self.forms.take(places),
            self.lengths[places],
            self.anchors[places],
            [self.labels[n] for n in rows],
        )

    def questions(self, rows: NDArray[np.intp]) -> list[Question]:
        texts = (form_key(self.sentences[n].as_py()) for n in rows.tolist())
        return list(zip(texts, self.anchors[rows].tolist(), repeat(())))

    def canonical(self) -> memoryview:
        """What `hashing.canonical` makes of each example's words, target and label."""
        labels = pa.array(self.labels, pa.string())
        return _core.canonical_examples(
            *_arrays(self.sentences), self.anchors, *_arrays(labels)
        ).data

    @property
    def _examples(self) -> tuple[Example, ...]:
        return _cut(self)


def _arrays(texts: pa.StringArray) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Where each text begins, with the last one's end, and their bytes."""
    _, offsets, data = texts.buffers()
    own = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return own, np.frombuffer(data, np.uint8)


# Words take ten times the memory of their text, so only the tasks at hand keep theirs.
@lru_cache(maxsize=3 * TASKS_AT_HAND)
def _cut(plain: PlainExamples) -> tuple[Example, ...]:
    words = (tuple(map(sys.intern, sentence.split(" "))) for sentence in plain.texts())
    return tuple(map(Example, words, plain.anchors.tolist(), plain.labels))


def labels_of(examples: Sequence[Example]) -> list[str]:
    return examples.labels if isinstance(examples, PlainExamples) else [e.label for e in examples]


def kind_of_examples(*splits: Sequence[Example]) -> Kind:
    """Among spans, some may be of one word."""
    others = (e for own in splits if not isinstance(own, PlainExamples) for e in own)
    bounds = next((e.bounds for e in others if e.bounds is not None), None)
    kinds: tuple[Kind, ...] = "sentence", "span", "pair"
    return "word" if bounds is None else kinds[len(bounds)]


def target_columns(examples: Sequence[Example], kind: Kind) -> dict[str, list[Any]]:
    """`target` and `index` as a table has them, and for a pair `target2` and `index2`."""
    if kind == "word":
        return {"target": [e.form for e in examples], "index": [e.anchor for e in examples]}
    columns: dict[str, list[Any]] = {}
    for number, suffix in enumerate({"sentence": [], "span": [""], "pair": ["", "2"]}[kind]):
        spans = [example.spans[number] for example in examples]
        columns[f"target{suffix}"] = [example.forms[number] for example in examples]
        wide = any(len(span) > 1 for span in spans)
        columns[f"index{suffix}"] = [index_text(span) if wide else span[0] for span in spans]
    return columns


def target_words(examples: Sequence[Example]) -> list[str]:
    """Every word of every target, end to end."""
    if kind_of_examples(examples) == "word":
        return [example.words[example.anchor] for example in examples]
    return [word for e in examples for start, stop in e.extents for word in e.words[start:stop]]


def labelled(examples: Sequence[Example], labels: Container[str]) -> list[int]:
    """The places of those that have one of the labels."""
    return [n for n, label in enumerate(labels_of(examples)) if label in labels]


def taken(examples: Sequence[Example], rows: NDArray[np.intp]) -> Sequence[Example]:
    if np.array_equal(rows, np.arange(len(examples))):
        return examples
    if isinstance(examples, PlainExamples) and len(rows):
        return examples.take(rows.tolist())
    return tuple(examples[n] for n in rows.tolist())


def in_nfc(examples: Sequence[Example]) -> Sequence[Example]:
    """With words and labels composed. If they all are already, this is the same object."""
    labels = {label: composed(label) for label in set(labels_of(examples))}
    if isinstance(examples, PlainExamples):
        text, doubtful = _arrays(examples.sentences)[1], ""
        # Only beyond Latin and plain Cyrillic can there be anything to compose.
        if ((text >= 0xCC) & (text != 0xD0) & (text != 0xD1)).any():
            found = pc.match_substring_regex(examples.sentences, _MAY_COMPOSE)
            doubtful = _joined(examples.sentences.filter(found))
        if all(map(is_composed, [doubtful, *labels])):
            return examples
        return replace(
            examples,
            sentences=pa.array(map(composed, examples.texts()), pa.string()),
            forms=pa.array(map(composed, examples.forms.to_pylist()), pa.string()),
            labels=[labels[label] for label in examples.labels],
        )
    sentences = _distinct(examples)
    if all(map(is_composed, [*map(" ".join, sentences.values()), *labels])):
        return examples
    words = {key: tuple(map(composed, own)) for key, own in sentences.items()}
    return tuple(e._replace(words=words[id(e.words)], label=labels[e.label]) for e in examples)


def questions_of(examples: Sequence[Example]) -> list[Question]:
    """What each example asks. Letter case and Unicode normalisation make no difference."""
    if isinstance(examples, PlainExamples):
        return examples.questions(np.arange(len(examples)))
    texts = map(cache(form_key), sentence_texts(examples))
    return [(t, e.bounds or e.anchor, e.masked) for t, e in zip(texts, examples, strict=True)]


def sentence_texts(examples: Sequence[Example]) -> list[str]:
    """Each example's words, with spaces between them."""
    if isinstance(examples, PlainExamples):
        return examples.texts()
    texts = {key: " ".join(words) for key, words in _distinct(examples).items()}
    return [texts[id(example.words)] for example in examples]


def sentence_keys(examples: Sequence[Example]) -> list[str]:
    """By which the files beside a task name each one's sentence, with --nfc as without."""
    return list(map(cache(composed), sentence_texts(examples)))


def shared_questions(splits: Sequence[Sequence[Example]]) -> list[list[Question]]:
    """Each split's questions, less some that no other split can have."""
    plain = [split for split in splits if isinstance(split, PlainExamples)]
    if len(plain) == len(splits):
        outlines, sizes = _outlines(plain), list(map(len, plain))
        order = outlines.argsort()
        owners = np.arange(len(plain)).repeat(sizes)[order]
        ranked = outlines[order]
        met = ranked[1:][(ranked[1:] == ranked[:-1]) & (owners[1:] != owners[:-1])]
        shared = np.split(np.isin(outlines, met), np.cumsum(sizes[:-1]))
        return [s.questions(np.flatnonzero(own)) for s, own in zip(plain, shared, strict=True)]
    return list(map(questions_of, splits))


def _outlines(splits: Sequence[PlainExamples]) -> NDArray[np.int64]:
    """Hashes of the targets' forms, places and sentence lengths, which two splits seldom share."""
    forms = form_key(_joined(pa.concat_arrays([split.forms for split in splits]))).split("\t")
    places = np.concatenate([s.anchors + (s.lengths.astype(np.int64) << 32) for s in splits])
    return np.asarray(np.fromiter(map(hash, forms), np.int64, len(places)) + places)


def _joined(texts: pa.StringArray) -> str:
    """With tabs between them, which no word holds."""
    offsets, data = _arrays(texts)
    own = data[offsets[0] : offsets[-1]]
    return np.insert(own, offsets[1:-1] - offsets[0], ord("\t")).tobytes().decode()


def _distinct(examples: Sequence[Example]) -> dict[int, tuple[str, ...]]:
    """By `id`. A tagged sentence's examples share one tuple of words, which needs work once."""
    return {id(example.words): example.words for example in examples}


def context_of(examples: Sequence[Example]) -> NDArray[np.int64]:
    """For each example, the most words that are left of one of its spans, and right of one."""
    if isinstance(examples, PlainExamples):
        sides = [examples.anchors, examples.lengths - examples.anchors - 1]
        return np.column_stack(sides).astype(np.int64)
    return np.array(list(map(_context, examples)), np.int64).reshape(-1, 2)


def _context(example: Example) -> tuple[int, int]:
    if example.bounds is None:
        return example.anchor, len(example.words) - example.anchor - 1
    if not example.bounds:
        return 0, 0
    starts, stops = zip(*example.bounds, strict=True)
    return max(starts), len(example.words) - min(stops)


def sentence_numbers(examples: Sequence[Example]) -> NDArray[np.int32]:
    """For each example, its sentence's number from 0, in the order in which they first occur."""
    number: dict[object, int] = {}
    if isinstance(examples, PlainExamples):
        return np.array([number.setdefault(s, len(number)) for s in examples.texts()], np.int32)
    runs = [number.setdefault(words, len(number)) for words in without_repeats(examples) if words]
    return np.take(np.array(runs, np.int32), np.cumsum(sentence_starts(examples)) - 1)


def sentence_starts(examples: Sequence[Example]) -> NDArray[np.bool_]:
    """Whether each example begins a run in one sentence: of spans, or of words from left to right.

    Work on a tagging task goes by these runs, or it would cost the square of a sentence's length.
    """
    continues = (
        (b.anchor > a.anchor or a.bounds or b.bounds)
        and (b.words is a.words or b.words == a.words)
        and b.masked == a.masked
        for a, b in pairwise(examples)
    )
    return ~np.array([False, *map(bool, continues)][: len(examples)], bool)


def without_repeats(examples: Sequence[Example]) -> list[tuple[str, ...] | None]:
    """Each example's words, or None where it continues a run."""
    starts = sentence_starts(examples)
    return [e.words if start else None for e, start in zip(examples, starts, strict=True)]
