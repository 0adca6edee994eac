"""A launch: units of several tasks that share one pool of rows, and so one call of the kernel."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache

from morphstore import machine
from morphstore.probes.spec import Backend
from morphstore.run.plan import Work, room_of
from morphstore.run.units import Unit

# A thread or block idles for about half a probe at the end of a launch, which is 3% of this.
_PROBES_PER_WORKER = 16

Launch = dict[int, Unit]  # by their works' places in the plan


@dataclass
class _Filling:
    number: int  # among the launches
    units: Launch = field(default_factory=dict)
    probes: int = 0
    bytes: int = 0
    on_host: int = 0  # bytes of rows that wait for a later unit, or to be read out


def probes_to_fill(backend: Backend) -> int:
    return _PROBES_PER_WORKER * backend.workers


def launches_of(plan: Sequence[Work]) -> list[Launch]:
    """A unit joins the latest launch of its kind, until that has enough probes or no more room.

    Each work's units keep their order, in separate launches.
    """
    launches: list[Launch] = []
    latest: dict[Hashable, _Filling] = {}
    room, spare = cache(room_of), machine.free_memory() // 4
    for number, work in enumerate(plan):
        after = -1
        for unit in work.units:
            if not (choice := unit.choice) or not unit.learner.model:
                launches.append({number: unit})
                continue
            # Units that need a model run with others that need it, so that it is loaded once.
            loaded = work.label if work.encode else None
            kind = choice.backend, unit.shape[1:], unit.storage, loaded
            own = latest.get(kind)
            if not (
                own
                and own.number > after
                and own.probes < probes_to_fill(choice.backend)
                and own.bytes + unit.bytes <= room(choice.backend)
                and own.on_host + work.waiting + unit.beside <= spare
            ):
                own = latest[kind] = _Filling(len(launches))
                launches.append(own.units)
            own.units[number] = unit
            own.probes += len(unit.conditions)
            own.bytes += unit.bytes
            own.on_host += work.waiting + unit.beside
            after = own.number
    return launches
