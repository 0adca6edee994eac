"""What `--erase` asks for: the tasks that it names, and the interventions that they stand for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

from morphstore import progress
from morphstore.encoders.identity import Model
from morphstore.errors import InputError
from morphstore.learners.conditions import BEST
from morphstore.learners.interventions import CONTROL, ERASE, Intervention, TaskEraser
from morphstore.probes.spec import expand_layers
from morphstore.store.root import Store
from morphstore.study.grid import Grid
from morphstore.study.selection import tasks_by_grid
from morphstore.study.settings import Study
from morphstore.study.values import OWN
from morphstore.tasks.examples import TASKS_AT_HAND, Example
from morphstore.tasks.stored import PREFIX
from morphstore.tasks.task import Task


class Erasable:
    """Reads each task once, and only when it is asked for."""

    def __init__(self, study: Study, store: Store) -> None:
        self._study, self._store = study, store
        self._read: dict[int, list[Task]] = {}  # by the place in a study that names them
        self._stored: dict[str, Task | None] = {}

    def attached(self, grids: Sequence[Grid]) -> list[Grid]:
        """Those that judge, with the interventions that their studies ask for."""
        members = self._study.grids
        if any(own.erase for own in members) and not any(own.names("scoring") for own in members):
            raise InputError("--erase applies to minimal pairs. Use `morphstore judge`.")
        return [
            replace(grid, erasures=dict(self._erasures(grid, model)))
            if grid.task.pairs and (model := grid.learner.origin)
            else grid
            for grid in grids
        ]

    def tasks(self, grid: Grid) -> list[Task]:
        return [own.task if isinstance(own, TaskEraser) else own for own in self._sources(grid)]

    def _sources(self, grid: Grid) -> Iterator[Task | TaskEraser]:
        for place in grid.study.erase:
            if isinstance(place, TaskEraser):
                yield place
            elif place is OWN:
                yield from filter(None, [self._own(grid.task)])
            else:
                if id(place) not in self._read:
                    self._read[id(place)] = self._tasks_at(place)
                yield from self._read[id(place)]

    def stored(self, digest: str) -> Task | None:
        if digest not in self._stored:
            held = self._store.catalog.task_record(digest)
            self._stored[digest] = self._tasks_at(PREFIX + digest, nfc=False)[0] if held else None
        return self._stored[digest]

    def name(self, digest: str) -> str:
        """In the store. Tasks that have one name there are told apart by their digests."""
        name = self._names.get(digest, "")
        return (
            name if [*self._names.values()].count(name) == 1 else f"{name} ({digest[:8]})".strip()
        )

    @cached_property
    def _names(self) -> dict[str, str]:
        return {digest: record["name"] for digest, record in self._store.catalog.tasks().items()}

    def _erasures(self, grid: Grid, model: Model) -> Iterator[tuple[Intervention, Task]]:
        study = grid.study
        if any(place is OWN for place in study.erase) and not self._own(grid.task):
            raise InputError(
                f"--erase own: {grid.task.name} comes from no task that is given or stored here, "
                "so it has no feature of its own. Name the task to erase."
            )
        for source in self._sources(grid):
            if isinstance(source, TaskEraser):
                _check_origin(source, grid, model)
                task, layers, poolings = source.task, [source.layer], [source.pooling]
            else:
                task, layers, poolings = source, layers_of(study, model), poolings_of(study)
            check_erasable(task)
            _check_unseen(grid, task)
            for pooling, strength, layer, kind in product(
                poolings, study.strength, layers, (ERASE, CONTROL)
            ):
                yield Intervention(kind, task.digest, layer, pooling, strength, task.name), task

    def _tasks_at(self, place: Any, **flags: Any) -> list[Task]:
        """What chooses among the study's own tasks does not apply to these. `out` spares both."""
        names = "store", "nfc", "tag_column", "out"
        shared = {name: getattr(self._study, name) for name in names}
        study = Study(tasks=(place,), base=self._study.base or "", **shared | flags)
        try:
            return tasks_by_grid(study, scored=False)[0]
        except InputError as error:
            raise InputError(f"--erase: {error}") from error

    def _own(self, pairs: Task) -> Task | None:
        digest = pairs.pairs.source if pairs.pairs else None
        return self._unpaired.get(digest) or self.stored(digest) if digest else None

    @cached_property
    def _unpaired(self) -> dict[str, Task]:
        """The study's tasks as probes take them. Their notices have been given."""
        grids = (own.model_copy(update={"scoring": ()}) for own in self._study.grids)
        with progress.redirected(lambda level, text: None):
            return {t.digest: t for own in grids for t in tasks_by_grid(own, False, False)[0]}


def layers_of(study: Study, model: Model) -> list[int]:
    """A study file's probes may read a mix too, and that is passed over."""
    asked = study.values("layers", {"layers": "each"})
    every = (layer for own in asked for layer in expand_layers(own, model.layers))
    if not (layers := [layer for layer in dict.fromkeys(every) if isinstance(layer, int)]):
        raise InputError(
            f"--layers: an eraser edits one layer, and {asked[0]} is none. Give layers' numbers, "
            "or each."
        )
    return layers


def poolings_of(study: Study) -> list[str]:
    if not (poolings := [name for name in study.values("pooling") if name != BEST]):
        raise InputError(
            "--pooling: an eraser has no dev score to choose by. Give first, last or mean."
        )
    return poolings


def check_erasable(task: Task) -> None:
    if (kind := "tree" if task.is_tree else task.kind) != "word":
        raise InputError(
            f"--erase: {task.name} labels {kind}s, and an eraser edits each token by itself. "
            "Give a task that labels single words."
        )


def _check_unseen(grid: Grid, task: Task) -> None:
    """As for probes, a few sentences may be in both by chance."""
    pairs = grid.task
    # A task may have several targets in one sentence, and in different splits.
    is_own = bool(pairs.pairs and pairs.pairs.source == task.digest)
    fitted = _train_of(task, is_own)
    if not (seen := sum(_asked(example, is_own) in fitted for example in pairs.test)):
        return
    fault = (
        f"--erase: the train split of {task.name} has {seen:,} of the "
        f"{progress.counted(len(pairs.test), 'pair')} of {pairs.name}, and an eraser removes more "
        "from its own examples than from new ones."
    )
    if is_own and grid.study.all_splits:
        raise InputError(f"{fault} Leave out --all-splits.")
    if 2 * seen > len(pairs.test):
        raise InputError(f"{fault} Fit it to other sentences, or judge other pairs.")
    progress.log.warning(fault)


@lru_cache(maxsize=TASKS_AT_HAND)
def _train_of(task: Task, by_target: bool) -> set[object]:
    return {_asked(example, by_target) for example in task.train}


def _asked(example: Example, by_target: bool) -> object:
    """A task has spaces round its punctuation, and text has none."""
    return example[:2] if by_target else "".join(example.words).replace(" ", "")


def _check_origin(eraser: TaskEraser, grid: Grid, model: Model) -> None:
    fitted, judged = eraser.origin.encoder.identity, model.encoder.identity
    if fitted == judged:
        return
    name = eraser.origin.source.name
    if all(fitted.get(key) == judged.get(key) for key in ("weights", "randomisation")):
        keys = sorted(key for key in {*fitted, *judged} if fitted.get(key) != judged.get(key))
        name += f" with another {' and '.join(keys)}"
    raise InputError(
        f"--erase: this eraser was fitted to {name}, and means nothing in {grid.label}. Give the "
        "model and the keywords that it was fitted with, or the task in its place."
    )
