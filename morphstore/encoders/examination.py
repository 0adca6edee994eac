"""Finding a model's traits from its settings and its tokenizer. No weights are read."""

from dataclasses import replace
from importlib.metadata import version
from typing import Any

from morphstore.encoders import randomisation
from morphstore.encoders.alignment import frame_of
from morphstore.encoders.architecture import architecture_of, network_classes, text_config
from morphstore.encoders.clearing import is_plain
from morphstore.encoders.files import find_file, load_config, loading
from morphstore.encoders.languages import languages_of
from morphstore.encoders.names import PRETRAINED
from morphstore.encoders.pieces import Pieces
from morphstore.encoders.sources import ADAPTER, Source
from morphstore.encoders.tokenizer import proved_tokenizer
from morphstore.encoders.traits import Traits

# Loading corrects any model whose first state is not its embeddings. These are those of which a
# store may hold rows from before it did, and so whose keys must say so.
_LATE_STATES = ("falcon_mamba", "mamba", "mamba2", "rwkv", "xlstm")


def examine(source: Source, kind: str) -> Traits:
    config = load_config(source)
    with loading(source):
        layers, dim, masked, knows_mask, causal, uneven = architecture_of(config, source.name)
        recipe = None if kind == PRETRAINED else randomisation.recipe_of(config, kind)
    by = version("transformers") if recipe else None
    traits = Traits(layers, dim, causal, uneven, masked, recipe=recipe, transformers=by)
    enough_to_plan = kind == PRETRAINED and source.is_only_a_shape
    if masked and (enough_to_plan or is_plain(source, kind, traits)):
        return traits
    tokenizer, repairs = proved_tokenizer(source)
    pieces, text = Pieces(tokenizer), text_config(config)
    languages, default_language = languages_of(text, tokenizer)
    corrections = {"embeddings": _starts_late(config), "spaces": pieces.lone_space()}
    return replace(
        traits,
        own_mask=masked or (knows_mask and _is_embedded(tokenizer.mask_token_id, text)),
        bos=_bos(text, tokenizer) if causal and not frame_of(tokenizer, pieces)[0] else None,
        languages=languages,
        default_language=default_language,
        adapter=kind != "random" and find_file(source, ADAPTER) is not None,
        repairs=repairs,
        corrections=tuple(name for name, needed in corrections.items() if needed),
    )


def _starts_late(config: Any) -> bool:
    """transformers' own recorder of states, which more and more models use, starts in time."""
    return config.model_type in _LATE_STATES and not network_classes(config)[0]._can_record_outputs


def _bos(config: Any, tokenizer: Any) -> int | None:
    """Qwen names its own only in its configuration, where others have a meaningless default."""
    own, stated = tokenizer.bos_token_id, getattr(config, "bos_token_id", None)
    if own is None and stated in tokenizer.all_special_ids and stated != tokenizer.unk_token_id:
        own = stated
    return own if _is_embedded(own, config) else None


def _is_embedded(token: int | None, config: Any) -> bool:
    """A tokenizer's class adds its usual special tokens to a vocabulary that lacks them."""
    return token is not None and token < (getattr(config, "vocab_size", None) or token + 1)
