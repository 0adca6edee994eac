"""What a model's configuration says of it: which way it reads, its shape, and how to load it."""

from typing import Any, NamedTuple

import transformers
from transformers.models.auto import modeling_auto as auto

from morphstore.errors import ModelError

# Masked models that, like decoders and T5, normalise what enters a layer and not what leaves it.
_RAW_RESIDUALS = (
    "esm",
    "eurobert",
    "megatron-bert",
    "modernbert",
    "roberta-prelayernorm",
    "xlm-roberta-xl",
)


class Architecture(NamedTuple):
    layers: int  # counting the embeddings
    dim: int
    masked: bool  # it is a masked language model's encoder, and so has a mask token
    causal: bool
    uneven: bool  # its layers differ widely in scale


def architecture_of(config: Any, name: str) -> Architecture:
    kind = config.model_type
    seq2seq = kind in auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
    one_way = getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    masked = kind in auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not (seq2seq or one_way)
    causal = kind in auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not (seq2seq or masked)
    shape = [getattr(config, field, None) for field in ("num_hidden_layers", "hidden_size")]
    reads_sound = kind in auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES
    if not (masked or causal or seq2seq) or None in shape or reads_sound:
        raise ModelError(
            f"--model: {name} is a {kind} model, which is not a masked, causal or encoder-decoder "
            "model of text. Choose one such as BERT, GPT-2 or T5, or wrap it as your own encoder."
        )
    layers, dim = config.num_hidden_layers + 1, config.hidden_size
    return Architecture(layers, dim, masked, causal, not masked or kind in _RAW_RESIDUALS)


def loader_of(config: Any) -> Any:
    """T5's encoder has a class of its own, which spares loading the decoder."""
    kind = config.model_type
    alone = kind in auto.MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES
    if alone and kind in auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES:
        return transformers.AutoModelForTextEncoding
    return transformers.AutoModel


def encoder_of(network: Any) -> Any:
    network.config.use_cache = False
    return network.get_encoder() if network.config.is_encoder_decoder else network
