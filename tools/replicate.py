"""Runs the papers' studies on the authors' tasks, and writes our figures beside theirs.

The same command resumes. docs/replication.md has the scales, and the results.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from replication import page, running, scores
from replication.scales import SCALES, SHAPLEY

from morphstore import InputError, MorphstoreError, interrupts, store_export
from morphstore.progress import counted, log

_PASSED_ON = ("store", "device", "precision", "threads", "workers", "disk_budget")
_OF_THE_GAME: tuple[str, ...] = ("coalitions", "train_size")


def parse(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        help="a folder with probes/, hungarian/ and published/results.csv, or some of them; "
        "default: what `morphstore fetch` has downloaded",
    )
    parser.add_argument("--scale", choices=SCALES, default="small")
    parser.add_argument("--published", type=Path, help="the authors' scores, as CSV")
    parser.add_argument("--out", type=Path, default=Path("replication"), help="a folder")
    parser.add_argument("--only", nargs="+", default=[], metavar="MODEL", help="such as mBERT")
    parser.add_argument("--sample", type=int, metavar="N", help="of each study's tasks, seeded")
    parser.add_argument("--coalitions", type=int, help="for the Shapley study")
    parser.add_argument("--train-size", type=int, help="for the Shapley study")
    for name in _PASSED_ON:
        parser.add_argument(f"--{name.replace('_', '-')}", help="as for `morphstore sweep`")
    return parser.parse_args(words)


def replicate(arguments: argparse.Namespace) -> list[running.Outcome]:
    at_hand = running.tasks_at_hand(arguments.data)
    if not at_hand:
        raise InputError(
            f"{arguments.data or 'The cache'} has none of the authors' tasks. Give a folder with "
            "probes/ or hungarian/, or run `morphstore fetch morphology-probes hubert_eval`."
        )
    if arguments.sample is not None and arguments.sample < 1:
        raise InputError(f"--sample: got {arguments.sample}. Give a number of tasks, from 1.")
    path = arguments.published
    if not path and arguments.data and (arguments.data / "published").exists():
        path = arguments.data / "published" / "results.csv"
    published = scores.read_published(path) if path else None
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out: {error}. Choose another folder.") from error

    given = {name: value for name, value in vars(arguments).items() if value is not None}
    flags = {name: given[name] for name in _PASSED_ON if name in given}
    game = {name: given[name] for name in _OF_THE_GAME if name in given}
    runs = [
        replace(run, flags={**run.flags, **game}) if run.study == SHAPLEY else run
        for run in SCALES[arguments.scale]
    ]
    for run in runs:
        running.grids(run, flags)  # a wrong flag must not wait hours for its study
    outcomes = {}
    for number, run in enumerate(runs):
        for key, outcome in running.outcomes(run, at_hand, arguments.only, flags, arguments.sample):
            done = f"{counted(outcome.tasks, 'task')} done."
            log.info(f"{run.study}, {outcome.model}: {outcome.obstacle or done}")
            outcomes[number, key] = outcome
            page.write(arguments.out, list(outcomes.values()), published)
            if run.stepwise and outcome.study:
                export = arguments.out / f"{Path(run.study).stem}-{outcome.model}.zip"
                store_export(outcome.study, out=export)
    if not outcomes:
        raise InputError("--only: this scale has no such model. Give a label, such as mBERT.")
    return list(outcomes.values())


def main() -> None:
    arguments = parse()
    try:
        with interrupts.handled():
            outcomes = replicate(arguments)
    except MorphstoreError as error:
        log.error(f"Error: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        log.warning("Interrupted. Run the command again to resume.")
        sys.exit(130)
    print((arguments.out / page.PAGE).read_text("utf-8"))
    sys.exit(any(outcome.obstacle and outcome.tasks for outcome in outcomes))


if __name__ == "__main__":
    main()
