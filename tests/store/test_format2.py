"""format2.zarr is a store of format 2, with one generated segment. Never write it again."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal
from support import stores

import morphstore
from morphstore.store.root import Store

ROOT = Path(__file__).with_name("format2.zarr")


def test_it_verifies_and_gives_its_rows_to_morphstore_and_to_zarr():
    assert morphstore.store_verify(ROOT)["status"].tolist() == ["ok"] * 3
    keys, rows = stores.generated(2)
    assert_array_equal(stores.get(Store(ROOT), keys).values, np.float16(rows))
    assert stores.walked(ROOT) == stores.segments(ROOT) != []
