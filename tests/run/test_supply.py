"""Units that are read ahead take over the memory of those that have finished."""

import pytest
from support import models
from support.tasks import ROWS

import morphstore
from morphstore.probes import host
from morphstore.run import plan


@pytest.mark.parametrize("layers", [["mix", "mix"], ["0", "mix"], ["mix", "0"]])
def test_reused_memory_changes_no_result(task, quick, monkeypatch, tmp_path, layers):
    """The second grid's units are as large as the first's, or larger, or smaller."""
    study = tmp_path / "study.toml"
    grids = zip(layers, ["none,targ,l1,r1", "l2,r2,b1,b2"], strict=True)
    study.write_text(
        f'tasks = "{task}"\n'
        + "".join(f'[[grid]]\nlayers = "{own}"\nperturb = "{views}"\n' for own, views in grids)
    )
    morphstore.extract(study, **quick | {"store": "rows.zarr"})
    whole = morphstore.sweep(study, **quick | {"store": "whole.zarr", "base": "rows.zarr"})

    sizes, allocate = [], host.aligned_bytes
    monkeypatch.setattr(host, "aligned_bytes", lambda size: sizes.append(size) or allocate(size))
    monkeypatch.setattr(plan, "_UNIT_BYTES_PER_WORKER", 1)
    assert morphstore.sweep(study, **quick | {"base": "rows.zarr"}).equals(whole)
    view = ROWS * models.LAYERS * models.DIM * 2
    assert max(sizes) >= view
    assert len(list(filter(None, sizes))) <= (3 if layers[0] == layers[1] else 6)
