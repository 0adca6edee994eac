"""Clearing the commonest models from their settings alone, which takes no transformers.

That spares loading a tokenizer, and vouches for rows from before models were examined.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from morphstore.encoders.names import RANDOM
from morphstore.encoders.sources import ADAPTER, Source
from morphstore.encoders.traits import Traits
from morphstore.store.catalog import EncoderRecord


class _Tokenizer(NamedTuple):
    """One that transformers builds just as its tokenizer.json has it."""

    classes: str
    cutter: str
    steps: str  # all else that the file may name


_WORDPIECE = _Tokenizer("(Distil)?Bert", "BertPreTokenizer", "BertNormalizer WordPiece")
_UNIGRAM = "Sequence Precompiled Replace Strip WhitespaceSplit Unigram"
_FAMILIES = {
    "bert": _WORDPIECE,
    "distilbert": _WORDPIECE,
    "roberta": _Tokenizer("Roberta", "ByteLevel", "BPE"),
    "camembert": _Tokenizer("Camembert", "Metaspace", _UNIGRAM),
    "xlm-roberta": _Tokenizer("XLMRoberta", "Metaspace", _UNIGRAM),
    "t5": _Tokenizer("T5", "Metaspace", _UNIGRAM),
}
# Every format of weights starts with their names. A name's first number is its block's.
_NAMES_BYTES = 1 << 19
_BLOCK = re.compile(rb"(?<![\w.])([A-Za-z_.]+)\.(\d{1,3})\.[a-z_.]{6}")


def is_plain(source: Source, kind: str, traits: Traits) -> bool:
    """Whether the model's files show that these traits need no correction."""
    config, stated, file = (
        _read(source.folder / f"{name}.json")
        for name in ("config", "tokenizer_config", "tokenizer")
    )
    family = config.get("model_type", "")
    if family not in _FAMILIES or traits.causal or (source.folder / ADAPTER).exists():
        return False
    if family == "t5" and (kind in RANDOM or traits.own_mask):
        return False
    classes, cutter, steps = _FAMILIES[family]
    named = stated.get("tokenizer_class") or config.get("tokenizer_class")
    if named and not re.fullmatch(f"{classes}Tokenizer(Fast)?", named):
        return False
    if _FAMILIES[family] is _WORDPIECE:  # which lowers the case unless it is told not to
        lowers = (file.get("normalizer") or {}).get("lowercase")
        if not file or not (lowers or "do_lower_case" in stated):
            return "do_lower_case" in stated
    rules = [file.get("normalizer"), file.get("pre_tokenizer")]
    used = set(re.findall(r'"type": "(\w+)"', json.dumps(rules)))
    model = file.get("model", {}).get("type", cutter)  # old files do not name it
    return cutter in used and {model, *used} <= {cutter, *steps.split()}


def may_have_more_layers(source: Source, record: EncoderRecord) -> bool:
    """Whether its weights number more blocks than were read. Only loading them can say."""
    for path in source.weight_files:
        with suppress(OSError), path.open("rb") as file:
            for stack, number in _BLOCK.findall(file.read(_NAMES_BYTES)):
                if int(number) >= record.layers - 1 and (record.causal or b"decoder" not in stack):
                    return True
    return False


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):  # an examination says what is wrong with it
        return {}
