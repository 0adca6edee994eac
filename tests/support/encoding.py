"""Rows straight from an encoder."""

from collections import namedtuple

import torch
from numpy.testing import assert_allclose

from morphstore.encoders.forward import Encoder
from morphstore.encoders.identity import Choices
from morphstore.encoders.names import parse_name
from morphstore.encoders.requests import Request, Requests
from morphstore.encoders.resolution import fastest_here, find_model
from morphstore.store.root import Store
from support import stores

Aligned = namedtuple("Aligned", "ids position length")


def resolve_model(name, precision, device, catalog, language=None):
    """With every other choice at its default."""
    found = find_model(name, choices := Choices(precision), catalog)
    choices = found.told(choices, language)
    return found.recorded(choices, catalog) or found.new(
        choices, catalog, lambda: fastest_here(device)
    )


def encoder_of(name, precision="float32", plain=False, language=None, device="cpu", depth=None):
    catalog = Store(stores.DEFAULT).catalog
    return Encoder(
        resolve_model(parse_name(str(name)), precision, "cpu", catalog, language),
        device,
        plain=plain,
        depth=depth,
    )


def encode(encoder, requests, depth=None):
    rows = {
        i: row for batch in encoder.encode(requests, depth) for i, row in zip(*batch, strict=True)
    }
    return torch.stack([rows[i] for i in range(len(requests))]).float().cpu().numpy()


def aligned(aligner, request):
    ids, positions, lengths = aligner.align(Requests.of([request]))
    return Aligned(tuple(ids.line(0).tolist()), positions[0], lengths[0])


def pieces_of(encoder, words, target=0, pooling="first"):
    """The tokens that the model is given, and the one that is read."""
    ids, position, _ = aligned(encoder.aligner, Request(tuple(words), target, pooling))
    tokens = encoder.aligner.tokenizer.convert_ids_to_tokens(list(ids))
    return tokens, tokens[position]


def assert_last_word_is(encoder, network, words=("we", "go", "to", "Rome"), **inputs):
    """As the network gives it, in every layer, for the ids that the encoder makes of the words."""
    request = Request(words, len(words) - 1, "last")
    ids, position, _ = aligned(encoder.aligner, request)
    ids = torch.tensor([ids])
    inputs = {name: torch.full_like(ids, value) for name, value in inputs.items()}
    with torch.no_grad():
        states = network(input_ids=ids, output_hidden_states=True, **inputs).hidden_states
    assert_allclose(encode(encoder, [request])[0], torch.stack(states)[:, 0, position], atol=1e-4)
