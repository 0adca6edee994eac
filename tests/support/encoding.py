"""Rows straight from an encoder."""

import torch

from morphstore.encoders.forward import Encoder
from morphstore.encoders.identity import resolve_model
from morphstore.encoders.names import parse_name
from morphstore.store.root import Store
from support import stores


def encoder_of(name, precision="float32"):
    catalog = Store(stores.DEFAULT).catalog
    return Encoder(resolve_model(parse_name(str(name)), precision, "cpu", catalog), "cpu")


def encode(encoder, requests):
    rows = {i: row for batch in encoder.encode(requests) for i, row in zip(*batch, strict=True)}
    return torch.stack([rows[i] for i in range(len(requests))]).float().numpy()
