"""Loading the tokenizer that a model was trained with, which transformers does not always give."""

import string
from contextlib import suppress
from pathlib import Path
from typing import Any

import tokenizers
import transformers

from morphstore import extras
from morphstore.encoders.files import find_file, loading, read_json
from morphstore.encoders.languages import adds_language
from morphstore.encoders.pieces import SAMPLE, Pieces
from morphstore.encoders.sources import Source
from morphstore.encoders.vocabulary import file_tokenizer
from morphstore.errors import ModelError
from morphstore.progress import log

_CASE_OPTIONS = ("do_lower_case", "do_lowercase_and_remove_accent")  # each is on unless stated
# An uncased vocabulary has next to no capitals. In a cased one, a tenth to a half of pieces do.
_CASED_SHARE = 0.02
_ROLES = ("unk", "pad", "mask", "bos", "eos")
_TEXT = f"{SAMPLE} In 2024, it's 3.14159 (or so)."
# What transformers mentions when it lacks a package, and the extra that has it.
_EXTRAS = {"sacremoses": "xlm", "sentencepiece": "sentencepiece", "tiktoken": "sentencepiece"}


def load_tokenizer(source: Source, repairs: tuple[str, ...]) -> Any:
    """With the repairs that `proved_tokenizer` found it to need."""
    source = _holder(source)
    tokenizer = _from_file(source) if "file" in repairs else _automatic(source)
    if "case" in repairs:
        tokenizer = _automatic(source, **dict.fromkeys(_lowering(tokenizer), False))
    if "rules" in repairs:
        own = _from_file(source).backend_tokenizer
        for part in ("normalizer", "pre_tokenizer", "model"):
            setattr(tokenizer.backend_tokenizer, part, getattr(own, part))
    _check_spells(tokenizer, source)
    return tokenizer


def proved_tokenizer(source: Source) -> tuple[Any, tuple[str, ...]]:
    """With the names of whatever had to be put right."""
    source = _holder(source)
    stated, repairs = read_json(source, "tokenizer_config.json"), list[str]()
    file = find_file(source, "tokenizer.json")
    try:
        tokenizer = _automatic(source)
    except ModelError as error:
        if not file or isinstance(error.__cause__, OSError):  # such as a download that failed
            raise
        repairs.append("file")
    else:
        if file and _departs_from(file, tokenizer, stated, source):
            # A class that adds the language's token must stay, and takes only the file's rules.
            repairs.append("rules" if adds_language(tokenizer) else "file")
        elif not file and set(_lowering(tokenizer)) - set(stated) and _is_cased(tokenizer):
            repairs.append("case")
    if repairs:
        tokenizer = load_tokenizer(source, tuple(repairs))
    else:
        _check_spells(tokenizer, source)
    if not file:
        _check_sentencepiece(tokenizer, source)
    return tokenizer, (*repairs, *([] if Pieces(tokenizer).lead else ["lead"]))


def check_belongs(tokenizer: Any, network: Any, source: Source) -> None:
    """Tokens that were added later do no harm if they lie beyond the table and are never used."""
    if (rows := _embedding_rows(network)) is None:
        return
    sizes = f"has {tokenizer.vocab_size:,} subwords, and the model has embeddings for {rows:,}"
    if len(tokenizer) - len(tokenizer.added_tokens_decoder) > rows:
        raise ModelError(
            f"--model: the tokenizer of {source.name} {sizes}, so it is another model's. "
            "Save the one that the model was trained with."
        )
    if 2 * len(tokenizer) < rows:
        log.warning(f"The tokenizer of {source.name} {sizes}. Check that it is the model's own.")


def has_embedding(network: Any, token: int) -> bool:
    return (rows := _embedding_rows(network)) is None or token < rows


def _embedding_rows(network: Any) -> int | None:
    """None for a model that has no table of them."""
    with suppress(AttributeError, NotImplementedError):
        return len(network.get_input_embeddings().weight)
    return None


def _holder(source: Source) -> Source:
    """An adapter has a tokenizer of its own, or else its base's."""
    own = not source.base or find_file(source, "tokenizer_config.json")
    return source if own else source.base or source


