from pathlib import Path

import pandas as pd
import pytest
from support.tasks import find_tasks, toy_task

import morphstore
from morphstore import InputError, StoreError
from morphstore.tasks.examples import Example
from morphstore.tasks.task import SPLITS

TAGGED = "We\tPRON\ngo\tVERB\n\nGo\tVERB\n!\tPUNCT\n"
CONLLU = (
    "# text = We go\n1\tWe\twe\tPRON\t_\t_\t2\tnsubj\t_\t_\n2\tgo\tgo\tVERB\t_\t_\t0\troot\t_\t_\n"
)


def load(place):
    (source,) = find_tasks([Path(place) if isinstance(place, str) else place])
    return source.read()


def folder_of(text, suffix="", **others):
    Path("mine").mkdir()
    for split in SPLITS:
        Path("mine", split + suffix).write_text(others.get(split, text))
    return Path("mine")


@pytest.fixture
def frame():
    rows = [
        (" ".join(e.words), e.form, e.anchor, e.label, split)
        for split in SPLITS
        for e in getattr(toy_task(), split)
    ]
    return pd.DataFrame(rows, columns=["sentence", "target", "index", "label", "split"])


@pytest.mark.parametrize("suffix", ["", ".tsv", ".txt", ".csv"])
def test_a_tagging_task_is_known_by_its_lines(suffix):
    task = load(folder_of(TAGGED, suffix))
    assert task.tagging
    assert task.test[1] == Example(("We", "go"), 1, "VERB")


@pytest.mark.parametrize(
    "text", [TAGGED.replace("\t", " "), f"Word\tTag\n{TAGGED}", f"text\tlabel\n{TAGGED}"]
)
def test_a_tagging_task_may_have_spaces_or_a_header(text):
    assert [e.label for e in load(folder_of(text)).dev] == ["PRON", "VERB", "VERB", "PUNCT"]


def test_a_tag_that_train_lacks_is_a_notice(notices):
    assert "X" in load(folder_of(TAGGED, test=f"{TAGGED}hm\tX\n")).classes
    assert "no word has X" in notices.text


def test_a_word_list_is_not_silently_one_sentence(notices):
    load(folder_of("cats\tPlur\ndog\tSing\n"))
    assert "read as one tagged sentence" in notices.text


@pytest.mark.parametrize("text", ["a b,b,1,X\nc d,c,0,Y\n", "text,word,tag\na b,b,X\nc d,c,Y\n"])
def test_sentences_of_two_words_are_no_tagging_file(text):
    task = load(folder_of(text))
    assert (task.tagging, task.train[0]) == (False, Example(("a", "b"), 1, "X"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CONLLU, "CoNLL-U treebank.*`morphstore tasks`"),
        (TAGGED.replace("\t", ","), "no tab between them"),
        (TAGGED.replace("\t", ", "), "no tab between them"),
        ("We go now\tgood\nGo away\tbad\n", "expected 4 columns .* found 2"),
        ("sentence\tspan\tlabel\nWe go\t1\ta\nGo on\t0\tb\n", "no column is named index or target"),
        ("", "no examples"),
    ],
)
def test_another_kind_of_file_is_named(text, cause):
    with pytest.raises(InputError, match=f"^mine/train.*{cause}"):
        load(folder_of(text))


def test_a_tasks_files_are_of_one_kind():
    with pytest.raises(InputError, match="dev: each line holds a sentence, but in train it holds"):
        load(folder_of(TAGGED, dev="We go\tgo\t1\tVERB\n"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.txt", "Give a tagging task as a folder"),
        ("a.ods", "or as CSV"),
        ("a.csv.gz", "this is compressed"),
    ],
)
def test_a_single_file_must_be_a_table(name, cause):
    Path(name).write_text(TAGGED)
    with pytest.raises(InputError, match=cause):
        load(name)


