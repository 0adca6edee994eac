"""Checks every constraint on tasks from real treebanks, sharing no code with the sampler."""

import json
from collections import Counter, defaultdict
from itertools import combinations

import conllu
import pytest
from support.suite import FULL

from morphstore.api.studies import sweep
from morphstore.api.treebanks import make_tasks

SIZES = {"train": 2000, "dev": 200, "test": 200}
EXPECTED = {
    *(f"{f}_{pos}/Russian" for f in ("case", "gender", "number") for pos in ("adj", "noun")),
    *("number_verb/Russian", "tense_verb/Russian", "gender_noun/French", "number_noun/French"),
    *("case_noun/Turkish", "number_noun/Turkish", "tense_verb/Turkish"),
}
SOURCES = {
    "French": {"UD_French-Sequoia": "Lesser General Public License For Linguistic Resources"},
    "Russian": {"UD_Russian-PUD": "CC BY-SA 3.0", "UD_Russian-Taiga": "CC BY-SA 4.0"},
    "Turkish": {"UD_Turkish-FrameNet": "CC BY-SA 4.0"},
}


@pytest.fixture(scope="module")
def made(data, tmp_path_factory):
    out, folders = tmp_path_factory.mktemp("real"), sorted((data / "treebanks").glob("UD_*"))
    wanted = data / "treebanks" if FULL else [f for f in folders if "Russian" not in f.name]
    return out, make_tasks(wanted, out)


def gold(data, language, split):
    """By text, each copy of a sentence: its surface tokens, and the place of each word ID."""
    copies = defaultdict(list)
    for path in (data / "treebanks").glob(f"UD_{language}-*/*-{split}.conllu"):
        for sentence in conllu.parse(path.read_text("utf-8")):
            tokens, places = [], {0: -1}
            for token in sentence:
                if isinstance(token["id"], int):
                    if token["id"] not in places:
                        places[token["id"]] = len(tokens)
                        tokens.append(token)
                elif token["id"][1] == "-":
                    places |= dict.fromkeys(range(token["id"][0], token["id"][2] + 1), len(tokens))
                    tokens.append(token)
            if 3 <= len(tokens) <= 40:
                text = " ".join(token["form"].replace(" ", "_") for token in tokens)
                copies[text].append((tokens, places))
    return copies


def label_of(token, pos, feature):
    return (token["feats"] or {}).get(feature) if token["upos"] == pos else None


def test_the_expected_tasks_are_made_and_the_rest_explained(made):
    out, table = made
    folders = {path.relative_to(out).as_posix() for path in out.glob("*/*")}
    assert folders >= {name for name in EXPECTED if FULL or "Russian" not in name}
    assert folders == set(table[table["status"] == "written"]["task"])
    assert table[table["status"] == "skipped"]["reason"].notna().all()
    assert set(table[table["language"] == "Czech"]["status"]) == {"skipped"}


@pytest.mark.parametrize("language", SOURCES if FULL else ["French", "Turkish"])
def test_every_constraint_holds(made, data, language):
    treebank = {split: gold(data, language, split) for split in SIZES}
    sentences = [t for split in treebank.values() for copies in split.values() for t, _ in copies]
    assert len(sentences) >= 500
    folders = list(made[0].glob(f"*/{language}"))
    assert folders
    for folder in folders:
        about = json.loads((folder / "task.json").read_text("utf-8"))
        pos, feature = about["pos"], about["feature"]
        assert (folder.parent.name, about["language"]) == (f"{feature}_{pos}".lower(), language)
        assert {s["name"]: s["licence"] for s in about["sources"]} == SOURCES[language]
        counts = Counter(label_of(token, pos, feature) for tokens in sentences for token in tokens)
        frequent = {label for label, n in counts.items() if label and "," not in label and n >= 200}
        lines = (folder / "syntax.jsonl").read_text("utf-8").split("\n")[:-1]
        trees = {" ".join(tree["words"]): tree for tree in map(json.loads, lines)}
        forms = []
        for split, size in SIZES.items():
            lines = (folder / f"{split}.tsv").read_text("utf-8").split("\n")[:-1]
            rows = [tuple(line.split("\t")) for line in lines]
            assert len(rows) == len(set(rows)) == size
            labels = Counter(row[3] for row in rows)
            assert set(labels) == frequent
            assert len(labels) >= 2
            assert max(labels.values()) <= 3 * min(labels.values())
            forms.append({row[1].upper().replace("İ", "I") for row in rows})
            for text, target, index, label in rows:
                assert text.split(" ")[int(index)] == target
                tokens = [tokens[int(index)] for tokens, _ in treebank[split].get(text, [])]
                assert any(
                    isinstance(token["id"], int) and label_of(token, pos, feature) == label
                    for token in tokens
                )
                copies = [copy for each in treebank.values() for copy in each.get(text, [])]
                assert any(same_tree(trees[text], *copy) for copy in copies)
        assert all(one.isdisjoint(other) for one, other in combinations(forms, 2))
        assert all(map(is_a_tree, trees.values()))


def test_english_pronouns_are_too_few_to_split_and_nouns_are_not(data):
    flags = {"pos": "PRON,NOUN", "feature": "Number", "sizes": "300,50,50", "split": True}
    table = make_tasks(data / "syntax" / "UD_English-EWT", "out", **flags).set_index("pos")
    assert table["status"].to_dict() == {"NOUN": "written", "PRON": "skipped"}
    assert "--disjoint none" in table["reason"]["PRON"]


def same_tree(tree, tokens, places):
    return all(
        (head, relation) == (places[token["head"]], token["deprel"])
        for token, head, relation in zip(tokens, tree["heads"], tree["relations"], strict=True)
        if isinstance(token["id"], int)
    )


def is_a_tree(tree):
    reached = {-1}
    while more := {i for i, head in enumerate(tree["heads"]) if head in reached} - reached:
        reached |= more
    return tree["heads"].count(-1) == 1 and len(reached) == len(tree["words"]) + 1


def test_a_sampled_task_runs_through_a_sweep(made, quick):
    probes = sweep(made[0] / "case_noun" / "Turkish", **quick | {"seeds": 1, "max_epochs": 1})
    assert probes[["language", "pos", "feature"]].to_numpy().tolist() == [
        ["Turkish", "NOUN", "Case"]
    ]
    assert probes["test_accuracy"].between(0, 1).all()
