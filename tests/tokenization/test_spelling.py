import math

import pytest
from support import tokenizers

from morphstore.encoders.pieces import Pieces
from morphstore.tokenization.spelling import Speller, characters


def spell(tokenizer, word):
    pieces = Pieces(tokenizer)
    pieces.learn([word])
    return Speller(tokenizer, pieces).spell(word)


def tiny(kind):
    if kind == "xlm":
        pytest.importorskip("sacremoses")
    return tokenizers.load(getattr(tokenizers, f"save_{kind}")(kind))


@pytest.mark.parametrize("kind", ["wordpiece", "sentencepiece", "byte_level", "xlm", "fastbpe"])
def test_marks_are_no_part_of_a_piece(kind):
    spelled = spell(tiny(kind), "házak")
    assert spelled == ["ház".encode(), b"ak"]
    assert characters(spelled) == [3, 2]


@pytest.mark.parametrize(
    ("kind", "word", "expected"),
    [
        ("wordpiece", "Ġa", ["Ġ", "a"]),
        ("wordpiece", "##", ["#", "#"]),
        ("sentencepiece", "##", ["", "##"]),
        ("byte_level", "@@", ["", "@", "@"]),
        ("fastbpe", "@@", ["@", "@"]),
    ],
)
def test_text_that_looks_like_a_mark_is_kept(kind, word, expected):
    assert [piece.decode() for piece in spell(tiny(kind), word)] == expected


@pytest.mark.parametrize("kind", ["sentencepiece", "byte_level"])
def test_pieces_that_cut_a_character_share_its_length(kind):
    spelled = spell(tiny(kind), "ő語")  # two bytes, and three
    assert b"".join(spelled).decode() == "ő語"
    assert characters(spelled) == pytest.approx([0, 1 / 2, 1 / 2, 1 / 3, 1 / 3, 1 / 3])


def test_an_added_token_is_not_read_as_bytes():
    tokenizer = tiny("byte_level")
    tokenizer.add_tokens(["kőház"])
    assert spell(tokenizer, "kőház")[-1].decode() == "kőház"


def test_an_unknown_piece_has_no_length():
    first, last = characters(spell(tiny("wordpiece"), "/ő"))
    assert first == 1
    assert math.isnan(last)


@pytest.mark.real
@pytest.mark.parametrize(
    "name",
    [
        "google-bert/bert-base-multilingual-cased",
        pytest.param("FacebookAI/xlm-roberta-base", marks=pytest.mark.full),
        pytest.param("openai-community/gpt2", marks=pytest.mark.full),
    ],
)
def test_real_pieces_spell_their_words(name):
    tokenizer = tokenizers.load(name)
    for word in ("szállítójárművekkel", "разговаривают", "लड़कों", "ġobon", "a##b@@", "語"):
        spelled = spell(tokenizer, word)
        assert b"".join(spelled).decode() == word
        assert sum(characters(spelled)) == pytest.approx(len(word))
