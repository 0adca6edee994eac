"""Planning: subtract what the store holds from a grid, and cut the rest into units."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain, groupby

from morphstore import machine
from morphstore.games.game import MAX_RADIUS
from morphstore.learners.conditions import Condition
from morphstore.learners.entries import key_of
from morphstore.learners.learner import Learner
from morphstore.prefetch import ahead
from morphstore.probes.backends import Choice
from morphstore.probes.host import HostBackend
from morphstore.probes.spec import Backend
from morphstore.run.rows import budget
from morphstore.run.rows.readout import Readout
from morphstore.run.rows.rowset import RowSet
from morphstore.run.rows.untagged import widened
from morphstore.run.rows.waiting import Lifetimes
from morphstore.run.units import Unit, by_view, needs_of
from morphstore.store import space
from morphstore.store.root import Store
from morphstore.store.rows import Indices
from morphstore.study.grid import Grid
from morphstore.study.settings import Study
from morphstore.tasks.task import Task
from morphstore.views.keys import View
from morphstore.views.perturbations import Perturbation

# About five of mBERT's views for each thread or block, so that few of them idle at the end of a
# unit even when each view has one probe. More would only delay the first probe.
_UNIT_BYTES_PER_WORKER = 256 << 20

_Needs = tuple[RowSet, tuple[int, ...]]  # the rows and the layers that some conditions read


@dataclass(frozen=True)
class Work:
    """What one task and model still need, over all the grids that have them."""

    task: Task
    label: str
    learner: Learner
    conditions: tuple[Condition, ...]  # one for each result that is asked for
    pending: tuple[Condition, ...] = ()  # those to train, which the ledger lacks
    units: tuple[Unit, ...] = ()  # of the pending ones; a worker cuts its own
    views: int = 0
    rows: int = 0  # distinct ones that the units read
    encode: int = 0
    disk: int = 0
    worths: Counter[int] = field(default_factory=Counter)  # of the rows to encode, under a budget
    waiting: int = 0  # bytes, at most, of streamed rows that wait for a later unit
    memory: Mapping[Choice, int] = field(default_factory=dict)  # of each backend's largest unit

    @property
    def row_bytes(self) -> int:
        return self.learner.model.row_bytes if self.learner.model else 1

    @property
    def causal(self) -> bool:
        """Whether it reads rows of a causal model, whose views share the work on their prefixes."""
        return bool(self.learner.model and self.learner.model.encoder.causal)

    @property
    def probes(self) -> int:
        return len(self.pending)


def plan_sweep(grids: Sequence[Grid], store: Store) -> list[Work]:
    plan = []
    claimed: set[str] = set()  # two folders may hold one task, and two names one model
    for group in _grouped(grids):
        asked = _asked(group)
        work = _work(group, asked)
        pending = (c for key, c in _lacking(work, asked, store).items() if key not in claimed)
        plan.append(replace(work, pending=tuple(pending)))
        claimed.update(asked)
    return _detailed(plan, [n for n, work in enumerate(plan) if work.pending], grids, store)


def plan_extraction(grids: Sequence[Grid], store: Store) -> list[Work]:
    """Every row of the study that the disk budget allows, whatever results the ledger has."""
    plan = [_work(group, _asked(group)) for group in _grouped(grids)]
    plan = _detailed(plan, range(len(plan)), grids, store)
    return [replace(work, encode=work.disk // work.row_bytes) for work in plan]


def plan_again(work: Work, store: Store, study: Study) -> Work:
    """By the worker that is to run it, perhaps after another has done some."""
    task, learner, own = work.task, work.learner, work
    if work.pending:
        keys = {key_of(task, learner, condition): condition for condition in work.pending}
        pending = tuple(_lacking(work, keys, store).values())
        own = Work(task, work.label, learner, pending, pending)
    own = _with_rows(own, _needs(own), store, study)
    if study.disk_budget is None:
        return own
    stored_since = max(0, sum(work.worths.values()) - own.encode) * work.row_bytes
    return replace(own, disk=max(0, work.disk - stored_since))


def halves(work: Work) -> tuple[Work, Work] | None:
    """Two that share few rows to encode. None if it has no such halves, or a disk budget."""
    conditions = work.pending or work.conditions
    groups: dict[object, list[Condition]] = defaultdict(list)
    if work.encode:  # all poolings of a sentence come from one pass
        views = by_view(work.learner, conditions)
        for view in _sharing_order(views, work.causal):
            groups[view.perturbation] += views[view]
    else:
        groups.update((condition, [condition]) for condition in conditions)
    if len(groups) < 2 or work.worths:
        return None
    lists, middle = list(groups.values()), len(groups) // 2
    first, second = (
        replace(work, conditions=own, pending=own if work.pending else ())
        for own in (tuple(chain(*lists[:middle])), tuple(chain(*lists[middle:])))
    )
    return first, second


def room_of(backend: Backend) -> int:
    """Bytes for a pool. A quarter leaves room for the next, the model and the kernel's own."""
    return min(_UNIT_BYTES_PER_WORKER * backend.workers, backend.free_memory() // 4)


def _detailed(
    plan: list[Work], numbers: Iterable[int], grids: Sequence[Grid], store: Store
) -> list[Work]:
    """A task at a time, since its models share their rows. A thread finds the next task's."""
    digest = [work.task.digest for work in plan].__getitem__
    tasks = (list(own) for _, own in groupby(sorted(numbers, key=digest), digest))
    for found in ahead(lambda own: {n: _needs(plan[n]) for n in own}, tasks, 1):
        for number, needs in found.items():
            plan[number] = _with_rows(plan[number], needs, store, grids[0].study)
    return _within_budget(plan, grids[0].study, store) if any(w.worths for w in plan) else plan


def _needs(work: Work) -> _Needs | None:
    if work.learner.model is None or not work.conditions:
        return None
    sizes, layers = needs_of(work.learner, work.pending or work.conditions)
    return RowSet.of(work.task, work.learner.model.encoder, sizes), layers


def _within_budget(plan: list[Work], study: Study, store: Store) -> list[Work]:
    shards = int(study.shard.partition("/")[2]) if study.shard else 1
    room = max(0, (study.disk_bytes or 0) - space.feature_bytes(store)) // shards
    shares = budget.share_out(room, [w.worths for w in plan], [w.row_bytes for w in plan])
    return [replace(w, disk=rows * w.row_bytes) for w, rows in zip(plan, shares, strict=True)]


def _grouped(grids: Sequence[Grid]) -> list[list[Grid]]:
    """The grids of each task and model. A model's come together, so that it is loaded once.

    Trees go first. They store every word, so their treebank's other tasks need run no sentence.
    """
    groups: dict[str, dict[Task, list[Grid]]] = {}
    for grid in grids:
        groups.setdefault(grid.label, {}).setdefault(grid.task, []).append(grid)
    return [own[t] for own in groups.values() for t in sorted(own, key=lambda t: not t.is_tree)]


def _asked(group: Sequence[Grid]) -> dict[str, Condition]:
    return {key: condition for grid in group for key, condition in grid.keys.items()}


def _lacking(work: Work, asked: Mapping[str, Condition], store: Store) -> dict[str, Condition]:
    results, heads = store.ledger.results(work.task.digest), {c.head for c in asked.values()}
    held = {head: results.of(work.learner.required_backend(head)) for head in heads}
    return {key: condition for key, condition in asked.items() if key not in held[condition.head]}


def _work(group: Sequence[Grid], asked: Mapping[str, Condition]) -> Work:
    return Work(group[0].task, group[0].label, group[0].learner, tuple(asked.values()))


def _with_rows(work: Work, needs: _Needs | None, store: Store, study: Study) -> Work:
    """With its rows counted, and what is pending cut into units."""
    if needs is None:
        units = (Unit(work.task, work.learner, work.pending),) if work.pending else ()
        return replace(work, units=units)
    rowset, layers = needs
    missing = rowset.missing(store, layers)
    keeps = study.missing_rows == "keep" if work.pending else study.disk_budget is None
    stored, new = widened(rowset, missing, store, layers) if keeps else (rowset, missing)
    work = replace(
        work,
        views=len(stored.views),
        rows=len(stored),
        encode=len(new),
        disk=0 if work.pending and study.missing_rows == "stream" else len(new) * work.row_bytes,
        worths=Counter() if study.disk_budget is None else budget.tally(stored, new),
    )
    if not work.pending or study.has_workers:  # whose backends and memory may not be this machine's
        return work
    return _with_units(work, needs, missing if study.missing_rows == "stream" else missing[:0])


def _with_units(work: Work, needs: _Needs, streamed: Indices) -> Work:
    learner, pending, (rowset, layers) = work.learner, work.pending, needs
    readout, row_bytes = Readout(rowset), rowset.encoder.row_bytes(len(layers))
    choices = {head: learner.choice(head) for head in dict.fromkeys(c.head for c in pending)}
    units: list[Unit] = []
    memory: dict[Choice, int] = {}
    for choice in filter(None, dict.fromkeys(choices.values())):
        room, on_host = room_of(choice.backend), isinstance(choice.backend, HostBackend)
        if work.causal and len(streamed):
            room = choice.backend.free_memory() // 4  # only a unit's views share their prefixes
        if readout.shape.spans:  # whose rows gather on the host, whatever the backend
            room = min(room, machine.free_memory() // 4)
        conditions = by_view(learner, (c for c in pending if choices[c.head] == choice))
        ordered = tuple(_sharing_order(conditions, work.causal))
        for views, rows in rowset.packed(ordered, room // row_bytes, readout.room):
            own = tuple(c for view in views for c in conditions[view])
            unit = Unit(
                work.task, learner, own, *readout.pool(views, rows, needs_of(learner, own)[1])
            )
            units.append(unit)
            memory[choice] = max(memory.get(choice, 0), unit.bytes - unit.beside * (not on_host))
    peak = Lifetimes.of(rowset, units).peak(streamed) if len(streamed) else 0
    return replace(work, units=tuple(units), memory=memory, waiting=peak * row_bytes)


def _sharing_order(views: Iterable[View], causal: bool) -> list[View]:
    return sorted(views, key=lambda view: _sharing_place(view.perturbation, causal))


@lru_cache(maxsize=4096)
def _sharing_place(perturbation: Perturbation, causal: bool) -> tuple[str, list[bool], str]:
    """The outermost offsets vary fastest. Many sentences lack them, so neighbours share rows.

    For a causal model the rightmost do, so neighbours share prefixes.
    """
    offsets = range(-MAX_RADIUS, MAX_RADIUS + 1)
    masked = [not perturbation.keeps(n) for n in (offsets if causal else sorted(offsets, key=abs))]
    return perturbation.order or "", masked, perturbation.keep
