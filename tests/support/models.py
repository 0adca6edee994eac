"""Tiny models with random weights, saved as folders."""

import json
import string
from pathlib import Path

from support import tasks, tokenizers

LAYERS, DIM, LIMIT = 3, 16, 48
_SHAPE = {
    "hidden_size": DIM,
    "num_hidden_layers": LAYERS - 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "initializer_range": 0.3,  # wide enough for the context to reach the target
}


def _word_pieces():
    letters = [*string.ascii_letters, *string.digits, *string.punctuation]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    return {piece: i for i, piece in enumerate([*pieces, *tasks.WHOLE_WORDS])}


def save_bert(folder, seed=0, **config):
    import torch
    import transformers

    vocab = _word_pieces()
    transformers.BertTokenizer(vocab, do_lower_case=False).save_pretrained(folder)
    torch.manual_seed(seed)
    shape = {"vocab_size": len(vocab), "max_position_embeddings": LIMIT, **_SHAPE, **config}
    transformers.BertForMaskedLM(transformers.BertConfig(**shape)).save_pretrained(folder)
    return folder


def save_bag_of_words(folder):
    """A BERT that ignores order and attends evenly, so that a probe can tell which words occur."""
    import transformers

    network = transformers.BertForMaskedLM.from_pretrained(save_bert(folder, hidden_size=64))
    for name, weights in network.named_parameters():
        if "query" in name or "position" in name or "intermediate" in name:
            weights.data = weights.data * 0
    network.save_pretrained(folder)
    return folder


def save_roberta(folder):
    """Byte-level BPE, where a word's leading space is part of its first piece."""
    import torch
    import transformers
    from tokenizers.pre_tokenizers import ByteLevel

    merges = [("Ġ", "t"), ("Ġt", "o"), ("Ġ", "b")]
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(ByteLevel.alphabet())]
    vocab = {piece: i for i, piece in enumerate([*pieces, *map("".join, merges)])}
    transformers.RobertaTokenizer(vocab, merges).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"vocab_size": len(vocab), "max_position_embeddings": LIMIT + 2, **_SHAPE}
    transformers.RobertaForMaskedLM(transformers.RobertaConfig(**shape)).save_pretrained(folder)
    return folder


def _save_network(folder, tokenizer, network, config, **shape):
    import torch

    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    network(config(vocab_size=len(tokenizer), **shape)).save_pretrained(folder)
    return folder


def save_distilbert(folder):
    from transformers import DistilBertConfig, DistilBertForMaskedLM, DistilBertTokenizer

    tokenizer = DistilBertTokenizer(_word_pieces(), do_lower_case=False)
    shape = {"dim": DIM, "n_layers": LAYERS - 1, "n_heads": 2, "hidden_dim": 32}
    shape |= {"max_position_embeddings": LIMIT, "initializer_range": 0.3}
    return _save_network(folder, tokenizer, DistilBertForMaskedLM, DistilBertConfig, **shape)


def save_data2vec(folder):
    from transformers import AutoTokenizer, Data2VecTextConfig, Data2VecTextForMaskedLM

    tokenizer = AutoTokenizer.from_pretrained(save_roberta(folder))
    shape = {"max_position_embeddings": LIMIT + 2, **_SHAPE}
    return _save_network(folder, tokenizer, Data2VecTextForMaskedLM, Data2VecTextConfig, **shape)


def save_xlm_roberta(folder):
    from transformers import (
        AddedToken,
        XLMRobertaConfig,
        XLMRobertaForMaskedLM,
        XLMRobertaTokenizer,
    )

    letters = [*string.ascii_letters, *string.digits, *string.punctuation]
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *letters, "▁to", "▁ro", "<mask>"]
    mask = AddedToken("<mask>", lstrip=True, special=True)
    tokenizer = XLMRobertaTokenizer([(piece, -1.0) for piece in pieces], mask_token=mask)
    shape = {"max_position_embeddings": LIMIT + 2, **_SHAPE}
    return _save_network(folder, tokenizer, XLMRobertaForMaskedLM, XLMRobertaConfig, **shape)


def save_xlm(folder):
    """Like XLM-MLM-100, it has several languages and no embeddings for them."""
    from transformers import XLMConfig, XLMWithLMHeadModel

    tokenizer = tokenizers.load(tokenizers.save_xlm(folder))
    shape = {"emb_dim": DIM, "n_layers": LAYERS - 1, "n_heads": 2, "init_std": 0.3}
    shape |= {"max_position_embeddings": LIMIT, "n_langs": 100, "use_lang_emb": False}
    return _save_network(folder, tokenizer, XLMWithLMHeadModel, XLMConfig, **shape)


