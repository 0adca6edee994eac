import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import stores

import morphstore
from morphstore.study.loading import flag
from morphstore.study.settings import Study


def test_results_go_to_standard_output_and_notices_to_standard_error(run, study):
    done = run("sweep", *study, "--perturb", "none", "--perturb", "targ", "--out", "r.csv")
    means = pd.read_csv("r.csv").groupby("perturbation")["test_accuracy"].mean()
    assert done.status == 0
    for name, mean in means.items():
        assert re.search(
            rf"^{name} +2 +{100 * mean:.1f} +\[[\d.]+, [\d.]+\]$", done.out, re.MULTILINE
        )
    assert done.err.startswith("Plan: 1 task, 1 model; ")
    assert "Plan" not in done.out


@pytest.mark.parametrize("verb", ["extract", "sweep", "shapley"])
def test_every_study_command_takes_every_study_flag(run, study, verb):
    offered = set(re.findall(r"--[a-z-]+", run(verb, "--help").out))
    assert offered >= {flag(name) for name in Study.model_fields if name != "tasks"}
    assert "rows_to_encode" in run(verb, *study, "--dry-run").out
    assert not stores.DEFAULT.exists()


def test_the_command_that_shapley_prints_supplies_what_it_lacks(run, study, task):
    study[0] = task.rename("it's a [bold]task")
    refused = run("shapley", *study, "--shapley", "sides")
    assert (refused.status, refused.out) == (2, "")
    assert run(*shlex.split(refused.err.splitlines()[-1])[1:]).status == 0
    shown = run("shapley", *study, "--shapley", "sides").out
    assert "task it's a [bold]task" in shown
    assert re.findall(r"^(left|target|right) ", shown, re.MULTILINE) == ["left", "target", "right"]


def test_controls_transfer_and_interactions_are_printed(run, study, three):
    controlled = run(
        "sweep", *study, "--selectivity", "--mdl", "--standardize", "--shapley=sides"
    ).out
    assert re.search("selectivity .* compression\n.*\n.*chance by construction", controlled)
    pairs = run("shapley", *study, "--standardize", "--shapley=sides", "--interactions").out
    assert len(re.findall(r"^(left|target) +(target|right) +-?\d", pairs, re.MULTILINE)) == 3
    matrix = run("transfer", three, *study[1:]).out
    assert len(re.findall(r"^(Aa|Bb|Cc)( +[\d.]+ \(50\)){3}$", matrix, re.MULTILINE)) == 3


def test_interactions_of_a_sample_ask_for_the_other_coalitions(run, study):
    flags = [*study, "--shapley=window:2", "--coalitions=18"]
    run("sweep", *flags)
    refused = run("shapley", *flags, "--interactions")
    assert (refused.status, "--coalitions 32" in refused.err) == (2, True)


def test_verify_fails_on_damage_until_it_is_repaired(run, study):
    run("extract", *study)
    assert re.search(r"features .* float32 +120 ", run("store", "ls").out)
    stores.flip(stores.shard(stores.segments()[0]))
    failed = run("store", "verify")
    assert failed.status == 2
    assert "c.0.0.0 fails its checksum" in failed.out
    assert run(*shlex.split(failed.err.split("`")[1])[1:]).status == 0
    assert "0 damaged" in run("store", "verify").out


def test_prune_says_what_it_would_free_and_then_frees_it(run, study):
    run("sweep", *study)
    assert re.search(r"Toy +120 +1 ", run("store", "ls", "--by-task").out)
    assert run("store", "prune").status == 2
    promised = run("store", "prune", "--max-size", "0", "--dry-run").out
    assert len(stores.segments()) == 1
    assert run("store", "prune", "--max-size", "0").out == promised.replace("Would free", "Freed")
    assert "Freed 0 bytes" in run("store", "prune", "--older-than", "0d").out
    assert (stores.segments(), run("store", "ls", "--by-task").status) == ([], 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_says_how_to_resume(run, study, monkeypatch, number):
    def interrupt(*arguments):
        signal.raise_signal(number)

    monkeypatch.setattr("morphstore.run.training.Trainer.run", interrupt)
    done = run("sweep", *study)
    assert done.status == 130
    assert "run the command again to resume" in done.err


def test_a_flag_turns_off_what_a_file_turns_on(run, task):
    Path("s.toml").write_text('tasks = "."\nmodel = "majority"\ndry_run = true')
    assert "test_accuracy" not in run("sweep", "s.toml").out
    assert "test_accuracy" in run("sweep", "s.toml", "--no-dry-run").out


def test_doctor_names_the_kernel_build(run, monkeypatch):
    monkeypatch.setenv("MORPHSTORE_KERNEL", "portable")
    out = run("doctor").out
    assert "portable kernel build" in out
    assert "morphstore.zarr does not exist yet" in out


def test_the_demo_runs_twice_and_computes_once(run, bert):
    done = run("demo", "--model", bert, "--precision", "float32")
    assert done.status == 0
    assert "█" in done.out
    assert done.err.count("38 of 38 probes to train") == done.err.count("; 0 of 38 probes") == 1


def test_any_name_prints_in_an_ascii_locale(task):
    task.rename("Bokmål")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "morphstore", "sweep", ".", "--model", "majority"]
    assert rb"task Bokm\xe5l" in subprocess.check_output(command, env=ascii_only)


def test_the_module_runs_as_a_program():
    out = subprocess.check_output([sys.executable, "-m", "morphstore", "--version"], text=True)
    assert out == f"morphstore {morphstore.__version__}\n"


@pytest.mark.parametrize("verb", ["sweep", "extract", "audit"])
def test_a_terminal_is_never_sent_a_users_control_characters(run, task, verb):
    shown = run(verb, task.rename("a\x1b[2Jb"), "--model", "majority").out
    assert r"a\x1b[2Jb" in shown
    assert "\x1b" not in shown
