"""Loading a model's weights, and proving that they are those of the checkpoint and no others."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch.nn import Module, ModuleList

from morphstore.encoders import adapters, blocks
from morphstore.encoders.architecture import (
    head_class,
    network_classes,
    no_head,
    not_for_text,
    rotations,
    text_half,
)
from morphstore.encoders.files import load_config, loading
from morphstore.encoders.identity import INT8, PRECISIONS, Model
from morphstore.encoders.sources import Source
from morphstore.errors import ModelError

# int8 is made from float32, once that is loaded.
_DTYPES = {name: getattr(torch, name) for name in PRECISIONS} | {INT8: torch.float32}
# For a model with relative positions whose tokenizer states no limit.
_DEFAULT_LIMIT = 512
# What published checkpoints hold and no layer has a use for: constants that older code saved, and
# tables that it made whether or not they were used. Multimodal models have a head further in.
_LEFTOVER = re.compile(
    r".*(_ids|masked_bias|inv_freq|causal_mask|(attn|attention)\.bias|_float_tensor|version"
    r"|(embed_positions|position_embeddings)\.weights?|\._weight|embeddings_project\.\w+"
    r"|lm_head\.weight)"
)


def load_network(model: Model, head: bool, depth: int) -> Any:
    """The whole of it, on the CPU and in evaluation mode. A random one is yet to be filled.

    With `head`, it must have the weights that predict tokens too. The weights of the blocks above
    the first `depth` layers are not read, and have shapes but no values.
    """
    source, dtype = model.source, _DTYPES[model.precision]
    config = load_config(source)
    if model.kind == "random":
        with loading(source), torch.random.fork_rng([]):
            network = network_classes(config)[0]._from_config(config, dtype=dtype)
    else:
        strict = not (model.lenient or (model.traits and model.traits.basis == "as exported"))
        headed = head_class(config, model.encoder.causal, source.name) if head else None
        network = _pretrained(source.base or source, config, dtype, strict, headed, depth)
        if model.traits and model.traits.adapter:
            adapters.merge(network, source, head, blocks.spare_modules(text_half(network), depth))
        source.point_cache()
    if getattr(text_half(network), "main_input_name", "input_ids") != "input_ids":
        raise not_for_text(config, source.name)
    return network.eval()


def check_weights(source: Source) -> None:
    _pretrained(source, load_config(source), torch.bfloat16, strict=True)


def token_limit(network: Any, tokenizer: Any) -> int:
    """The longest input, special tokens included."""
    positions = max(0, getattr(network.config, "max_position_embeddings", None) or 0)
    positions = positions or _DEFAULT_LIMIT
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa's positions start after the padding's
    for own in rotations(network.config):
        # One longer input would change the rotation of every token in its batch.
        if own.get("rope_type") == "longrope":
            positions = min(positions, own.get("original_max_position_embeddings", positions))
    return int(min(positions, tokenizer.model_max_length))


def _pretrained(
    source: Source,
    config: Any,
    dtype: torch.dtype,
    strict: bool,
    headed: Any = None,
    depth: int | None = None,
) -> Any:
    """transformers fills missing weights with random ones, and drops those that it cannot place."""
    faults = []
    for network_class in [headed] if headed else network_classes(config):
        with (
            loading(source) as (name, options),
            adapters.hidden(source, name) as place,
            _sparing(network_class, depth) as (loader, unread),
        ):
            network, report = loader.from_pretrained(
                place,
                config=deepcopy(config),
                dtype=dtype,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                **options,
            )
        _account_for(network, unread, report)
        half = text_half(network)
        path = next(f"{n}.".lstrip(".") for n, part in network.named_modules() if part is half)
        missing = _within(path, report["missing_keys"])
        mismatched = [key for key, *_ in report["mismatched_keys"]]
        misshapen = _within(path, mismatched)
        unused = _unused(network, path, report["unexpected_keys"]) if strict else []
        if not (missing or misshapen or unused):
            lacking = [k for k in (*report["missing_keys"], *mismatched) if not k.startswith(path)]
            if headed and lacking:
                raise no_head(source.name, f"it lacks {min(lacking)}")
            return network
        if missing:
            faults.append(f"lacks {len(missing)} of its weights, such as {missing[0]}")
            del network, half
            continue
        cause = "of another shape than" if misshapen else "with no place in what"
        keys = misshapen or unused
        faults = [f"has {len(keys)} weights {cause} its config.json describes, such as {keys[0]}"]
        break
    raise ModelError(
        f"--model: {source.name} {faults[0]}. Check that config.json and the weights belong "
        "together."
    )


@contextmanager
def _sparing(network_class: Any, depth: int | None) -> Iterator[tuple[Any, list[Module]]]:
    """A class to load with, whose networks lack their spare blocks meanwhile; and those blocks.

    transformers builds a network with no values, and reads only the weights that have a place.
    """
    stacks: list[ModuleList] = []  # where each of them belongs
    unread: list[Module] = []

    def build(_: type, *given: Any, **named: Any) -> Any:
        network = network_class(*given, **named)
        for stack, needed in blocks.spare(text_half(network), depth) if depth else ():
            while len(stack) > needed:
                stacks.append(stack)
                unread.append(stack.pop(needed))
        return network

    own = {"__new__": build, "__module__": network_class.__module__}
    try:
        yield type(network_class.__name__, (network_class,), own), unread
    finally:
        for stack, block in zip(stacks, unread, strict=True):
            stack.append(block)
        stacks.clear()  # the class lives until it is collected, and must hold no weights so long


def _account_for(network: Any, unread: list[Module], report: dict[str, Any]) -> None:
    """The checkpoint must have each block that was not read, and those weights have their place."""
    prefix = f"{network.base_model_prefix}."
    for name in (name for name, module in network.named_modules() if module in unread):
        start, keys = f"{name.removeprefix(prefix)}.", report["unexpected_keys"]
        others = [key for key in keys if not key.removeprefix(prefix).startswith(start)]
        if len(others) == len(keys):
            report["missing_keys"] = [*report["missing_keys"], name]
        report["unexpected_keys"] = others


def _within(path: str, keys: list[str]) -> list[str]:
    """Those of the text half, but for a pooler, which comes after the last layer."""
    return sorted(k for k in keys if k.startswith(path) and not k.startswith(f"{path}pooler."))


def _unused(network: Any, path: str, keys: list[str]) -> list[str]:
    """A head lies outside the network's prefix and its parts. Its class may name other spares."""
    prefix, parts = f"{network.base_model_prefix}.", dict(network.named_children())
    classes = network_classes(network.config)
    spare = [pattern for c in classes for pattern in c._keys_to_ignore_on_load_unexpected or ()]
    unused = []
    for key in keys:
        if _LEFTOVER.fullmatch(key) or any(re.search(pattern, key) for pattern in spare):
            continue
        if key.partition(".")[0] in parts:
            unused.append(key)
        elif key.startswith(prefix):
            unused.append(key.removeprefix(prefix))
    return _within(path, unused)
