import shlex
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from morphstore import InputError
from morphstore.study.loading import command, load_study


def test_lists_may_be_text_or_sequences():
    text = load_study("t", {"layers": "0, 06,mix,", "perturb": "paper,l2", "train_size": "100"})
    typed = {"layers": [0, 6, "mix"], "perturb": ("paper",), "train_size": 100}
    assert text == load_study(Path("t"), typed)
    assert text.perturb == ("none", "targ", "l2", "r2", "b2", "permute")


def test_a_file_is_read_from_its_own_folder_and_flags_override_it():
    Path("exp/local").mkdir(parents=True)
    Path("exp/s.toml").write_text(
        'tasks = ["a"]\r\nmodel = ["local", "hub/name"]\r\nstore = "s.zarr"\r\n'
        "max-epochs = 5\r\nseeds = 2\r\n",
        "utf-8-sig",
    )
    study = load_study("exp/s.toml", {"seeds": "3", "head": None})
    assert (study.tasks, study.store) == ((Path("exp/a"),), Path("exp/s.zarr"))
    assert study.model == ("local=exp/local", "hub/name")
    assert (study.max_epochs, study.seeds, study.head) == ((5,), 3, ("mlp50",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tasks = [a]", r"s\.toml: .*line 1"),
        ("seeds = 2", r"s\.toml: tasks: give at least one"),
        ('tasks = "a"\nseed = 2', r"s\.toml: seed: there is no such setting. Did you mean seeds"),
        ("tasks = [5]", r"s\.toml: tasks: 5 is no path"),
        ('tasks = "a"\nstore = 5', r"s\.toml: store: 5 is no path"),
        ('tasks = "a"\nhead = "mlp"', r"s\.toml: head: 'mlp' is no head"),
    ],
)
def test_a_mistake_in_a_file_names_the_key(text, message):
    Path("s.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_study("s.toml", {})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("seeds", "0"),
        ("dropout", "1"),
        ("lr", "nan"),
        ("batch_size", "1.5"),
        ("layers", "-1"),
        ("layers", ""),
        ("pooling", "middle"),
        ("shapley", "all"),
        ("out", "r.xlsx"),
        ("out", "missing/r.csv"),
        ("store", "gs://bucket"),
    ],
)
def test_a_bad_value_names_its_flag(name, value):
    with pytest.raises(InputError, match=f"^--{name.replace('_', '-')}: "):
        load_study("t", {name: value})


def test_the_store_comes_from_the_flag_then_the_environment(monkeypatch):
    assert load_study("t", {}).store == Path("morphstore.zarr")
    monkeypatch.setenv("MORPHSTORE_STORE", "shared")
    assert load_study("t", {}).store == Path("shared")
    assert load_study("t", {"store": "own"}).store == Path("own")


def test_a_printed_command_keeps_text_as_text():
    study = load_study(["a $(b)", "-x"], {"layers": "0,1", "nfc": True, "dry_run": True})
    flags = ["--layers", "0,1", "--store", "morphstore.zarr", "--nfc"]
    assert shlex.split(command("sweep", study)) == ["morphstore", "sweep", "a $(b)", "./-x", *flags]


@pytest.mark.parametrize(("extract", "kept"), [("stream", True), ("never", False)])
def test_a_printed_command_streams_if_the_study_does(extract, kept):
    assert ("--extract" in command("sweep", load_study("t", {"extract": extract}))) == kept


def test_a_files_models_never_come_from_the_current_folder():
    for folder in ("exp/a", "elsewhere", "majority"):
        Path(folder).mkdir(parents=True)
    Path("exp/s.toml").write_text('tasks = "t"\nmodel = "a, elsewhere, ./gone, majority"')
    absent = [f"{name}={Path('exp', name).absolute()}" for name in ("elsewhere", "./gone")]
    assert load_study("exp/s.toml", {}).model == ("a=exp/a", *absent, "majority")


def test_a_dry_run_leaves_a_files_out_alone():
    Path("s.toml").write_text('tasks = "t"\nout = "results.csv"')
    assert load_study("s.toml", {}).out == Path("results.csv")
    assert load_study("s.toml", {"dry_run": True}).out is None
    assert load_study("s.toml", {"dry_run": True, "out": "plan.csv"}).out == Path("plan.csv")


def test_a_command_takes_one_file():
    with pytest.raises(InputError, match=r"b\.toml: a command takes one study file"):
        load_study(["a.toml", "b.toml"], {})


def test_folders_may_come_from_a_glob_and_an_unknown_home_stays_text():
    Path("~nobody-at-all").mkdir()
    study = load_study(Path().glob("*"), {"store": "~nobody-at-all"})
    assert study.tasks == (study.store,) == (Path("~nobody-at-all"),)


def test_a_printed_command_for_a_dataframe_is_a_call_that_gives_the_same_study():
    frame = pd.DataFrame({"sentence": ["a"]})
    study = load_study(["it's", frame], {"layers": [0, 1], "nfc": True, "seeds": 2})
    verbs = SimpleNamespace(sweep=lambda source, **flags: load_study(source, flags))
    again = eval(command("sweep", study), {"morphstore": verbs, "frame": frame})
    assert again.tasks[0] == Path("it's")
    assert again.tasks[1] is frame
    assert dict(again) | {"tasks": None} == dict(study) | {"tasks": None}


@pytest.mark.parametrize("source", [None, {"sentence": ["a"]}, [["a", 0, "X"]], b"tasks"])
def test_what_is_neither_a_path_nor_a_dataframe_is_refused(source):
    with pytest.raises(InputError, match="A task cannot be of type"):
        load_study(source, {})