def _automatic(source: Source, **settings: Any) -> Any:
    with loading(source) as (name, options):
        try:
            return transformers.AutoTokenizer.from_pretrained(
                name, trust_remote_code=False, **options, **settings
            )
        except (ImportError, ValueError) as error:
            said = str(error).lower()
            for extra in {extra for word, extra in _EXTRAS.items() if word in said}:
                module = "sacremoses" if extra == "xlm" else extra
                extras.require(module, extra, f"the tokenizer of {source.name}")
            raise


def _departs_from(file: Path, tokenizer: Any, stated: dict[str, Any], source: Source) -> bool:
    """transformers takes only the vocabulary from tokenizer.json, and the rules from a class."""
    with loading(source):
        own = file_tokenizer(file, stated)
    texts = [_TEXT, f" {_TEXT}"]  # whether either adds the first space is a setting too
    wanted = [encoded.ids for encoded in own.encode_batch(texts, add_special_tokens=False)]
    try:
        given = tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
    except Exception:  # the library has no error class of its own
        return True
    return not any(ids in wanted for ids in given)


def _from_file(source: Source) -> Any:
    stated = read_json(source, "special_tokens_map.json") | read_json(
        source, "tokenizer_config.json"
    )
    with loading(source):
        own = tokenizers.Tokenizer.from_file(str(find_file(source, "tokenizer.json")))
        special = [t.content for t in own.get_added_tokens_decoder().values() if t.special]
        framing = own.encode("").tokens
        named = {f"{role}_token": _token(role, stated, own, special) for role in _ROLES}
        limit = {key: stated[key] for key in ("model_max_length",) if key in stated}
        return transformers.PreTrainedTokenizerFast(
            tokenizer_object=own,
            extra_special_tokens=list(dict.fromkeys(special + framing)),
            name_or_path=source.name,
            **{role: token for role, token in named.items() if token},
            **limit,
        )


def _token(role: str, stated: dict[str, Any], own: Any, special: list[str]) -> str | None:
    """The stated one if the file has it, and else the one that is called so."""
    given = stated.get(f"{role}_token")
    given = given["content"] if isinstance(given, dict) else given
    candidates = [
        given,
        f"<{role}>",
        f"[{role.upper()}]",
        *(t for t in special if role in t.lower()),
    ]
    return next((t for t in candidates if t and own.token_to_id(t) is not None), None)


def _lowering(tokenizer: Any) -> list[str]:
    return [option for option in _CASE_OPTIONS if tokenizer.init_kwargs.get(option)]


def _is_cased(tokenizer: Any) -> bool:
    pieces = tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()
    capitals = sum(piece != piece.lower() for piece in pieces if piece[:1] not in "[<")
    return capitals > _CASED_SHARE * len(pieces)


def _check_spells(tokenizer: Any, source: Source) -> None:
    """Without its files, a tokenizer loads with only its special tokens."""
    words = [*SAMPLE.split(), *string.ascii_letters, *string.digits]
    few = len(tokenizer) <= len(tokenizer.all_special_ids) + 1
    with loading(source):
        mute = few or not any(cut.known for cut in Pieces(tokenizer).cuts(words))
    if mute:
        raise ModelError(
            f"--model: {source.name} has no tokenizer files, or ones that spell no ordinary word. "
            "Save the tokenizer there with save_pretrained."
        )


def _check_sentencepiece(tokenizer: Any, source: Source) -> None:
    """transformers converts a .model file by the rules of a class, which may be another kind's."""
    file = str(tokenizer.init_kwargs.get("vocab_file") or "")
    if not file.endswith(".model") or not hasattr(tokenizer, "backend_tokenizer"):
        return
    library = extras.require("sentencepiece", "sentencepiece", f"the tokenizer of {source.name}")
    text = "the unhappiest dogs were talking about their international neighbours"
    with suppress(OSError, RuntimeError):  # tiktoken's files have that ending too
        own = library.SentencePieceProcessor(model_file=file)
        wanted = own.encode(text, out_type=str)
        given = [tokenizer.tokenize(lead + text) for lead in ("", " ")]
        if own.unk_id() not in own.encode(text) and wanted not in given:
            raise ModelError(
                f"--model: {type(tokenizer).__name__} cuts words otherwise than the SentencePiece "
                f"file of {source.name} does. Name the right tokenizer_class in its "
                "tokenizer_config.json, or add its tokenizer.json."
            )
