"""Tokenizers as people have them, of which transformers makes another or none."""

import io
import shutil
import sys
from pathlib import Path

import pytest
import tokenizers
import transformers
from support import models, zoo
from support.encoding import encode, encoder_of, pieces_of

import morphstore
from morphstore import ModelError
from morphstore.encoders.pieces import SAMPLE
from morphstore.encoders.requests import Request

WORDS = ("we", "go", "to", "Rome")


def without_tokenizer(kind):
    zoo.build(kind).save_pretrained("m")
    return Path("m")


def test_a_tokenizer_json_of_another_kind_gives_its_own_pieces(bert):
    shutil.copy(bert / "tokenizer.json", without_tokenizer("roberta"))
    own = tokenizers.Tokenizer.from_file("m/tokenizer.json")
    assert (
        pieces_of(encoder_of("m"), [*WORDS, None])[0] == own.encode("we go to Rome [MASK]").tokens
    )


def test_a_step_that_the_tokenizers_class_lacks_is_kept(roberta):
    own = tokenizers.Tokenizer.from_file(path := f"{shutil.copytree(roberta, 'm')}/tokenizer.json")
    own.normalizer = tokenizers.normalizers.Lowercase()
    own.save(path)
    assert pieces_of(encoder_of("m"), ["TO", None])[0] == ["<s>", "Ġto", "<mask>", "</s>"]


def test_a_cased_vocabulary_keeps_its_case_unless_it_says_otherwise(bert):
    vocabulary = transformers.AutoTokenizer.from_pretrained(bert).get_vocab()
    pieces = sorted(vocabulary, key=vocabulary.get)
    path = without_tokenizer("bert") / "vocab.txt"
    path.write_text("\n".join(pieces))
    assert pieces_of(encoder_of("m"), ["Rome"])[1] == "R"
    models.configure("m", "tokenizer_config.json", do_lower_case=True)
    assert pieces_of(encoder_of("m"), ["Rome"])[1] == "r"
    Path("m/tokenizer_config.json").unlink()
    path.write_text("\n".join(p for p in pieces if p == p.lower() or p.startswith("[")))
    assert pieces_of(encoder_of("m"), ["Rome"])[1] == "r"


def test_a_tokenizer_json_that_keeps_case_needs_no_settings(bert):
    shutil.copy(bert / "tokenizer.json", without_tokenizer("bert"))
    assert pieces_of(encoder_of("m"), ["Rome"])[1] == "R"


@pytest.mark.parametrize("kind", ["deberta", "deberta-v2"])
def test_a_model_with_no_tokenizer_is_refused(kind):
    with pytest.raises(ModelError, match="has no tokenizer files"):
        encoder_of(without_tokenizer(kind))


def test_another_models_tokenizer_is_refused(bert):
    zoo.tokenizer().save_pretrained(shutil.copytree(bert, "m"))
    with pytest.raises(ModelError, match="so it is another model's"):
        encoder_of("m")


def test_a_mask_token_with_no_embedding_is_refused(bert):
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    tokenizer.add_special_tokens({"mask_token": "<gap>"})
    tokenizer.save_pretrained(shutil.copytree(bert, "m"))
    with pytest.raises(ModelError, match="has no embedding for <gap>"):
        encoder_of("m")


def test_the_first_piece_of_bytes_is_the_words_and_not_the_space():
    encoder = encoder_of(models.save_byt5(Path("m")))
    assert pieces_of(encoder, ["go", "to"], 1) == ([*" go to", "</s>"], "t")
    first, last, mean = encode(encoder, [Request(WORDS, 2, p) for p in ("first", "last", "mean")])
    assert mean == pytest.approx((first + last) / 2, abs=1e-5)


def test_a_tokenizer_that_adds_the_first_space_itself_gives_the_pieces_of_running_text():
    pieces = ["<unk>", "<s>", "▁", *sorted(set(SAMPLE + "Rmg_") - {" "}), "▁t", "▁to"]
    vocabulary = {piece: i for i, piece in enumerate(pieces)}
    own = tokenizers.Tokenizer(
        tokenizers.models.BPE(vocabulary, [("▁", "t"), ("▁t", "o")], unk_token="<unk>")
    )
    steps = tokenizers.normalizers
    own.normalizer = steps.Sequence([steps.Prepend("▁"), steps.Replace(" ", "▁")])
    own.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    saved = transformers.PreTrainedTokenizerFast(
        tokenizer_object=own, bos_token="<s>", unk_token="<unk>"
    )
    saved.save_pretrained(without_tokenizer("phi3"))
    models.configure("m", "tokenizer_config.json", tokenizer_class="LlamaTokenizer")
    assert pieces_of(encoder_of("m"), WORDS, 2) == (own.encode("we go to Rome").tokens, "▁to")


def sentencepiece_alone(kind, model_type):
    import sentencepiece

    file = io.BytesIO()
    text = [SAMPLE, "we go to Rome _", "they were talking about their international neighbours"]
    settings = {"vocab_size": 90, "hard_vocab_limit": False, "character_coverage": 1.0}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text * 3), model_writer=file, model_type=model_type, **settings
    )
    name = "spiece.model" if kind == "t5" else "tokenizer.model"
    (without_tokenizer(kind) / name).write_bytes(file.getvalue())
    return sentencepiece.SentencePieceProcessor(model_proto=file.getvalue())


@pytest.mark.parametrize(("kind", "model_type"), [("t5", "unigram"), ("llama", "bpe")])
def test_a_sentencepiece_file_alone_gives_its_own_pieces(kind, model_type):
    wanted = sentencepiece_alone(kind, model_type).encode("we go to Rome", out_type=str)
    given = pieces_of(encoder_of("m"), WORDS)[0]
    assert given == ([*wanted, "</s>"] if kind == "t5" else ["<s>", *wanted])


def test_a_sentencepiece_file_names_its_extra(monkeypatch):
    sentencepiece_alone("t5", "unigram")
    monkeypatch.setitem(sys.modules, "sentencepiece", None)
    with pytest.raises(ModelError, match=r"pip install 'morphstore\[sentencepiece\]'"):
        encoder_of("m")


def test_a_causal_model_starts_from_one_beginning_of_text_token(task, quick):
    folders = [models.save_gpt2(Path("gpt2")), models.save_llama(Path("llama"))]
    for folder in folders:
        assert pieces_of(encoder_of(folder), ["a"])[0] == ["<|endoftext|>", "Ġ", "a"]
    morphstore.sweep(task, **quick | {"model": folders})
    plan = morphstore.sweep(task, **quick | {"model": folders}, bos=False, dry_run=True)
    assert plan["probes_to_train"].tolist() == [2, 0]


def test_a_first_token_that_the_model_has_no_embedding_for_is_left_out():
    tokenizer = transformers.AutoTokenizer.from_pretrained(models.save_gpt2(Path("m")))
    tokenizer.add_special_tokens({"bos_token": "<new>"})
    tokenizer.save_pretrained("m")
    assert pieces_of(encoder_of("m"), ["a"])[0] == ["Ġ", "a"]


@pytest.mark.full
@pytest.mark.real
def test_the_first_word_of_gpt2_is_of_an_ordinary_size():
    words = ("The", "old", "dogs", "sleep", "here")
    rows = encode(
        encoder_of("openai-community/gpt2"), [Request(words, n, "last") for n in range(5)]
    )
    first, *others = (rows[:, 6] ** 2).sum(axis=1) ** 0.5
    assert first < 1.5 * max(others)