def test_two_files_for_one_split_are_never_chosen_between_silently(task, notices):
    (task / "dev.csv").touch()
    assert load(task).digest == toy_task().digest
    assert "dev.csv is not read" in notices.text
    (task / "dev.tsv").rename(task / "dev.txt")
    with pytest.raises(InputError, match=r"dev\.csv: dev\.txt is beside it"):
        load(task)


def test_a_table_in_any_form_is_the_same_task(frame):
    frame.to_csv("all.csv")
    frame.drop(columns="index").to_csv("all.tsv", sep="\t", index=False)
    Path("parts").mkdir()
    for split, name in zip(SPLITS, ("Train.csv", "validation.csv", "test.csv"), strict=True):
        frame[frame["split"] == split].to_csv(f"parts/{name}", index=False)
    forms = [
        frame,
        frame.drop(columns="target").astype({"index": float, "label": "category"}),
        frame.assign(sentence=frame["sentence"].str.split()),
        frame.replace({"split": {"dev": "Validation"}}).rename(columns=str.title),
    ]
    digests = {load(place).digest for place in ("all.csv", "all.tsv", "parts", *forms)}
    assert digests == {toy_task().digest}


def test_labels_that_look_alike_stay_apart_with_a_notice(frame, notices):
    frame.loc[0, "label"] = "DAT"
    assert load(frame).classes == ("DAT", "Dat", "Ins")
    assert "'DAT' and 'Dat' differ only in case" in notices.text


def test_a_target_in_a_list_of_words_may_hold_a_space():
    rows = [(["in", f"{i} 000"], f"{i} 000", "XY"[i % 2]) for i in range(20)]
    task = load(pd.DataFrame(rows, columns=["sentence", "target", "label"]))
    assert Example(("in", "3_000"), 1, "Y") in task.examples


def test_a_frames_offsets_may_be_lists(frame):
    task = load(frame.assign(mask=[[-1, 0]] * len(frame)))
    assert all(e.masked == (e.anchor - 1, e.anchor) for e in task.examples)


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("label", None, "the label is missing.*keep_default_na=False"),
        ("sentence", "a \udcff", "a cell holds bytes"),
        ("sentence", "a" * 100_001, "a cell has more than 100,000 characters"),
        ("index", 1.5, "the index is '1.5'"),
        ("split", "tset", "the split is 'tset'"),
        ("split", None, "the split is ''"),
        ("label", "Voc", "the label 'Voc' is not in the train split"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_frames_bad_row_is_named(frame, column, value, cause):
    frame = frame.astype(object)
    frame.loc[100, column] = value
    with pytest.raises(InputError, match=f"^frame, row 100: {cause}"):
        load(frame)


def test_a_split_column_must_be_whole_and_agree_with_the_files(frame):
    with pytest.raises(InputError, match="no line's split is test"):
        load(frame[frame["split"] != "test"])
    with pytest.raises(InputError, match="train:62: the split is 'dev', in the file of train"):
        load(folder_of(frame.to_csv()))
    with pytest.raises(InputError, match="no examples"):
        load(frame[:0])


def test_a_frame_a_file_and_a_study_file_sweep_alike(frame, quick, encoded):
    frame = frame.drop(columns="split")
    frame.to_csv("data.csv", index=False)
    Path("study.toml").write_text('tasks = ["data.csv"]')
    first, *others = (morphstore.sweep(s, **quick) for s in (frame, "data.csv", "study.toml"))
    assert [table["task"][0] for table in (first, *others)] == ["frame", "data", "data"]
    assert all(table["test_accuracy"].equals(first["test_accuracy"]) for table in others)
    assert len(encoded) == len(frame)


def test_the_remedy_for_a_frame_runs(frame, quick):
    with pytest.raises(StoreError, match="compute them with") as missing:
        morphstore.shapley(frame, shapley="sides", **quick)
    eval(str(missing.value).splitlines()[-1], {"morphstore": morphstore, "frame": frame})
    assert len(morphstore.shapley(frame, shapley="sides", **quick)) == 3
