from pathlib import Path

import pytest
from support.suite import FULL
from support.tasks import find_tasks, write_task

from morphstore import InputError, hashing


def described(*roots):
    tasks = (folder.read() for folder in find_tasks([Path(root) for root in roots]))
    return [(task.name, task.language, task.pos, task.feature) for task in tasks]


@pytest.mark.parametrize(
    ("path", "description"),
    [
        ("x/case_noun/German", ("case_noun/German", "German", "NOUN", "Case")),
        ("x/number[psor]_noun", ("number[psor]_noun", None, "NOUN", "Number[psor]")),
        ("x/verbform_verb", ("verbform_verb", None, "VERB", "VerbForm")),
        ("x/upos/German", ("upos/German", None, None, None)),
        ("x/my task", ("my task", None, None, None)),
    ],
)
def test_the_path_describes_a_task(path, description):
    write_task(Path(path))
    assert described("x") == described(path) == described("x", path) == [description]


def test_the_family_follows_the_language_unless_it_is_stated():
    folder = write_task(Path("case_noun/German"))
    families = [find_tasks([folder])[0].read().family]
    for stated in ('{"language": "Finnish"}', '{"family": "Mine"}', '{"language": "Klingon"}'):
        (folder / "task.json").write_text(stated)
        families.append(find_tasks([folder])[0].read().family)
    assert families == ["Germanic", "Uralic", "Mine", None]


def test_a_table_is_described_by_its_path_and_never_found_by_a_search(task):
    for name in ("case_noun/German.csv", "mine.csv", "mine.tsv"):
        Path(name).write_bytes((task / "train.tsv").read_bytes())
    assert described("case_noun/German.csv") == [("case_noun/German", "German", "NOUN", "Case")]
    assert len({name for name, *_ in described("mine.csv", "mine.tsv")}) == 2
    assert len(described(".")) == 1


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("a.csv", "give one by its name"),
        ("a.conllu", "`morphstore tasks`"),
        ("de_dev.tsv", "de_dev.tsv is a split, give the files those names"),
        ("eng.train", "eng.train is a split"),
    ],
)
def test_a_search_that_finds_nothing_says_what_it_passed(name, hint):
    Path(name).touch()
    with pytest.raises(InputError, match=f"no task here or below.*{hint}"):
        described(".")


def test_metadata_overrides_the_path(task):
    (task / "task.json").write_text('{"language": " Hungarian ", "note": 1}', "utf-8-sig")
    assert described(task) == [("case_noun/Toy", "Hungarian", "NOUN", "Case")]
    (task / "task.json").write_text("{language: 1}")
    with pytest.raises(InputError, match=r"task\.json: Invalid JSON"):
        described(task)


def test_metadata_may_be_capitalised_or_blank_and_a_bad_key_is_named(task):
    (task / "task.json").write_text('{"Language": "Erzya", "POS": "ADJ", "feature": " "}')
    assert described(task) == [("case_noun/Toy", "Erzya", "ADJ", "Case")]
    (task / "task.json").write_text('{"pos": ["NOUN"]}')
    with pytest.raises(InputError, match=r"task\.json: pos: .* string"):
        described(task)


def test_tasks_of_one_name_are_told_apart():
    write_task(Path("old/mine"))
    write_task(Path("new/mine"))
    assert [name for name, *_ in described(".")] == ["new/mine", "old/mine"]


def test_a_link_back_up_does_not_loop(task):
    (task / "up").symlink_to(task.parent)
    assert len(described(task.parent)) == 1


def test_a_missing_file_is_named(task, notices):
    (task / "test.tsv").unlink()
    with pytest.raises(InputError, match=r"Toy/test\.tsv is missing"):
        described(task)
    write_task(task.parent / "Whole")
    assert len(described(task.parent)) == 1
    assert "Toy/test.tsv is missing" in notices.text


def test_what_is_no_task_is_refused(task):
    Path("empty").mkdir()
    causes = {"empty": "no task here", "typo": "no such folder", task / "dev.tsv": "is a file"}
    for root, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            described(root)
    (task / "train.tsv").write_text("a\ta\t0\tDat\n")
    with pytest.raises(InputError, match="at least two classes"):
        described(task)


def test_the_authors_tasks_load_unchanged(data, notices):
    folders = find_tasks([data / "probes", data / "hungarian"])
    assert len(folders) == 49
    assert "webcorpus_pos/train is missing" in notices.text
    for folder in folders if FULL else folders[::8]:
        task = folder.read()
        assert task.tagging == task.name.startswith("szeged")
        texts = [file.read_bytes().decode().split("\n") for file in folder.files]
        splits = [[line.split("\t") for line in text if line.strip()] for text in texts]
        if task.tagging:
            pairs = [pair for split in splits for pair in split]
            assert [[e.form, e.label] for e in task.examples] == pairs
        else:
            plain = [[(s.split(" "), int(i), label) for s, _, i, label in rows] for rows in splits]
            assert task.digest == hashing.digest([hashing.digest(split) for split in plain])
