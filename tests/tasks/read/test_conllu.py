import re

import conllu
import pytest
from support.treebanks import line, sentence, span, write

from morphstore.errors import InputError
from morphstore.tasks import limits
from morphstore.tasks.read.conllu import features, read_conllu

CLEAN = "# text = x\n" + sentence("Hund", "Case=Acc") + sentence("#", "Case=Dat,Gen")


def read(content):
    return read_conllu(write("a.conllu", content))


def test_a_multiword_token_is_one_word_and_attaches_as_its_highest_part():
    (found,) = read(
        line(1, "quiero", "VERB", relation="root")
        + line("1.1", "ghost", head="_")
        + span("2-3", "lodar")
        + line(2, "lo", "PRON", "Case=Acc", 3, "obj")
        + line(3, "dar", "VERB", "_", 1, "xcomp")
        + line(4, "100 000", "NUM", "_", 2, "nummod")
        + line(5, "_", "SYM", "_", 4, "punct")
    )
    assert found.words == ("quiero", "lodar", "100_000", "_")
    assert found.upos == ("VERB", "_", "NUM", "SYM")
    assert found.feats[1] == "_"
    assert found.heads == (-1, 0, 1, 2)
    assert found.relations == ("root", "xcomp", "nummod", "punct")


def test_a_cycle_of_heads_does_not_hang():
    (found,) = read(span("1-2", "ab") + line(1, "a", head=2) + line(2, "b", head=1))
    assert found.words == ("ab",)


def test_two_spaces_and_odd_line_separators_stay_inside_a_form():
    assert read(line(1, "a  b\u2028c\xa0"))[0].words == ("a__b\u2028c\xa0",)


def test_layered_features():
    assert features("Number=Sing|Number[psor]=Plur") == {"Number": "Sing", "Number[psor]": "Plur"}


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.replace("\t", " \t "),
        CLEAN.replace("\n\n", "\n \n\n\ufeff"),
        CLEAN.rstrip(),
    ],
)
def test_files_as_people_save_them(content):
    assert read(content) == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("My corpus\n" + CLEAN, ":1: .*has 1.*title"),
        (line("ID", "FORM") + CLEAN, ":1: the ID is 'ID'.*header"),
        (CLEAN.replace("\t", "  "), ":2: .*tabs"),
        (line(1, "a", misc="_\tX"), ":1: .*has 11"),
        (line(1, ""), ":1: FORM is empty"),
        (line(1, "a") + line(1, "b"), ":2: the ID is 1 where 2"),
        (line(1, "a") + line(2, "b", head="x"), ":2: HEAD is 'x'"),
        (line(1, "a", head=3) + line(2, "b"), ":1: HEAD is 3"),
        (line(1, "a") + span("2-3", "bc") + line(2, "b"), ":2: .*ends at word 3"),
        (line(1, "a") + span("1-2", "ab") + line(2, "b"), ":2: .*misplaced"),
        (line("0.1", "a"), ":1: the sentence has no words"),
        (line(1, "a") + line(2, "b", feats="Case=Nom|Case=Acc"), ":2: FEATS repeats"),
        (line(1, "a", feats='"Case=Nom,Acc"'), ":1: FEATS looks quoted"),
        (line(1, "a") + line(2, '","'), ":2: .*looks quoted"),
        ("# global.columns = ID FORM UPOS\n1\ta\n", ":2: global.columns names ID FORM UPOS"),
        pytest.param(
            "".join(line(n + 1, "a") for n in range(4 * limits.SENTENCE_WORDS)),
            f":{limits.SENTENCE_WORDS + 1}: .*more than",
            id="long sentence",
        ),
        pytest.param("#" * (limits.LINE_CHARACTERS + 1), ":1: .*more than", id="long line"),
    ],
)
def test_mistakes_are_refused_with_their_line(content, message):
    with pytest.raises(InputError, match=f"^a.conllu{message}"):
        read(content)


def surface(path):
    """The conllu library's own reading, for files that are sound enough for it."""
    for tokens in conllu.parse(path.read_text("utf-8")):
        ranges = [t["id"] for t in tokens if isinstance(t["id"], tuple) and t["id"][1] == "-"]
        parts = {n for first, _, last in ranges for n in range(first, last + 1)}
        kept = [t for t in tokens if t["id"] in ranges or t["id"] in set(range(1, 99)) - parts]
        if kept:
            yield tuple(token["form"].replace(" ", "_") for token in kept)


def test_every_valid_case_parses(data):
    paths = sorted((data / "conllu-cases" / "valid").iterdir())
    assert len(paths) == 9
    for path in paths:
        assert [found.words for found in read_conllu(path)] == list(surface(path)), path


def test_an_invalid_case_is_read_correctly_or_refused_with_its_line(data):
    refusals = {}
    for path in sorted((data / "conllu-cases" / "invalid").iterdir()):
        try:
            found = read_conllu(path)
        except InputError as error:
            refusals[path] = str(error)
        else:
            assert [each.words for each in found] == list(surface(path)), path
    assert {path.stem for path in refusals} >= {"duplicate-id", "overlapping-range", "nan-id"}
    for path, message in refusals.items():
        assert re.match(rf"{re.escape(str(path))}:\d+: ", message)


def test_conllu_plus_is_read_by_the_names_of_its_columns():
    columns = "# global.columns = FORM UPOS FEATS CONLL:NER\n# text = # Pécs\n"
    (found,) = read(f"{columns}#\tSYM\t_\tO\nPécs\tPROPN\tCase=Nom\tB-LOC\n")
    assert (found.words, found.upos) == (("#", "Pécs"), ("SYM", "PROPN"))
    assert (found.feats, found.entities) == (("_", "Case=Nom"), ("O", "B-LOC"))
