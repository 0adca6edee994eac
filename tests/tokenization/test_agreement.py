import pytest

from morphstore.tokenization.agreement import agreement


@pytest.mark.parametrize(
    ("pieces", "analyses", "whole", "first", "last"),
    [
        (["ház", "ak"], ["ház ak"], True, True, True),
        (["ház", "a", "k"], ["ház ak"], False, True, False),
        (["h", "áz", "ak"], ["ház ak"], False, False, True),
        (["házak"], ["ház ak"], False, False, False),
        (["ház"], ["ház"], True, True, True),
        (["", "ház", "ak"], ["ház ak"], True, True, True),  # a bare ▁
        (["Ház", "ak"], ["ház ak"], True, True, True),
        (["haz", "ak"], ["ház ak"], True, True, True),  # the tokenizer strips accents
        (["ha\u0301z", "ak"], ["ház ak"], True, True, True),
        (["vár", "at"], ["várat", "vár at"], True, True, True),
        (["घरे", "ं"], ["घर ें"], False, False, False),  # the cuts differ by one vowel sign
        (["ház", None], ["ház ak"], False, True, False),
        ([None], ["ház"], False, False, False),
        ([b"k\xc5", b"\x91", "nek"], ["kő nek"], False, False, True),  # ő is cut in two
    ],
)
def test_agreement(pieces, analyses, whole, first, last):
    spelled = [piece.encode() if isinstance(piece, str) else piece for piece in pieces]
    assert agreement(spelled, [tuple(a.split()) for a in analyses]) == (whole, first, last)
