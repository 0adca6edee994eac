"""format2.zarr is a store of format 2, with one generated segment. format2.zip is an export, with
results, a label and a task's column, and format2.csv is what it gave. Never write them again."""

from pathlib import Path

import numpy as np
import pandas as pd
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


def test_its_export_gives_its_results_labels_and_columns():
    morphstore.store_import(ROOT.with_suffix(".zip"))
    morphstore.results(out="now.csv")
    then = pd.read_csv(ROOT.with_suffix(".csv"))
    pd.testing.assert_frame_equal(pd.read_csv("now.csv")[then.columns], then)
    assert morphstore.results("stored:cues", by="cue")["cue"].tolist() == ["by", "to"]
