"""Tiny tokenizers with no model, one for each way of marking pieces, saved as folders.

Each cuts `házak` into `ház` and `ak`, and other words of its letters into single characters.
"""

import json
import string
from pathlib import Path

_LETTERS = [*string.ascii_lowercase, *string.digits, *"áĠ#@<>/"]


def _numbered(pieces):
    return {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}


def _save(tokenizer, folder):
    tokenizer.save_pretrained(folder)
    return Path(folder)


def save_wordpiece(folder, uncased=False):
    import transformers

    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*special, *_LETTERS, *(f"##{c}" for c in _LETTERS), "ház", "haz", "##ak", "##ban"]
    return _save(transformers.BertTokenizer(_numbered(pieces), do_lower_case=uncased), folder)


def save_sentencepiece(folder):
    """A word that starts with no listed piece gets a bare ▁, and other letters become bytes."""
    import tokenizers
    import transformers

    pieces = ["<unk>", "▁", *_LETTERS, "▁ház", "ak", "##", *(f"<0x{b:02X}>" for b in range(256))]
    model = tokenizers.models.Unigram([(p, -1.0) for p in pieces], 0, byte_fallback=True)
    backend = tokenizers.Tokenizer(model)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, unk_token="<unk>")
    return _save(fast, folder)


def save_byte_level(folder):
    """GPT-2's kind, which has no mask token. Ã¡ is á."""
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    merges = [("Ã", "¡"), ("Ġ", "h"), ("Ġh", "Ã¡"), ("ĠhÃ¡", "z"), ("a", "k")]
    pieces = ["<|endoftext|>", *sorted(ByteLevel.alphabet()), *map("".join, merges)]
    return _save(transformers.GPT2Tokenizer(_numbered(pieces), merges), folder)


def save_xlm(folder):
    import transformers

    Path(folder).mkdir()
    vocab, merges = Path(folder, "vocab.json"), Path(folder, "merges.txt")
    special = ["<s>", "</s>", "<pad>", "<unk>", *(f"<special{i}>" for i in range(10))]
    pieces = [*special, *_LETTERS, *(f"{c}</w>" for c in _LETTERS), "há", "ház", "ak</w>"]
    vocab.write_text(json.dumps(_numbered(pieces)))
    merges.write_text("h á\nhá z\na k</w>\n", "utf-8")
    tokenizer = transformers.XLMTokenizer(vocab, merges, do_lowercase_and_remove_accent=False)
    return _save(tokenizer, folder)


def save_fastbpe(folder):
    """PhoBERT's kind, where @@ ends each piece but a word's last."""
    import transformers

    Path(folder).mkdir()
    vocab, merges = Path(folder, "vocab.txt"), Path(folder, "bpe.codes")
    pieces = [*_LETTERS, *(f"{c}@@" for c in _LETTERS), "ház@@", "ak"]
    vocab.write_text("".join(f"{piece} 1\n" for piece in pieces), "utf-8")
    merges.write_text("h á 1\nhá z 1\na k</w> 1\n", "utf-8")
    return _save(transformers.PhobertTokenizer(str(vocab), str(merges)), folder)


def load(folder):
    import transformers

    return transformers.AutoTokenizer.from_pretrained(folder)
