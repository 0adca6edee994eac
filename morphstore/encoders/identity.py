"""From a model's traits and a study's choices to an encoder's fingerprint."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from morphstore import hashing
from morphstore.encoders.languages import language_code
from morphstore.encoders.names import PRETRAINED, RANDOM, Name
from morphstore.encoders.sources import Source
from morphstore.encoders.traits import Traits
from morphstore.store.catalog import Catalog, EncoderRecord

PRECISIONS = ("float32", "bfloat16", "float16")  # that `auto` may mean
INT8 = "int8"
# For a model with no mask token: a blank, as in a gap-filling exercise. An end-of-text token would
# tell a decoder to forget all that came before it.
SUBSTITUTE = "_"

# Raise it when alignment.py would give the same words other ids, or read another piece.
ALIGNMENT_VERSION = 1
# Raise it when randomisation.py would give the same seed and recipe other weights.
RANDOMISATION_VERSION = 1
# Raise it when int8.py or csrc/cpu/int8 would give the same model other rows.
INT8_VERSION = 1


@dataclass(frozen=True)
class Choices:
    """What a study decides of a model's rows."""

    precision: str = "auto"
    storage: str = "float16"
    substitute: str = SUBSTITUTE
    bos: bool = True
    language: str | None = None  # one of the model's own codes


@dataclass(frozen=True)
class Model:
    """Where a model's files are, and the store's record of it. Nothing is loaded."""

    source: Source
    encoder: EncoderRecord
    kept: tuple[int, ...] = ()  # the layers that a study stores and reads, if not all
    traits: Traits | None = None  # of a transformers model
    lenient: bool = False  # weights with no place are dropped, as they were for an exported probe

    @cached_property
    def layers(self) -> tuple[int, ...]:
        return self.kept or tuple(range(self.encoder.layers))

    @property
    def precision(self) -> str:
        return str(self.encoder.identity["precision"])

    @property
    def row_bytes(self) -> int:
        return self.encoder.row_bytes(len(self.layers))

    @property
    def title(self) -> str:
        told = f", told {self.language}," if self.language else ""
        return _title(self.source, self.encoder.identity) + told

    @property
    def language(self) -> str | None:
        """What it is told that the text is in, if it must be told."""
        default = self.traits.default_language if self.traits else None
        return self.encoder.identity.get("language") or default

    @property
    def kind(self) -> str:
        """Of a transformers model's weights: pretrained, random or random-layers."""
        return str((self.encoder.identity.get("randomisation") or {}).get("kind", PRETRAINED))

    def register(self, catalog: Catalog) -> None:
        catalog.add_encoder(self.encoder)
        if self.traits:
            self.traits.register(self.source, self.kind, catalog)
        else:
            self.source.register(catalog)


@dataclass(frozen=True)
class Examined:
    """A model before the choices that may differ from task to task."""

    name: Name
    source: Source
    traits: Traits

    def told(self, choices: Choices, language: str | None) -> Choices:
        """With its code for a language, if it must be told one."""
        codes = self.traits.languages
        code = language_code(language, codes, self.name) if codes else None
        return replace(choices, language=code)

    def recorded(self, choices: Choices, catalog: Catalog) -> Model | None:
        """With `auto` precision, the first that the store recorded."""
        fingerprints = map(hashing.digest, self._identities(choices).values())
        encoders = filter(None, map(catalog.encoder, fingerprints))
        oldest = min(encoders, key=lambda encoder: encoder.created, default=None)
        return Model(self.source, oldest, traits=self.traits) if oldest else None

    def new(self, choices: Choices, catalog: Catalog, fastest: Callable[[], str]) -> Model:
        """`fastest` gives the `auto` precision."""
        source, traits, identities = self.source, self.traits, self._identities(choices)
        precision = choices.precision
        if precision == "auto":  # a repair may have set aside the record of rows that remain
            held = [p for p in PRECISIONS if catalog.has_rows(hashing.digest(identities[p]))]
            precision = held[0] if held else fastest()
        identity, shape = identities[precision], (traits.layers, traits.dim, traits.causal)
        title = _title(source, identity)
        record = EncoderRecord(identity, title, *shape, time.time(), traits.uneven)
        return Model(source, record, traits=traits)

    def _identities(self, choices: Choices) -> dict[str, dict[str, Any]]:
        """By precision. What a model has no use for is left out, and so never alters its key."""
        name, source, traits = self.name, self.source, self.traits
        randomisation = {"kind": name.kind, "seed": name.seed, "version": RANDOMISATION_VERSION}
        if traits.recipe:
            randomisation["recipe"] = traits.recipe
        adapted = traits.adapter and "adapter", source.base and source.base.content
        identity: dict[str, Any] = {
            "weights": _amended(source.content, *adapted),
            "tokenizer": tokenizer_key(source, traits.repairs),
            "mask_token": None if traits.own_mask else choices.substitute,
            "randomisation": randomisation if name.kind in RANDOM else None,
            "storage": choices.storage,
            "alignment": ALIGNMENT_VERSION,
        }
        optional = {
            "bos": choices.bos and traits.bos is not None,
            "language": choices.language != traits.default_language and choices.language,
            "corrections": list(traits.corrections),
            # Sharing the frozen model's record would settle what its `--precision auto` means.
            "finetune": name.kind == "finetune",
            INT8: choices.precision == INT8 and INT8_VERSION,
        }
        identity |= {key: value for key, value in optional.items() if value}
        precisions = PRECISIONS if choices.precision == "auto" else (choices.precision,)
        return {precision: identity | {"precision": precision} for precision in precisions}


def tokenizer_key(source: Source, repairs: tuple[str, ...]) -> str:
    """What decides a word's pieces."""
    return _amended(source.content, *repairs, source.base and source.base.content)


def _amended(content: str, *changes: object) -> str:
    return hashing.digest([content, *filter(None, changes)]) if any(changes) else content


def _title(source: Source, identity: dict[str, Any]) -> str:
    if identity.get("finetune"):
        return Name("", "finetune", source.name).text
    random = identity.get("randomisation")
    return Name("", random["kind"], source.name, random["seed"]).text if random else source.name
