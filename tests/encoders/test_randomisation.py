import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import models
from support.encoding import encode, encoder_of

import morphstore
from morphstore.encoders.requests import Request

REQUESTS = [Request(("we", "go", "to", "Rome"), 3, "last")]


def rows(name):
    return encode(encoder_of(name), REQUESTS)[0]


@pytest.mark.parametrize("save", [models.save_bert, models.save_distilbert, models.save_xlm])
def test_random_layers_keep_the_embeddings_and_random_keeps_nothing(save):
    folder = save(Path("m"))
    real, layers, whole = (rows(f"{kind}{folder}") for kind in ("", "random-layers:", "random:"))
    assert (real == layers).all(axis=1).tolist() == [True, False, False]
    assert not (real == whole).all(axis=1).any()


def test_weights_depend_on_the_seed_alone_and_leave_torchs_generator_alone(bert):
    torch.manual_seed(1)
    state, first = torch.get_rng_state(), rows(f"random:{bert}")
    assert torch.equal(state, torch.get_rng_state())
    assert np.array_equal(first, rows(f"random:0:{models.save_bert(Path('other'), seed=5)}"))
    assert not np.array_equal(first, rows(f"random:1:{bert}"))


def test_weights_are_as_before_pretraining_and_never_change(bert):
    network = encoder_of(f"random:{bert}", plain=True).forward.network
    table, norm = network.embeddings.word_embeddings.weight, network.embeddings.LayerNorm
    # Four standard errors of the mean and of the deviation.
    assert abs(table.mean()) < 4 * 0.3 / table.numel() ** 0.5
    assert abs(table.std() - 0.3) < 4 * 0.3 / (2 * table.numel()) ** 0.5
    assert (norm.weight == 1).all()
    assert (norm.bias == 0).all()
    assert table[0, :3].tolist() == pytest.approx([-0.21663526, 0.09191126, -0.36220592])


def test_a_fully_random_model_needs_no_weights(bert):
    shutil.copytree(bert, "m", ignore=shutil.ignore_patterns("*.safetensors"))
    assert np.array_equal(rows("random:m"), rows(f"random:{bert}"))


def test_each_kind_and_seed_has_rows_of_its_own(task, quick, bert):
    names = [f"{kind}{bert}" for kind in ("", "random:", "random:1:", "random-layers:")]
    morphstore.sweep(task, **quick | {"model": names})
    held = morphstore.store_ls()
    assert sorted(held.loc[held["kind"] == "features", "name"]) == sorted(names)
