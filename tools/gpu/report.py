"""Running steps against one deadline, and writing down each line as it comes."""

import os
import re
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpu.wheels import ROOT

_TAIL_LINES, _LINE_LENGTH = 40, 240
_SPARE = 0.02  # of the time, for starting and for clearing up


@dataclass(frozen=True)
class Step:
    title: str
    command: Sequence[str]
    seconds: float  # that earlier steps must leave for it
    shown: str  # a pattern for the lines that go into the report
    needed: bool = False  # by all that follow, so it may take their time
    excuse: str = ""  # output which says that the machine is the cause. Lack of time is one too.
    environment: Mapping[str, str] = field(default_factory=dict)


class Report:
    """Its files only grow, so a check that is killed or repeated loses nothing."""

    def __init__(self, folder: Path, seconds: float, rehearsal: bool = False) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._start = time.monotonic()
        self._deadline = self._start + seconds * (1 - _SPARE)
        self._verdicts: list[str] = []
        self._passed = True
        self.say(f"# GPU check, {time.strftime('%Y-%m-%d %H:%M UTC', time.gmtime())}\n")
        if rehearsal:
            self.say("This is a rehearsal without a GPU. Its figures say nothing about one.\n")

    def say(self, line: str) -> None:
        self._append("report.md", line)
        print(line, flush=True)

    def fail(self, reason: str) -> None:
        self._verdicts.append(reason)
        self._passed = False

    def run_all(self, steps: Sequence[Step]) -> bool:
        """Return whether those that are needed passed.

        A step gets all the time that later ones can spare. If time is short, all share it.
        """
        for number, step in enumerate(steps):
            left = self._deadline - time.monotonic()
            later = 0 if step.needed else sum(each.seconds for each in steps[number + 1 :])
            limit = max(left - later, left * step.seconds / (step.seconds + later))
            if not self._run(step, limit) and step.needed:
                return False
        return True

    def finish(self) -> bool:
        """Return whether the check passed."""
        self.say("\n".join(["## Summary\n", *(f"- {verdict}" for verdict in self._verdicts), ""]))
        outcome = "passed" if self._passed else "FAILED"
        self.say(f"The check {outcome} in {time.monotonic() - self._start:.0f} s.\n")
        return self._passed

    def _run(self, step: Step, limit: float) -> bool:
        self.say(f"## {step.title}\n")
        self._append("log.txt", f"$ {' '.join(step.command)}")
        start, unshown = time.monotonic(), deque[str](maxlen=_TAIL_LINES)
        status = self._follow(step, limit, unshown) if limit > 0 else None
        excused = step.excuse and (status is None or any(step.excuse in x for x in unshown))
        verdict = "passed" if status == 0 else "ran out of time" if status is None else "failed"
        if status != 0:
            for line in unshown:
                self.say(f"    {line[:_LINE_LENGTH]}".rstrip())
            if not excused:
                verdict, self._passed = verdict.upper(), False
            elif status is not None:
                verdict = "could not run here"
        verdict += f" after {time.monotonic() - start:.0f} s"
        self.say(f"\nIt {verdict}.\n")
        self._verdicts.append(f"{step.title}: {verdict}")
        return status == 0

    def _follow(self, step: Step, limit: float, unshown: deque[str]) -> int | None:
        """The exit status, or None after the time limit."""
        try:
            process = subprocess.Popen(
                step.command,
                cwd=ROOT,
                env={**os.environ, "PYTHONUNBUFFERED": "1", **step.environment},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            unshown.append(str(error))
            return 1

        def read() -> None:
            assert process.stdout is not None
            with process.stdout:
                for line in map(str.rstrip, process.stdout):
                    self._append("log.txt", line)
                    if re.search(step.shown, line):
                        self.say(f"    {line.strip()}")
                    else:
                        unshown.append(line)

        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        try:
            return process.wait(limit)
        except subprocess.TimeoutExpired:
            return None
        finally:
            with suppress(ProcessLookupError, PermissionError):  # none of its processes is left
                os.killpg(process.pid, signal.SIGKILL)
            reader.join(2)  # a process that hangs in the driver does not die at once
            process.poll()

    def _append(self, name: str, line: str) -> None:
        with (self.folder / name).open("a", encoding="utf-8") as file:
            print(line, file=file)
