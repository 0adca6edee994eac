from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def probe(run, study):
    done = run("predict", *study, "--export", "probe")
    assert done.status == 0
    assert "The probe gives the sweep's 40 test predictions." in done.err
    return "probe"


def test_errors_are_the_default(run, task):
    done = run("predict", task, "--model", "majority")
    heading, header, first, *rest = done.out.splitlines()
    assert heading == "task case_noun/Toy, model majority, train_size 60"
    assert header.split() == ["target", "index", "label", "prediction", "sentence"]
    target, index, label, prediction, *words = first.split()
    assert (words[int(index)], label, prediction, len(rest)) == (target, "Ins", "Dat", 19)
    assert "20 errors in 40 test predictions." in done.err


def test_text_stays_text(run, probe):
    Path("new.txt").write_text("=1+1 [bold]x[/bold] \x1b[2J\n")
    done = run("predict", probe, "--input", "new.txt", "--out", "new.csv")
    assert done.out.splitlines()[1].endswith(r"=1+1 [bold]x[/bold] \x1b[2J")
    assert pd.read_csv("new.csv")["target"].tolist() == ["'=1+1", "[bold]x[/bold]", "\x1b[2J"]


def test_the_screen_has_a_probability_in_percent_and_the_file_a_fraction(run, probe):
    Path("new.txt").write_text("cat\n")
    done = run("predict", probe, "--input", "new.txt", "--out", "new.csv")
    (fraction,) = pd.read_csv("new.csv")["probability"]
    assert 0.5 <= fraction <= 1
    assert f" {100 * fraction:.2f}% " in done.out


def test_with_out_only_the_first_rows_are_printed(run, probe, task):
    done = run("predict", probe, "--input", task / "test.tsv", "--out", "new.parquet")
    assert (len(done.out.splitlines()), len(pd.read_parquet("new.parquet"))) == (21, 40)


def test_mistakes(run, probe):
    Path("new.csv").write_text(text := "sentence,target\nby bus,car\n")
    for words, message in [
        ([], "Give it sentences with --input"),
        (["--errors"], "--errors: probe is an exported probe"),
        (["--input", "absent.txt"], "--input: there is no file absent.txt"),
        (["--input", "new.csv"], "new.csv:2: the target 'car'"),
        (["--input", "new.csv", "--out", "./new.csv"], "is the input"),
        (["--input", "new.csv", "--layers", "1"], "--layers: probe is an exported probe"),
        (["--input", "new.csv", "--errors"], "one at a time"),
        (["--seed", "x"], "--seed: the value should be a valid integer"),
    ]:
        done = run("predict", probe, *words)
        assert (done.status, done.out, done.err.count("Error: ")) == (2, "", 1)
        assert message in done.err
    assert Path("new.csv").read_text() == text
