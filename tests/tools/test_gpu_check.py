"""What can be known of the GPU check without a GPU."""

import subprocess
import sys
from pathlib import Path

import gpu_check
import gpu_measure
import numpy as np
import pytest
import torch
import workload
from gpu_check import Report, Step
from support.gpu import emulated_backend


def python(code):
    return [sys.executable, "-c", code]


def test_the_report_keeps_failures_and_what_a_slow_step_printed():
    report = Report(Path("report.md"))
    assert report.run(Step("A", python("print('kept\\ndropped')"), 60, "kept")) == "kept\ndropped\n"
    assert report.passed
    assert report.run(Step("B", python("exit('why')"), 60, "nothing")) is None
    assert report.run(Step("C", ["sh", "-c", "echo so far; sleep 100"], 1)) is None
    text = Path("report.md").read_text()
    for part in ("A: passed", "    kept", "B: FAILED", "    why", "C: RAN OUT OF TIME", "so far"):
        assert part in text
    assert "dropped" not in text
    assert not report.passed


def test_no_step_outlives_the_whole_checks_limit():
    report = Report(Path("report.md"), seconds=0)
    assert report.run(Step("Late", ["sleep", "100"], 1000)) is None


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_it_says_so_and_fails():
    done = subprocess.run([sys.executable, gpu_check.__file__], capture_output=True)
    assert done.returncode == 1
    assert "sees no GPU" in Path("gpu-report.md").read_text()


@pytest.fixture
def small_workload(monkeypatch):
    sizes = {"LAYERS": 3, "DIM": 24, "TRAIN": 16, "DEV": 4, "TEST": 4, "ROWS": 24}
    for name, value in {**sizes, "LABELS": np.arange(24, dtype=np.int32) % 4}.items():
        monkeypatch.setattr(workload, name, value)


def test_the_emulated_kernels_rate_and_bandwidth_agree(small_workload, monkeypatch):
    monkeypatch.setattr(gpu_measure, "_EPOCHS", 2)
    backend = emulated_backend()
    pool = gpu_measure.resident_views(backend, 2, "cpu")
    probes, bandwidth = gpu_measure.kernel_rate(backend, pool, 3)
    assert bandwidth / probes == pytest.approx((2 * 20 + 4) * gpu_measure._ROW_BYTES)


def test_the_study_runs_on_an_emulated_gpu(small_workload, gpu, monkeypatch, capsys):
    monkeypatch.setattr(gpu_measure, "_STUDY", {"shapley": "sides", "seeds": 1, "max_epochs": 1})
    gpu_measure.study()
    assert "streamed sweep: 8 probes" in capsys.readouterr().out
