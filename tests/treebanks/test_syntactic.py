import json
from collections import Counter
from pathlib import Path

import pytest
from support.treebanks import line, span, write
from support.trees import write_parsed

import morphstore
from morphstore.errors import InputError
from morphstore.tasks.read.folders import find_groups
from morphstore.tasks.read.syntax import read_syntax
from morphstore.tasks.task import SPLITS

KINDS = ["relation", "arc", "depth", "tree"]


def made(kind, treebank=None, out="tasks", **flags):
    table = morphstore.make_tasks(treebank or write_parsed(), out, syntax=kind, **flags)
    assert table["task"].tolist() == [f"{kind}/German"]
    assert table["status"][0] == "written", table["reason"][0]
    ((found,),) = find_groups([[Path(out, kind)]])
    task = found.read()
    assert [len(getattr(task, split)) for split in SPLITS] == table[list(SPLITS)].iloc[0].tolist()
    return task


def reason(kind, treebank=None, **flags):
    return morphstore.make_tasks(treebank or write_parsed(), "tasks", syntax=kind, **flags)[
        "reason"
    ][0]


def path_of(form):
    """What a toy word spells: itself, and its ancestors below the root."""
    return form.split("-")[2:]


def is_head(word, other):
    if "punct" in other or "root" in word:
        return False
    return path_of(word)[1:] == path_of(other)


def test_the_command_makes_only_the_kinds_that_are_named(run):
    done = run("tasks", write_parsed(), "--syntax", ",".join(KINDS), "--out", "tasks")
    assert done.status == 0
    assert sorted(path.name for path in Path("tasks").iterdir()) == sorted(KINDS)
    tasks = [found.read() for found in find_groups([[Path("tasks")]])[0]]
    assert {(t.name, t.language, t.feature) for t in tasks} == {
        (f"{kind}/German", "German", kind) for kind in KINDS
    }


def test_a_relation_is_of_a_word_and_its_head_and_has_no_subtype():
    task = made("relation")
    assert task.kind == "pair"
    assert task.classes == ("amod", "nsubj", "obj", "obl", "punct")
    for example in task.examples:
        word, head = example.forms
        assert is_head(word, head)
        assert word.split("-")[1].startswith(example.label)


def test_an_arc_and_a_pair_with_none_are_equally_far_apart():
    task = made("arc", sizes="400,100,100")
    for split in (task.train, task.dev, task.test):
        far = {"yes": Counter(), "no": Counter()}
        for example in split:
            assert is_head(*example.forms) == (example.label == "yes")
            far[example.label][example.spans[1].start - example.spans[0].start] += 1
        assert far["yes"] == far["no"]
        assert len(far["yes"]) > 4
        assert len({(e.words, e.bounds) for e in split}) == len(split)


def test_a_depth_counts_the_edges_from_the_root():
    task = made("depth")
    assert task.numeric
    forms = (example.form for example in task.examples)
    assert task.values.tolist() == [1 if "punct" in f else len(path_of(f)) for f in forms]


def test_a_tree_task_has_every_sentence_with_its_heads():
    task = made("tree")
    trees = read_syntax(Path("tasks/tree/German"))
    assert [len(forest.sentences) for forest in task.forests] == [120, 30, 30]
    forest = task.forests[2]
    for words in forest.sentences:
        sentence = task.test[words.start].words
        assert tuple(forest.heads[words]) == trees[" ".join(sentence)].heads
        assert forest.punctuation[words].tolist() == ["punct" in word for word in sentence]
    few = made("tree", out="few", sizes="10,5,5")
    assert [len(forest.sentences) for forest in few.forests] == [10, 5, 5]


@pytest.mark.parametrize("kind", KINDS)
def test_the_seed_alone_decides_the_sample(kind):
    sizes = {"sizes": "20,10,10"}
    first = made(kind, **sizes)
    for path in write_parsed("shuffled/UD_German-Toy").iterdir():
        path.write_text("\n\n".join(path.read_text().strip().split("\n\n")[::-1]) + "\n")
    assert made(kind, "shuffled/UD_German-Toy", "again", **sizes).digest == first.digest
    assert made(kind, out="other", seed=1, **sizes).digest != first.digest


