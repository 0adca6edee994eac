"""A sweep on a GPU, from the words to the ledger, gives what the CPU's does."""

import pytest
from support.gpu import EACH_GPU

import morphstore


@pytest.mark.covering
@pytest.mark.parametrize("flags", [{}, {"layers": 1, "head": "linear", "storage": "int8"}])
@pytest.mark.parametrize("extract", ["keep", "stream"])
@pytest.mark.parametrize("card", EACH_GPU)
def test_several_tasks_and_views(three, quick, card, extract, flags, request):
    if card == "simulated":
        request.getfixturevalue("gpu")
    flags = quick | flags | {"perturb": "none,targ", "seeds": 1, "max_epochs": 2}
    cuda = morphstore.sweep(three, **flags, extract=extract, store="cuda.zarr")
    cpu = morphstore.sweep(three, **flags, device="cpu", store="cpu.zarr")
    assert (set(cuda["backend"]), set(cpu["backend"])) == ({"cuda"}, {"cpu"})
    assert cuda["test_accuracy"].tolist() == pytest.approx(cpu["test_accuracy"].tolist(), abs=0.026)
