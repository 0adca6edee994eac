"""LoRA adapters, as peft saves them, merged into the weights of the model under them.

Each of an adapter's weights must find its place. peft itself passes over those that do not.
"""

import re
import tempfile
from collections import defaultdict
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from morphstore.encoders.architecture import text_half
from morphstore.encoders.files import find_file, loading, read_json
from morphstore.encoders.sources import ADAPTER, Source, named_base
from morphstore.errors import ModelError

_KEY = re.compile(
    r"(?:base_model\.model\.)?(?P<module>.+?)(?:\.base_layer)?"
    r"\.(?P<part>lora_(?:embedding_)?[AB]|lora_magnitude_vector|weight|bias)(?:\.weight)?"
)
# Other ways to start an adapter also change the base's weights, and that change is not saved.
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")
# With these, an adapter is more than a change to each matrix.
_VARIANTS = (
    "alora_invocation_tokens",
    "layer_replication",
    "lora_bias",
    "target_parameters",
    "trainable_token_indices",
    "use_qalora",
)
_MISFITS = (AttributeError, KeyError, RuntimeError, TypeError, ValueError, re.error)


def base_name(source: Source) -> str | None:
    """Of the model under an adapter, unless that lies in the same folder."""
    settings = read_json(source, ADAPTER)
    if not settings or (source.stamp and source.weight_files):
        return None
    return named_base(settings, source.name)


@contextmanager
def hidden(source: Source, place: str) -> Iterator[str]:
    """The model's place without its adapter, which transformers loads only if peft is installed."""
    if not source.stamp or not Path(place, ADAPTER).exists():
        yield place
        return
    with tempfile.TemporaryDirectory(prefix="morphstore-") as scratch:
        for path in Path(place).iterdir():
            if not path.name.startswith("adapter_"):
                Path(scratch, path.name).symlink_to(path)
        yield scratch


def merge(network: Any, source: Source, head: bool, spare: Container[Any]) -> None:
    """Into the layers but for their `spare` modules, and into the `head` if that is to be used."""
    settings = read_json(source, ADAPTER)
    if settings.get("peft_type") != "LORA":
        raise _refusal(source, f"is of the type {settings.get('peft_type')}, and not LoRA")
    if settings.get("init_lora_weights", True) not in _PLAIN_STARTS:
        raise _refusal(source, f"was started with {settings['init_lora_weights']}")
    if variants := [name for name in _VARIANTS if settings.get(name)]:
        raise _refusal(source, f"uses {variants[0]}")
    if source.base and find_file(source.base, ADAPTER):
        raise _refusal(source, f"is for {source.base.name}, which has an adapter of its own")
    modules, parts = dict(network.named_modules()), defaultdict[str, dict[str, Tensor]](dict)
    for key, values in _weights(source).items():
        if not (match := _KEY.fullmatch(key)):
            raise _refusal(source, f"has a weight of an unknown kind, {key}")
        parts[match["module"]][match["part"].replace("embedding_", "")] = values.float()
    read, merged = set((network if head else text_half(network)).modules()), 0
    for name, own in parts.items():
        module = _module(name, modules, network.base_model_prefix)
        # A head has no numbered layers, and a decoder may not have been loaded.
        if module is None and re.search(r"\.\d+\.", name) and not name.startswith("decoder."):
            raise _refusal(source, f"changes {name}, which the model does not have")
        merged += module in read
        if module in read and module not in spare:
            try:
                if _is_trained_apart(name, own, settings):
                    module.weight = torch.nn.Parameter(module.weight.detach().clone())
                _change(module, own, _alpha(name, settings), bool(settings.get("use_rslora")))
            except _MISFITS as error:
                raise _refusal(source, f"does not fit the model at {name}") from error
    if not merged:
        raise _refusal(source, "changes no weight of the model's layers")


def _weights(source: Source) -> dict[str, Tensor]:
    with loading(source):
        if path := find_file(source, "adapter_model.safetensors"):
            return load_file(path)
        if path := find_file(source, "adapter_model.bin"):
            return dict(torch.load(path, "cpu", weights_only=True))
    raise ModelError(
        f"--model: {source.name} has {ADAPTER} and no adapter_model.safetensors. Add the one, or "
        "remove the other."
    )


def _module(name: str, modules: dict[str, Any], prefix: str) -> Any:
    """The adapter was trained on the model with or without a head, which adds the prefix."""
    bare = name.removeprefix(f"{prefix}.")
    # Multimodal models once had the text half's head around it.
    spellings = (
        name,
        bare,
        f"{prefix}.{name}",
        bare.replace("language_model.model", "language_model"),
    )
    return next((modules[own] for own in spellings if own in modules), None)


def _is_trained_apart(name: str, parts: dict[str, Tensor], settings: dict[str, Any]) -> bool:
    """Embeddings may share their weights, as T5's do. peft trains each module's apart."""
    copied = any(name.endswith(own) for own in settings.get("modules_to_save") or ())
    return "lora_A" in parts or (copied and "weight" in parts)


def _alpha(name: str, settings: dict[str, Any]) -> float:
    patterns = (settings.get("alpha_pattern") or {}).items()
    own = (alpha for pattern, alpha in patterns if re.fullmatch(rf"(.*\.)?({pattern})", name))
    return float(next(own, settings.get("lora_alpha", 8)))


@torch.no_grad()
def _change(module: Any, parts: dict[str, Tensor], alpha: float, by_root: bool) -> None:
    """Whole weights replace the model's, and then the low-rank product is added."""
    for name in parts.keys() & {"weight", "bias"}:
        weights = getattr(module, name)
        grown = isinstance(module, torch.nn.Embedding)  # by tokens that came with the adapter
        weights.data = (parts[name] if grown else parts[name].view_as(weights)).to(weights.dtype)
    if parts.keys() <= {"weight", "bias"}:
        return
    down, up = parts["lora_A"], parts["lora_B"]
    # These two keep a row for each input, where a linear layer keeps one for each output.
    weights = module.weight.T if isinstance(module, Conv1D | torch.nn.Embedding) else module.weight
    scale = alpha / len(down) ** (0.5 if by_root else 1)
    changed = weights.float() + scale * up @ down
    if (lengths := parts.get("lora_magnitude_vector")) is not None:  # DoRA
        changed *= lengths.view(-1, 1) / changed.norm(dim=1, keepdim=True)
    weights.copy_(changed)


def _refusal(source: Source, cause: str) -> ModelError:
    return ModelError(
        f"--model: the adapter of {source.name} {cause}. Merge it into its base with peft's "
        "merge_and_unload, and give the folder that you save that in."
    )