@pytest.mark.parametrize("kind", KINDS)
def test_a_sentence_of_test_is_taken_out_of_train(kind):
    treebank = write_parsed()
    train, test = (treebank / f"de_toy-ud-{split}.conllu" for split in ("train", "test"))
    train.write_text(train.read_text() + test.read_text())
    assert not any(made(kind, treebank).leaks.values())


def test_constraints_apply_only_if_given():
    task = made("relation", where="deprel=nsubj,obj", max_words=8, max_imbalance=1)
    assert Counter(e.label for e in task.test)["obj"] * 2 == len(task.test)
    assert max(len(example.words) for example in task.examples) == 8
    stated = json.loads(Path("tasks/relation/German/task.json").read_text())
    assert (stated["where"], stated["constraints"]["max_words"]) == (["deprel=nsubj,obj"], 8)
    assert "without --where" in reason("tree", where="deprel=nsubj")
    assert "every relation in train is obj" in reason("relation", where="deprel=obj")
    assert "short of --min-sentences 500" in reason("arc", min_sentences=500)


def test_disjoint_forms_keep_a_dependent_to_one_split():
    treebank = write_parsed()
    for path in treebank.iterdir():  # so that forms recur, but no sentence does
        split = path.stem.rpartition("-")[2]
        path.write_text(path.read_text().replace(f"\t{split}", "\t").replace("-punct", split))
    shared = [
        {e.forms[0] for e in task.train} & {e.forms[0] for e in task.test}
        for task in (made("relation", treebank, own, disjoint=own) for own in ("none", "form"))
    ]
    assert shared[0]
    assert not shared[1]


def with_sentence(*lines):
    treebank = write_parsed()
    path = treebank / "de_toy-ud-test.conllu"
    write(path, "# a comment\n" + "".join(lines) + "\n" + path.read_text())
    return treebank


def test_a_multiword_token_is_one_node():
    words = line(1, "geht", head=0), span("2-3", "zum"), line(2, "zu", head=4, relation="case")
    task = made("tree", with_sentence(*words, line(3, "dem", head=4), line(4, "Haus", head=1)))
    assert [(e.form, e.label) for e in task.test[:3]] == [
        ("geht", "head:0"),
        ("zum", "head:3"),
        ("Haus", "head:1"),
    ]


@pytest.mark.parametrize(
    ("heads", "message"),
    [
        ([0, 3, 4, 2], "test.conllu:3: the heads go round in a cycle, 2 -> 3 -> 4 -> 2"),
        ([0, 1, 3], "test.conllu:4: word 3 is its own head"),
        ([2, 1], "test.conllu:2: the sentence has no root, and the heads go round in a cycle"),
    ],
)
def test_a_cycle_is_refused_with_its_line(heads, message):
    treebank = with_sentence(*(line(n, "a", head=head) for n, head in enumerate(heads, 1)))
    with pytest.raises(InputError, match=message):
        morphstore.make_tasks(treebank, "tasks", syntax="depth")
    assert not Path("tasks").exists()
    assert morphstore.make_tasks(treebank, "tasks", tagging="upos")["status"][0] == "written"


@pytest.mark.parametrize(("head", "cause"), [("_", "a HEAD is _"), (0, "it has several roots")])
def test_a_sentence_with_no_whole_tree_is_left_out(head, cause, notices):
    task = made("tree", with_sentence(line(1, "a"), line(2, "b", head=head)))
    assert len(task.forests[2].sentences) == 30
    assert f"test.conllu:2: the sentence is no whole tree, as {cause}" in notices.text


def test_a_treebank_with_no_heads_makes_no_task():
    for split in SPLITS:
        write(f"UD_German-Bare/de_bare-ud-{split}.conllu", line(1, split, head="_"))
    assert "no sentence has a whole tree" in reason("arc", "UD_German-Bare")
