"""Which of a task's targets a model's tokenizer knows, kept so that warm work can count them."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from morphstore import hashing
from morphstore.encoders.identity import Model
from morphstore.store.root import Store
from morphstore.tasks.task import Task

Knows = Callable[[Sequence[str]], Sequence[bool | None]]  # None for a word that it has not seen


def unspelt(store: Store, task: Task, model: Model | None) -> int | None:
    """How many test targets the tokenizer does not know. None if the store cannot say."""
    table = _table(store, task.digest, model)
    if table is None:
        return None
    return int(pc.sum(table["in_test"].filter(pc.invert(table["known"])), min_count=0).as_py())


def spelling_key(model: Model | None) -> str | None:
    """In the store's statistics. None for a model with no tokenizer."""
    identity = model.encoder.identity if model else {}
    if "tokenizer" not in identity:
        return None
    return hashing.digest({"spelling": identity["tokenizer"], "alignment": identity["alignment"]})


def record(store: Store, task: Task, model: Model, knows: Knows) -> None:
    """Every split's targets are kept, for the tasks that will read this one's rows."""
    words = sorted({example.words[example.target] for example in task.examples})
    in_test = Counter(e.words[e.target] for e in task.test if e.target not in e.masked)
    if (key := spelling_key(model)) and None not in (known := knows(words)):
        columns = {"word": words, "known": known, "in_test": [in_test[word] for word in words]}
        table = pa.table(columns | {"created": [time.time()] * len(words)})
        store.statistics.add(task.digest, key, table, {})


def without_loading(store: Store, model: Model) -> Knows | None:
    """What the model's tokenizer.json, or else the store, can say in the tokenizer's place."""
    from morphstore.encoders.vocabulary import file_knows

    if model.traits and (knows := file_knows(model.source)):
        return knows
    known: dict[str, bool] = {}
    for digest in store.catalog.tasks():
        if table := _table(store, digest, model):
            known.update(zip(table["word"].to_pylist(), table["known"].to_pylist(), strict=True))
    return (lambda words: [known.get(word) for word in words]) if known else None


def _table(store: Store, task: str, model: Model | None) -> pa.Table | None:
    key = spelling_key(model)
    return next(iter(store.statistics.tables(task, key)), None) if key else None
