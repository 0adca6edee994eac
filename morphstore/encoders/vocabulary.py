"""A model's tokenizer.json, read by the tokenizers library alone, with no transformers."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import tokenizers

from morphstore.encoders.pieces import Pieces
from morphstore.encoders.sources import Source
from morphstore.errors import ModelError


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


@lru_cache(maxsize=4)  # a large vocabulary takes a second to read
def file_pieces(source: Source) -> Pieces:
    """Raises ModelError unless the file is on this machine."""
    try:
        return Pieces(_FileTokenizer(source))
    except Exception as error:  # the library has no error class of its own
        raise ModelError(f"--model: cannot read the tokenizer.json of {source.name}.") from error


class _FileTokenizer:
    """As much of a transformers tokenizer as `Pieces.cuts` needs."""

    def __init__(self, source: Source) -> None:
        file, settings = source.folder / "tokenizer.json", source.folder / "tokenizer_config.json"
        own = file_tokenizer(file, json.loads(settings.read_bytes()) if settings.exists() else {})
        own.encode_special_tokens = True
        self._own, self.name_or_path = own, source.name
        special = {i: t.content for i, t in own.get_added_tokens_decoder().items() if t.special}
        self.all_special_ids, self.all_special_tokens = list(special), list(special.values())
        model = json.loads(file.read_bytes())["model"]
        unknown = model.get("unk_token")
        self.unk_token_id = own.token_to_id(unknown) if unknown else model.get("unk_id")

    def __call__(self, texts: list[str], add_special_tokens: bool, **_: object) -> dict[str, Any]:
        encoded = self._own.encode_batch(texts, add_special_tokens=add_special_tokens)
        return {"input_ids": [text.ids for text in encoded]}

    def convert_tokens_to_ids(self, tokens: list[str]) -> list[int | None]:
        return [self._own.token_to_id(token) for token in tokens]
