"""Changing one layer's vectors while a model runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from morphstore.behaviour.sites import Site, sites_of
from morphstore.encoders.forward import Encoder
from morphstore.errors import ModelError
from morphstore.transfers import upload


class Edit(NamedTuple):
    """`change` maps (tokens, dim) in float32. The special tokens round a sentence keep theirs."""

    layer: int  # as a row's layers are numbered: 0 is the embeddings
    change: Callable[[Tensor], Tensor]


@contextmanager
def editing(encoder: Encoder, edit: Edit, sample: Tensor, name: str) -> Iterator[None]:
    """`sample` has the ids of one sentence, as (1, tokens)."""
    aligner, fast = encoder.aligner, encoder.fast
    frame = upload(np.array(aligner.prefix + aligner.suffix, np.int64), sample.device)

    def changed(ids: Tensor, vectors: Tensor) -> Tensor:
        flat = vectors.reshape(-1, vectors.shape[-1]).to(torch.float32, copy=True)
        new = edit.change(flat).to(vectors.dtype)
        return torch.where(torch.isin(ids, frame)[..., None], vectors, new.view(vectors.shape))

    if fast:
        fast.edits[edit.layer] = changed
        try:
            yield
        finally:
            fast.edits.clear()
    else:
        with _in_plain_pass(encoder, edit.layer, changed, sample, name):
            yield


@contextmanager
def _in_plain_pass(
    encoder: Encoder,
    layer: int,
    changed: Callable[[Tensor, Tensor], Tensor],
    sample: Tensor,
    name: str,
) -> Iterator[None]:
    """The first site that changes the layer is where it is made, so all that reads it follows.

    An earlier one only looks at the vectors, as rotary embeddings do.
    """
    network = encoder.layers.network
    ids: Tensor | None = None  # the head runs the network on a filler, perhaps by another door
    refusal = ModelError(f"--layers: layer {layer} of {name} cannot be edited. Choose another.")

    def vectors() -> Tensor:
        return encoder.layers(sample, torch.ones_like(sample))[layer]

    def changes_layer(site: Site) -> bool:
        with site.replacing(network, torch.neg):
            return torch.equal(vectors(), -intact)

    def note(_: Any, __: Any, named: dict[str, Any]) -> None:
        nonlocal ids
        ids = named.get("input_ids")

    def edited(given: Tensor) -> Tensor:
        if ids is not None and given.shape[:-1] != ids.shape:  # Longformer adds padding of its own
            raise refusal
        return given if ids is None else changed(ids, given)

    intact = vectors()
    if not (site := next(filter(changes_layer, sites_of(intact, network, vectors)), None)):
        raise refusal
    with (
        network.register_forward_pre_hook(note, with_kwargs=True),
        network.register_forward_hook(lambda *_: note(None, None, {})),
        site.replacing(network, edited),
    ):
        yield
