"""From a model's name to its encoder, offline and with no torch whenever the store has seen it."""

from dataclasses import replace

from morphstore.encoders.clearing import is_plain, may_have_more_layers
from morphstore.encoders.identity import Choices, Examined, Model
from morphstore.encoders.names import PRETRAINED, RANDOM, STORED, Name
from morphstore.encoders.sources import Source, base_here, find_source, local_source, with_base
from morphstore.encoders.traits import Basis, Traits, stored_traits
from morphstore.errors import ModelError
from morphstore.progress import log
from morphstore.store.catalog import Catalog, EncoderRecord

_ID_DIGITS = 8


def fastest_here(device: str) -> str:
    from morphstore.encoders.precision import fastest_precision

    return fastest_precision(device)


def find_model(name: Name, choices: Choices, catalog: Catalog, dry_run: bool = False) -> Examined:
    """As the store knows it or, failing that, as the hub or its folder describes it."""
    source = find_source(name.place, catalog)
    traits = stored_traits(source, _kind(name), catalog)
    if earlier := None if traits else _unexamined_record(name, source, choices, catalog):
        _check_layers(earlier, source, name)
        traits = _without_examining(earlier, source, name)
    if traits and traits.base:
        source = with_base(source, base_here(source, traits.base), catalog)
    rebased = traits and source.base and source.base.content != traits.base_content
    if not traits or rebased or (traits.outdated and source.is_at_hand):
        try:
            source, traits = _examined(source, name, catalog, dry_run)
        except ModelError:
            if source.is_at_hand or not earlier or not (traits := _assumed(earlier, name, choices)):
                raise
    found = Examined(name, source, traits)
    if earlier:
        _warn_if_superseded(found, earlier, choices, catalog)
    return found


def known_model(
    name: Name, choices: Choices, catalog: Catalog, source: Source | None = None
) -> Examined | None:
    """As the store last knew it, with no network."""
    if not (source := source or local_source(name.place, catalog)):
        return None
    if traits := stored_traits(source, _kind(name), catalog):
        base = local_source(base_here(source, traits.base), catalog) if traits.base else None
        return Examined(name, replace(source, base=base), traits)
    if not (earlier := _unexamined_record(name, source, choices, catalog)):
        return None
    try:
        _check_layers(earlier, source, name)
    except ModelError:
        return None
    traits = _without_examining(earlier, source, name)
    if not traits and source.is_at_hand:
        try:
            traits = _examined(replace(source, answered=False), name, catalog, spare=True)[1]
        except ModelError:
            if source.stamp:  # whereas the cache may have only some of a sound model's files
                log.warning(_superseded(name, earlier))
                return None
    if not (traits := traits or _assumed(earlier, name, choices)):
        return None
    _warn_if_superseded(found := Examined(name, source, traits), earlier, choices, catalog)
    return found


def stored_model(start: str, catalog: Catalog) -> Model:
    """By its id alone, whatever its name means today. It can encode nothing."""
    found = [e for e in catalog.encoders() if e.fingerprint.startswith(start.lower())]
    if len(found) != 1 or len(start) < _ID_DIGITS or "weights" not in found[0].identity:
        raise ModelError(
            f"--model: {start} is not the id of one transformers model in the store. Give at "
            f"least {_ID_DIGITS} digits of one that `morphstore store ls` shows."
        )
    (record,) = found
    return Model(Source(record.fingerprint, record.identity["weights"], STORED), record)


def _kind(name: Name) -> str:
    return name.kind if name.kind in RANDOM else PRETRAINED


def _examined(source: Source, name: Name, catalog: Catalog, spare: bool) -> tuple[Source, Traits]:
    from morphstore.encoders.adapters import base_name
    from morphstore.encoders.examination import examine

    with source.sparing_cache(spare) as read:
        base = base_name(read)
    source = with_base(source, base, catalog)
    with source.sparing_cache(spare) as read:
        traits = examine(read, _kind(name))
    if source.base:
        traits = replace(traits, base=source.base.name, base_content=source.base.content)
    return source, traits


def _unexamined_record(
    name: Name, source: Source, choices: Choices, catalog: Catalog
) -> EncoderRecord | None:
    """That of the model with nothing corrected, which is all that a store once recorded."""
    plain = (Traits(0, 0, False, False, own_mask) for own_mask in (True, False))
    models = (Examined(name, source, traits).recorded(choices, catalog) for traits in plain)
    return next((model.encoder for model in models if model), None)


def _check_layers(record: EncoderRecord, source: Source, name: Name) -> None:
    """Loading refuses layers that the configuration leaves out, but stored rows need no loading."""
    if name.kind in RANDOM or not may_have_more_layers(source, record):
        return
    from morphstore.encoders.checkpoint import check_weights

    try:
        check_weights(replace(source, answered=False))
    except ModelError:
        log.warning(_superseded(name, record))
        raise


def _recorded_traits(record: EncoderRecord, basis: Basis) -> Traits:
    own_mask = record.identity["mask_token"] is None
    return Traits(record.layers, record.dim, record.causal, record.uneven, own_mask, basis=basis)


def _without_examining(record: EncoderRecord, source: Source, name: Name) -> Traits | None:
    if source.is_at_hand and not source.is_only_a_shape:
        traits = _recorded_traits(record, "cleared")
        return traits if is_plain(source, name.kind, traits) else None
    # Few models like BERT needed a correction, so their rows serve even with no files at hand.
    return None if record.uneven else _recorded_traits(record, "assumed")


def _assumed(record: EncoderRecord, name: Name, choices: Choices) -> Traits | None:
    if record.causal and record.identity["mask_token"] is None:  # it was not trained with one
        log.warning(_superseded(name, record))
        return None
    if record.causal and choices.bos:  # only its tokenizer can say whether it had one
        return None
    log.warning(
        f"The store has {name.text} from an earlier morphstore, which misread some models. "
        "Without its files, that cannot be checked."
    )
    return _recorded_traits(record, "assumed")


def _warn_if_superseded(
    found: Examined, earlier: EncoderRecord, choices: Choices, catalog: Catalog
) -> None:
    """Rows with no beginning-of-text token are not wrong: --no-bos asks for them."""
    if found.traits.languages or not found.recorded(replace(choices, bos=False), catalog):
        log.warning(_superseded(found.name, earlier))


def _superseded(name: Name, record: EncoderRecord) -> str:
    return (
        f"The store has {name.text} from an earlier morphstore, which misread it. To read those "
        f"results anyway, give --model {STORED}:{record.fingerprint[:_ID_DIGITS]}."
    )
