from pathlib import Path

import pytest
from support.tasks import write_task

from morphstore import InputError
from morphstore.tasks.folders import find_tasks


def described(*roots):
    tasks = (folder.read() for folder in find_tasks([Path(root) for root in roots]))
    return [(task.name, task.language, task.pos, task.feature) for task in tasks]


@pytest.mark.parametrize(
    ("path", "description"),
    [
        ("x/case_noun/German", ("case_noun/German", "German", "NOUN", "Case")),
        ("x/number[psor]_noun", ("number[psor]_noun", None, "NOUN", "Number[psor]")),
        ("x/verbform_verb", ("verbform_verb", None, "VERB", "VerbForm")),
        ("x/my task", ("my task", None, None, None)),
    ],
)
def test_the_path_describes_a_task(path, description):
    write_task(Path(path))
    assert described("x") == described(path) == described("x", path) == [description]


def test_metadata_overrides_the_path(task):
    (task / "task.json").write_text('{"language": " Hungarian ", "note": 1}', "utf-8-sig")
    assert described(task) == [("case_noun/Toy", "Hungarian", "NOUN", "Case")]
    (task / "task.json").write_text("{language: 1}")
    with pytest.raises(InputError, match=r"task\.json: Invalid JSON"):
        described(task)


def test_tasks_of_one_name_are_told_apart():
    write_task(Path("old/mine"))
    write_task(Path("new/mine"))
    assert [name for name, *_ in described(".")] == ["new/mine", "old/mine"]


def test_a_link_back_up_does_not_loop(task):
    (task / "up").symlink_to(task.parent)
    assert len(described(task.parent)) == 1


def test_a_missing_file_is_named(task, notices):
    (task / "dev.tsv").unlink()
    with pytest.raises(InputError, match=r"Toy/dev\.tsv is missing"):
        described(task)
    write_task(task.parent / "Whole")
    assert len(described(task.parent)) == 1
    assert "Toy/dev.tsv is missing" in notices.text


def test_what_is_no_task_is_refused(task):
    Path("empty").mkdir()
    causes = {"empty": "no task here", "typo": "no such folder", task / "dev.tsv": "is a file"}
    for root, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            described(root)
    (task / "train.tsv").write_text("a\ta\t0\tDat\n")
    with pytest.raises(InputError, match="at least two classes"):
        described(task)


def test_the_authors_tasks_load_with_an_example_for_each_line(data):
    folders = find_tasks([data / "probes", data / "hungarian" / "morph"])
    assert len(folders) == 47
    for folder in folders:
        lines = sum(path.read_bytes().count(b"\n") for path in folder.path.glob("*.tsv"))
        assert len(folder.read().examples) == lines
