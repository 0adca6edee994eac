"""A study's report, before any of it is drawn or written."""

from dataclasses import dataclass, replace

import pandas as pd

from morphstore.errors import StoreError
from morphstore.progress import counted
from morphstore.query import caveats, gaps
from morphstore.query.gathering import Gathered
from morphstore.reporting.methods import methods_section
from morphstore.reporting.parts import Missing, Plot, Section, Table
from morphstore.reporting.sections import ablations, accuracy, effects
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
    return [
        accuracy.accuracy_section(context),
        accuracy.comparison_section(context),
        effects.effects_section(context),
        effects.typology_section(context),
        *shapley_sections(context),
        *usage_sections(context),
        controls_section(context),
        transfer_section(context),
        *trees_sections(context),
        ablations.layers_section(context),
        ablations.weights_section(context),
        ablations.pooling_section(context),
        ablations.heads_section(context),
        ablations.size_section(context),
        ablations.tuning_section(context),
        tokenizers_section(context),
    ]


def _with_caveats(table: Table, counts: pd.DataFrame) -> Table:
    frame = caveats.added(table.frame, counts)
    return replace(table, frame=frame, caption=" ".join([table.caption, *caveats.legend(frame)]))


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
            f"The ledger of {plain.store} lacks the study's unperturbed results, which a report "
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
        f"The ledger lacks {' and '.join(lacks)}.{gaps.hints(gathered.query)} The report has what "
        "there is. To complete it:"
    )
    commands = "\n".join(gaps.sweeps(gathered.query, gathered.study))
    return Missing("The study is incomplete", cause, commands)
