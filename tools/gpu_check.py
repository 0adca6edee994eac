"""Builds morphstore for this machine's GPU, tests and times it there, and writes one report.

It needs no network and stops within 8 minutes. Run it with a Python that has a CUDA build of torch,
and with nvcc on the path. It installs into build/gpu-check, and leaves that Python as it is.
"""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import venv
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_FOLDER = ROOT / "build" / "gpu-check"
_SECONDS = 470
_TAIL_LINES = 60

_DESCRIBE = """
import sys, torch
if not torch.cuda.is_available():
    sys.exit(f"torch {torch.__version__} sees no GPU. Run this with a CUDA build of torch.")
card = torch.cuda.get_device_properties(0)
print(f"{card.name}, sm_{card.major}{card.minor}, {card.multi_processor_count} multiprocessors")
print(f"{card.total_memory / 1e9:.0f} GB; torch {torch.__version__}; Python {sys.version}")
"""


@dataclass(frozen=True)
class Step:
    title: str
    command: list[str]
    seconds: float  # its own limit, so that one step cannot starve the rest
    shown: str = ""  # a pattern for the lines worth reporting if it passes
    excuse: str = ""  # output which says that the machine, not morphstore, is the cause


class Report:
    """Rewritten after each step, so that a check that is killed still leaves one."""

    def __init__(self, path: Path, seconds: float = _SECONDS) -> None:
        self._path = path
        self._deadline = time.monotonic() + seconds
        self._sections = ["# morphstore GPU check"]
        self.passed = True

    def run(self, step: Step, **environment: str) -> str | None:
        """Return the step's output if it passes."""
        start = time.monotonic()
        limit = max(0.0, min(step.seconds, self._deadline - start))
        status, output = _run(step.command, limit, environment)
        lines = output.splitlines()
        if status == 0:
            verdict, lines = "passed", [line for line in lines if re.search(step.shown, line)]
        elif step.excuse and step.excuse in output:
            verdict = "could not run here"
        else:
            verdict = "RAN OUT OF TIME" if status is None else "FAILED"
            self.passed = False
        title = f"{step.title}: {verdict} in {time.monotonic() - start:.0f} s"
        self.add(title, lines[-_TAIL_LINES:])
        return output if status == 0 else None

    def add(self, title: str, lines: list[str]) -> None:
        self._sections.append("\n".join([f"## {title}", "", *(f"    {line}" for line in lines)]))
        print(self._sections[-1], end="\n\n", flush=True)
        self._path.write_text("\n\n".join(self._sections) + "\n", encoding="utf-8")


def _run(command: list[str], seconds: float, environment: dict[str, str]) -> tuple[int | None, str]:
    """The exit status, or None after the time limit; and the output."""
    offline = {"HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1", "XDG_CACHE_HOME": str(_FOLDER)}
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env=os.environ | offline | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return None, process.communicate()[0]
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    return process.returncode, output


def _new_python() -> Path:
    """An empty environment that sees this one's packages, and can hide its morphstore."""
    shutil.rmtree(_FOLDER, ignore_errors=True)
    venv.create(_FOLDER / "env", symlinks=True)
    site = next((_FOLDER / "env").glob("lib/python*/site-packages"))
    (site / "outer.pth").write_text("\n".join(sys.path[1:]), encoding="utf-8")
    return _FOLDER / "env" / "bin" / "python"


def build(report: Report, architecture: str, wheels: Path | None) -> str | None:
    """Return a Python that has a fresh build."""
    python = _new_python()
    path = os.pathsep.join(
        [str(python.parent), str(Path(sys.executable).parent), *os.get_exec_path()]
    )
    os.environ["PATH"] = path
    install = [str(python), "-m", "pip", "install", "--no-index", "--no-compile"]
    install += ["--find-links", str(wheels.resolve())] if wheels else []
    tools = ["scikit-build-core", "pybind11", "pytest", "hypothesis"]
    tools += [] if shutil.which("cmake") else ["cmake"]
    options = ["--verbose", "--no-build-isolation", f"--config-settings=build-dir={_FOLDER}/cmake"]
    steps = [
        Step("Build tools", [*install, *tools], 40, "^Successfully"),
        Step("Build", [*install, *options, "--editable", "."], 120, "registers|spill|entry func"),
    ]
    cuda = {"MORPHSTORE_CUDA": "ON", "MORPHSTORE_CUDA_ARCHITECTURES": architecture}
    return str(python) if all(report.run(step, **cuda) is not None for step in steps) else None


def check(report: Report, wheels: Path | None) -> None:
    card = report.run(Step("Machine", [sys.executable, "-c", _DESCRIBE], 60))
    architecture = re.search(r"sm_(\d+)", card or "")
    python = architecture and build(report, architecture[1], wheels)
    if not python:
        return
    measure = [python, "tools/gpu_measure.py"]
    suite = [python, "-m", "pytest", "-q", "--tb=short", "tests/probes", "-k", "hardware"]
    report.run(Step("Conformance", suite, 80), MORPHSTORE_TEST_GPU="1", MORPHSTORE_TEST_FULL="1")
    report.run(Step("Kernel against PyTorch", [*measure, "kernel"], 80))
    report.run(Step("Extract, sweep and shapley", [*measure, "study"], 120, " in "))
    sanitizer = shutil.which("compute-sanitizer")
    if sanitizer is None:
        report.add("compute-sanitizer: not installed", [])
        return
    for tool in ("memcheck", "synccheck", "racecheck"):
        command = [sanitizer, f"--tool={tool}", "--error-exitcode=1", *measure, "small"]
        # Without torch's cache, memcheck sees the true end of each allocation.
        step = Step(f"compute-sanitizer {tool}", command, 60, "SUMMARY", "Device not supported")
        report.run(step, PYTORCH_NO_CUDA_MEMORY_CACHING="1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--wheels", type=Path, help="a folder with the packages that Python lacks")
    arguments = parser.parse_args()
    try:
        arguments.report.write_bytes(b"")
    except OSError as error:
        parser.error(f"cannot write {arguments.report} ({error.strerror})")
    report = Report(arguments.report)
    check(report, arguments.wheels)
    print(f"The check {'passed' if report.passed else 'failed'}. The report is {arguments.report}.")
    sys.exit(not report.passed)


if __name__ == "__main__":
    main()
