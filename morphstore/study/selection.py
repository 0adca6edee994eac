"""The tasks that a study selects."""

from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.study.sampling import sampled
from morphstore.study.settings import Study
from morphstore.tasks.folders import find_tasks
from morphstore.tasks.task import Task


def load_tasks(study: Study) -> list[Task]:
    folders = find_tasks(study.tasks)
    for field in ("language", "pos", "feature"):
        wanted = {value.casefold(): value for value in getattr(study, field)}
        if not wanted:
            continue
        values = [getattr(folder.metadata, field) or "unknown" for folder in folders]
        known = ", ".join(sorted(set(values)))
        unmatched = [wanted[w] for w in wanted if w not in {value.casefold() for value in values}]
        if len(unmatched) == len(wanted):
            raise InputError(f"--{field}: no task has {', '.join(unmatched)}. Choose from {known}.")
        if unmatched:
            log.warning(f"--{field}: no task has {', '.join(unmatched)}. The tasks have {known}.")
        if "unknown" in values and "unknown" not in wanted:
            log.warning(
                f"--{field}: leaving out {counted(values.count('unknown'), 'task')} whose {field} "
                "is unknown. A task.json can state it."
            )
        folders = [f for f, v in zip(folders, values, strict=True) if v.casefold() in wanted]

    tasks = [folder.read().in_nfc() if study.nfc else folder.read() for folder in folders]
    tasks = [sampled(task, study) for task in tasks]
    if small := [task for task in tasks if len(task.train) < max(study.train_size, default=0)]:
        log.warning(
            f"--train-size {max(study.train_size)} is more than {counted(len(small), 'task')} "
            f"can give ({small[0].name} has {len(small[0].train)}). Those use every example."
        )
    return tasks
