"""The tasks that a study selects."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from morphstore import machine
from morphstore.downloads.cache import fetched_folder, is_fetched
from morphstore.errors import InputError, UnsuitedError
from morphstore.prefetch import ahead
from morphstore.progress import counted, log
from morphstore.store.root import Store
from morphstore.study.output import check_spared
from morphstore.study.sampling import is_sample_of, needs_sample, sampled
from morphstore.study.settings import Study
from morphstore.tasks.flaws import COPIED_REMEDY, copied_split
from morphstore.tasks.pairs import of_alternatives
from morphstore.tasks.read.folders import find_groups
from morphstore.tasks.read.records import some
from morphstore.tasks.read.sources import FoundTask, Reading
from morphstore.tasks.stored import PREFIX, StoredTask, find_stored, is_stored
from morphstore.tasks.task import SAMPLE_SUFFIX, Task
from morphstore.treebanks.languages import language_key

Source = FoundTask | StoredTask


def load_tasks(study: Study) -> list[Task]:
    """To be looked at, and so with any flaws. Each once, however many of the grids have it."""
    return list(dict.fromkeys(t for tasks in tasks_by_grid(study, scored=False) for t in tasks))


def tasks_by_grid(
    study: Study, scored: bool = True, computing: bool = True, pairs: bool = False
) -> list[list[Task]]:
    """A task that several grids have is read once, and is the same object in each.

    Tasks that are to be `scored` must not have one split copied into another. A command that
    is not `computing` says itself which flags read the results that it lacks. A grid with a
    scoring has minimal pairs, and others have those only if `pairs` are wanted too.
    """
    found = _sources(study, pairs or any(grid.names("scoring") for grid in study.grids))
    selected = list(map(_selected, found, study.grids))
    selected = [
        own if grid.names("scoring") or pairs else _without_pairs(own, computing)
        for grid, own in zip(study.grids, selected, strict=True)
    ]
    sources = [source for own in selected for source in own]
    read = _read_all(sources, study.grids[0], scored, computing)
    samples: dict[Task, Task] = {}
    paired = cache(of_alternatives)
    by_grid = []
    for grid, own in zip(study.grids, selected, strict=True):
        tasks, whole = [], list(filter(None, map(read.get, map(_identity, own))))
        if grid.names("scoring"):
            by_grid.append(_judged(whole, grid, paired, quiet=not computing))
            continue
        for task in whole:
            if needs_sample(task, grid) and task not in samples:
                samples[task] = sampled(task, grid)
            tasks.append(samples[task] if needs_sample(task, grid) else task)
        _note_small(tasks, grid)
        by_grid.append(tasks)
    return by_grid


def _without_pairs(sources: list[Source], computing: bool) -> list[Source]:
    """For a grid with no scoring. A command that only reads takes any that are asked for."""
    pairs = [source for source in sources if source.pairs]
    named = [source for source in pairs if isinstance(source, FoundTask)]
    if len(pairs) == len(sources):
        if computing:
            raise InputError(
                f"{pairs[0].name} holds minimal pairs, which have no labels to probe. Score them "
                "with `morphstore judge`."
            )
        return sources
    if named and computing:
        log.warning(
            f"Leaving out {some(own.name for own in named)}: minimal pairs are for `judge`."
        )
    return [own for own in sources if not own.pairs or (own in named and not computing)]


def _judged(
    tasks: list[Task], grid: Study, paired: Callable[[Task, bool], Task], quiet: bool
) -> list[Task]:
    """The minimal pairs of those that have any, which must be at least one."""
    found: dict[object, Task] = {}
    refusals = []
    for task in tasks:
        try:
            own = task if task.pairs else paired(task, grid.all_splits)
            found.setdefault((own.name, own.digest), own)  # `stored:` has a task and its pairs
        except UnsuitedError as error:
            refusals.append(error)
    if not found:
        raise refusals[0]
    for refusal in () if quiet else refusals:
        log.warning(f"Skipping a task: {refusal}")
    return list(found.values())


def with_derived(by_grid: list[list[Task]], store: Store, pairs: bool) -> list[list[Task]]:
    """With the stored samples of its tagging tasks, their minimal pairs, and perhaps the `pairs`
    of a transfer."""
    records = store.catalog.tasks()

    def sample_name(task: Task) -> str:
        return str(records.get(task.digest, {"name": task.name})["name"]) + SAMPLE_SUFFIX

    def belongs(made: Task, tasks: list[Task]) -> bool:
        """A sample is found by its name, which another corpus may have had too."""
        namesakes = [t for t in tasks if sample_name(t) == records[made.digest]["name"]]
        return not namesakes or any(is_sample_of(made, task) for task in namesakes)

    places = []
    for tasks in by_grid:
        digests, samples = {task.digest for task in tasks}, set(map(sample_name, tasks))
        derived = (
            digest
            for digest, record in records.items()
            if record["name"] in samples
            or record.get("pairs", {}).get("source") in digests
            or (
                pairs
                and (ends := set(record.get("between", ())) & records.keys())
                and ends <= digests
            )
        )
        places.append([Path(PREFIX + digest) for digest in derived if digest not in digests])
    if not any(places):
        return by_grid
    stored = find_stored(places, store, {task.name for own in by_grid for task in own})
    read = {source.digest: source.read() for own in stored for source in own}
    return [
        [*own, *(read[s.digest] for s in more if belongs(read[s.digest], own))]
        for own, more in zip(by_grid, stored, strict=True)
    ]


def _identity(source: Source) -> object:
    return source.name, *source.files


def _read_all(
    sources: list[Source], study: Study, scored: bool, computing: bool
) -> dict[object, Task]:
    store, how = cache(study.open_store), Reading(study.nfc, study.tag_column)
    read: dict[object, Task] = {}
    left_out, uncomposed, as_stored = [], [], []
    distinct = {_identity(source): source for source in sources}

    def as_written(source: Source) -> Task:
        if isinstance(source, StoredTask):
            return source.read()
        try:
            return source.read(how)
        except InputError as error:
            if source.pairs or len(source.files) > 1 or not study.names("scoring"):
                raise
            raise InputError(f"{error} For minimal pairs, name two columns good and bad.") from None

    # One thread reads files, so notices keep their order. Meanwhile this one hashes and checks.
    all_stored = all(isinstance(source, StoredTask) for source in sources)
    threads = (study.threads or machine.cores()) if all_stored else 1
    for (key, source), written in zip(
        distinct.items(), ahead(as_written, distinct.values(), threads), strict=True
    ):
        task = written.in_nfc() if study.nfc else written
        if isinstance(source, StoredTask):
            # Results belong to the text that they were computed on. Only --nfc itself parts them.
            if task is not written and not study.names("nfc") and store().ledger.has(source.digest):
                task = written
                as_stored.append(task.name)
        elif scored and computing and task is not written and _has_only(store(), written, task):
            uncomposed.append(task.name)
        _ = task.digest  # which is kept
        if not scored or not (fault := copied_split(task)):
            read[key] = task
        elif isinstance(source, StoredTask):  # it cannot be mended, and must not shut out the rest
            left_out.append(fault)
        else:
            raise InputError(f"{fault}. {COPIED_REMEDY}")
    if not read:
        raise InputError(f"{left_out[0]}. {COPIED_REMEDY}")
    for fault in left_out:
        log.warning(f"Leaving out {fault}.")
    if as_stored:
        log.warning(
            f"The results of {some(as_stored)} are on text that is not in Unicode NFC, which is "
            "read as it was stored. --nfc normalises it, as a task with results of its own."
        )
    if uncomposed:
        log.info(
            f"The store has {some(uncomposed)} only as written, and not in Unicode NFC, so this "
            "run starts anew. --no-nfc uses what is stored."
        )
    return read


def _has_only(store: Store, task: Task, other: Task) -> bool:
    record = store.catalog.task_record
    return record(other.digest) is None and record(task.digest) is not None


def _sources(study: Study, pairs: bool) -> list[list[Source]]:
    """For each grid, its tasks from files and DataFrames, and then those from the store."""
    roots = [
        [
            fetched_folder(p) if isinstance(p, Path) and is_fetched(p) else p
            for p in grid.tasks
            if not is_stored(p)
        ]
        for grid in study.grids
    ]
    found = find_groups(roots, pairs)
    places = [[p for p in g.tasks if isinstance(p, Path) and is_stored(p)] for g in study.grids]
    if not any(places):
        return [list(own) for own in found]
    taken = {source.name for own in found for source in own}
    stored = find_stored(places, study.open_store(), taken)
    return [[*own, *more] for own, more in zip(found, stored, strict=True)]


def _selected(sources: list[Source], study: Study) -> list[Source]:
    check_spared(study.out, (file for source in sources for file in source.files), "holds a task")
    for field in ("language", "pos", "feature"):
        wanted = {_key(field, value): value for value in getattr(study, field)}
        if not wanted:
            continue
        values = [getattr(source.metadata, field) or "unknown" for source in sources]
        known = ", ".join(sorted(set(values)))
        keys = [_key(field, value) for value in values]
        unmatched = [value for key, value in wanted.items() if key not in keys]
        if len(unmatched) == len(wanted):
            raise InputError(f"--{field}: no task has {', '.join(unmatched)}. Choose from {known}.")
        if unmatched:
            log.warning(f"--{field}: no task has {', '.join(unmatched)}. The tasks have {known}.")
        if "unknown" in values and "unknown" not in wanted:
            log.warning(
                f"--{field}: leaving out {counted(values.count('unknown'), 'task')} whose {field} "
                "is unknown. A task.json in its folder can state it."
            )
        sources = [source for source, key in zip(sources, keys, strict=True) if key in wanted]
    return sources


def _note_small(tasks: list[Task], study: Study) -> None:
    most = max(study.values("train_size"), default=0)
    if small := [task for task in tasks if len(task.train) < most]:
        log.warning(
            f"--train-size {most} is more than {counted(len(small), 'task')} "
            f"can give ({small[0].name} has {len(small[0].train)}). Those use every example."
        )


def _key(field: str, value: str) -> str:
    """A language may be typed as for `morphstore tasks`, such as `de` or `Norwegian Bokmål`."""
    return language_key(value) if field == "language" else value.casefold()
