"""Rows straight from an encoder."""

from collections import namedtuple

import torch

from morphstore.encoders.forward import Encoder
from morphstore.encoders.identity import resolve_model
from morphstore.encoders.names import parse_name
from morphstore.encoders.requests import Requests
from morphstore.store.root import Store
from support import stores

Aligned = namedtuple("Aligned", "ids position length")


def encoder_of(name, precision="float32", plain=False):
    catalog = Store(stores.DEFAULT).catalog
    return Encoder(
        resolve_model(parse_name(str(name)), precision, "cpu", catalog), "cpu", plain=plain
    )


def encode(encoder, requests, depth=None):
    rows = {
        i: row for batch in encoder.encode(requests, depth) for i, row in zip(*batch, strict=True)
    }
    return torch.stack([rows[i] for i in range(len(requests))]).float().numpy()


def aligned(aligner, request):
    ids, positions, lengths = aligner.align(Requests.of([request]))
    return Aligned(tuple(ids.line(0).tolist()), positions[0], lengths[0])
