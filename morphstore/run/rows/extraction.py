"""Encoding the rows that the store lacks, into the store or straight into memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from morphstore import machine
from morphstore.encoders.identity import Model
from morphstore.encoders.own import OwnRows
from morphstore.encoders.pieces import Pieces
from morphstore.encoders.requests import Requests
from morphstore.errors import ModelError
from morphstore.learners.judge import JudgeLearner
from morphstore.learners.learner import Learner
from morphstore.progress import Advance, log
from morphstore.run.rows.rowset import RowSet
from morphstore.store.root import Store
from morphstore.store.rows import Indices, Keys, Rows, TensorRows, find
from morphstore.store.segment import Origin
from morphstore.tasks.task import Task
from morphstore.tokenization import pieces

if TYPE_CHECKING:
    from morphstore.behaviour.scorer import Scorer
    from morphstore.encoders.forward import Encoder
    from morphstore.encoders.vectors import WordVectors

# Rows are sorted by length within a slab, so one needs enough for batches to have little padding.
# It waits in memory until it is whole, which bounds it too.
_SLAB_ROWS = 4096
_SLAB_BYTES = 256 << 20

Loaded = TypeVar("Loaded")

_Blocks = Generator[tuple[Indices, TensorRows], None, None]
_Parts = list[tuple[Indices, Callable[[], Rows]]]  # of a slab, on their way to the host


@contextmanager
def _in_background() -> Iterator[Callable[[Callable[[], None]], None]]:
    """Run one job at a time while the caller goes on. A job's error is raised by the next."""
    running: list[Future[None]] = []

    def submit(job: Callable[[], None]) -> None:
        while running:
            running.pop().result()
        running.append(pool.submit(job))

    with ThreadPoolExecutor(1, "morphstore-writer") as pool:
        yield submit
        submit(lambda: None)


