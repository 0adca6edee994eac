"""What the sections share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from morphstore.analysis import accuracy, effects
from morphstore.analysis.scores import UNKNOWN, departures, kinds, references
from morphstore.query import caveats
from morphstore.query.gathering import Gathered
from morphstore.query.rivals import Rivals
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import series
from morphstore.reporting.style import Palette
from morphstore.study.loading import command, flag, load_study
from morphstore.study.settings import UNPERTURBED


def state(section: Section, see: str, is_supported: bool, sentence: str) -> None:
    """What its test supports opens the report. That nothing was found stands in the section."""
    if is_supported:
        section.find(see, sentence)
    else:
        section.notes.append(sentence)


def qualify(section: Section, sentences: list[str]) -> None:
    """Caveats follow the section's findings, if it has any."""
    (section.findings if section.findings else section.notes).extend(sentences)


@dataclass(frozen=True)
class Context:
    gathered: Gathered

    @property
    def rivals(self) -> Rivals:
        return self.gathered.rivals

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Of the study's own models."""
        scores = self.gathered.scores
        return scores[~scores["model"].isin(self.rivals.extra_labels)]

    @cached_property
    def has_probes(self) -> bool:
        """If not, the report is of minimal pairs alone."""
        return not (self.gathered.scores.empty or self.references.empty)

    @cached_property
    def references(self) -> pd.DataFrame:
        return references(self.scores)

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        return accuracy.by_task(self.references)

    @cached_property
    def flawed(self) -> list[str]:
        """A sentence for each model whose scores rest on leaks, or on targets it cannot spell."""
        counts = caveats.added(self.references[["task", "model"]], self.gathered.caveats)
        sentences = []
        for model, own in counts.groupby("model", sort=False):
            found = own[caveats.columns(own)]
            if text := caveats.phrase(found.sum().to_dict()):
                tasks = series(own["task"][found.any(axis=1)])
                sentences.append(f"The scores of {model} include {text}, in {tasks}.")
        return sentences

    @cached_property
    def effects(self) -> pd.DataFrame:
        return effects.by_task(self.scores)

    @cached_property
    def palette(self) -> Palette:
        labels = dict.fromkeys(g.label for g in (*self.gathered.grids, *self.gathered.usage.grids))
        return Palette(sorted(labels, key=lambda label: label in self.rivals.extra_labels))

    @cached_property
    def metric(self) -> str:
        return " or ".join(sorted(self.scores["metric"].unique(), key=str.lower))

    @cached_property
    def by_metric(self) -> list["Context"]:
        """One for the tasks of each metric, accuracy first. No mean is over two metrics."""
        metrics = {grid.task.name: grid.task.metric.name for grid in self.gathered.grids}
        names = sorted({metrics[task] for task in self.references["task"]}, key=str.lower)
        if len(set(metrics.values())) == 1:
            return [self]
        each = ([task for task, own in metrics.items() if own == name] for name in names)
        return [Context(self.gathered.of_tasks(tasks)) for tasks in each]

    @property
    def axis(self) -> str:
        return f"{self.metric[0].upper()}{self.metric[1:]} (%)"

    def caveats(self, rows: pd.DataFrame, judged: bool = False) -> list[str]:
        """For an analysis that masks words, what is special about its rows' models."""
        grids = self.gathered.usage.grids if judged else self.gathered.grids
        models = {grid.label: grid.learner.origin for grid in grids}
        sentences = []
        for label in rows["model"].unique():
            record = model.encoder if (model := models[label]) else None
            if record and (substitute := record.identity.get("mask_token")):
                sentences.append(
                    f"{label} has no mask token, so a masked word became the substitute "
                    f"\N{LEFT DOUBLE QUOTATION MARK}{substitute}\N{RIGHT DOUBLE QUOTATION MARK}, "
                    "which it was not trained to read as one."
                )
            if record and record.causal:
                sentences.append(
                    f"{label} is causal, and cannot see the words after the target."
                    + " But a whole sentence's score includes how likely those are." * judged
                )
        return sentences

    def departures(self, rows: pd.DataFrame, *varied: str) -> list[str]:
        """A sentence for each model whose rows have other settings than its scores above."""
        return [
            f"For {model}, this uses {text}, unlike its accuracy above."
            for model, text in departures(rows, varied).items()
        ]

    def over(self, table: pd.DataFrame) -> str:
        """What the intervals of a table of means are over."""
        if table["tasks"].max() == 1:
            return "test sentences and seeds"
        return "languages" if table["languages"].max() > 1 else "the tasks of one language"

    def lines(self, table: pd.DataFrame) -> str:
        """For the caption of its dots."""
        if table["tasks"].max() == 1:
            return f"Lines are 95% intervals over {self.over(table)}."
        return (
            "Lines are 95% intervals with the language as the unit, so one within a language holds "
            "for it alone. Parentheses count tasks, and one task's mark is hollow."
        )

    def bands(self, table: pd.DataFrame) -> str:
        return f"Bands are 95% intervals over {self.over(table)}."

    @cached_property
    def meaning(self) -> str:
        """Of the intervals, for a study of this many tasks, languages and seeds."""
        if not self.has_probes:
            return "Intervals (95%) and p-values allow for other sentences."
        tasks, languages = (self.scores[name].nunique() for name in ("task", "language"))
        text = "Intervals (95%) and p-values allow for other test sentences and other seeds."
        if languages > 1:
            text += (
                f" Over several tasks the language is the unit, and the study has {languages}. A "
                "mean within one language holds for that language alone."
            )
        elif tasks > 1:
            text += " The tasks count as one language, so a mean says nothing of other languages."
        if any(len(tally.seeds) == 1 for tally in self.scores["tally"]):
            text += " A task's result from one seed has neither."
        return text

    def missing(self, title: str, cause: str, needs: str, **flags: Any) -> Missing:
        """With the sweep that supplies it, if some model has the setting that it `needs`."""
        if (self.scores[needs] == "").all():
            return Missing(title, "It does not apply to the study's models.")
        grids = self.gathered.query.study.grids
        if given := [flag(name) for name in flags if all(grid.names(name) for grid in grids)]:
            cause += f" The report's own {series(given)} leaves out any other values."
        study = load_study(self.gathered.study, UNPERTURBED | flags)
        return Missing(title, cause, command("sweep", study))


def named(groups: pd.DataFrame, tasks: pd.DataFrame) -> pd.DataFrame:
    """For dots, with a name for the group of all these tasks."""
    name = "All tasks" if tasks["task"].nunique() > 1 else tasks["task"].iloc[0]
    return groups.assign(group=groups["group"].mask(groups["by"] == "all", name))


def by_language(table: pd.DataFrame, value: str, panel: "pd.Series[str]") -> pd.DataFrame:
    """Cells for a heat map of languages, by family, against the kinds of task.

    With one kind of task the panels become the columns, and a task with no language is a row.
    """
    known, kind = table["language"] != UNKNOWN, kinds(table)
    cells = table.assign(
        panel=panel,
        row=table["language"].where(known, table["task"]),
        column=kind.where(kind != "", "other"),
        value=table[value],
    )
    if cells["column"].nunique() == 1 or not known.any():
        only = kind.iloc[0] if kind.nunique() == 1 else ""
        cells = cells.assign(column=pd.Categorical(panel, panel.unique()), panel=only)
    else:
        cells["column"] = pd.Categorical(cells["column"])
    cells["panel"] = pd.Categorical(cells["panel"], cells["panel"].unique())
    return cells.sort_values(["family", "row"], kind="stable")
