"""Describing a probe's encoder, and finding the same one again."""

from dataclasses import replace
from functools import partial

from morphstore.encoders.identity import SUBSTITUTE, Choices, Model
from morphstore.encoders.names import PRETRAINED, Name, parse_name
from morphstore.encoders.own import own_model
from morphstore.encoders.resolution import fastest_here, find_model
from morphstore.encoders.traits import Traits
from morphstore.encoders.vectors import vector_model
from morphstore.errors import ModelError
from morphstore.machine import user_path
from morphstore.prediction.exported import EncoderDescription
from morphstore.progress import log
from morphstore.store.catalog import Catalog


def describe(model: Model) -> EncoderDescription:
    source, record = model.source, model.encoder
    if "encoder" in record.identity:
        shape = record.identity["precision"], record.layers, record.dim, record.fingerprint
        name, code = record.identity["encoder"], record.identity.get("code")
        return EncoderDescription(name, "encoder", None, None, code, *shape, record.storage)
    random = record.identity.get("randomisation") or {}
    return EncoderDescription(
        name=source.name,
        kind="fasttext" if "vectors" in record.identity else random.get("kind", PRETRAINED),
        seed=random.get("seed"),
        commit=None if source.stamp else source.content,
        hash=source.content if source.stamp else None,
        precision=record.identity["precision"],
        layers=record.layers,
        dim=record.dim,
        fingerprint=record.fingerprint,
        storage=record.storage,
        substitute=record.identity.get("mask_token"),
        bos=record.identity.get("bos", False),
        language=model.language,
        base_commit=source.base.content if source.base and not source.base.stamp else None,
    )


def find(wanted: EncoderDescription, given: str | None, device: str, catalog: Catalog) -> Model:
    """At the place that --model gives, or else where it was. The catalog is a scratch one."""
    name = _name(wanted, given)
    if name.kind == "encoder":
        return _own(wanted, name.place if given else wanted.name.replace(":", ""), catalog)
    if wanted.commit:  # its branch may have moved since
        repository = wanted.name.partition("@")[0]
        if name.place in (wanted.name, repository):
            name = replace(name, place=f"{repository}@{wanted.commit}")
    elif not user_path(name.place).exists():
        cause = "does not exist" if given else "held the probe's model, and is gone"
        raise ModelError(f"{name.place} {cause}. Give the model's new place with --model.")

    if name.kind == "fasttext":
        model = vector_model(name.place, catalog, offline=False)
        assert model is not None
    else:
        model = _transformer(wanted, name, device, catalog)
    if model.source.content != (wanted.commit or wanted.hash):
        known = f"the hub's commit {wanted.commit}" if wanted.commit else f"hash {wanted.hash}"
        raise ModelError(
            f"--model: {name.place} is not the model that the probe was trained on, which is "
            f"{wanted.name} with {known}. Give that model, or train a probe on this one."
        )
    if model.encoder.fingerprint != wanted.fingerprint:
        raise ModelError(
            f"This morphstore encodes with {name.place} by other rules than the one that exported "
            "the probe. Use that version, or export the probe again."
        )
    return model


def _transformer(wanted: EncoderDescription, name: Name, device: str, catalog: Catalog) -> Model:
    """A probe answers rightly only on the rows that it was trained on, even if they were wrong."""
    substitute = wanted.substitute or SUBSTITUTE
    choices = Choices(wanted.precision, wanted.storage, substitute, wanted.bos, wanted.language)
    found, fastest = find_model(name, choices, catalog), partial(fastest_here, device)
    if wanted.base_commit and found.source.base:
        base = replace(found.source.base, content=wanted.base_commit, answered=None)
        found = replace(found, source=replace(found.source, base=base))
    model = found.new(choices, catalog, fastest)
    if model.encoder.fingerprint == wanted.fingerprint and model.language == wanted.language:
        return replace(model, lenient=True)
    shape = wanted.layers, wanted.dim, found.traits.causal, found.traits.uneven
    plain = Traits(*shape, own_mask=wanted.substitute is None, basis="as exported")
    earlier = replace(found, traits=plain).new(choices, catalog, fastest)
    if earlier.encoder.fingerprint != wanted.fingerprint:
        return model
    log.warning(
        f"The probe is from an earlier morphstore, which misread {name.text}. It is given the "
        "rows that it was trained on. Export it again to correct them."
    )
    return earlier


def _own(wanted: EncoderDescription, place: str, catalog: Catalog) -> Model:
    """Only --model can name code to run: a probe's own file never does."""
    model = own_model(place, catalog, wanted.storage, offline=False)
    assert model is not None
    found = describe(model)
    if wanted.hash is None:  # the probe does not say which code it was trained on
        found = replace(found, hash=None, fingerprint=wanted.fingerprint)
    if found.name == wanted.name and found.hash != wanted.hash:
        raise ModelError(
            f"--model: {place} has other code than the {wanted.name} that the probe was trained "
            "on. Give that code, or export a probe of this one."
        )
    if found != wanted:
        raise ModelError(
            f"--model: {place} is not the encoder that the probe was trained on, which is "
            f"{wanted.name} with {wanted.layers} layers of {wanted.dim} values."
        )
    return model


def _name(wanted: EncoderDescription, given: str | None) -> Name:
    """A bare place will do for a random model or for vectors: the probe knows their kind."""
    recorded = Name("", wanted.kind, wanted.name, wanted.seed or 0)
    if given is None:
        return recorded
    name = parse_name(given)
    if (name.kind, name.seed) not in ((PRETRAINED, 0), (recorded.kind, recorded.seed)):
        raise ModelError(
            f"--model: {given} is not the model that the probe was trained on, which is "
            f"{recorded.text}. Give only that model's new place."
        )
    return Name("", recorded.kind, name.place, recorded.seed)
