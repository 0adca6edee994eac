from pathlib import Path

import numpy as np
import pytest
import torch
import xarray
from support import stores

import morphstore
from morphstore.store.rows import TensorRows


def activations(store):
    (segment,) = Path(store).glob("features/*/*/*.zarr")
    group = xarray.open_zarr(segment, consolidated=False, chunks=None)
    return group["activations"].dtype, (group["activations"] * group.get("scale", 1)).to_numpy()


def test_int8_rows_are_within_half_a_step_and_take_half_the_space(task, quick):
    plans = [morphstore.extract(task, **quick, storage=s, store=s) for s in ("float16", "int8")]
    assert plans[0]["disk_bytes"][0] == 2 * plans[1]["disk_bytes"][0]
    (_, exact), (kind, rounded) = activations("float16"), activations("int8")
    assert kind == np.int8
    step = np.abs(exact).max(axis=2, keepdims=True) / 127
    assert (np.abs(rounded - exact) <= step / 2 + 2.0**-11 * 127 * step).all()


def test_zeros_and_huge_values_survive():
    rows = TensorRows.of(torch.tensor([[[0.0, 0.0], [1e30, -1e30]]]), "int8").on_host()
    assert rows.values.tolist() == [[[0, 0], [127, -127]]]
    assert rows.scales[0].tolist() == pytest.approx([1, 1e30 / 127])


@pytest.mark.parametrize("backend", ["cpu", "torch"])
def test_int8_has_rows_and_results_of_its_own_and_its_probes_export(task, thorough, backend):
    flags = thorough | {"backend": backend, "seeds": 1, "perturb": "keep:01000"}
    plain = morphstore.sweep(task, **flags)
    assert morphstore.sweep(task, **flags, storage="int8", dry_run=True)["probes_to_train"][0] == 1
    rounded = morphstore.sweep(task, **flags, storage="int8")
    assert min(rounded["test_accuracy"][0], plain["test_accuracy"][0]) > 0.9
    assert len(stores.segments()) == 2
    morphstore.predict(task, **flags, storage="int8", export="probe")
    answers = morphstore.predict("probe", input=task / "test.tsv")
    assert (answers["prediction"] == answers["label"]).mean() == rounded["test_accuracy"][0]


def test_a_report_says_that_rows_were_rounded(task, quick):
    morphstore.sweep(task, **quick, storage="int8")
    assert "rounded to int8" in morphstore.report(task, **quick, storage="int8").read_text()


@pytest.mark.parametrize("name", ["storage", "precision"])
def test_a_reader_names_the_flag_that_finds_results_in_int8(task, quick, name):
    flags = quick | {"precision": "auto"}
    morphstore.sweep(task, **flags | {name: "int8"})
    for verb in (morphstore.compare, morphstore.tables):
        with pytest.raises(morphstore.StoreError, match=f"that --{name} int8 reads") as refusal:
            verb(task, **flags)
        assert "nothing of the model" not in str(refusal.value)
