"""fastText's word vectors, as an encoder of one layer that reads only the target."""

import re
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from morphstore import extras, hashing
from morphstore.encoders.identity import Model
from morphstore.encoders.requests import Request
from morphstore.encoders.sources import Source, required_file
from morphstore.errors import ModelError, first_line
from morphstore.progress import counted, log
from morphstore.store.catalog import Catalog, EncoderRecord
from morphstore.store.rows import Indices
from morphstore.tasks.read.text import refuse_compressed

if TYPE_CHECKING:
    from torch import Tensor

_HEADER = struct.Struct("<iii")  # of a .bin file: a magic number, the version and the width
_MAGIC = 793712314
_REMEDY = "Give fastText's .bin or .vec file, unpacked."


def vector_model(name: str, catalog: Catalog, offline: bool) -> Model | None:
    """Offline, a file that is new to the store is None."""
    source = required_file(name, catalog, _REMEDY)
    identity = {"vectors": source.content, "precision": "float32", "storage": "float16"}
    record = catalog.encoder(hashing.digest(identity))
    if record is None and not offline:
        title = f"fasttext:{source.name}"
        record = EncoderRecord(identity, title, 1, _read_width(source), False, time.time())
    return Model(source, record) if record else None


class WordVectors:
    mask = "<mask>"

    def __init__(self, model: Model) -> None:
        self._name = model.source.name
        with _reading(model.source) as gensim:
            self._binary = _is_binary(self._name)
            if self._binary:
                self._vectors = gensim.models.fasttext.load_facebook_vectors(self._name)
            else:
                _check_lines(self._name)
                self._vectors = gensim.models.KeyedVectors.load_word2vec_format(self._name)
        self._unknown = 0

    def encode(
        self, requests: Sequence[Request], depth: int = 1
    ) -> Iterator[tuple[Indices, "Tensor"]]:
        """A masked target gets zeros, and so does one that the file has no vector for."""
        import torch

        rows = np.zeros((len(requests), 1, self._vectors.vector_size), np.float32)
        for row, request in zip(rows, requests, strict=True):
            each = [words[target] for words, target, _ in request.by_word()]
            for word in filter(None, each):
                if word in self._vectors:  # with character n-grams, every word is
                    row[0] += self._vectors[word] / len(each)
                if not np.isfinite(row).all():
                    raise ModelError(
                        f"--model: in {self._name}, the vector of {word!r} is not finite. "
                        "Correct it."
                    )
            self._unknown += any(each) and not row.any()
        yield np.arange(len(requests)), torch.from_numpy(rows)

    def report(self, task: str) -> None:
        if self._unknown:
            hint = "" if self._binary else " A .bin file has vectors for unknown words."
            rows = counted(self._unknown, "row")
            log.warning(f"{task}: in {rows}, the target has no vector, and gets zeros.{hint}")
        self._unknown = 0


def _is_binary(name: str) -> bool:
    """A link such as the Hugging Face cache's model.bin leads to a file with no extension."""
    with Path(name).open("rb") as file:
        return name.lower().endswith(".bin") or file.read(4) == _MAGIC.to_bytes(4, "little")


def _check_lines(name: str) -> None:
    """gensim repeats a lone value across a vector, and ignores words beyond the stated count."""
    with Path(name).open("rb") as file:
        count, width = map(int, next(file).split())
        for number, line in enumerate(file, 2):
            values = line.rstrip().count(b" ")
            if number <= count + 1 and values != width:
                raise ValueError(f"line {number} has {counted(values, 'value')}, and not {width}")
            if number > count + 1 and line.strip():
                raise ValueError(f"line {number} is beyond the {counted(count, 'word')} of line 1")


def _read_width(source: Source) -> int:
    """From the header alone: loading the whole file takes minutes."""
    refuse_compressed(Path(source.name))  # gensim reads noise from a .bin.gz, with no error
    with _reading(source), Path(source.name).open("rb") as file:
        start = file.read(100)
    if _is_binary(source.name):
        magic, _, width = _HEADER.unpack_from(start.ljust(_HEADER.size))
        if magic == _MAGIC:
            return int(width)
        cause = "it does not begin as fastText's .bin files do"
    elif header := re.match(rb"[0-9]+ +([1-9][0-9]*) *\r?\n", start):
        return int(header[1])
    else:
        cause = f"it begins {start[:12]!r}, and not with the count of words and their width"
    raise ModelError(f"--model: cannot read {source.name}: {cause}. {_REMEDY}")


@contextmanager
def _reading(source: Source) -> Iterator[Any]:
    gensim = extras.require("gensim", "fasttext", "fastText")
    source.check_unchanged()
    try:
        yield gensim
    except Exception as error:  # a cut file fails in many ways, assertions among them
        raise ModelError(
            f"--model: cannot read {source.name} ({first_line(error)}). "
            f"Check that it is complete. {_REMEDY}"
        ) from error
    source.check_unchanged()
