"""Bringing a launch's rows to its backend, and reading the next launch's while it trains."""

import threading
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from itertools import accumulate

import numpy as np

from morphstore.errors import NoRoomError, StoreError
from morphstore.learners.learner import Supply
from morphstore.probes.host import HostBackend, HostBuffer
from morphstore.probes.spec import Buffer
from morphstore.run.rows import readers
from morphstore.run.rows.extraction import Extractor
from morphstore.run.rows.readout import Readout
from morphstore.run.rows.rowset import RowSet
from morphstore.run.rows.waiting import WaitingRows
from morphstore.run.units import Unit, needs_of
from morphstore.store.files import VanishedError
from morphstore.store.root import Store
from morphstore.store.rows import Indices, Rows, TensorRows
from morphstore.views.keys import View

_Blocks = Generator[tuple[Indices, Rows | TensorRows], None, None]


class _Share:
    """A unit's rows, which lie in the launch's buffer in the order in which they arrive."""

    def __init__(self, unit: Unit, store: Store) -> None:
        assert unit.learner.model is not None
        self._model, self._store = unit.learner.model, store
        self._readers = readers.count_for(unit.learner.threads)
        sizes, self._layers = needs_of(unit.learner, unit.conditions)
        self._rowset = RowSet.of(unit.task, self._model.encoder, sizes)
        self._readout = Readout(self._rowset)
        self.shape = len(self._readout), len(self._layers), self._readout.shape.dim
        self.storage = self._readout.shape.storage
        self._places = np.full(len(self._rowset), -1)  # of each row, from the share's start
        self._used = 0

    def place(self, buffer: Buffer, start: int) -> None:
        self._buffer, self._start = self._destination = buffer, start
        if self._readout.shape.spans:  # then its rows gather on the host, to be read out
            encoder = self._model.encoder
            shape = len(self._rowset), len(self._layers), encoder.dim
            self._buffer, self._start = HostBuffer(*shape, encoder.storage), 0

    @property
    def whole(self) -> bool:
        return self._used == len(self._places)

    def order(self, crew: readers.Readers) -> readers.Order:
        """What the store has of the rows that have not arrived."""
        rowset, missing, stretches = self._rowset, self._missing(), []
        if len(missing):
            keys = rowset.keys.take(missing, axis=0)
            lookup = self._store.features.lookup(
                rowset.encoder, rowset.sentences, keys, self._layers
            )
            stretches = [replace(s, places=missing[s.places]) for s in lookup.stretches()]
        return crew.order(stretches, self._buffer, self._start + self._used)

    def receive(self, order: readers.Order) -> None:
        for members in order.arrivals():
            self._arrived(members)

    def _read(self) -> None:
        with closing(readers.Readers(self._readers)) as crew:
            while True:
                with suppress(VanishedError):  # another segment may have the rest
                    return self.receive(self.order(crew))

    def complete(self, extractor: Extractor, extract: str, waiting: WaitingRows | None) -> Supply:
        self._read()
        if waiting:
            self._append(self._with_waiting(extractor, waiting))
        while len(missing := self._missing()):
            if extract == "keep":
                extractor.to_store(self._model, self._rowset, missing)
                self._read()
                extract = "stream"  # what a prune has taken at once, it may take again
            elif extract == "stream":
                self._append(extractor.stream(self._model, self._rowset, missing, self._layers))
            else:
                raise StoreError(
                    f"Rows of {self._rowset.task.name} left the store during the sweep, and "
                    "--extract is never. Run the sweep again with --extract keep."
                )
        rows = self._read_out()
        return Supply(self._buffer.pool().part(self._start, self.shape[0]), self._layers, rows)

    def _read_out(self) -> Mapping[View, Indices]:
        """Each example's place in the pool. The rows of spans give way to their inputs."""
        readout, (buffer, start) = self._readout, self._destination
        if not readout.shape.spans:
            return {v: np.where(r < 0, -1, self._places[r]) for v, r in readout.inputs.items()}
        if self._buffer is not buffer:
            pool = self._buffer.pool()
            words, every = Rows(pool.values, pool.scales), np.arange(len(readout))
            for members, inputs in readout.blocks(words, self._places, every):
                buffer.put(start + int(members[0]), inputs)
            self._buffer, self._start = self._destination
        return readout.inputs

    def _with_waiting(self, extractor: Extractor, waiting: WaitingRows) -> _Blocks:
        """What earlier units have left, and then the rest, of which later ones get their share."""
        numbers, missing = waiting.numbers(self._rowset.keys), self._missing()
        for places, rows in waiting.blocks(numbers[missing], self._layers):
            yield missing[places], rows
        if len(missing := self._missing()):
            columns = [waiting.layers.index(layer) for layer in self._layers]
            for members, encoded in extractor.stream(
                self._model, self._rowset, missing, waiting.layers
            ):
                waiting.offer(numbers[members], encoded)
                yield members, encoded.take(columns, axis=1)

    def _missing(self) -> Indices:
        return np.flatnonzero(self._places < 0)

    def _append(self, blocks: _Blocks) -> None:
        with closing(blocks):  # or an error's traceback would keep the encoder running
            for members, rows in blocks:
                self._buffer.put(self._start + self._used, rows)
                self._arrived(members)

    def _arrived(self, members: Indices) -> None:
        self._places[members] = self._used + np.arange(len(members))
        self._used += len(members)


