"""The check's steps in order, and the environment that they run in."""

import os
import re
import shutil
import sys
import tempfile
import venv
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from gpu import wheels
from gpu.report import Report, Step
from gpu.wheels import ROOT

NAMES = ("build", "tests", "mix", "layer", "linear", "sweep", "encoder", "sanitizer")

_FOLDER = ROOT / "build" / "gpu-check"
_PYTHON = _FOLDER / "env" / "bin" / "python"
_ARCHITECTURE = _FOLDER / "architecture"
_MEASURED = "^[*] "

_DESCRIBE = """
import os, pathlib, platform, sys, torch
from importlib.metadata import version
names = ", ".join(f"{name} {version(name)}" for name in ("transformers", "numpy", "pandas"))
print(f"* Python {platform.python_version()}, torch {torch.__version__}, {names}")
print(f"* {len(os.sched_getaffinity(0))} cores")
architecture = "90"
if "--rehearse" not in sys.argv:
    if not torch.cuda.is_available():
        sys.exit("torch sees no GPU. Run this with a CUDA build of torch, or with --rehearse.")
    card = torch.cuda.get_device_properties(0)
    architecture = f"{card.major}{card.minor}"
    size = f"{card.multi_processor_count} multiprocessors, {card.total_memory / 1e9:.0f} GB"
    print(f"* {card.name}, sm_{architecture}, {size}")
pathlib.Path(sys.argv[1]).write_text(architecture)
"""


def check(report: Report, names: Collection[str], carried: Path, rehearsal: bool) -> None:
    _FOLDER.mkdir(parents=True, exist_ok=True)
    describe = [sys.executable, "-c", _DESCRIBE, str(_ARCHITECTURE), *["--rehearse"] * rehearsal]
    if not report.run_all([Step("Machine", describe, 15, _MEASURED, needed=True)]):
        return
    if "build" in names:
        _new_python()
    elif not _PYTHON.exists():
        report.fail("Nothing is built yet. Add build to --only.")
        return
    with tempfile.TemporaryDirectory(dir=_FOLDER) as scratch:  # /tmp need not be a disk
        os.environ.update(
            _environment(scratch), **{"CUDA_VISIBLE_DEVICES": ""} if rehearsal else {}
        )
        plan = _plan(report.folder, carried, rehearsal)
        report.run_all([step for name, step in plan if name in names])


def _new_python() -> None:
    """An empty environment that sees this one's packages, and can hide any of them."""
    venv.create(_FOLDER / "env", clear=True, symlinks=True)
    site = next((_FOLDER / "env").glob("lib/python*/site-packages"))
    (site / "outer.pth").write_text("\n".join(sys.path[1:]), encoding="utf-8")


def _environment(scratch: str) -> dict[str, str]:
    programs = [_PYTHON.parent, Path(sys.executable).parent, *os.get_exec_path()]
    return {
        "PATH": os.pathsep.join(map(str, [*programs, "/usr/local/cuda/bin"])),
        "PYTHONPATH": os.pathsep.join(str(ROOT / name) for name in ("tools", "tests")),
        "TMPDIR": scratch,
        "XDG_CACHE_HOME": str(_FOLDER),
        "HF_HUB_OFFLINE": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


def _plan(folder: Path, carried: Path, rehearsal: bool) -> Iterator[tuple[str, Step]]:
    python = str(_PYTHON)

    def measuring(title: str, name: str, seconds: float) -> Step:
        command = [python, "-m", "gpu.measure", name, str(folder), *["--rehearse"] * rehearsal]
        return Step(title, command, seconds, _MEASURED)

    install = [python, "-m", "pip", "install", "--no-index", "--no-compile", "--no-cache-dir"]
    packages = [*install, *wheels.to_install(carried)]
    yield "build", Step("Packages", packages, 15, "^Successfully", needed=True)
    options = ["--verbose", "--no-deps", "--no-build-isolation", f"-Cbuild-dir={_FOLDER}/cmake"]
    # If the kernel does not compile, all else can still be measured.
    cuda = {"MORPHSTORE_CUDA": "AUTO", "MORPHSTORE_CUDA_ARCHITECTURES": _ARCHITECTURE.read_text()}
    shown = "registers|spill|Not building|error[: ]"
    build = Step("Build", [*install, *options, "-e", "."], 90, shown, True, environment=cuda)
    yield "build", build

    yield "tests", measuring("Self-check", "agreement", 20)
    for title, files in _test_files().items():
        yield "tests", _testing(title, files, rehearsal)

    yield "mix", measuring("Probes on the mix of layers", "mix", 30)
    yield "layer", measuring("Probes on one layer", "layer", 20)
    yield "linear", measuring("Linear probes on one layer", "linear", 20)
    yield "sweep", measuring("A default sweep of many tasks", "sweep", 80)
    yield "encoder", measuring("The encoder", "encoder", 40)

    for tool in ("racecheck", "memcheck", "synccheck"):
        step = measuring(f"compute-sanitizer's {tool}", "two-blocks", 10)
        sanitizer = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1"]
        if rehearsal or not shutil.which(sanitizer[0]):
            yield "sanitizer", replace(step, title="Two blocks, without compute-sanitizer")
            return
        step = replace(step, command=[*sanitizer, *step.command], shown="SUMMARY")
        # Without torch's cache, memcheck sees the true end of each allocation.
        uncached = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
        yield "sanitizer", replace(step, excuse="Device not supported", environment=uncached)


def _test_files() -> dict[str, list[str]]:
    """Those with tests of hardware. The others may need packages that the machine lacks."""
    files = [
        str(path.relative_to(ROOT))
        for path in sorted(ROOT.glob("tests/**/test_*.py"))
        if re.search(r"\bpresent\(\)|every_trainer|EACH_GPU", path.read_text(encoding="utf-8"))
    ]
    kernel = [file for file in files if file.startswith("tests/probes/")]
    others = [file for file in files if file not in kernel]
    return {"Tests of the kernel": kernel, "Tests of the encoder and of sweeps": others}


def _testing(title: str, files: list[str], rehearsal: bool) -> Step:
    command = [str(_PYTHON), "-m", "pytest", "-v", "--tb=short", "-rfE", "-p", "no:cacheprovider"]
    # -k matches a file's name too, and building the emulator would take a real run's time.
    on_card = "hardware and not simulated"
    chosen = "(cuda-emulated and not asan) or simulated" if rehearsal else on_card
    command += ["--continue-on-collection-errors", "-k", chosen, *files]
    every = {} if rehearsal else {"MORPHSTORE_TEST_GPU": "1", "MORPHSTORE_TEST_FULL": "1"}
    alone = {"OMP_NUM_THREADS": "1"}  # the tests' models are too small to share out
    return Step(title, command, 45, r"^(FAILED|ERROR) |^=.* in [\d.]+s", environment=every | alone)
