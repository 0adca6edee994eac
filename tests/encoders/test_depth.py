"""A model that stops at a layer gives the whole model's rows, and holds nothing above it."""

import gc
import shutil
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose
from support import models, zoo
from support.encoding import encode, encoder_of
from support.suite import FULL

import morphstore
from morphstore import ModelError
from morphstore.encoders import checkpoint
from morphstore.encoders.requests import Request
from morphstore.run.rows.extraction import Extractor
from morphstore.store.root import Store

SENTENCES = [("we", "all", "go", "to", "Rome", "now"), ("so", "Rome")]
REQUESTS = [Request(words, words.index("Rome"), "mean") for words in SENTENCES]
# One shared block, a list for each part of a block, a list of settings for each block and a final
# norm, states that start late, and a bias that each block hands on.
KINDS = ["albert", "xlm", "gemma3_text", "rwkv", "mt5"]


def weights_in(encoder):
    return sum(weights.numel() for weights in encoder.whole.parameters())


def assert_stops(name, depths, **choices):
    whole = encoder_of(name, **choices)
    rows = encode(whole, REQUESTS)
    for depth in depths:
        part = encoder_of(name, depth=depth, **choices)
        assert part.depth == depth
        for own in (part, whole):
            assert_allclose(encode(own, REQUESTS, depth), rows[:, :depth], rtol=1e-4, atol=1e-5)
    return whole, part


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", zoo.kinds() if FULL else KINDS)
def test_low_layers_are_those_of_the_whole_model(kind):
    try:
        folder = zoo.save(zoo.build(kind), Path("m"))
        count = encoder_of(folder, language="de").depth
    except Exception:
        if kind in KINDS:
            raise
        pytest.skip("not built, or refused")
    whole, part = assert_stops(folder, [count - 1, 1] if FULL else [3], language="de")
    assert weights_in(part) < weights_in(whole) or kind == "albert"


@pytest.mark.parametrize("kind", ["", "random:", "random-layers:"])
def test_a_blocks_scale_and_draws_still_go_by_the_whole_depth(kind):
    zoo.save(zoo.build("gpt2", scale_attn_by_inverse_layer_idx=True), Path("m"))
    assert_stops(f"{kind}m", [1, 3])


@pytest.mark.filterwarnings("ignore")
def test_an_adapter_changes_the_blocks_that_are_held(bert):
    models.save_adapter(bert, shutil.copytree(bert, "m"))
    assert_stops("m", [2])


@pytest.mark.parametrize("save", [models.save_bert, models.save_llama])
def test_int8_gives_the_same_bits_at_any_depth(save):
    folder = save(Path("m"))
    whole, part = (encode(encoder_of(folder, "int8", depth=n), REQUESTS) for n in (None, 2))
    assert np.array_equal(part, whole[:, :2])


def test_a_shallow_encoder_leaves_no_weights_for_the_collector_to_free(bert):
    gc.disable()
    try:
        block = weakref.ref(encoder_of(bert, depth=2).whole.encoder.layer[0])
        assert block() is None
    finally:
        gc.enable()


def test_upper_weights_are_never_read_and_upper_blocks_never_run():
    folder = zoo.save(zoo.build("bloom"), Path("m"))
    whole = encoder_of(folder)
    network = checkpoint.load_network(whole._model, False, 3)
    assert [next(block.parameters()).is_meta for block in network.h] == [False, False, True, True]

    ran = []
    for number, block in enumerate(whole.whole.h):
        block.mlp.register_forward_hook(lambda *_, number=number: ran.append(number))
    encode(whole, REQUESTS, 3)
    assert set(ran) == {0, 1}


def test_a_model_whose_layers_need_the_blocks_above_is_held_whole(monkeypatch):
    folder = zoo.save(zoo.build("bloom"), Path("m"))
    rows, forward = encode(encoder_of(folder), REQUESTS), transformers.BloomModel.forward

    def looking_up(*given, **named):
        output = forward(*given, **named)
        output.hidden_states = [s + 0 * output.hidden_states[-1] for s in output.hidden_states]
        return output

    monkeypatch.setattr(transformers.BloomModel, "forward", looking_up)
    encoder = encoder_of(folder, depth=2)
    assert encoder.depth == rows.shape[1]
    assert np.array_equal(encode(encoder, REQUESTS, 2), rows[:, :2])


@pytest.mark.parametrize(("blocks", "cause"), [(5, "lacks 12 of"), (3, "12 weights with no place")])
def test_a_checkpoint_of_another_depth_is_refused_as_the_whole_is(blocks, cause):
    models.configure(zoo.save(zoo.build("bloom"), Path("m")), n_layer=blocks)
    with pytest.raises(ModelError, match=cause):
        encoder_of("m", depth=2)


@pytest.fixture
def loads(monkeypatch):
    """The depth of each."""
    depths, load = [], checkpoint.load_network
    monkeypatch.setattr(checkpoint, "load_network", lambda *a: depths.append(a[-1]) or load(*a))
    return depths


@pytest.mark.parametrize(
    ("flags", "depth"),
    [({"keep_layers": "0,1"}, 2), ({"layers": "0,1", "extract": "stream"}, 2), ({"layers": 1}, 3)],
)
def test_a_sweep_loads_once_and_no_more_than_it_stores_or_reads(three, quick, loads, flags, depth):
    morphstore.sweep(three, **quick, **flags)
    assert loads == [depth]


@pytest.mark.parametrize("save", [models.save_bert, models.save_gpt2])
def test_without_onednn_a_model_is_loaded_once(save, loads, monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", None)
    assert encoder_of(save(Path("m"))).fast
    assert loads == [models.LAYERS]


def test_a_probe_on_a_low_layer_predicts_with_no_more(task, quick, loads):
    morphstore.predict(task, export="probe", layers=1, **quick)
    loads.clear()
    morphstore.predict("probe", input=["by bus"])
    assert loads == [2]


def test_a_deeper_request_loads_again_and_a_shallower_one_does_not(bert, loads):
    whole = encoder_of(bert)
    extractor = Extractor(Store(Path("other.zarr")), "cpu", None)
    for layer in (1, 0, 2, 1):
        rows = encode(extractor._encoder(whole._model, [layer]), REQUESTS, layer + 1)
        assert_allclose(rows, encode(whole, REQUESTS)[:, : layer + 1], atol=1e-5)
    assert loads == [3, 2, 3]
