from pathlib import Path

import pytest
from support.treebanks import write

from morphstore.errors import InputError
from morphstore.treebanks.finding import find_treebanks
from morphstore.treebanks.licences import licence_in


def found(arguments, languages=()):
    return {
        language: [(split, path.name) for treebank in group for split, path in treebank.files]
        for language, group in find_treebanks(arguments, languages).items()
    }


@pytest.mark.parametrize(
    ("path", "language", "split"),
    [
        ("UD_German-HDT/de_hdt-ud-train-a-1.conllu", "German", "train"),
        ("UD_Norwegian-Bokmaal/no_bokmaal-ud-dev.conllu", "Norwegian_Bokmal", "dev"),
        ("no_nynorsklia-ud-test.conllu", "Norwegian_Nynorsk", "test"),
        ("UD_Ancient_Greek-PROIEL-master/grc_proiel-ud-test.conllu", "Ancient_Greek", "test"),
        ("fi_tdt-ud-dev.conllu", "Finnish", "dev"),
        ("wo_wtb-ud-dev.conllu", "wo", "dev"),
        ("hungarian/Valid.CONLLU", "Hungarian", "dev"),
        ("Polish/train/news.conllu", "Polish", "train"),
        ("latest.conllu", "latest", None),
    ],
)
def test_names_give_the_language_and_the_split(path, language, split):
    write(Path("in", path), "")
    assert found(["in"]) == found([Path("in", path)]) == {language: [(split, Path(path).name)]}


def test_a_release_is_searched_once_and_without_drafts():
    for name in ("de_a-ud-dev", "._de_a-ud-dev", "not-to-release/de_a-ud-train"):
        write(f"ud/UD_German-A/{name}.conllu", "")
    write("ud/UD_French-B/fr_b-ud-test.conllu", "")
    Path("ud/loop").symlink_to(Path("ud").absolute())
    assert found(["ud", "ud/UD_German-A"], ["German"]) == {
        "German": [("dev", "de_a-ud-dev.conllu")]
    }


def test_a_language_can_be_stated():
    write("in/mine-train.conllu", "")
    write("in/fr_b-ud-test.conllu", "")
    assert found(["in"], ["Wolof"]) == {"Wolof": [("train", "mine-train.conllu")]}
    assert list(found(["Old French=in"])) == ["Old_French"]
    assert list(found(["in", "german=in/mine-train.conllu"])) == ["French", "German"]


def test_a_language_does_not_claim_files_with_another_code():
    write("in/de_a-ud-dev.conllu", "")
    write("in/wo_b-ud-dev.conllu", "")
    assert found(["in"], ["German"]) == {"German": [("dev", "de_a-ud-dev.conllu")]}


@pytest.mark.parametrize(
    ("arguments", "languages", "message"),
    [
        (["absent"], (), "absent: there is no such file"),
        (["empty"], (), "no .conllu file"),
        (["ud.tgz"], (), "Unpack"),
        (["in"], ["Polish"], "no treebank is in Polish. These are in German"),
        (["A=in", "B=in"], (), "given as A and B"),
        (["..=in"], (), "cannot name a language"),
        ([], (), "at least one"),
    ],
)
def test_mistakes(arguments, languages, message):
    for name in ("in/de_a-ud-dev.conllu", "empty/notes.txt", "ud.tgz"):
        write(name, "")
    with pytest.raises(InputError, match=message):
        found(arguments, languages)


def test_a_licence_comes_from_the_readme_and_else_from_its_own_file():
    assert licence_in(Path()) is None
    write("LICENSE", "\nMy Licence\nterms")
    assert licence_in(Path()) == "My Licence"
    write("LICENSE", "See http://creativecommons.org/licenses/by-nc-sa/4.0/legalcode")
    assert licence_in(Path()) == "CC BY-NC-SA 4.0"
    write("README.md", "Data available since: UD v1.0\nLicense: GNU GPL 3.0\n")
    assert licence_in(Path()) == "GNU GPL 3.0"
