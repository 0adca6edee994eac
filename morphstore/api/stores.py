"""The verbs that look after a store."""

from collections.abc import Iterable

import pandas as pd

from morphstore.errors import InputError, StoreError
from morphstore.progress import log
from morphstore.query.tables import dataclass_table
from morphstore.store import space, upkeep
from morphstore.store.root import Store
from morphstore.study.loading import Location, given_flags, validate
from morphstore.study.settings import store_path
from morphstore.tasks.stored import PREFIX
from morphstore.upkeep import pruning


def store_ls(store: Location | None = None, *, by_task: bool = False) -> pd.DataFrame:
    """Return a row for each model's vectors and for each task's results, with their bytes.

    With `by_task`, return a row for the vectors of each model and task, the largest first.
    """
    if by_task:
        shelves = pruning.Shelves(existing_store(store))
        return shelves.table(shelves.segments)
    return dataclass_table(space.Holding, space.holdings(existing_store(store)))


def store_prune(
    store: Location | None = None,
    *,
    model: Location | Iterable[Location] | None = None,
    task: str | Iterable[str] | None = None,
    older_than: str | None = None,
    max_size: str | None = None,
    dry_run: bool = False,
) -> pd.DataFrame:
    """Remove vectors, and never a result. Return a row for each model and task that lost some.

    A segment goes if it matches all of `model`, `task` and `older_than` (such as "30d") that are
    given. With `max_size` (such as "100GB"), the oldest of those go until the rest fit.
    """
    flags = {"model": model, "task": task, "older_than": older_than, "max_size": max_size}
    given = given_flags(flags)
    criteria = validate(pruning.Criteria, given)
    # An unset variable in a script must not widen the choice to everything.
    names = (text.removeprefix(PREFIX) for text in (*criteria.model, *criteria.task))
    blank = not all(name.strip("/ ") for name in names)
    if not given or blank or any(getattr(criteria, name) == () for name in given):
        raise InputError(
            "Say which rows to remove, with a value for --model, --task, --older-than or "
            "--max-size. For all of them, give --max-size 0."
        )
    shelves = pruning.Shelves(opened := existing_store(store))
    table = shelves.table(doomed := shelves.chosen(criteria))
    if not dry_run:
        space.remove(opened, doomed)
    if doomed and opened.files.medium.keeps_removed():
        log.warning(
            f"The bucket of {opened.files.name} keeps old versions, so pruning alone frees no "
            "space. Give it a lifecycle rule that expires noncurrent versions."
        )
    return table


def store_verify(store: Location | None = None, *, repair: bool = False) -> pd.DataFrame:
    """Check every checksum, and return a row for each record with its `status`.

    With `repair`, move what is damaged into the store's damaged/ folder, so that the next sweep
    computes just that again. That also brings an older store to this release's format.
    """
    return dataclass_table(upkeep.Check, upkeep.verify(existing_store(store), repair))


def store_at(location: Location | None) -> Store:
    try:
        return Store(store_path(location))
    except ValueError as error:
        raise InputError(f"--store: {error}.") from error


def existing_store(location: Location | None) -> Store:
    store = store_at(location)
    if not store.exists:
        raise StoreError(f"--store: there is no store at {store.files.name}. Check the path.")
    return store