def save_gpt2(folder):
    from transformers import GPT2Config, GPT2LMHeadModel

    tokenizer = tokenizers.load(tokenizers.save_byte_level(folder))
    shape = {"n_embd": DIM, "n_layer": LAYERS - 1, "n_head": 2, "n_positions": LIMIT}
    shape |= {"initializer_range": 0.3, "bos_token_id": 0, "eos_token_id": 0}
    return _save_network(folder, tokenizer, GPT2LMHeadModel, GPT2Config, **shape)


def save_llama(folder):
    """Unlike GPT-2's, its tokenizer begins a sentence with a special token."""
    from transformers import GPT2Tokenizer, LlamaConfig, LlamaForCausalLM

    tokenizer = GPT2Tokenizer.from_pretrained(
        tokenizers.save_byte_level(folder), add_bos_token=True
    )
    shape = {"max_position_embeddings": LIMIT, **_SHAPE}
    return _save_network(folder, tokenizer, LlamaForCausalLM, LlamaConfig, **shape)


def save_t5(folder, network="T5ForConditionalGeneration"):
    import transformers

    letters = [*string.ascii_letters, *string.digits, *string.punctuation]
    pieces = ["<pad>", "</s>", "<unk>", "▁", *letters, "▁to", "<extra_id_0>"]
    tokenizer = transformers.T5Tokenizer([(piece, -1.0) for piece in pieces], extra_ids=1)
    shape = {"d_model": DIM, "d_kv": 8, "d_ff": 32, "num_layers": LAYERS - 1, "num_heads": 2}
    network = getattr(transformers, network)
    return _save_network(folder, tokenizer, network, transformers.T5Config, **shape)


def save_bart(folder):
    from transformers import BartConfig, BartForConditionalGeneration

    tokenizer = tokenizers.load(save_roberta(folder))
    shape = {"d_model": DIM, "encoder_layers": LAYERS - 1, "decoder_layers": 1, "init_std": 0.3}
    shape |= {f"{half}_ffn_dim": 32 for half in ("encoder", "decoder")}
    return _save_network(folder, tokenizer, BartForConditionalGeneration, BartConfig, **shape)


def save_modernbert(folder):
    from transformers import ModernBertConfig, ModernBertForMaskedLM

    tokenizer = tokenizers.load(save_roberta(folder))
    shape = dict.fromkeys(("bos_token_id", "cls_token_id"), 0) | {"pad_token_id": 1, **_SHAPE}
    shape |= dict.fromkeys(("eos_token_id", "sep_token_id"), 2) | {"local_attention": 8}
    return _save_network(folder, tokenizer, ModernBertForMaskedLM, ModernBertConfig, **shape)


def configure(folder, file="config.json", **changes):
    """A setting that is None is removed."""
    path = Path(folder, file)
    settings = (json.loads(path.read_text()) if path.exists() else {}) | changes
    kept = {k: v for k, v in settings.items() if v is not None or k not in changes}
    path.write_text(json.dumps(kept))


def save_nllb(folder):
    from transformers import M2M100Config, M2M100Model, NllbTokenizer

    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, "_", "▁t"]
    codes = ["eng_Latn", "deu_Latn", "zho_Hans", "zho_Hant"]
    vocab = {piece: i for i, piece in enumerate(pieces)}
    tokenizer = NllbTokenizer(vocab, [("▁", "t")], extra_special_tokens=codes)
    shape = {"d_model": DIM, "encoder_layers": LAYERS - 1, "decoder_layers": 1, "init_std": 0.3}
    shape |= {f"{half}_ffn_dim": 32 for half in ("encoder", "decoder")}
    return _save_network(folder, tokenizer, M2M100Model, M2M100Config, **shape)


def save_byt5(folder):
    from transformers import ByT5Tokenizer, T5Config, T5EncoderModel

    shape = {"d_model": DIM, "d_kv": 8, "d_ff": 32, "num_layers": LAYERS - 1, "num_heads": 2}
    return _save_network(folder, ByT5Tokenizer(), T5EncoderModel, T5Config, **shape)


def save_adapter(base, folder, network="AutoModelForMaskedLM", **settings):
    """Returns the adapted model, as peft runs it."""
    import peft
    import torch
    import transformers

    whole = getattr(transformers, network).from_pretrained(base)
    adapted = peft.get_peft_model(whole, peft.LoraConfig(r=2, lora_alpha=6, **settings))
    torch.manual_seed(0)
    for weights in adapted.parameters():
        if weights.requires_grad:
            weights.data += 0.2 * torch.randn_like(weights)
    adapted.save_pretrained(folder, save_embedding_layers=False)
    return adapted.eval()
