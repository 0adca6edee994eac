"""Builds morphstore for a GPU, and tests and times it there, with no network and within 8 minutes.

It installs into build/gpu-check, and leaves the Python that runs it as it is.
"""

import argparse
import signal
import sys
from pathlib import Path

from gpu import steps, wheels
from gpu.report import Report


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    about = "download the packages that the GPU's machine may lack"
    prepare = commands.add_parser("prepare", help=about, description=wheels.__doc__)
    prepare.add_argument("--python", default="3.12", help="its version there (default: 3.12)")
    prepare.add_argument(
        "--also",
        nargs="+",
        default=[],
        choices=wheels.LARGE,
        metavar="NAME",
        help=f"those that it lacks of {', '.join(wheels.LARGE)}",
    )

    run = commands.add_parser("run", help="build, test and time", description=__doc__)
    run.add_argument("folder", type=Path, help="gets report.md, results.jsonl and log.txt")
    run.add_argument(
        "--only",
        nargs="+",
        default=steps.NAMES,
        choices=steps.NAMES,
        metavar="STEP",
        help=f"of {', '.join(steps.NAMES)}; without build, the last build is used",
    )
    run.add_argument("--minutes", type=float, help="the time limit (default: 8; rehearsing, 30)")
    run.add_argument(
        "--rehearse", action="store_true", help="without a GPU: small sizes, on the emulator"
    )
    for command in (prepare, run):
        command.add_argument(
            "--wheels", type=Path, default=wheels.FOLDER, help="default: build/gpu-wheels"
        )
    return parser


def main() -> None:
    parser = _parser()
    given = parser.parse_args()
    if given.command == "prepare":
        wheels.prepare(given.wheels, given.python, given.also)
        return
    if given.minutes is None:
        given.minutes = 30 if given.rehearse else 8
    if not 0 < given.minutes <= 24 * 60:
        parser.error("--minutes must be above 0, and at most a day")
    try:
        report = Report(given.folder.resolve(), 60 * given.minutes, given.rehearse)
    except OSError as error:
        parser.error(f"cannot write into {given.folder} ({error.strerror})")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the step is stopped too
    try:
        steps.check(report, given.only, given.wheels.resolve(), given.rehearse)
    except KeyboardInterrupt:
        report.fail("The check was interrupted.")
    sys.exit(not report.finish())


if __name__ == "__main__":
    main()
