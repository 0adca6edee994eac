"""Bringing a model's network to its device, with no more weights than its wanted layers need."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import torch

from morphstore import machine
from morphstore.encoders import blocks, checkpoint, int8
from morphstore.encoders.architecture import text_half
from morphstore.encoders.identity import Model
from morphstore.encoders.languages import tell
from morphstore.encoders.layers import Layers
from morphstore.encoders.randomisation import randomise
from morphstore.encoders.tokenizer import check_belongs
from morphstore.errors import ModelError
from morphstore.progress import log


def load_layers(
    model: Model,
    tokenizer: Any,
    head: bool,
    depth: int | None,
    device: torch.device,
    running: Callable[[], AbstractContextManager[None]],
) -> tuple[Any, Layers]:
    """What is held, which has a head only if asked, and at least the first `depth` of its layers.

    A network that cannot do without the rest is loaded whole, and that decides what is at fault.
    """

    def load(depth: int) -> tuple[Any, Layers] | None:
        with int8.exactly(model):  # rotary frequencies are computed, and adapters merged
            whole = checkpoint.load_network(model, head, depth)
        network = text_half(whole)
        check_belongs(tokenizer, network, model.source)
        told = tell(model.language, network, tokenizer)
        corrected = not model.traits or model.traits.basis != "as exported"
        layers = Layers(network, told, model.encoder.layers, depth, corrected)
        if settings := model.encoder.identity["randomisation"]:
            with running():
                randomise(whole, layers, settings)
        for module in blocks.spare_modules(network, depth):
            blocks.hollow(module)
        whole = whole if head else network
        with machine.DeviceMemory(model.source.name):
            whole.to(device).requires_grad_(False)
        with running():
            if int8.is_int8(model):
                int8.quantise(model, layers)
            return (whole, layers) if layers.stops_at(depth) else None

    int8.check_device(model, device)
    count = model.encoder.layers
    depth = depth or count
    if depth < count:
        with suppress(ModelError):
            if loaded := load(depth):
                return loaded
    loaded = load(count)
    assert loaded
    if depth < count:
        log.info(f"{model.source.name} cannot stop at layer {depth - 1}, so all of it is loaded.")
    return loaded
