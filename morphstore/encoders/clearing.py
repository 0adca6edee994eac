"""Clearing the commonest models from their settings alone, which takes no transformers.

That spares loading a tokenizer, and vouches for rows from before models were examined.
"""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from morphstore.encoders.names import RANDOM
from morphstore.encoders.sources import ADAPTER, Source
from morphstore.encoders.traits import Traits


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


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):  # an examination says what is wrong with it
        return {}
