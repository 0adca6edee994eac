"""What can be known of the GPU check without a GPU."""

import json
import subprocess
import sys
from pathlib import Path

import gpu_check
import pytest
import torch
import workload
from baseline import BatchedProbes
from gpu import bench, measure, probes, steps, wheels
from gpu.report import Report, Step
from support.fake_tensors import DEVICE, fake_gpu, fake_graphs

from morphstore.probes.cuda import selfcheck

OUT = Path("out")


def shell(title, code, seconds=60, **more):
    return Step(title, ["sh", "-c", code], seconds, "^kept", **more)


def report_of(*own, seconds=600):
    report = Report(OUT, seconds)
    report.run_all(own)
    return report.finish(), (OUT / "report.md").read_text()


def test_a_line_is_in_the_report_while_its_step_still_runs():
    waiting = f"until grep -q '    kept' {OUT.resolve()}/report.md; do sleep 0.01; done"
    passed, text = report_of(shell("A", f"echo kept; echo dropped; {waiting}"), seconds=60)
    assert passed
    assert "dropped" not in text
    assert "\ndropped\n" in (OUT / "log.txt").read_text()


def test_a_step_that_fails_hangs_or_cannot_start_loses_no_other():
    passed, text = report_of(
        shell("A", "echo why; exit 1"),
        Step("B", ["no-such-program"], 60, ""),
        shell("C", "echo so far; sleep 1000 & sleep 1000", seconds=1),
        shell("D", "echo kept", seconds=599),
    )
    assert not passed
    verdicts = ("A: FAILED", "B: FAILED", "C: RAN OUT OF TIME", "D: passed")
    for part in (*verdicts, "    why", "no-such-program", "    so far", "    kept"):
        assert part in text


def test_a_needed_step_ends_the_check_and_an_excused_one_does_not_fail_it():
    passed, text = report_of(shell("A", "echo unsupported; exit 1", excuse="unsupported"))
    assert passed
    passed, text = report_of(shell("B", "exit 1", needed=True), shell("C", "true"))
    assert not passed
    assert "A: could not run here" in text  # a second run keeps the first
    assert "## C" not in text


def test_no_step_outlives_the_whole_checks_limit():
    assert "Late: RAN OUT OF TIME" in report_of(shell("Late", "sleep 1000", 1000), seconds=0.1)[1]


@pytest.fixture
def plan(monkeypatch):
    monkeypatch.setattr(steps, "_ARCHITECTURE", Path("architecture"))
    Path("architecture").write_text("90")
    return list(steps._plan(OUT, Path("none"), rehearsal=False))


def test_the_steps_come_in_their_order_and_their_shares_fit_eight_minutes(plan):
    assert tuple(dict(plan)) == steps.NAMES
    assert sum(step.seconds for _, step in plan) <= 450


def test_every_test_of_hardware_is_in_a_step(plan):
    run = {word for name, step in plan if name == "tests" for word in step.command}
    for path in wheels.ROOT.glob("tests/**/test_*.py"):
        if "hardware" in path.read_text() and path != Path(__file__):
            assert str(path.relative_to(wheels.ROOT)) in run


def test_a_real_run_leaves_out_the_stand_ins_in_a_file_that_is_named_for_hardware(plan):
    Path("test_hardware.py").write_text("def test_hardware(): pass\ndef test_simulated(): 1 / 0")
    command = dict(plan)["tests"].command
    options = ["-p", "no:cacheprovider", "-k", command[command.index("-k") + 1]]
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options], env=alone, capture_output=True
    )
    assert b"1 passed, 1 deselected" in done.stdout


def test_a_large_package_is_installed_only_if_its_wheel_was_carried():
    def named():
        return {wheels._name(word) for word in wheels.to_install(Path())}

    assert named() >= {"zarr", "conllu", "pydantic", "scikit-build-core", "pytest"}
    assert not named() & {"torch", "transformers", "numpy", "scikit-learn"}
    Path("scikit_learn-1.6-cp312-cp312-manylinux2014_x86_64.whl").touch()
    assert "scikit-learn" in named()


@pytest.mark.full
@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_it_says_so_and_fails():
    done = subprocess.run([sys.executable, gpu_check.__file__, "run", OUT], capture_output=True)
    assert done.returncode == 1
    assert "sees no GPU" in (OUT / "report.md").read_text()


def results(step):
    every = map(json.loads, Path("results.jsonl").read_text().splitlines())
    return {result["name"]: result["value"] for result in every if result["step"] == step}


def test_every_measurement_runs_in_an_emulated_rehearsal(monkeypatch):
    monkeypatch.setattr(selfcheck, "compare", lambda backend: None)
    for step in (*probes.KINDS, "sweep", "encoder"):
        assert measure.run(step, Path(), rehearsal=True)
        assert results(step)["floor"] > 0
    for own in map(results, probes.KINDS):
        assert own["kernel against PyTorch"] == pytest.approx(own["kernel"] / own["PyTorch"])
    sweep = results("sweep")
    rate = sweep["against the kernel alone"] / 100 * results("mix")["kernel"]
    assert rate == pytest.approx(sweep["against PyTorch"] * results("mix")["PyTorch"])


def test_an_emulated_kernel_that_faults_fails_its_step_and_keeps_the_baseline(monkeypatch):
    monkeypatch.setattr(bench.CudaBackend, "train", lambda *call: 1 / 0)
    assert not measure.run("linear", Path(), rehearsal=True)
    assert "kernel" not in results("linear")
    assert results("linear").keys() >= {"floor", "PyTorch"}


def test_the_floor_of_a_default_probe_is_its_rows_bytes():
    limits = probes.floors(workload.USUAL, "mlp50", 20, bandwidth=3e12, arithmetic=8e14)
    assert limits["memory"] == pytest.approx(3e12 / (44_200 * 19_968))
    assert limits["arithmetic"] == pytest.approx(8e14 / (124_200 * 76_800))


@pytest.mark.parametrize(("layers", "head"), [(3, "mlp50"), (1, "mlp50"), (1, "linear")])
def test_the_baseline_learns_and_never_waits_as_a_cuda_graph_requires(layers, head):
    shape = workload.Shape(layers, 24, 256, 200, 0)
    torch.manual_seed(0)
    rows = torch.cat([workload.view(seed, shape=shape) for seed in range(2)])
    with fake_gpu() as card:
        batched = BatchedProbes(rows.to(DEVICE), torch.float32, shape, head)
        card.forget()
        first = batched.epoch()
        assert not card.waits
    with fake_graphs():
        replay = probes._recorded(BatchedProbes(rows, torch.float32, shape, head))
    *_, last = (replay() for _ in range(40))
    assert (last[0] < first[0] - 0.05).all()
