"""Bringing a model's network to its device, with no more weights than its wanted layers need."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch

from morphstore import machine
from morphstore.encoders import blocks, checkpoint
from morphstore.encoders.architecture import text_half
from morphstore.encoders.identity import Model
from morphstore.encoders.languages import tell
from morphstore.encoders.layers import Layers
from morphstore.encoders.randomisation import randomise
from morphstore.encoders.tokenizer import check_belongs


def load_layers(
    model: Model,
    tokenizer: Any,
    head: bool,
    depth: int | None,
    device: torch.device,
    running: Callable[[], AbstractContextManager[None]],
) -> tuple[Any, Layers]:
    """What is held, which has a head only if asked, and at least the first `depth` of its layers.

    A network that cannot stop there is loaded again, with all of them.
    """
    count = model.encoder.layers
    depth = depth or count
    whole = checkpoint.load_network(model, head)
    network = text_half(whole)
    check_belongs(tokenizer, network, model.source)
    told = tell(model.language, network, tokenizer)
    corrected = not model.traits or model.traits.basis != "as exported"
    layers = Layers(network, told, count, depth, corrected)
    if settings := model.encoder.identity["randomisation"]:
        with running():
            randomise(whole, layers, settings)
    for module in blocks.spare_modules(network, depth):
        blocks.hollow(module)
    whole = whole if head else network
    with machine.DeviceMemory(model.source.name):
        whole.to(device).requires_grad_(False)
    with running():
        if layers.stops_at(depth):
            return whole, layers
    del whole, network, layers
    return load_layers(model, tokenizer, head, None, device, running)
