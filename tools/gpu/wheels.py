"""Downloads the wheels that the check needs on a Linux x86-64 machine with no network.

That machine must have torch, transformers, nvcc and a C++ compiler. It is taken to have the other
large packages too, unless --also names them.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Collection
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build" / "gpu-wheels"
LARGE = ("cmake", "matplotlib", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")

_GIVEN = ("torch", "transformers", "huggingface-hub", "safetensors", "tokenizers")
_TOOLS = ("cmake", "filelock", "hypothesis", "ninja", "pytest>=8.4")
# pip takes only the versions of glibc that it is given. Wheels of torch need 2.28.
_PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 29))]


def _name(text: str) -> str:
    """Of a requirement, or of a wheel's file with all after the name cut off."""
    return re.split(r"[^\w.-]", text)[0].replace("_", "-").lower()


def _held(wheel: Path) -> str:
    return _name(wheel.name.partition("-")[0])


def requirements(also: Collection[str] = ()) -> list[str]:
    """All that the check needs, but for the large packages that are not in `also`."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    needs = [*project["project"]["dependencies"], *project["build-system"]["requires"], *_TOOLS]
    return [need for need in needs if _name(need) in also or _name(need) not in LARGE + _GIVEN]


def to_install(folder: Path) -> list[str]:
    """pip's arguments. It takes a wheel only if the machine's own package is missing or too old."""
    wheels = list(folder.glob("*.whl"))
    return [f"--find-links={folder}"] * bool(wheels) + requirements({*map(_held, wheels)})


def prepare(folder: Path, python: str, also: Collection[str]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"--wheels: cannot write into {folder} ({error.strerror}).")
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += [f"--python-version={python}", *(f"--platform={name}" for name in _PLATFORMS)]
    with tempfile.TemporaryDirectory() as name:
        if subprocess.run([*command, f"--dest={name}", *requirements(also)]).returncode:
            sys.exit(f"pip could not download the wheels for Python {python}.")
        left_out = {*LARGE, *_GIVEN} - {*also}
        wheels = [wheel for wheel in Path(name).iterdir() if _held(wheel) not in left_out]
        size = sum(wheel.stat().st_size for wheel in wheels)
        for wheel in wheels:
            shutil.move(wheel, folder / wheel.name)
    option = "" if folder == FOLDER else f" --wheels {folder}"
    print(f"{folder} has {len(wheels)} wheels for Python {python}, of {size / 2**20:.0f} MiB.")
    print("Copy it and this checkout to the GPU's machine, and run there:")
    print(f"  python tools/gpu_check.py run FOLDER{option}")
