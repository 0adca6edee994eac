"""Encoders that a store recorded before models were examined, whose rows may be wrong.

Examining takes transformers. The commonest models are cleared here from their settings alone.
"""

import json
from pathlib import Path
from typing import Any, Literal

from morphstore.encoders.names import RANDOM
from morphstore.encoders.sources import ADAPTER, Source
from morphstore.encoders.traits import Traits
from morphstore.store.catalog import EncoderRecord

# The families that needed no correction, each with how its tokenizer.json must first cut text.
_CUTTERS = {
    "bert": "BertPreTokenizer",
    "distilbert": "BertPreTokenizer",
    "roberta": "ByteLevel",
    "camembert": "Metaspace",
    "xlm-roberta": "Metaspace",
    "t5": "Metaspace",
}


def traits_of(
    record: EncoderRecord, basis: Literal["examined", "assumed", "as exported"]
) -> Traits:
    own_mask = record.identity["mask_token"] is None
    return Traits(record.layers, record.dim, record.causal, record.uneven, own_mask, basis=basis)


def is_plain(record: EncoderRecord, source: Source, kind: str) -> bool:
    """Whether the model's files show that an examination would correct nothing."""
    config, settings, tokenizer = (
        _read(source.folder / f"{name}.json")
        for name in ("config", "tokenizer_config", "tokenizer")
    )
    family = config.get("model_type", "")
    if family not in _CUTTERS or record.causal or (source.folder / ADAPTER).exists():
        return False
    if family == "t5" and (kind in RANDOM or record.identity["mask_token"] is None):
        return False
    if family in ("bert", "distilbert") and "do_lower_case" not in settings:
        return bool((tokenizer.get("normalizer") or {}).get("lowercase"))
    if not tokenizer:
        return "do_lower_case" in settings
    return _CUTTERS[family] in json.dumps(tokenizer.get("pre_tokenizer"))


def is_like_bert(record: EncoderRecord) -> bool:
    """Few such models needed a correction, so their rows serve even with no files at hand."""
    return not record.uneven and not record.causal


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):  # an examination says what is wrong with it
        return {}
