import unicodedata

import pytest

from morphstore.tasks.forms import form_key


@pytest.mark.parametrize(
    "spellings",
    [
        "she She SHE",
        "İstanbul istanbul İSTANBUL",
        "ırmak Irmak IRMAK",
        "Straße STRASSE STRAẞE",
        "λόγος ΛΌΓΟΣ λόγοσ",
        "ﬁsh Fish",
        "ǆep ǅep ǄEP",
        "\u095bरा ज\u093cरा",
    ],
)
def test_spellings_of_one_form_have_one_key(spellings):
    words = spellings.split()
    words += [unicodedata.normalize("NFD", word) for word in words]
    assert len(set(map(form_key, words))) == 1


def test_accents_make_other_forms():
    words = ["kor", "kór", "kör", "kőr", "şu", "su", "мой", "мои"]
    assert len(set(map(form_key, words))) == len(words)
