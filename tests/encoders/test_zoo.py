"""Every architecture gives the rows of a plain forward pass, or is refused with a true reason.

With MORPHSTORE_TEST_FULL=1 that is all that transformers has. One that passes is right, one that
is marked xfail was refused, and one that is skipped could not be built small.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from support import zoo
from support.encoding import encode, encoder_of
from support.suite import FULL

from morphstore import ModelError
from morphstore.encoders.requests import Request

RIGHT = [
    *("albert", "deberta-v2", "electra", "mobilebert", "xlnet", "xmod", "fnet", "mpnet"),
    *("bloom", "gpt_neox", "opt", "phi3", "qwen3_moe", "gemma3", "qwen3_5", "llama4_text"),
    *("mamba", "mamba2", "rwkv", "recurrent_gemma", "mt5", "m2m_100", "t5gemma"),
]
REFUSED = ["funnel", "whisper"]
SENTENCES = [("we", "all", "go", "to", "Rome", "now"), ("Rome",), ("so", "Rome", ",", "far")]
REQUESTS = [Request(w, w.index("Rome"), p) for w in SENTENCES for p in ("first", "last", "mean")]


def states(network, ids):
    """Of the model that was saved, never loaded, and with its head where that can run."""
    if network.config.is_encoder_decoder:
        network = network.get_encoder()
    inputs = {"input_ids": torch.tensor([ids]), "output_hidden_states": True}
    inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
    with torch.no_grad():
        with suppress(Exception):
            return list(network(**inputs).hidden_states)
        return list(network.get_decoder()(**inputs).hidden_states)  # the whole needs an image


def depends(network, layer, changed, read):
    ids = list(range(10, 22))
    one, other = (
        states(network, own)[layer][0, read]
        for own in (ids, [*ids[:changed], 99, *ids[changed + 1 :]])
    )
    return (one - other).norm() > 1e-5 * one.norm()


def is_causal(network):
    return depends(network, -1, 7, 10) and not depends(network, -1, 11, slice(8, 11))


def by_plain_pass(network):
    tokenizer = zoo.tokenizer()
    # CLIP is causal only inside, and takes its first token from its own tokenizer.
    starts = is_causal(network) and network.config.model_type != "clip_text_model"
    lead = [tokenizer.bos_token_id] if starts else []
    late = depends(network, 0, 7, 10)  # what transformers gives first has seen earlier tokens
    for words in SENTENCES:
        ids, before, through = (
            lead + tokenizer.encode("".join(f" {word}" for word in words[:n]))
            for n in (None, words.index("Rome"), words.index("Rome") + 1)
        )
        layers = states(network, ids)
        if late:
            layers = [network.get_input_embeddings()(torch.tensor([ids])), *layers[:-2], layers[-1]]
        pieces = torch.stack(layers).detach()[:, 0, len(before) : len(through)].numpy()
        yield from (pieces[:, 0], pieces[:, -1], pieces.mean(1))


def is_true(reason, network):
    try:
        layers = states(network, list(range(10, 100)))
    except Exception:
        return "failed to run" in reason or "model of text" in reason
    config = network.config.get_text_config()
    if "do not each give one vector" in reason:
        return any(getattr(layer, "shape", None) != (1, 90, config.hidden_size) for layer in layers)
    if "not one for each of its layers" in reason:
        return len(layers) != config.num_hidden_layers + 1
    if "see those after them" in reason:
        return not all(map(is_causal, (network, network.get_decoder().base_model)))
    if "of its weights" in reason:  # transformers cannot read back what it wrote
        return type(network).from_pretrained("m", output_loading_info=True)[1]["missing_keys"]
    whole = transformers.MODEL_MAPPING[type(network.config)]
    return "model of text" in reason and whole.main_input_name != "input_ids"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", zoo.kinds() if FULL else RIGHT + REFUSED)
def test_right_or_refused_with_a_true_reason(kind):
    try:
        network = zoo.build(kind)
        folder = zoo.save(network, Path("m"))
    except Exception as error:
        if kind in RIGHT + REFUSED:
            raise
        pytest.skip(f"not built: {type(error).__name__}")
    try:
        rows, reason = encode(encoder_of(folder, language="de"), REQUESTS), None
    except ModelError as error:
        reason = str(error)
    if reason:
        assert kind not in RIGHT, reason
        assert is_true(reason, network), reason
        pytest.xfail(reason)
    wanted = np.array(list(by_plain_pass(network)))
    assert rows.shape == wanted.shape
    assert (np.linalg.norm(rows - wanted, axis=2) <= 1e-4 * np.linalg.norm(wanted, axis=2)).all()
