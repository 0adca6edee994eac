"""What examining a model found. The store keeps it, so that warm work need not look again."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal

from pydantic import TypeAdapter

from morphstore.encoders.sources import Source
from morphstore.store.catalog import Catalog
from morphstore.store.files import Record

# Raise it when an examination would find something else. Stored traits are then found again.
TRAITS_VERSION = 1

# A record from before models were examined is `cleared` by the model's settings, or `assumed` to be
# sound if those are out of reach. A probe that was trained on wrong rows needs them `as exported`.
Basis = Literal["examined", "cleared", "assumed", "as exported"]


@dataclass(frozen=True)
class Traits:
    """With every default, a model is read just as transformers offers it."""

    layers: int  # counting the embeddings
    dim: int
    causal: bool
    uneven: bool  # its layers differ widely in scale
    own_mask: bool  # it was trained with its tokenizer's mask token
    bos: int | None = None  # a beginning-of-text token that its tokenizer does not add
    languages: tuple[str, ...] = ()  # its codes, if it must be told one
    default_language: str | None = None  # what it takes for granted otherwise
    adapter: bool = False
    base: str | None = None  # the name of the model under the adapter, if that is elsewhere
    base_content: str | None = None  # of the base that was examined
    repairs: tuple[str, ...] = ()  # of its tokenizer
    corrections: tuple[str, ...] = ()  # of which vectors are read
    recipe: str | None = None  # of a random model, a digest of how it differs from BERT's
    transformers: str | None = None  # the version that gave the recipe
    basis: Basis = "examined"  # only those that were examined are stored

    @property
    def outdated(self) -> bool:
        """Whether the installed transformers may initialise it in another way."""
        return bool(self.transformers) and self.transformers != version("transformers")

    def register(self, source: Source, kind: str, catalog: Catalog) -> None:
        source.register(catalog)
        if self.basis == "examined":
            record, own = source.resolution(catalog), _JSON.dump_python(self, mode="json")
            record["traits"] = record.get("traits", {}) | {_key(kind): own}
            catalog.add_name(source.name, record)


_JSON = TypeAdapter(Traits)


def stored_traits(source: Source, kind: str, catalog: Catalog) -> Traits | None:
    """Under the model's name or, as for a copy of a folder, under another with its content."""

    def among(records: list[Record]) -> Traits | None:
        same = (record for record in records if record.get("content") == source.content)
        found = next(filter(None, (own.get("traits", {}).get(_key(kind)) for own in same)), None)
        return _JSON.validate_python(found) if found else None

    return among([catalog.name(source.name) or {}]) or among(catalog.names())


def _key(kind: str) -> str:
    return f"{kind}/{TRAITS_VERSION}"