class Extractor:
    """Loads a model only when a row is missing, and holds one model at a time."""

    def __init__(
        self, store: Store, device: str, threads: int | None, advance: Advance = lambda _: None
    ) -> None:
        self._store = store
        self._device = device
        self._threads = threads
        self._advance = advance
        self._loaded: dict[object, Any] = {}
        self._registered: set[object] = set()
        self._broken: dict[object, ModelError] = {}  # so that each task does not load it again
        self._to_keep: dict[tuple[str, str], Keys] = {}
        self._cutters: dict[str, pieces.Cutter | None] = {}

    def record_pieces(
        self, task: Task, learner: Learner, runs_model: bool, layers: Sequence[int] = ()
    ) -> None:
        """The tokenizer is asked only if the work loads it anyway.

        `layers` are those that the work encodes, if it stores none.
        """
        store, model = self._store, learner.origin
        key = pieces.pieces_key(model)
        if not model or not key or store.statistics.tables(task.digest, key):
            return
        if runs_model:
            self._cutters.pop(key, None)  # the store is about to know more words
            pieces.record(store, task, model, self._tokenizer(model, learner, layers).cuts)
            return
        if key not in self._cutters:
            self._cutters[key] = pieces.without_loading(store, model)
        pieces.record(store, task, model, self._cutters[key])

    def _tokenizer(self, model: Model, learner: Learner, layers: Sequence[int]) -> Pieces:
        from morphstore.encoders.tokenizer import proved_tokenizer

        if learner.model:
            return cast("Encoder", self._encoder(model, layers or model.layers)).aligner.pieces
        if isinstance(learner, JudgeLearner):
            return self.hold_scorer(model).pieces
        return Pieces(proved_tokenizer(model.source)[0])  # fine-tuning loads its own

    def to_store(self, model: Model, rowset: RowSet, missing: Indices) -> None:
        if len(missing):
            deque(self._storing(model, rowset, missing, np.ones(len(rowset), bool)), maxlen=0)

    def store_when_streamed(self, model: Model, task: Task, keys: Keys) -> None:
        """These rows, and no longer those that were named before."""
        self._to_keep[model.encoder.fingerprint, task.digest] = keys

    def stream(
        self, model: Model, rowset: RowSet, missing: Indices, layers: Sequence[int]
    ) -> _Blocks:
        """Blocks of (members of `missing`, their rows), which stay on the encoder's device."""
        keys = self._to_keep.get((model.encoder.fingerprint, rowset.task.digest), rowset.keys[:0])
        if len(keys) and (kept := find(rowset.keys, keys) >= 0)[missing].any():
            columns = [model.layers.index(layer) for layer in layers]
            with closing(self._storing(model, rowset, missing, kept)) as blocks:
                for members, rows in blocks:
                    yield members, rows.take(columns, axis=1)
            return
        for members, requests in self._slabs(model, rowset, missing, layers):
            for indices, rows in self._encode(model, requests, layers):
                yield members[indices], rows

    def _storing(
        self, model: Model, rowset: RowSet, missing: Indices, kept: NDArray[np.bool_]
    ) -> _Blocks:
        """With all the model's layers. `kept` says of each row of the set whether it is stored."""
        encoder, record = self._encoder(model, model.layers), model.encoder
        with (
            self._store.features.writer(record, rowset.sentences, model.layers) as writer,
            _in_background() as submit,
        ):

            def write(keys: Keys, requests: Requests, parts: _Parts) -> None:
                done = np.sort(np.concatenate([indices for indices, _ in parts]))
                slab = Rows.empty(len(done), len(model.layers), record.dim, record.storage)
                while parts:  # the last first: once it has arrived, so have the others
                    indices, fetched = parts.pop()
                    slab[np.searchsorted(done, indices)] = fetched()
                sentences = requests.written(encoder.mask)
                origins = [
                    Origin(sentences[i], requests.targets[i], requests.poolings[i]) for i in done
                ]
                writer.append(keys[done], slab, origins)

            for members, requests in self._slabs(model, rowset, missing, model.layers):
                parts: _Parts = []
                try:
                    for indices, rows in self._encode(model, requests, model.layers):
                        if len(own := np.flatnonzero(kept[members[indices]])):
                            parts.append((indices[own], rows.take(own).fetch()))
                        yield members[indices], rows
                finally:  # after Ctrl-C, keep the part of the slab that is done
                    if parts:
                        submit(partial(write, rowset.keys[members], requests, parts))

    def _slabs(
        self, model: Model, rowset: RowSet, missing: Indices, layers: Sequence[int]
    ) -> Iterator[tuple[Indices, Requests]]:
        # A causal model's slab has some rows of every view, and those of one are read together.
        rows = _SLAB_ROWS * (len(rowset.rows) if model.encoder.causal else 1)
        yield from rowset.slabs(missing, min(rows, _SLAB_BYTES // model.row_bytes))
        self._encoder(model, layers).report(rowset.task.name)

    def _encode(
        self, model: Model, requests: Requests, layers: Sequence[int]
    ) -> Iterator[tuple[Indices, TensorRows]]:
        first = min(layers)
        for indices, activations in self._encoder(model, layers).encode(requests, max(layers) + 1):
            with machine.DeviceMemory("a batch of rows"):
                rows = TensorRows.of(activations[:, first:], model.encoder.storage)
                rows = rows.take([layer - first for layer in layers], axis=1)
            yield indices, rows
            self._advance(len(indices))

    def hold_scorer(self, model: Model) -> "Scorer":
        """Load the model with its head. While it is held, the judges of all tasks find it."""
        from morphstore.behaviour.scorer import Scorer

        return self._held(model, Scorer, lambda: Scorer.of(model, self._device, self._threads))

    def _encoder(self, model: Model, layers: Sequence[int]) -> "Encoder | WordVectors | OwnRows":
        """It has at least these layers. One that lacks any gives way to a deeper one."""
        depth, key = max(layers) + 1, (model.encoder.fingerprint, None)
        if getattr(self._loaded.get(key), "depth", depth) < depth:
            self._loaded.clear()
        return self._held(model, None, lambda: self._load(model, depth))

    def _held(self, model: Model, use: object, load: Callable[[], Loaded]) -> Loaded:
        fingerprint = model.encoder.fingerprint
        if (key := (fingerprint, use)) in self._broken:
            raise self._broken[key]
        if key not in self._loaded:
            self._loaded.clear()
            log.info(f"Loading {model.title} in {model.encoder.identity['precision']}.")
            try:
                self._loaded[key] = load()
            except ModelError as error:
                self._broken[key] = error
                raise
        # Only now that it has run: a record settles what `--precision auto` means for the model.
        if model.source not in self._registered or fingerprint not in self._registered:
            model.register(self._store.catalog)
            self._registered |= {model.source, fingerprint}
        return cast("Loaded", self._loaded[key])

    def _load(self, model: Model, depth: int) -> "Encoder | WordVectors | OwnRows":
        if "encoder" in model.encoder.identity:
            return OwnRows(model)
        if "vectors" in model.encoder.identity:
            from morphstore.encoders.vectors import WordVectors

            return WordVectors(model)
        from morphstore.encoders.forward import Encoder

        return Encoder(model, self._device, self._threads, depth=depth)
