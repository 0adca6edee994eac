"""A study's report, before any of it is drawn or written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from morphstore.errors import StoreError
from morphstore.progress import counted
from morphstore.query import caveats, gaps
from morphstore.query.gathering import Gathered
from morphstore.reporting.cells import legend
from morphstore.reporting.methods.section import methods_section
from morphstore.reporting.parts import Missing, Plot, Section, Table
from morphstore.reporting.sections import ablations, accuracy, effects, layers, typology
from morphstore.reporting.sections.context import Context
from morphstore.reporting.sections.controls import controls_section
from morphstore.reporting.sections.shapley import shapley_sections
from morphstore.reporting.sections.tokenizers import tokenizers_section
from morphstore.reporting.sections.transfer import transfer_section
from morphstore.reporting.sections.trees import trees_sections
from morphstore.reporting.sections.usage.section import USAGE, usage_sections
from morphstore.study.loading import command, load_study
from morphstore.study.settings import UNPERTURBED


@dataclass(frozen=True)
class Report:
    context: Context
    sections: list[Section]
    missing: list[Missing]
    methods: Section
    gap: Missing | None  # what the study asks for and the ledger lacks

    @property
    def plots(self) -> list[Plot]:
        return [plot for section in self.sections for plot in section.plots]

    @property
    def tables(self) -> list[Table]:
        return [table for section in (*self.sections, self.methods) for table in section.tables]

    @cached_property
    def numbers(self) -> dict[str, str]:
        """Such as `Figure 3`, by anchor."""
        figures = {plot.anchor: f"Figure {n}" for n, plot in enumerate(self.plots, 1)}
        return figures | {table.anchor: f"Table {n}" for n, table in enumerate(self.tables, 1)}


def build_report(gathered: Gathered) -> Report:
    context = Context(gathered)
    if not gathered.usage.grids:
        _check_enough(context)
    parts = _parts(context) if context.has_probes else usage_sections(context)
    sections = [part for part in parts if isinstance(part, Section)]
    for section in sections:
        counts = gathered.usage.caveats if section.name == USAGE else gathered.caveats
        section.tables = [_with_caveats(table, counts) for table in section.tables]
    return Report(
        context,
        sections,
        [part for part in parts if isinstance(part, Missing)],
        methods_section(context),
        _gap(context),
    )


def _parts(context: Context) -> list[Section | Missing]:
    each = partial(_for_each_metric, context)
    return [
        accuracy.accuracy_section(context),
        *each(accuracy.comparison_section),
        *each(effects.effects_section),
        *each(typology.typology_section),
        *each(shapley_sections),
        *usage_sections(context),
        *each(controls_section),
        *each(transfer_section),
        *trees_sections(context),
        *each(layers.layers_section),
        layers.weights_section(context),
        *each(ablations.pooling_section),
        *each(ablations.heads_section),
        *each(ablations.size_section),
        *each(ablations.tuning_section),
        *each(tokenizers_section),
    ]


def _for_each_metric(
    context: Context, analysis: Callable[[Context], Section | Missing | list[Section | Missing]]
) -> Sequence[Section | Missing]:
    """The first metric's files have the plain names. An analysis is missing if all lack it."""
    made = [own if isinstance(own, list) else [own] for own in map(analysis, context.by_metric)]
    if len(made) == 1:
        return made[0]
    sections = []
    slugs = {grid.task.metric.name: grid.task.metric.slug for grid in context.gathered.grids}
    for number, (own, parts) in enumerate(zip(context.by_metric, made, strict=True)):
        suffix = f"_{slugs[own.metric]}" if number else ""
        found = (part for part in parts if isinstance(part, Section))
        sections += [part.of_metric(own.metric, suffix) for part in found]
    return sections or made[0]


def _with_caveats(table: Table, counts: pd.DataFrame) -> Table:
    table = replace(table, frame=caveats.added(table.frame, counts))
    return replace(table, caption=" ".join([table.caption, *legend(table)]))


def _check_enough(context: Context) -> None:
    gathered = context.gathered
    if gathered.scores.empty or context.scores.empty:
        count = gathered.lacking_probes
        cause = (
            f"lacks the results of {counted(count, 'probe')}" if count else "has no such results"
        )
        raise gaps.error(gathered.query, cause)
    if context.references.empty:
        plain = load_study(gathered.study, UNPERTURBED)
        raise StoreError(
            f"The store {plain.store} lacks the study's unperturbed results, which a report "
            f"starts from.{gaps.hints(gathered.query)} Compute them with:\n  "
            + command("sweep", plain)
        )


def _gap(context: Context) -> Missing | None:
    gathered = context.gathered
    amounts = {"probe": gathered.lacking_probes, "coalition": gathered.lacking_coalitions}
    lacks = [counted(count, noun) for noun, count in amounts.items() if count]
    lacks += [f"every result of {label}" for label in gathered.unknown]
    if not lacks:
        return None
    cause = (
        f"The store lacks {' and '.join(lacks)}.{gaps.hints(gathered.query)} The report has what "
        "there is. To complete it:"
    )
    commands = "\n".join(gaps.sweeps(gathered.query, gathered.study))
    return Missing("The study is incomplete", cause, commands)
