"""What a report is made of. A name becomes a file's, so none comes from a user's text."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[], "Figure"]

    @property
    def anchor(self) -> str:
        return f"figure-{self.name}"


class Spread(NamedTuple):
    """The columns of a long table that a reader sees as the rows, columns and cells of a wide one.

    A cell is bold where the table's column `best` is true, and has a dagger where `clear` is.
    """

    rows: str
    columns: str
    values: str


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    frame: pd.DataFrame
    spread: Spread | None = None

    @property
    def anchor(self) -> str:
        return f"table-{self.name}"


@dataclass
class Section:
    name: str
    title: str
    about: str
    findings: list[str] = field(default_factory=list)  # these open the report
    notes: list[str] = field(default_factory=list)  # these stand only in the section
    plots: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    evidence: dict[str, str] = field(default_factory=dict)  # by finding, as `find` was told

    def find(self, see: str, *findings: str) -> None:
        """Their numbers are in the figure of that name, or else the table, or in `table:NAME`."""
        self.findings += findings
        self.evidence |= dict.fromkeys(findings, see)

    def shown_in(self, finding: str) -> Plot | Table | None:
        kind, _, name = self.evidence.get(finding, "").rpartition(":")
        parts: list[Plot | Table] = [*([] if kind else self.plots), *self.tables]
        return next((part for part in parts if part.name == name), None)

    def plot(self, name: str, caption: str, *draws: Callable[[], "Figure"]) -> None:
        """Further parts of one figure are numbered from 2."""
        for number, draw in enumerate(draws, 1):
            own = f"{caption} Part {number} of {len(draws)}." if draws[1:] else caption
            self.plots.append(Plot(name if number == 1 else f"{name}_{number}", own, draw))

    def table(
        self, name: str, caption: str, frame: pd.DataFrame, spread: Spread | None = None
    ) -> None:
        if len(frame):
            self.tables.append(Table(name, caption, frame, spread))

    def of_metric(self, metric: str, suffix: str) -> "Section":
        """With the metric in its title and captions, and the suffix on every name."""
        note = f" For the tasks scored by {metric}."
        return replace(
            self,
            name=self.name + suffix,
            title=f"{self.title} ({metric})",
            plots=[replace(p, name=p.name + suffix, caption=p.caption + note) for p in self.plots],
            tables=[
                replace(t, name=t.name + suffix, caption=t.caption + note) for t in self.tables
            ],
            evidence={finding: see + suffix for finding, see in self.evidence.items()},
        )


@dataclass(frozen=True)
class Missing:
    """An analysis that the results do not support."""

    title: str
    cause: str
    command: str | None = None
