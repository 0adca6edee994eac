"""From a model's name to an encoder's fingerprint, offline whenever the store has seen the name."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from morphstore import hashing
from morphstore.encoders.names import RANDOM, Name
from morphstore.encoders.sources import Source, find_source, local_source
from morphstore.store.catalog import Catalog, EncoderRecord

PRECISIONS = ("float32", "bfloat16", "float16")
# For a model with no mask token: a blank, as in a gap-filling exercise. An end-of-text token would
# tell a decoder to forget all that came before it.
SUBSTITUTE = "_"

# Raise it when alignment.py would give the same words other ids, or read another piece.
ALIGNMENT_VERSION = 1
# Raise it when randomisation.py would give the same seed other weights.
RANDOMISATION_VERSION = 1


@dataclass(frozen=True)
class Model:
    """Where a model's files are, and the store's record of it. Nothing is loaded."""

    source: Source
    encoder: EncoderRecord
    kept: tuple[int, ...] = ()  # the layers that a study stores and reads, if not all

    @property
    def layers(self) -> tuple[int, ...]:
        return self.kept or tuple(range(self.encoder.layers))

    @property
    def row_bytes(self) -> int:
        return self.encoder.row_bytes(len(self.layers))

    @property
    def title(self) -> str:
        return _title(self.source, self.encoder.identity)

    def register(self, catalog: Catalog) -> None:
        catalog.add_encoder(self.encoder)
        self.source.register(catalog)


def recorded_model(
    name: Name, precision: str, catalog: Catalog, storage: str, substitute: str = SUBSTITUTE
) -> Model | None:
    """The model as the store knows it, with no network and no import of torch."""
    source = local_source(name.place, catalog)
    return _recorded(name, source, precision, storage, substitute, catalog) if source else None


def resolve_model(
    name: Name,
    precision: str,
    device: str,
    catalog: Catalog,
    storage: str = "float16",
    fastest: Callable[[], str] | None = None,
    substitute: str = SUBSTITUTE,
    dry_run: bool = False,
) -> Model:
    """The model as the store knows it or, failing that, as the hub or its folder describes it.

    `fastest` gives a new model's `auto` precision, if this machine is not to choose it.
    """
    source = find_source(name.place, catalog)
    if model := _recorded(name, source, precision, storage, substitute, catalog):
        return model

    from morphstore.encoders.checkpoint import load_tokenizer, read_architecture
    from morphstore.encoders.precision import fastest_precision

    with source.sparing_cache(dry_run) as read:
        layers, dim, masked, causal, uneven = read_architecture(read)
        has_mask = masked or load_tokenizer(read, masking=False).mask_token_id is not None
    mask = None if has_mask else substitute
    identities = {p: _identity(name, source, p, storage, mask) for p in PRECISIONS}
    if precision == "auto":  # a repair may have set aside the record of rows that are still there
        held = [p for p in PRECISIONS if catalog.has_rows(hashing.digest(identities[p]))]
        if held:
            precision = held[0]
        elif fastest:
            precision = fastest()
        else:
            precision = fastest_precision(device)
    identity = identities[precision]
    title = _title(source, identity)
    return Model(source, EncoderRecord(identity, title, layers, dim, causal, time.time(), uneven))


def _identity(
    name: Name, source: Source, precision: str, storage: str, mask: str | None
) -> dict[str, Any]:
    randomisation = {"kind": name.kind, "seed": name.seed, "version": RANDOMISATION_VERSION}
    identity = {
        "weights": source.content,
        "tokenizer": source.content,
        "mask_token": mask,  # None is the tokenizer's own
        "randomisation": randomisation if name.kind in RANDOM else None,
        "precision": precision,
        "storage": storage,
        "alignment": ALIGNMENT_VERSION,
    }
    # Sharing the frozen model's record would settle what `--precision auto` means for its rows.
    return identity | {"finetune": True} if name.kind == "finetune" else identity


def _title(source: Source, identity: dict[str, Any]) -> str:
    if identity.get("finetune"):
        return Name("", "finetune", source.name).text
    random = identity.get("randomisation")
    return Name("", random["kind"], source.name, random["seed"]).text if random else source.name


def _recorded(
    name: Name, source: Source, precision: str, storage: str, substitute: str, catalog: Catalog
) -> Model | None:
    """A model either has a mask token or takes the substitute, so only one of them is recorded."""
    identities = (
        _identity(name, source, candidate, storage, mask)
        for candidate in (PRECISIONS if precision == "auto" else (precision,))
        for mask in (None, substitute)
    )
    encoders = filter(None, (catalog.encoder(hashing.digest(each)) for each in identities))
    oldest = min(encoders, key=lambda encoder: encoder.created, default=None)
    return Model(source, oldest) if oldest else None
