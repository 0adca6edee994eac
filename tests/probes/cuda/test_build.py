"""MORPHSTORE_CUDA, with an nvcc that is missing or does not work."""

from pathlib import Path

import pytest
from support import runner


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """One folder, so that CMake examines the C++ compiler and Python once."""
    return tmp_path_factory.mktemp("build")


def configure(build, wanted, **options):
    options |= {"MORPHSTORE_CUDA": wanted, **runner.module_options()}
    (build / "compile_commands.json").unlink(missing_ok=True)
    done = runner.configure(build, options)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


@pytest.fixture(params=["missing", "broken"])
def no_use(request):
    """CMake's options for such a machine, and the reason that it should give."""
    if request.param == "missing":
        return {"MORPHSTORE_NVCC": ""}, "no nvcc was found"
    nvcc = Path("nvcc").absolute()
    nvcc.write_text("#!/bin/sh\nexit 1\n")
    nvcc.chmod(0o755)
    return {"MORPHSTORE_NVCC": nvcc}, "nvcc could not compile it"


def test_auto_builds_the_rest_and_records_why(build, no_use):
    options, reason = no_use
    assert configure(build, "AUTO", **options)[0] == 0
    commands = (build / "compile_commands.json").read_text()
    assert reason in commands
    assert "launch.cu" not in commands


def test_on_stops_with_the_reason(build, no_use):
    options, reason = no_use
    status, output = configure(build, "ON", **options)
    assert status != 0
    assert f"MORPHSTORE_CUDA is ON, but {reason}" in output


def test_off_builds_no_kernel(build):
    assert configure(build, "off")[0] == 0
    assert "launch.cu" not in (build / "compile_commands.json").read_text()


def test_another_value_is_refused(build):
    status, output = configure(build, "maybe")
    assert status != 0
    assert "AUTO, ON or OFF" in output
