import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import models, zoo
from support.encoding import encode, encoder_of
from support.suite import FULL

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


@pytest.mark.parametrize("kind", ["gemma", "t5", "modernbert", *(["gpt2", "mamba"] * FULL)])
def test_each_weight_is_drawn_as_the_architecture_draws_it(kind):
    folder = zoo.save(zoo.build(kind), "m")
    own, again = (encoder_of(f"random:{folder}", plain=True).forward.network for _ in range(2))
    torch.manual_seed(0)
    theirs = dict(type(own)(own.config).named_parameters())
    for (name, weights), twin in zip(own.named_parameters(), again.parameters(), strict=True):
        assert torch.equal(weights, twin)
        wanted = theirs[name].detach()
        # Five standard errors of a difference, and nothing for a constant.
        allowed = 5 * wanted.std() * (2 / wanted.numel()) ** 0.5
        assert abs(weights.mean() - wanted.mean()) <= allowed, name
        assert abs(weights.std() - wanted.std()) <= allowed, name


def test_random_layers_keep_all_that_makes_alberts_embeddings():
    folder = zoo.save(zoo.build("albert", embedding_size=16), "m")
    real, layers = (rows(f"{kind}{folder}") for kind in ("", "random-layers:"))
    assert (real == layers).all(axis=1).tolist() == [True, *[False] * 4]
