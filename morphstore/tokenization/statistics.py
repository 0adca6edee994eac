"""The table of tokenizer statistics, and each task's share of it in the store."""

import time
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from morphstore import hashing
from morphstore.encoders.identity import ALIGNMENT_VERSION, tokenizer_key
from morphstore.encoders.sources import Source, find_source, with_base
from morphstore.errors import InputError
from morphstore.progress import bar, log
from morphstore.store.root import Store
from morphstore.study.settings import Study
from morphstore.tasks.read.segmentation import Segmentation
from morphstore.tokenization.counts import WordCounts, pooled
from morphstore.tokenization.measures import STATISTICS_VERSION, describe_words, summarise


def tokenizer_sources(study: Study, store: Store) -> dict[str, Source]:
    """By label. A study may list baselines too, which have no tokenizer."""
    from morphstore.encoders.adapters import base_name

    sources = {}
    for name in study.named_models:
        if name.is_transformer:
            source = find_source(name.place, store.catalog, whole=False)
            with source.sparing_cache(True) as read:
                sources[name.label] = with_base(source, base_name(read), store.catalog)
        else:
            log.info(f"Passing over {name.label}, which has no tokenizer.")
    if not sources:
        raise InputError("--model: none of these has a tokenizer. Give a hub name or a folder.")
    return sources


def tokenizer_table(
    inputs: Sequence[WordCounts],
    sources: dict[str, Source],
    segmentation: Segmentation | None,
    store: Store | None,
) -> pd.DataFrame:
    """Each input's rows for every model, and then those of all the inputs as one.

    A dry run has no store.
    """
    from morphstore.encoders.tokenizer import proved_tokenizer

    whole = pooled(inputs)
    shown = [*inputs, whole] if len(inputs) > 1 else inputs
    tables: list[list[pd.DataFrame]] = [[] for _ in shown]
    for label, source in sources.items():
        with source.sparing_cache(store is None) as read:
            tokenizer, repairs = proved_tokenizer(read)
        key = statistics_key(tokenizer_key(source, repairs))
        with bar(f"Tokenising with {label}", len(whole.words)) as advance:
            described = describe_words(tokenizer, list(whole.words), segmentation, advance)
        for counts, own in zip(shown, tables, strict=True):
            table = summarise(described, counts.words, counts.targets)
            table = table.assign(vocabulary=len(tokenizer))
            if store and counts.digest:
                cut = segmentation.digest if segmentation else ""
                _keep(store, counts.digest, key, source, table, cut)
            own.append(_named(table, counts, label))
    return pd.concat([table for own in tables for table in own], ignore_index=True)


def stored_statistics(store: Store, task: str, tokenizer: str) -> pd.DataFrame | None:
    """A task's rows, by its digest and the `tokenizer` of an encoder's identity.

    Agreement is with the segmentation that was last added, and null if none was.
    """
    tables = [part.to_pandas() for part in store.statistics.tables(task, statistics_key(tokenizer))]
    if not tables:
        return None
    best: pd.DataFrame = max(tables, key=lambda t: (t["segmentation"][0] != "", t["created"][0]))
    return best.drop(columns=["segmentation", "created"])


def _keep(
    store: Store, task: str, key: str, source: Source, table: pd.DataFrame, segmentation: str
) -> None:
    held = [part["segmentation"][0].as_py() for part in store.statistics.tables(task, key)]
    store.create()
    # A sweep then takes a bare name to mean the same commit. A branch stays as it was last swept.
    if source.answered is None or not store.catalog.name(source.name):
        source.register(store.catalog)
    if segmentation not in held:
        stamped = table.assign(segmentation=segmentation, created=time.time())
        part = pa.Table.from_pandas(stamped, preserve_index=False)
        store.statistics.add(task, key, part, {"name": source.name})


def statistics_key(tokenizer: str) -> str:
    return hashing.digest(
        {"tokenizer": tokenizer, "alignment": ALIGNMENT_VERSION, "statistics": STATISTICS_VERSION}
    )


def _named(table: pd.DataFrame, counts: WordCounts, label: str) -> pd.DataFrame:
    about = {name: getattr(counts, name) for name in ("kind", "language", "pos", "feature")}
    names = pd.DataFrame(
        {"input": counts.name, **about, "model": label}, table.index, dtype="string"
    )
    return names.join(table)
