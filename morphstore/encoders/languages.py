"""Telling a model the language of its text, in its own codes."""

import re
from collections.abc import Sequence
from typing import Any

from morphstore.encoders.names import Name
from morphstore.errors import UnsuitedError

_CODE = re.compile(r"[a-z]{2,3}(_[A-Z][A-Za-z]{1,3})?")  # de, de_DE or deu_Latn
_SHOWN = 4


def languages_of(config: Any, tokenizer: Any) -> tuple[tuple[str, ...], str | None]:
    """The codes that a model must be told one of, and the one that it assumes otherwise."""
    if hasattr(config, "default_language"):  # X-MOD has an adapter for each
        return tuple(config.languages), config.default_language
    if getattr(config, "use_lang_emb", False) and config.n_langs > 1:  # XLM has an embedding
        return tuple(_numbers(config)), None
    if adds_language(tokenizer):
        tokens = getattr(tokenizer, "lang_code_to_id", None) or tokenizer.get_added_vocab()
        codes = sorted(filter(_CODE.fullmatch, (token.strip("_") for token in tokens)))
        return tuple(codes), tokenizer.src_lang.strip("_") if codes else None
    return (), None


def adds_language(tokenizer: Any) -> bool:
    """Whether it puts a token for the language beside each sentence, as NLLB's does."""
    return hasattr(tokenizer, "set_src_lang_special_tokens") and bool(tokenizer.src_lang)


def tell(language: str | None, network: Any, tokenizer: Any) -> dict[str, int]:
    """Returns the network's further inputs, each of which has one value for every token."""
    config = network.config
    if language is None:
        return {}
    if hasattr(config, "default_language"):
        network.set_default_language(language)
    elif getattr(config, "use_lang_emb", False):
        return {"langs": _numbers(config)[language]}
    else:
        tokenizer.src_lang = language
    return {}


def language_code(language: str | None, codes: Sequence[str], name: Name) -> str:
    """`language` is one of the codes, or a language's name, or its code in ISO 639."""
    if language in codes:
        return str(language)
    matches = _matches(language, codes) if language else []
    if len(matches) == 1:
        return matches[0]
    if language is None:
        cause = "and a task does not state it"
    else:
        cause = f"and has {'several codes' if matches else 'no code'} for {language}"
    raise UnsuitedError(
        f"--model: {name.label} must be told the language, {cause}. Give --model-language with "
        f"one of its codes, such as {', '.join((matches or codes)[:_SHOWN])}."
    )


def _numbers(config: Any) -> dict[str, int]:
    return getattr(config, "lang2id", None) or {str(n): n for n in range(config.n_langs)}


def _matches(language: str, codes: Sequence[str]) -> list[str]:
    from langcodes import Language, tag_is_valid

    try:
        coded = _CODE.fullmatch(language) and tag_is_valid(language)
        wanted = Language.get(language) if coded else Language.find(language.replace("_", " "))
    except LookupError:
        return []
    wanted = Language.get(str(wanted)).prefer_macrolanguage().maximize()  # `find` keeps old codes
    known = {code: Language.get(code).prefer_macrolanguage() for code in filter(_CODE.match, codes)}
    # Most models have Bokmål under the code of Norwegian as a whole.
    for spoken in (wanted.language, {"nb": "no", "no": "nb"}.get(wanted.language or "")):
        if same := [code for code, own in known.items() if own.language == spoken]:
            return [code for code in same if known[code].script == wanted.script] or same
    return []
