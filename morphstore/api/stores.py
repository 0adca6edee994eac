"""The verbs that look after a store."""

from dataclasses import fields

import pandas as pd

from morphstore.errors import InputError, StoreError
from morphstore.store import upkeep
from morphstore.store.root import Store
from morphstore.study.loading import Location
from morphstore.study.settings import store_path


def store_ls(store: Location | None = None) -> pd.DataFrame:
    """Return a row for each encoder's features and for each task's results."""
    holdings = map(vars, upkeep.holdings(existing_store(store)))
    return pd.DataFrame(holdings, columns=[field.name for field in fields(upkeep.Holding)])


def store_verify(store: Location | None = None, *, repair: bool = False) -> pd.DataFrame:
    """Check every checksum, and return a row for each record with its `status`.

    With `repair`, move what is damaged into the store's damaged/ folder, so that the next sweep
    computes just that again.
    """
    checks = map(vars, upkeep.verify(existing_store(store), repair))
    return pd.DataFrame(checks, columns=[field.name for field in fields(upkeep.Check)])


def store_at(location: Location | None) -> Store:
    try:
        return Store(store_path(location))
    except ValueError as error:
        raise InputError(f"--store: {error}.") from error


def existing_store(location: Location | None) -> Store:
    store = store_at(location)
    if not store.exists:
        raise StoreError(f"--store: there is no store at {store.root}. Check the path.")
    return store
