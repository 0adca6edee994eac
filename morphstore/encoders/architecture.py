"""What a model's configuration says of it: which way it reads, its shape, and how to build it."""

import re
from copy import deepcopy
from typing import Any, NamedTuple

import torch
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
# Trained with a mask token, though transformers does not list them as masked language models.
_ALSO_MASKED = ("led", "plbart", "prophetnet", "xlnet")
# The tasks of the models that may read text, in the order in which a model is best built.
_TASKS = (
    "IMAGE_TEXT_TO_TEXT",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "MASKED_LM",
    "CAUSAL_LM",
    "TOKEN_CLASSIFICATION",
    "TEXT_ENCODING",
)
_OTHER_HEAD = re.compile("Classification|QuestionAnswering|MultipleChoice")


class Architecture(NamedTuple):
    layers: int  # counting the embeddings
    dim: int
    masked: bool  # it is a masked language model's encoder, and so must have a mask token
    knows_mask: bool  # it was trained with one, if its tokenizer has one
    causal: bool
    uneven: bool  # its layers differ widely in scale


class Blocks(NamedTuple):
    total: int
    running: list[int]  # those that attend to an image are passed over when there is none


def blocks_of(config: Any) -> Blocks:
    text = text_config(config)
    halved = config.is_encoder_decoder or text.is_encoder_decoder
    total = (halved and getattr(text, "encoder_layers", None)) or text.num_hidden_layers
    idle = getattr(text, "cross_attention_layers", None) or ()
    return Blocks(total, [block for block in range(total) if block not in idle])


def rotations(config: Any) -> list[dict[str, Any]]:
    """The settings of its rotary embeddings: the whole model's, and each kind of layer's."""
    rope = getattr(config, "rope_parameters", None) or {}
    return [rope, *(own for own in rope.values() if isinstance(own, dict))]


def architecture_of(config: Any, name: str) -> Architecture:
    text = text_config(config)
    kinds = config.model_type, text.model_type
    tasks = {task for task in _TASKS for kind in kinds if kind in _classes(task)}
    if not tasks or not all(hasattr(text, size) for size in ("num_hidden_layers", "hidden_size")):
        raise not_for_text(config, name)
    one_way = getattr(text, "is_decoder", False) or getattr(text, "causal", False)
    knows_mask = ("MASKED_LM" in tasks or text.model_type in _ALSO_MASKED) and not one_way
    halved = config.is_encoder_decoder or text.is_encoder_decoder
    masked = knows_mask and "MASKED_LM" in tasks and "SEQ_TO_SEQ_CAUSAL_LM" not in tasks
    generates = bool(tasks & {"CAUSAL_LM", "IMAGE_TEXT_TO_TEXT"})
    causal = not (knows_mask or halved) and _is_causal(config, generates)
    layers = 1 + len(blocks_of(config).running)
    uneven = not masked or text.model_type in _RAW_RESIDUALS
    return Architecture(layers, text.hidden_size, masked, knows_mask, causal, uneven)


def not_for_text(config: Any, name: str) -> ModelError:
    return ModelError(
        f"--model: {name} is a {config.model_type} model, which is not a masked, causal or "
        "encoder-decoder model of text. Choose one such as BERT, GPT-2 or T5, or wrap it as your "
        "own encoder."
    )


def text_config(config: Any) -> Any:
    """Of the part that reads text, in a model of several parts."""
    parts = (getattr(config, part, None) for part in ("encoder", "text_config"))
    inner = next((p for p in parts if isinstance(p, transformers.PreTrainedConfig)), None)
    return text_config(inner) if inner else config


def network_classes(config: Any) -> list[Any]:
    """The smallest first. A checkpoint's names may fit only the one that has its head."""
    kind = config.model_type
    # T5's encoder has a class of its own, which spares loading the decoder.
    alone = kind in _classes("SEQ_TO_SEQ_CAUSAL_LM") and not (
        config.sub_configs and config.is_encoder_decoder
    )
    lists = [_classes("TEXT_ENCODING") if alone else {}, auto.MODEL_MAPPING_NAMES]
    bare = next((names[kind] for names in lists if kind in names), None)
    headed = next((_classes(task)[kind] for task in _TASKS if kind in _classes(task)), None)
    names = dict.fromkeys(filter(None, (bare[0] if isinstance(bare, tuple) else bare, headed)))
    return [getattr(transformers, name) for name in names]


def head_class(config: Any, causal: bool, name: str) -> Any:
    """The network with the head that predicts tokens."""
    tasks = ("IMAGE_TEXT_TO_TEXT", "CAUSAL_LM") if causal else ("MASKED_LM",)
    found = [
        _classes(task)[kind] for task in tasks if (kind := config.model_type) in _classes(task)
    ]
    if not found or config.is_encoder_decoder:
        raise ModelError(
            f"--model: {name} is a {config.model_type} model, which is neither a causal nor a "
            "masked language model. Judge with one such as GPT-2 or BERT."
        )
    # Its head may share the embeddings, and then no weight is missing.
    if other := next(filter(_OTHER_HEAD.search, config.architectures or ()), None):
        raise no_head(name, f"it was saved as {other}")
    return getattr(transformers, found[0])


def no_head(name: str, cause: str) -> ModelError:
    return ModelError(
        f"--model: {name} has no language-model head ({cause}), so it gives no probabilities. "
        "Give the checkpoint that it was made from, or save it with its head."
    )


def skeleton(config: Any) -> Any:
    """The network with no values, which takes no memory."""
    with torch.device("meta"):
        return network_classes(config)[0](deepcopy(config))


def text_half(network: Any) -> Any:
    """The part that reads text and nothing else, with no head and no decoder."""
    config = network.config
    if config.is_encoder_decoder and (encoder := network.get_encoder()) is not network:
        if isinstance(encoder, transformers.PreTrainedModel):
            return text_half(encoder)
        encoder.config = config
        return encoder
    kind = type(text_config(config))
    whole = type(config) is not kind or network.get_output_embeddings() is not None
    for part in list(network.modules())[1:] if whole or not _runs(network) else ():
        if isinstance(part, transformers.PreTrainedModel) and type(part.config) is kind:
            return text_half(part)
    config.use_cache = False
    return network


def _runs(network: Any) -> bool:
    return type(network).forward is not torch.nn.Module.forward


def _classes(task: str) -> dict[str, Any]:
    return dict(getattr(auto, f"MODEL_FOR_{task}_MAPPING_NAMES"))


def _is_causal(config: Any, generates: bool) -> bool:
    """A decoder may have been turned into an encoder. Loading checks the answer on a sample."""
    text = text_config(config)
    if getattr(text, "is_causal", True) is False:
        return False
    parts = text_half(skeleton(config)).modules()
    own = (part for part in parts if type(getattr(part, "config", text)) is type(text))
    said = [part.is_causal for part in own if hasattr(part, "is_causal")]
    return any(said) if said else generates
