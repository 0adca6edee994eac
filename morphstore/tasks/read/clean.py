"""A quick reader for tasks that are exactly in the authors' four columns, as most are.

It reports nothing. At the first irregularity it gives up, and the general reader takes over.
"""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from morphstore.tasks import limits
from morphstore.tasks.examples import PlainExamples
from morphstore.tasks.read.labels import spellings
from morphstore.tasks.read.layout import are_quoted

# A file is read whole here, so one that is far too large to be a task must not be.
_MOST_BYTES = 64 << 20
_UNUSUAL = (b"\xef\xbb\xbf", b"\0", b"\r")
_NAMES = ["sentence", "target", "index", "label"]
_OPTIONS = (
    csv.ReadOptions(use_threads=False, column_names=_NAMES),
    csv.ParseOptions(delimiter="\t", quote_char=False),
    csv.ConvertOptions(column_types=dict.fromkeys(_NAMES, pa.string())),
)


def read_clean(files: Mapping[str, Path]) -> dict[str, PlainExamples] | None:
    """Each split's examples, or None if the files need the general reader."""
    try:
        splits = {split: _columns(path) for split, path in files.items()}
    except (OSError, ValueError):
        return None
    classes = set().union(*(own.labels for own in splits.values()))
    spaceless = all(label.split() == [label] for label in classes)
    complete = classes == set(splits["train"].labels) and 2 <= len(classes) <= limits.CLASSES
    spelled = all(label == own for label, own in spellings(classes, nfc=False).items())
    return splits if spaceless and complete and spelled else None


def _columns(path: Path) -> PlainExamples:
    _require(path.stat().st_size <= _MOST_BYTES)
    data = path.read_bytes()
    _require(not any(mark in data for mark in _UNUSUAL))
    _require(max(map(len, io.BytesIO(data))) <= limits.LINE_CHARACTERS)
    _require(
        b'"' not in data or not are_quoted(line.decode().strip("\n") for line in io.BytesIO(data))
    )

    table = csv.read_csv(pa.BufferReader(data), *_OPTIONS)
    sentence, target, index, label = (table[name].combine_chunks() for name in _NAMES)
    _require(pc.all(pc.ascii_is_decimal(index)).as_py())
    words = pc.split_pattern(sentence, " ")
    places, starts = index.cast(pa.int32()).to_numpy(), words.offsets.to_numpy()
    lengths = np.diff(starts)
    _require((places < lengths).all() and lengths.max() <= limits.SENTENCE_WORDS)
    _require(pc.min(pc.binary_length(words.values)).as_py() > 0)
    _require(words.values.take(starts[:-1] + places).equals(target))
    return PlainExamples(
        sentence, target, lengths, places, label.to_numpy(zero_copy_only=False).tolist()
    )


def _require(regular: object) -> None:
    if not regular:
        raise ValueError
