"""How a model's tokenizer cuts each of a task's targets, kept so that warm work can read it."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from morphstore import hashing
from morphstore.encoders.identity import Model
from morphstore.encoders.pieces import Cut
from morphstore.encoders.sources import Source
from morphstore.errors import ModelError
from morphstore.store.root import Store
from morphstore.tasks.examples import target_words
from morphstore.tasks.task import Task
from morphstore.views.reads import reads_of

Cutter = Callable[[Sequence[str]], Sequence[Cut | None]]  # None for a word that it has not seen


def target_pieces(store: Store, task: Task, model: Model | None) -> NDArray[np.int32] | None:
    """For each example, how many pieces its target has in all. None if that cannot be known."""
    if model is None or not pieces_key(model):
        return None
    table = _stored(store, task.digest, model) or _tabulated(task, _from_file(store, model))
    if table is None:
        return None
    places = pc.index_in(pa.array(target_words(task.examples)), table["word"])
    pieces = np.asarray(table["pieces"].take(places), np.int32)
    if "spaces" in model.encoder.identity.get("corrections", ()):  # the space before it is a piece
        pieces = np.maximum(pieces - 1, 1)
    if task.kind == "word":
        return pieces
    sizes = np.diff(reads_of(task).bounds).sum(axis=(1, 2))
    return np.add.reduceat(pieces, sizes.cumsum() - sizes, dtype=np.int32)


def unspelt(store: Store, task: Task, model: Model | None) -> int | None:
    """How many test targets the tokenizer does not know. None if the store cannot say."""
    table = _stored(store, task.digest, model)
    if table is None:
        return None
    return int(pc.sum(table["in_test"].filter(pc.invert(table["known"])), min_count=0).as_py())


def pieces_key(model: Model | None) -> str | None:
    """In the store's statistics. None for a model with no tokenizer."""
    identity = model.encoder.identity if model else {}
    if "tokenizer" not in identity:
        return None
    return hashing.digest({"pieces": identity["tokenizer"], "alignment": identity["alignment"]})


def record(store: Store, task: Task, model: Model, cut: Cutter | None) -> None:
    if (key := pieces_key(model)) and (table := _tabulated(task, cut)):
        store.statistics.add(task.digest, key, table, {})


def without_loading(store: Store, model: Model) -> Cutter | None:
    """What the model's tokenizer.json, or else the store, can say in the tokenizer's place."""
    if cut := _from_file(store, model):
        return cut
    cuts: dict[str, Cut] = {}
    for digest in store.catalog.tasks():
        if table := _stored(store, digest, model):
            words, *facts = (table[name].to_pylist() for name in ("word", *Cut._fields))
            cuts.update(zip(words, map(Cut, *facts), strict=True))
    return (lambda words: [cuts.get(word) for word in words]) if cuts else None


def _tabulated(task: Task, cut: Cutter | None) -> pa.Table | None:
    """A row for each distinct word of a target, of any split, and for each alternative."""
    if cut is None:
        return None
    others = task.pairs.alternatives if task.pairs else ()
    words = sorted({*target_words(task.examples), *others})
    if None in (cuts := cut(words)):
        return None
    in_test = Counter(target_words([e for e in task.test if e.spans and not e.hides_target]))
    columns = dict(zip(Cut._fields, zip(*cuts, strict=True), strict=True))
    if others:  # a minimal pair counts once, and is unspelt if either of its forms is
        known, forms = dict(zip(words, columns["known"], strict=True)), target_words(task.test)
        in_test = Counter(
            bad if known[own] else own for own, bad in zip(forms, others, strict=True)
        )
    counts = {"in_test": [in_test[word] for word in words], "created": [time.time()] * len(words)}
    return pa.table({"word": words} | columns | counts)


def _stored(store: Store, task: str, model: Model | None) -> pa.Table | None:
    key = pieces_key(model)
    return next(iter(store.statistics.tables(task, key)), None) if key else None


def _from_file(store: Store, model: Model) -> Cutter | None:
    """A model that is known only by its record has the files of any name with that content."""
    from morphstore.encoders.vocabulary import file_pieces

    content = model.encoder.identity["tokenizer"]
    names = (name for name in store.catalog.names() if name.get("content") == content)
    named = (Source(name["name"], content, name["stamp"]) for name in names)
    for source in [model.source] if model.traits else named:
        with suppress(ModelError):
            source.check_unchanged()
            return file_pieces(source).cuts
    return None
