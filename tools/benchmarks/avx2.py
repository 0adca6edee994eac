"""The same with both sides held to AVX2, as on a processor without AVX-512."""

import os
import subprocess
import sys

from benchmarks.timing import Options
from morphstore import _core

_LIMITS = {
    "MORPHSTORE_KERNEL": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


def measure(options: Options) -> None:
    if not _core.builds().get("avx512"):
        print("  This processor has no AVX-512 to leave out.")
        return
    command = [sys.executable, sys.argv[0], "kernel", f"--rounds={options.rounds}"]
    done = subprocess.run(
        command, env=os.environ | _LIMITS, check=True, stdout=subprocess.PIPE, text=True
    )
    print(*(line for line in done.stdout.splitlines() if line.startswith(" ")), sep="\n")
