import pytest
from support import encoding, models
from support.tokenizers import load

from morphstore import ModelError
from morphstore.encoders import alignment
from morphstore.encoders.alignment import Aligner
from morphstore.encoders.requests import Request

REAL = [
    "google-bert/bert-base-multilingual-cased",
    "FacebookAI/xlm-roberta-base",
    "FacebookAI/roberta-base",
]
WORDS = ("Die", "unglücklichsten", "Häuser", ",", "don't", "разговаривают", ".")


@pytest.fixture(
    scope="module",
    params=[
        "bert",
        "roberta",
        pytest.param(REAL[0], marks=pytest.mark.real),
        *(pytest.param(name, marks=[pytest.mark.real, pytest.mark.full]) for name in REAL[1:]),
    ],
)
def tokenizer(request):
    return load(request.param if request.param in REAL else request.getfixturevalue(request.param))


def align(tokenizer, words, target, pooling="last", limit=512):
    aligner = Aligner(tokenizer, limit)
    aligned = encoding.aligned(aligner, Request(tuple(words), target, pooling))
    aligner.report("task")
    return aligned


def pieces(tokenizer, words):
    return tokenizer("".join(f" {word}" for word in words), add_special_tokens=False)["input_ids"]


@pytest.mark.parametrize("target", range(len(WORDS)))
def test_the_pieces_are_those_of_running_text(tokenizer, target):
    first, last = (align(tokenizer, WORDS, target, pooling) for pooling in ("first", "last"))
    assert list(first.ids) == tokenizer(" " + " ".join(WORDS))["input_ids"]
    assert first.position == 1 + len(pieces(tokenizer, WORDS[:target]))
    assert last.position == len(pieces(tokenizer, WORDS[: target + 1]))


def test_a_masked_word_is_one_mask_token(tokenizer):
    ids, position, _ = align(tokenizer, ["so", None, None, "far"], 2)
    masks = [tokenizer.mask_token_id] * 2
    assert list(ids[1:-1]) == pieces(tokenizer, ["so"]) + masks + pieces(tokenizer, ["far"])
    assert position == len(pieces(tokenizer, ["so"])) + 2


@pytest.mark.parametrize("blank", ["\u200b", "\ufeff", "\u00a0", "\u00ad"])
def test_a_blank_target_never_reads_a_neighbour(tokenizer, blank, notices):
    first, last = (align(tokenizer, ["so", blank, "far"], 1, p) for p in ("first", "last"))
    assert list(first.ids[1 : first.position]) == pieces(tokenizer, ["so"])
    assert list(last.ids[last.position + 1 : -1]) == pieces(tokenizer, ["far"])
    assert first.position <= last.position
    if not pieces(tokenizer, [blank]):
        assert first.ids[first.position] == tokenizer.unk_token_id
        assert "in 1 row, a word has no subwords" in notices.text


@pytest.mark.parametrize("word", ["<s>", "</s>", "<mask>", "<pad>", "[SEP]", "[MASK]", "a<s>b"])
def test_text_never_becomes_a_special_token(tokenizer, word):
    ids, *_ = align(tokenizer, ["so", word], 1)
    assert not set(ids[1:-1]) & set(tokenizer.all_special_ids)


def test_a_long_sentence_is_cut_to_whole_words_round_the_target(tokenizer, notices):
    words = ["zqxj"] * 600 + ["to"] + ["zqxj"] * 600
    ids, position, _ = align(tokenizer, words, 600, limit=64)
    filler = pieces(tokenizer, ["zqxj"])
    left, right = (position - 1) // len(filler), (len(ids) - position - 2) // len(filler)
    assert list(ids[1:-1]) == filler * left + pieces(tokenizer, ["to"]) + filler * right
    assert 64 - len(filler) < len(ids) <= 64
    assert abs(left - right) <= 1
    assert "the sentence is too long" in notices.text


def test_masking_comes_before_the_window(tokenizer, notices):
    ids, *_ = align(tokenizer, [None] * 61 + ["to"], 61, limit=64)
    assert len(ids) == 64
    assert not notices.messages


@pytest.mark.parametrize(("pooling", "end"), [("first", 0), ("last", -1)])
def test_a_target_longer_than_the_limit_keeps_the_piece_that_is_read(tokenizer, pooling, end):
    word = "a" + "-b" * 40 + "!"
    ids, position, _ = align(tokenizer, ["so", word], 1, pooling, limit=16)
    assert (len(ids), ids[position]) == (16, pieces(tokenizer, [word])[end])


def test_an_unknown_target_is_reported(bert, notices):
    align(load(bert), ["so", "क़"], 1)
    assert "does not know the target" in notices.text


@pytest.mark.parametrize(
    "name", [None, pytest.param(REAL[1], marks=[pytest.mark.real, pytest.mark.full])]
)
def test_xlmr_first_may_be_a_bare_space_piece(name, tmp_path):
    tokenizer = load(name or models.save_xlm_roberta(tmp_path / "m"))
    ids, position, _ = align(tokenizer, ["so", ","], 1, "first")
    assert tokenizer.convert_ids_to_tokens(ids[position]) == "▁"


def test_a_tokenizer_whose_pieces_span_words_is_refused():
    import tokenizers
    from transformers import PreTrainedTokenizerFast

    whole_text = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "_": 1}, "?"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=whole_text, unk_token="?", mask_token="_")
    with pytest.raises(ModelError, match="cuts words differently"):
        Aligner(tokenizer, models.LIMIT)


def test_many_tasks_do_not_keep_all_their_words(bert, monkeypatch):
    monkeypatch.setattr(alignment, "_KEPT_WORDS", 20)
    aligner = Aligner(tokenizer := load(bert), 512)
    for task in range(20):
        words = (None, "\u200b", *(f"{word}{task}" for word in WORDS))
        assert encoding.aligned(aligner, Request(words, 3, "last")) == align(tokenizer, words, 3)
        assert len(aligner.pieces) <= 20 + len(words)
