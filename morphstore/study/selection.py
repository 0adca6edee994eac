"""The tasks that a study selects."""

from functools import cache
from pathlib import Path

from morphstore.downloads.cache import fetched_folder, is_fetched
from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.study.output import check_spared
from morphstore.study.sampling import needs_sample, sampled
from morphstore.study.settings import Study
from morphstore.tasks.folders import find_groups
from morphstore.tasks.sources import Source
from morphstore.tasks.stored import StoredTask, find_stored, is_stored
from morphstore.tasks.task import Task
from morphstore.tasks.treebanks.languages import language_key
from morphstore.tasks.trees import with_kept_trees


def load_tasks(study: Study) -> list[Task]:
    """Each once, however many of the study's grids have it."""
    return list(dict.fromkeys(task for tasks in tasks_by_grid(study) for task in tasks))


def tasks_by_grid(study: Study) -> list[list[Task]]:
    """A task that several grids have is read once, and is the same object in each."""
    read: dict[object, Task] = {}
    samples: dict[Task, Task] = {}
    by_grid, store = [], cache(study.open_store)
    for grid, found in zip(study.grids, _sources(study), strict=True):
        tasks = []
        for source in _selected(found, grid):
            if (key := (source.name, *source.files)) not in read:
                task = source.read().in_nfc() if grid.nfc else source.read()
                is_kept = isinstance(source, StoredTask)
                read[key] = with_kept_trees(task, store().statistics) if is_kept else task
            task = read[key]
            if needs_sample(task, grid):
                task = samples[task] = samples.get(task) or sampled(task, grid)
            tasks.append(task)
        _note_small(tasks, grid)
        by_grid.append(tasks)
    return by_grid


def _sources(study: Study) -> list[list[Source | StoredTask]]:
    """For each grid, its tasks from files and DataFrames, and then those from the store."""
    roots = [
        [
            fetched_folder(p) if isinstance(p, Path) and is_fetched(p) else p
            for p in grid.tasks
            if not is_stored(p)
        ]
        for grid in study.grids
    ]
    found = find_groups(roots)
    places = [[p for p in g.tasks if isinstance(p, Path) and is_stored(p)] for g in study.grids]
    if not any(places):
        return [list(own) for own in found]
    taken = {source.name for own in found for source in own}
    stored = find_stored(places, study.open_store().catalog, taken)
    return [[*own, *more] for own, more in zip(found, stored, strict=True)]


def _selected(sources: list[Source | StoredTask], study: Study) -> list[Source | StoredTask]:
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
    if small := [task for task in tasks if len(task.train) < max(study.train_size, default=0)]:
        log.warning(
            f"--train-size {max(study.train_size)} is more than {counted(len(small), 'task')} "
            f"can give ({small[0].name} has {len(small[0].train)}). Those use every example."
        )


def _key(field: str, value: str) -> str:
    """A language may be typed as for `morphstore tasks`, such as `de` or `Norwegian Bokmål`."""
    return language_key(value) if field == "language" else value.casefold()
