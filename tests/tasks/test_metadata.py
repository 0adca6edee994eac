import pytest

from morphstore.tasks.metadata import family_of
from morphstore.treebanks.languages import _CODES


@pytest.mark.parametrize(
    ("language", "family"),
    [
        ("Latin", "Romance"),
        ("Norwegian_Bokmal", "Germanic"),
        ("norwegian bokmål", "Germanic"),
        ("Greek", "Hellenic"),
        ("Ancient_Greek", None),
        (None, None),
    ],
)
def test_families(language, family):
    assert family_of(language) == family


def test_each_of_the_42_languages_has_a_code_and_a_family():
    assert len({language for language in _CODES.values() if family_of(language)}) == 42
