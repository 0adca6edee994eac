"""The tasks that a study selects."""

from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.study.sampling import sampled
from morphstore.study.settings import Study
from morphstore.tasks.folders import find_tasks
from morphstore.tasks.task import Task
from morphstore.tasks.treebanks.languages import language_key


def load_tasks(study: Study) -> list[Task]:
    sources = find_tasks(study.tasks)
    files = (file for source in sources for file in source.files)
    if (
        study.out
        and study.out.exists()
        and any(f.exists() and f.samefile(study.out) for f in files)
    ):
        raise InputError(f"--out: {study.out} holds a task, and would be lost. Choose another.")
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

    tasks = [source.read().in_nfc() if study.nfc else source.read() for source in sources]
    tasks = [sampled(task, study) for task in tasks]
    if small := [task for task in tasks if len(task.train) < max(study.train_size, default=0)]:
        log.warning(
            f"--train-size {max(study.train_size)} is more than {counted(len(small), 'task')} "
            f"can give ({small[0].name} has {len(small[0].train)}). Those use every example."
        )
    return tasks


def _key(field: str, value: str) -> str:
    """A language may be typed as for `morphstore tasks`, such as `de` or `Norwegian Bokmål`."""
    return language_key(value) if field == "language" else value.casefold()
