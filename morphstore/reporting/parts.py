"""What a report is made of. A name becomes a file's, so none comes from a user's text."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[], "Figure"]


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    frame: pd.DataFrame


@dataclass
class Section:
    name: str
    title: str
    about: str
    findings: list[str] = field(default_factory=list)  # these open the report
    notes: list[str] = field(default_factory=list)  # these stand only in the section
    plots: list[Plot] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)

    def plot(self, name: str, caption: str, *draws: Callable[[], "Figure"]) -> None:
        """Further parts of one figure are numbered from 2."""
        for number, draw in enumerate(draws, 1):
            self.plots.append(Plot(name if number == 1 else f"{name}_{number}", caption, draw))

    def table(self, name: str, caption: str, frame: pd.DataFrame) -> None:
        if len(frame):
            self.tables.append(Table(name, caption, frame))

    def renamed(self, title: str, suffix: str) -> "Section":
        """With the suffix on its own name, and on those of its figures and tables."""
        plots = [replace(plot, name=plot.name + suffix) for plot in self.plots]
        tables = [replace(table, name=table.name + suffix) for table in self.tables]
        return replace(self, name=self.name + suffix, title=title, plots=plots, tables=tables)


@dataclass(frozen=True)
class Missing:
    """An analysis that the results do not support."""

    title: str
    cause: str
    command: str | None = None
