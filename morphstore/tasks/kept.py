"""What a store keeps about a task beside its examples. It may change, so the newest copy counts."""

import time

import pyarrow as pa

from morphstore.store.statistics import Statistics


def newest(digest: str, key: str, statistics: Statistics) -> pa.Table | None:
    table = max(statistics.tables(digest, key), key=_created, default=None)
    return None if table is None else table.drop_columns("created")


def keep(digest: str, key: str, table: pa.Table, statistics: Statistics) -> bool:
    """Unless the newest copy equals it. Returns whether it was written.

    Earlier copies go, so that no export has a column that the user has since dropped.
    """
    last = max(statistics.tables(digest, key), key=_created, default=None)
    if last is not None and last.drop_columns("created").equals(table):
        return False
    # The last copy may come from a machine whose clock is ahead.
    created = time.time() if last is None else max(time.time(), _created(last) + 1e-3)
    statistics.replace(digest, key, table.append_column("created", pa.repeat(created, len(table))))
    return True


def _created(table: pa.Table) -> float:
    return float(table["created"][0].as_py())