class Load:
    """The rows of a launch's units, in one buffer."""

    def __init__(
        self, units: Sequence[Unit], store: Store, extractor: Extractor, extract: str
    ) -> None:
        self.units, self._extractor, self._extract = list(units), extractor, extract
        self._shares = {id(unit): _Share(unit, store) for unit in units if unit.learner.model}
        self.buffer: Buffer | None = None

    @property
    def whole(self) -> bool:
        return all(share.whole for share in self._shares.values())

    @property
    def in_place(self) -> bool:
        """Whether its rows are its pool. If not, they and the pool take the room of two pools."""
        return not any(unit.beside for unit in self.units)

    def allocate(self, ahead: bool = False, spare: HostBuffer | None = None) -> None:
        first = self.units[0]
        if not first.learner.model or not (choice := first.choice):
            return
        *starts, count = accumulate((own.shape[0] for own in self._shares.values()), initial=0)
        spare = spare if isinstance(choice.backend, HostBackend) else None
        needed = 2 * sum(unit.bytes for unit in self.units) - (spare.nbytes if spare else 0)
        if ahead and needed > choice.backend.free_memory():
            raise NoRoomError("Reading ahead would leave too little memory.")
        own = self._shares[id(first)]
        shape = count, *own.shape[1:], own.storage
        if spare:
            spare.reset(*shape)
        self.buffer = spare or choice.backend.buffer(*shape)
        for share, start in zip(self._shares.values(), starts, strict=True):
            share.place(self.buffer, start)

    def read(self, stop: threading.Event | None = None) -> None:
        """Take what the store has. A unit that cannot be read says so when it is supplied."""
        orders = []
        count = readers.count_for(self.units[0].learner.threads)
        with closing(readers.Readers(count, stop)) as crew:
            for share in self._shares.values():
                with suppress(StoreError):
                    orders.append((share, share.order(crew)))
            for share, order in orders:
                with suppress(StoreError):
                    share.receive(order)

    def supply(self, unit: Unit, waiting: WaitingRows | None = None) -> Supply | None:
        """With the rows that the store lacks. They last until the next launch is loaded."""
        share = self._shares.get(id(unit))
        return share.complete(self._extractor, self._extract, waiting) if share else None


class Supplier:
    def __init__(self, store: Store, extractor: Extractor, extract: str) -> None:
        self._sources = store, extractor, extract
        self._reader = ThreadPoolExecutor(1, "morphstore-ahead")
        self._stop = threading.Event()
        self._ahead: Future[Load | None] | None = None
        # The host's buffers of the last two launches, if they were warm.
        self._last: HostBuffer | None = None
        self._spare: HostBuffer | None = None

    def load(self, units: Sequence[Unit]) -> Load:
        """With the rows that the store has."""
        spare, self._last, self._spare = self._last, None, None
        ahead, self._ahead = self._ahead, None
        load = ahead.result() if ahead else None
        if load is None or list(map(id, load.units)) != list(map(id, units)):
            spare = ahead = None
            load = Load(units, *self._sources)
            load.allocate()
            load.read()
        # Otherwise encoding, or the rows that are to be read out, need the memory more.
        if load.whole and load.in_place and not self._stop.is_set():
            self._spare = spare
            self._last = load.buffer if isinstance(load.buffer, HostBuffer) else None
        return load

    def read_ahead(self, units: Sequence[Unit]) -> None:
        """Those of the next `load`, unless they are being read already."""
        spare, self._spare = self._spare, None
        if not units:
            self._last = None
        elif not self._ahead and not self._stop.is_set():
            self._ahead = self._reader.submit(self._read_ahead, units, spare)

    def close(self) -> bool:
        """Stop reading ahead for good. Return whether that freed any rows."""
        self._stop.set()
        self._reader.shutdown()
        freed = self._ahead is not None
        self._ahead = self._last = self._spare = None
        return freed

    def _read_ahead(self, units: Sequence[Unit], spare: HostBuffer | None) -> Load | None:
        load = Load(units, *self._sources)
        try:
            load.allocate(ahead=True, spare=spare)
        except NoRoomError:
            return None
        load.read(self._stop)
        return load
