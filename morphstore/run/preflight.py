"""Before a plan runs: saying what it will do, and refusing one that cannot finish."""

from collections.abc import Sequence

import pandas as pd
from rich.filesize import decimal

from morphstore import machine
from morphstore.errors import StoreError
from morphstore.probes import small
from morphstore.progress import counted, log
from morphstore.run.plan import Work
from morphstore.store.root import Store
from morphstore.study.loading import command
from morphstore.study.settings import Study


def judges(plan: Sequence[Work]) -> bool:
    """Whether it is all of minimal pairs, and so has no rows and no probes."""
    return bool(plan) and all(work.task.pairs for work in plan)


def announce(plan: Sequence[Work], training: bool) -> None:
    tasks, models = ({work.task.name for work in plan}, {work.label for work in plan})
    disk = sum(work.disk for work in plan)
    text = f"Plan: {counted(len(tasks), 'task')}, {counted(len(models), 'model')}; "
    if judges(plan):
        asked = counted(sum(len(work.conditions) for work in plan), "condition")
        log.info(f"{text}{sum(work.probes for work in plan):,} of {asked} to judge.")
        return
    text += f"{counted(sum(work.encode for work in plan), 'row')} to encode" + (
        f" ({decimal(disk)} on disk)" if disk else ""
    )
    if training:
        total = sum(len(work.conditions) for work in plan)
        text += f"; {sum(work.probes for work in plan):,} of {counted(total, 'probe')} to train"
    log.info(f"{text}.")
    if training and (few := {w.task for w in plan if any(c.small for c in w.conditions)}):
        log.info(
            f"With under {small.PAPER_TRAIN:,} train or {small.PAPER_DEV} dev examples, probes "
            f"take a set number of steps, and dev chooses no epoch: {counted(len(few), 'task')} "
            "here. --protocol paper trains as the papers did."
        )
    warn_of_backends(plan)


def announce_erasers(rows: Sequence[Work], count: int) -> None:
    if rows:
        encode, disk = sum(work.encode for work in rows), sum(work.disk for work in rows)
        size = f" ({decimal(disk)} on disk)" if disk else ""
        log.info(
            f"{counted(count, 'eraser')} to fit, with {counted(encode, 'row')} to encode{size}."
        )


def plan_table(plan: Sequence[Work], training: bool) -> pd.DataFrame:
    if not plan:
        return pd.DataFrame(columns=["task", "model"])
    table = pd.DataFrame(
        {
            "task": work.task.name,
            "model": work.label,
            "examples": len(work.task.labels),
            "classes": 0 if work.task.numeric or work.task.is_tree else len(work.task.classes),
            "views": work.views,
            "rows": work.rows,
            "rows_to_encode": work.encode,
            "disk_bytes": work.disk,
            "probes": len(work.conditions),
            "probes_to_train": work.probes,
        }
        for work in plan
    )
    if judges(plan):
        names = {"examples": "pairs", "probes": "conditions", "probes_to_train": "to_judge"}
        return table[["task", "model", *names]].rename(columns=names)
    return table if training else table.drop(columns=["probes", "probes_to_train"])


def warn_of_backends(plan: Sequence[Work]) -> None:
    for notice in filter(None, dict.fromkeys(c.notice for work in plan for c in work.memory)):
        log.warning(notice)


def check_feasible(plan: Sequence[Work], study: Study, store: Store, training: bool) -> None:
    encode, disk = sum(work.encode for work in plan), sum(work.disk for work in plan)
    if training and encode and study.extract == "never":
        raise StoreError(
            f"--extract is never, and the store lacks {counted(encode, 'row')}. "
            f"Encode them with:\n  {command('extract', study)}"
        )
    if (free := store.files.medium.free()) is not None and disk > free:
        raise StoreError(
            f"The rows need {decimal(disk)}, and the disk that holds {study.store} has "
            f"{decimal(free)} free. Choose another --store, set a --disk-budget, or sweep with "
            "--extract stream, which stores only results."
        )
    for work in plan:
        check_memory(work)


def check_memory(work: Work) -> None:
    if work.waiting > (free := machine.free_memory() // 2):
        raise StoreError(
            f"Streaming {work.task.name} would hold {decimal(work.waiting)} of rows in memory "
            f"for later views, and {decimal(free)} can be spared. Use fewer --coalitions, a "
            "smaller --train-size, or --extract keep with no --disk-budget."
        )
    for (backend, _), memory in work.memory.items():
        if memory > (free := backend.free_memory()):
            raise StoreError(
                f"One view of {work.task.name} takes {decimal(memory)} of memory, and the "
                f"{backend.name} backend has {decimal(free)} free. Choose one layer with "
                "--layers, a smaller --train-size, or another --backend."
            )
    if (words := max((unit.beside for unit in work.units), default=0)) > machine.free_memory():
        raise StoreError(
            f"The words of one view of {work.task.name} take {decimal(words)}, which is more than "
            "the host has free. Choose one layer with --layers, or a smaller --train-size."
        )
