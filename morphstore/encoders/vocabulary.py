"""A model's tokenizer.json, read by the tokenizers library alone, with no transformers."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import tokenizers

from morphstore.encoders.sources import Source


def file_tokenizer(file: Path, stated: dict[str, Any]) -> Any:
    """`stated` is its tokenizer_config.json."""
    own = tokenizers.Tokenizer.from_file(str(file))
    own.no_padding()
    own.no_truncation()
    if isinstance(own.normalizer, tokenizers.normalizers.BertNormalizer):  # which these overrule
        normalizer = own.normalizer
        normalizer.lowercase = stated.get("do_lower_case", normalizer.lowercase)
        normalizer.strip_accents = stated.get("strip_accents", normalizer.strip_accents)
    return own


def file_knows(source: Source) -> Callable[[Sequence[str]], list[bool]] | None:
    """What `Pieces.knows` says, if the file is on this machine."""
    file, settings = source.folder / "tokenizer.json", source.folder / "tokenizer_config.json"
    try:
        own = file_tokenizer(file, json.loads(settings.read_bytes()) if settings.exists() else {})
        model = json.loads(file.read_bytes())["model"]
    except Exception:  # the library has no error class of its own
        return None
    own.encode_special_tokens = True
    unknown = own.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")

    def knows(words: Sequence[str]) -> list[bool]:
        encoded = own.encode_batch([f" {word}" for word in words], add_special_tokens=False)
        return [bool(word.ids) and unknown not in word.ids for word in encoded]

    return knows
