"""Bringing a unit's rows to its backend, and reading the next unit's while it trains."""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import numpy as np

from morphstore.errors import NoRoomError, StoreError
from morphstore.learners.learner import Supply
from morphstore.probes.host import HostBackend, HostBuffer
from morphstore.probes.spec import Buffer
from morphstore.run.rows.extraction import Extractor
from morphstore.run.rows.rowset import RowSet
from morphstore.run.rows.waiting import WaitingRows
from morphstore.run.units import Unit, needs_of
from morphstore.store.root import Store
from morphstore.store.rows import Indices, Rows, TensorRows

_Blocks = Generator[tuple[Indices, Rows | TensorRows], None, None]


class _Load:
    """A unit's rows, in the order in which they arrive."""

    def __init__(
        self, unit: Unit, store: Store, ahead: bool = False, spare: HostBuffer | None = None
    ) -> None:
        model, choice = unit.learner.model, unit.choice
        assert model is not None
        assert choice is not None
        self._model, self._store = model, store
        sizes, self._layers = needs_of(unit.learner, unit.conditions)
        self._rowset = RowSet.of(unit.task, model.encoder, sizes)
        count, depth = len(self._rowset), len(self._layers)
        needed = 2 * count * model.encoder.row_bytes(depth) - (spare.nbytes if spare else 0)
        if ahead and needed > choice.backend.free_memory():
            raise NoRoomError("Reading ahead would leave too little memory.")
        shape = count, depth, model.encoder.dim, model.encoder.storage
        if spare:
            spare.reset(*shape)
        self.buffer: Buffer = spare or choice.backend.buffer(*shape)
        self._places = np.full(count, -1)  # of each row in the buffer
        self._used = 0

    @property
    def whole(self) -> bool:
        return self._used == len(self._places)

    def read(self, stop: threading.Event) -> None:
        """Take what the store has of the rows that have not arrived."""
        self._append(self._rowset.read(self._store, self._layers, self._missing()), stop)

    def complete(self, extractor: Extractor, extract: str, waiting: WaitingRows | None) -> Supply:
        never = threading.Event()
        self.read(never)
        if waiting:
            self._append(self._with_waiting(extractor, waiting), never)
        while len(missing := self._missing()):
            if extract == "keep":
                extractor.to_store(self._model, self._rowset, missing)
                self.read(never)
                extract = "stream"  # what a prune has taken at once, it may take again
            elif extract == "stream":
                blocks = extractor.stream(self._model, self._rowset, missing, self._layers)
                self._append(blocks, never)
            else:
                raise StoreError(
                    f"Rows of {self._rowset.task.name} left the store during the sweep, and "
                    "--extract is never. Run the sweep again with --extract keep."
                )
        rows = {view: np.where(r < 0, -1, self._places[r]) for view, r in self._rowset.rows.items()}
        return Supply(self.buffer.pool(), self._layers, rows)

    def _with_waiting(self, extractor: Extractor, waiting: WaitingRows) -> _Blocks:
        """What earlier units have left, and then the rest, of which later ones get their share."""
        numbers, missing = waiting.numbers(self._rowset.keys), self._missing()
        for places, rows in waiting.blocks(numbers[missing], self._layers):
            yield missing[places], rows
        if len(missing := self._missing()):
            for members, encoded in extractor.stream(
                self._model, self._rowset, missing, waiting.layers
            ):
                waiting.offer(numbers[members], encoded)
                yield members, encoded[:, waiting.columns(self._layers)]

    def _missing(self) -> Indices:
        return np.flatnonzero(self._places < 0)

    def _append(self, blocks: _Blocks, stop: threading.Event) -> None:
        with closing(blocks):  # or an error's traceback would keep the encoder running
            for members, rows in blocks:
                if stop.is_set():
                    return
                self.buffer.append(rows)
                self._places[members] = self._used + np.arange(len(members))
                self._used += len(members)


class Supplier:
    """Given the units in the order in which they will run."""

    def __init__(
        self, units: Sequence[Unit], store: Store, extractor: Extractor, extract: str
    ) -> None:
        self._store, self._extractor, self._extract = store, extractor, extract
        reading = (unit for unit in units if unit.learner.model)
        self._successors = {id(unit): successor for unit, successor in pairwise(reading)}
        self._reader = ThreadPoolExecutor(1, "morphstore-reader")
        self._stop = threading.Event()
        self._ahead: dict[int, Future[_Load | None]] = {}
        self._spare: HostBuffer | None = None

    def supply(self, unit: Unit, waiting: WaitingRows | None = None) -> Supply | None:
        """The rows last until the next call, which may put others in their place."""
        spare, self._spare = self._spare, None
        if unit.learner.model is None:
            return None
        load = self._ahead.pop(id(unit)).result() if id(unit) in self._ahead else None
        if load is None:
            spare, load = None, _Load(unit, self._store)
            load.read(threading.Event())
        if not (warm := load.whole):  # encoding needs the memory more
            spare = None
        supply = load.complete(self._extractor, self._extract, waiting)
        # Only now, so that the reader finds the rows that this unit has just encoded.
        if (successor := self._successors.get(id(unit))) and not self._stop.is_set():
            if warm and isinstance(load.buffer, HostBuffer):
                self._spare = load.buffer
            self._ahead[id(successor)] = self._reader.submit(self._read_ahead, successor, spare)
        return supply

    def close(self) -> bool:
        """Stop reading ahead for good. Return whether that freed any rows."""
        self._stop.set()
        self._reader.shutdown()
        freed = bool(self._ahead)
        self._ahead.clear()
        self._spare = None
        return freed

    def _read_ahead(self, unit: Unit, spare: HostBuffer | None) -> _Load | None:
        on_host = unit.choice and isinstance(unit.choice.backend, HostBackend)
        try:
            load = _Load(unit, self._store, ahead=True, spare=spare if on_host else None)
        except NoRoomError:
            return None
        load.read(self._stop)
        return load
