import json
from pathlib import Path

import pytest
from support.treebanks import line, sentence, span, write, write_treebank

from morphstore.api.treebanks import make_tasks
from morphstore.tasks.read.conllu import read_conllu
from morphstore.tasks.read.inputs import read_targets
from morphstore.treebanks.tags import tags

ZUM = (
    line(1, "bis", "ADP", head=4)
    + span("2-3", "zum")
    + line(2, "zu", "ADP", head=4)
    + line(3, "dem", "DET", head=4, misc="name=B-LOC")
    + line(4, "Roten Meer", "PROPN", misc="SpaceAfter=No|name=I-LOC")
)


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("B-A I-A I-A O B-A B-A I-B", "B-A I-A E-A O 1-A 1-A 1-B"),
        ("S-A B-A E-A I-A", "1-A B-A E-A 1-A"),
        ("U-A B_A L_A", "1-A B-A E-A"),
        ("b-per i-per o s-loc", "B-per E-per O 1-loc"),
        ("B I I O B B I", "B I E O 1 B E"),
        ("LOC LOC O ORG", "B-LOC E-LOC O 1-ORG"),
    ],
)
def test_every_scheme_becomes_bioes(given, written):
    content = "".join(line(n, "w", misc=f"NE={tag}") for n, tag in enumerate(given.split(), 1))
    assert tags(*read_conllu(write("a.conllu", content)), "ner") == written.split()


def test_tagging_tasks():
    for split in ("train", "dev", "test"):
        write(f"in/de_a-ud-{split}.conllu", ZUM)
    write("in/de_b-ud-test.conllu", sentence("Hund", "_").replace("NER=B-PER", "Surname=X"))
    table = make_tasks("in", "out", tagging="upos,XPOS,ner").set_index("task")
    assert table["status"].tolist() == ["written", "written", "skipped"]
    assert "no train or dev sentences with XPOS tags" in table["reason"]["xpos/German"]
    assert Path("out/upos/German/dev.tsv").read_text() == "bis\tADP\nzum\t_\nRoten_Meer\tPROPN\n\n"
    examples = read_targets(Path("out/upos/German/test.tsv"), ["ADP"])
    assert len(examples) == table["test"]["upos/German"] == 5
    assert (
        Path("out/ner/German/test.tsv").read_text() == "bis\tO\nzum\tB-LOC\nRoten_Meer\tE-LOC\n\n"
    )
    about = json.loads(Path("out/ner/German/task.json").read_text())
    assert (about["feature"], [source["name"] for source in about["sources"]]) == ("NER", ["de_a"])


def test_a_treebank_without_entities_is_skipped():
    for path in write_treebank().iterdir():
        write(path, path.read_text().replace("NER=B-PER", "_"))
    assert "MISC" in make_tasks("UD_German-Toy", "out", tagging="ner")["reason"].item()
