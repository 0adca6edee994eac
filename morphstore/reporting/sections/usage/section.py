"""The section itself, which opens with the accuracy on each set of pairs."""

from collections.abc import Iterator

import pandas as pd

from morphstore.analysis.scores import UNKNOWN
from morphstore.analysis.statistics import means
from morphstore.progress import counted
from morphstore.query.judgements import CHANGES
from morphstore.query.usage import Usage
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import estimate, number
from morphstore.reporting.sections.context import Context
from morphstore.reporting.sections.usage.erasure import add_erasures
from morphstore.reporting.sections.usage.games import add_games
from morphstore.reporting.sections.usage.gaps import TITLE, missing, unjudged
from morphstore.reporting.stacks import FEW
from morphstore.study.loading import command
from morphstore.study.settings import JUDGING

USAGE = "usage"
_ABOUT = (
    "A probe shows what can be read from a layer. A minimal pair shows what the model does: it is "
    "right if it finds the good sentence more probable than the bad one."
)
_ATTESTED = (
    "Pairs from a task set the attested form against another form of its lemma, which is not "
    "always ungrammatical. So their accuracy is a preference, and 100% may be out of reach."
)


def usage_sections(context: Context) -> list[Section | Missing]:
    usage, lacking = context.gathered.usage, []
    if usage.lacks:
        cause = "The store lacks some of the judgements that the study asks for."
        again = command("judge", context.gathered.query.study, JUDGING)
        lacking.append(Missing("Judgements", cause, again))
    if not usage.grids:
        return [*(lacking or [unjudged(context)])]
    section = Section(USAGE, TITLE, _ABOUT)
    intact = _in_percent(usage.judgements).query("intervention == 'none'")
    for (model, scoring), own in intact.groupby(["model", "scoring"], sort=False):
        judge = f"{model} ({scoring} scoring)"
        section.find("judgements", *_preferences(judge, own, _distinct(own, usage)))
    section.notes += [_ATTESTED] * ("no_context" in intact)
    caption = "Accuracy (%) on minimal pairs, and the good sentences' mean log-probability."
    unused = ["erased", "pooling", "strength", "intervention", "layers", *CHANGES]
    section.table("judgements", caption, intact.drop(columns=unused, errors="ignore"))
    if len(usage.erasures):
        add_erasures(section, context, usage)
    if len(usage.values):
        add_games(section, context, usage)
    return [section, *(lacking or missing(context, usage))]


def _in_percent(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**(100 * table.filter(["accuracy", "low", "high", "no_context"])))


def _distinct(table: pd.DataFrame, usage: Usage) -> pd.DataFrame:
    """With each set's `language`. A task's test pairs are among its all-pairs, and count once."""
    tasks = table["task"].map({grid.task.name: grid.task for grid in usage.grids})
    sources = tasks.map(lambda task: task.pairs.source or task.digest)
    own = table.assign(source=sources, language=tasks.map(lambda task: task.language or UNKNOWN))
    return own.sort_values("pairs", ascending=False, kind="stable").drop_duplicates("source")


def _preferences(judge: str, table: pd.DataFrame, distinct: pd.DataFrame) -> Iterator[str]:
    if len(distinct) > FEW:
        mean = means(distinct, ["model"], "accuracy")
        mean[["low", "high"]] = mean[["low", "high"]].clip(0, 100)
        worst, *_, best = distinct.sort_values("accuracy").to_dict("records")
        yield (
            f"On {len(distinct)} sets of pairs, the mean accuracy of {judge} is "
            f"{estimate(mean.to_dict('records')[0], 'accuracy')}. They run from "
            f"{estimate(worst, 'accuracy')} on {worst['task']} to {estimate(best, 'accuracy')} on "
            f"{best['task']}."
        )
        return
    for row in table.to_dict("records"):
        is_task = pd.notna(row.get("no_context"))
        what = "attested form" if is_task else "good sentence"
        alone = f", and in {number(row['no_context'])}% with no context" if is_task else ""
        yield (
            f"On {row['task']}, {judge} prefers the {what} in {estimate(row, 'accuracy')} of "
            f"{counted(row['pairs'], 'pair')}{alone}."
        )
