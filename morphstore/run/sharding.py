"""`--shard I/N`: a share of the tasks that follows from the tasks alone."""

from morphstore.progress import counted, log
from morphstore.study.settings import Study
from morphstore.tasks.task import Task


def own_tasks(by_grid: list[list[Task]], study: Study) -> list[list[Task]]:
    """Tasks are dealt from the largest down. Neither their names nor the store has a say."""
    if study.shard is None:
        return by_grid
    index, count = map(int, study.shard.split("/"))
    order = sorted({(-len(task.labels), task.digest) for tasks in by_grid for task in tasks})
    own = {digest for _, digest in order[(index - 1) % count :: count]}
    log.info(f"Shard {study.shard} has {len(own):,} of {counted(len(order), 'task')}.")
    if study.out and count > 1:
        log.warning(f"{study.out} gets only this shard's share. Give each shard its own --out.")
    return [[task for task in tasks if task.digest in own] for tasks in by_grid]
