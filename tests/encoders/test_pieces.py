import pytest
from support import encoding
from support.tokenizers import load, save_byte_level

from morphstore import ModelError
from morphstore.encoders.alignment import Aligner
from morphstore.encoders.pieces import Pieces
from morphstore.encoders.requests import Request

WORDS = ("to", "Häuser", "don't", "\u200b", "\u00ad", "<s>", "a[SEP]b", "<unk>", "[UNK]", "क़")


def learned(tokenizer, *words):
    pieces = Pieces(tokenizer)
    pieces.learn(words)
    return pieces


@pytest.mark.parametrize("model", ["bert", "roberta"])
def test_the_pieces_are_those_that_probes_see(model, request):
    tokenizer = load(request.getfixturevalue(model))
    pieces = learned(tokenizer, *WORDS, None)
    aligned = encoding.aligned(Aligner(tokenizer, 512), Request(WORDS, 0, "last"))
    assert [i for word in WORDS for i in pieces[word]] == list(aligned.ids[1:-1])


def test_a_blank_word_is_one_unknown_token(bert):
    tokenizer = load(bert)
    pieces = learned(tokenizer, "\u200b", "क़", "to")
    assert pieces["\u200b"] == pieces["क़"] == [tokenizer.unk_token_id]
    assert pieces.blank == {"\u200b"}


def test_a_special_token_in_the_text_is_spelled_out():
    tokenizer = load(save_byte_level("gpt"))
    ids = learned(tokenizer, "<|endoftext|>")["<|endoftext|>"]
    assert tokenizer.convert_ids_to_tokens(ids) == ["Ġ", *"<|endoftext|>"]


def test_without_an_unknown_token_another_stands_in():
    import tokenizers
    from transformers import PreTrainedTokenizerFast

    def dropping(**special):
        backend = tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, "<end>": 1}, []))
        return PreTrainedTokenizerFast(tokenizer_object=backend, **special)

    assert learned(dropping(eos_token="<end>"), "b")["b"] == [1]
    with pytest.raises(ModelError, match="no subword for 'b', and no unknown token"):
        learned(dropping(), "b")
