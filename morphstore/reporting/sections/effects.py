"""Perturbations' effects."""

import math
import re
from collections.abc import Iterator, Sequence

import pandas as pd

from morphstore.analysis import effects
from morphstore.analysis.scores import varying
from morphstore.intervals.student import LEVEL
from morphstore.progress import counted
from morphstore.reporting import charts, maps
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import Row, estimate, grounds, is_clear, number, scope, series
from morphstore.reporting.sections.context import Context, by_language, qualify

_AXIS = "Effect (% of the score lost)"
_ABOUT = (
    "An effect is 1 \N{MINUS SIGN} perturbed / unperturbed score, in percent, with a probe trained "
    "on each perturbation. targ masks the target; lN, rN and bN mask the N words before it, after "
    "it, or both; permute shuffles the other words, and shuffle all of them. The findings' p has "
    "Bonferroni's correction for the rows of its table."
)
_RISE = (
    "An effect below zero is a rise. Each perturbation has a probe of its own, which does better "
    "if what was taken away misled the unperturbed one: word forms, for example, that are in the "
    "train split and not in the test split."
)
_VERBS = {"targ": "masking the target", "permute": "shuffling the context", "shuffle": "shuffling"}
_SIDES = {"l": "before", "r": "after", "b": "on each side of"}


def effects_section(context: Context) -> Section | Missing:
    title, tasks, palette = "Perturbation effects", context.effects, context.palette
    if tasks.empty:
        cause = "No task has both perturbed and unperturbed results."
        return context.missing(title, cause, "head", perturb="paper")
    section = Section("effects", title, _ABOUT)
    groups, sides = effects.by_group(tasks), effects.left_against_right(context.scores)
    overall = effects.overall(tasks)
    _add_rises(section, context, overall, tasks)
    leaders = effects.leaders(context.scores)
    for model, own in overall.groupby("model", sort=False):
        rows, each = own.to_dict("records"), tasks[tasks["model"] == model]
        section.find("effects", *_falls(rows, leaders.get(str(model), ""), context.metric))
        if not any(map(is_clear, rows)):
            section.find("effects_by_task", *_falls_by_task(each, context.metric))
    for row in sides.to_dict("records"):
        section.find("left_against_right", _sides(row, overall, tasks))
    qualify(section, context.departures(varying(context.scores, "perturbation"), "perturbation"))
    qualify(section, context.caveats(tasks))

    drawn = charts.bars(overall, "perturbation", "effect", ("Perturbation", "Effect (%)"), palette)
    caption = (
        "Each model's mean effects on the same tasks: the share of the unperturbed score that is "
        f"lost, so that a rise is below zero. Lines are 95% intervals over {context.over(overall)}."
    )
    section.plot("effects", caption, *drawn)
    if len(shown := groups[~groups["by"].isin(["all", "language"])]):
        shown = shown.assign(panel=shown["perturbation"])
        drawn = charts.dots(shown, "effect", _AXIS, palette, zero=True, one_scale=False)
        caption = f"Mean effects by group, each panel on its own scale. {context.lines(shown)}"
        section.plot("effects_by_group", caption, *drawn)
    if tasks["task"].nunique() > 1:
        cells = _cells(context, tasks)
        caption = (
            "Effects by language, ordered by family. A cell is the mean of the language's tasks."
        )
        section.plot("effect_map", caption, *maps.heat_maps(cells, _AXIS, signed=True))
    section.table("effects", "Mean scores and effects (%), on the same tasks.", overall)
    section.table("effects_by_group", "Mean effects (%) by group.", groups)
    section.table("effects_by_task", "Effects (%) by task.", tasks)
    section.table(
        "left_against_right",
        "The effect (%) of masking on the left, less that on the right.",
        sides,
    )
    _add_correlations(section, context)
    return section


def _cells(context: Context, tasks: pd.DataFrame) -> pd.DataFrame:
    cells = by_language(tasks, "effect", tasks["model"])
    return cells.assign(
        panel=pd.Categorical(cells["model"], context.palette.ordered(tasks["model"])),
        column=pd.Categorical(cells["perturbation"], tasks["perturbation"].unique()),
    )


def _doing(perturbation: str) -> str:
    """Such as `masking 2 words before the target (l2)`."""
    if match := re.fullmatch("([lrb])([0-9]+)", perturbation):
        words = counted(int(match[2]), "word")
        return f"masking {words} {_SIDES[match[1]]} the target ({perturbation})"
    return f"{_VERBS[perturbation]} ({perturbation})" if perturbation in _VERBS else perturbation


def _add_rises(
    section: Section, context: Context, overall: pd.DataFrame, tasks: pd.DataFrame
) -> None:
    """These come first, since nobody expects them. One task's may be lost in the mean."""

    def rises(table: pd.DataFrame) -> list[Row]:
        rows = table.sort_values("effect").to_dict("records")
        return [row for row in rows if is_clear(row) and row["effect"] < 0]

    def told(row: Row) -> str:
        return (
            f"{_doing(row['perturbation'])} raises {context.metric} from "
            f"{number(row['unperturbed'])}% to {number(row['score'])}%, an effect of "
            f"{estimate(row, 'effect')}"
        )

    means = rises(overall)
    said = [("effects", f"In {row['model']}, {told(row)} ({grounds(row)}).") for row in means]
    known = {(row["model"], row["perturbation"]) for row in means}
    for model, own in tasks.groupby("model", sort=False):
        if rows := [row for row in rises(own) if (model, row["perturbation"]) not in known]:
            others = len({row["task"] for row in rows}) - 1
            more = f" There are clear rises on {counted(others, 'other task')}." if others else ""
            sentence = f"In {model}, on {rows[0]['task']}, {told(rows[0])}.{more}"
            said.append(("effects_by_task", sentence))
    for count, (see, sentence) in enumerate(said):
        section.find(see, sentence if count else f"{sentence} {_RISE}")


def _falls(rows: Sequence[Row], leader: str, metric: str) -> Iterator[str]:
    """Of one model's means. They are ranked only as far as a test ranks them."""
    subject = f"In {rows[0]['model']} ({scope(rows[0])})"
    if falls := {row["perturbation"]: row for row in rows if is_clear(row) and row["effect"] > 0}:
        each = series(f"{estimate(row, 'effect')} for {name}" for name, row in falls.items())
        first = (
            f" The largest effect is clearly that of {_doing(leader)}." if leader in falls else ""
        )
        yield f"{subject}, {metric} clearly falls, with an effect of {each}.{first}"
    elif all(math.isnan(row["p_corrected"]) for row in rows):
        yield f"{subject}, the effects have no test, since that needs more than one seed."
    elif not any(map(is_clear, rows)):
        effect = "mean effect" if rows[0]["tasks"] > 1 else "effect"
        yield f"{subject}, no perturbation has a clear {effect} on {metric}."


def _clear_falls(table: pd.DataFrame) -> pd.DataFrame:
    return table[(table["p_corrected"] < LEVEL) & (table["effect"] > 0)]


def _falls_by_task(tasks: pd.DataFrame, metric: str) -> Iterator[str]:
    """Tasks that differ widely have no clear mean, however clear each of them is."""
    if len(falls := _clear_falls(tasks)):
        counts = falls.groupby("perturbation", sort=False).size().items()
        each = series(f"under {name} on {counted(count, 'task')}" for name, count in counts)
        yield f"Task by task, the {metric} of {tasks['model'].iloc[0]} clearly falls {each}."


def _lowers(model: str, perturbation: str, table: pd.DataFrame) -> bool:
    """Whether it is a clear fall in each of its rows."""
    own = table[(table["model"] == model) & (table["perturbation"] == perturbation)]
    return 0 < len(own) == len(_clear_falls(own))


def _sides(row: Row, overall: pd.DataFrame, tasks: pd.DataFrame) -> str:
    """A side matters only if masking it is a clear fall, in the mean or on every task."""
    words, side = row["words"], "left" if row["difference"] > 0 else "right"
    matters = any(_lowers(row["model"], f"{side[0]}{words}", own) for own in (overall, tasks))
    if math.isnan(row["p_corrected"]):
        verdict = "one seed gives no test of left against right"
    elif not is_clear(row):
        verdict = "neither side clearly matters more"
    elif matters and row["left"] + row["right"] > 0:
        verdict = f"the {side} context matters more"
    else:  # the difference may come from a rise on the other side
        verdict = f"masking on the {side} leaves the lower score"
    return (
        f"In {row['model']}, {verdict}: {_doing(f'l{words}')} has an effect of "
        f"{number(row['left'])}%, and {words} after it (r{words}) {number(row['right'])}% "
        f"(difference {estimate(row, 'difference', '')}; {grounds(row)})."
    )


def _add_correlations(section: Section, context: Context) -> None:
    pairs = effects.correlations(context.effects)
    if pairs.empty:
        section.notes.append("Correlations of effects need two effects that vary over 4 tasks.")
        return
    first = list(zip(pairs["model"], pairs["perturbation"], strict=True))
    second = list(zip(pairs["other_model"], pairs["other_perturbation"], strict=True))
    names = dict.fromkeys([*first, *second])
    models = context.palette.ordered(model for model, _ in names)
    index = pd.MultiIndex.from_tuples(sorted(names, key=lambda name: models.index(name[0])))
    square = pd.DataFrame(float("nan"), index, index)
    for a, b, r in zip(first, second, pairs["r"], strict=True):
        square.loc[a, b] = square.loc[b, a] = r
    caption = "Pearson correlations of effects over tasks, within and between models."
    shared = " A model's effects share its unperturbed score, whose noise raises their correlation."
    section.plot(
        "effect_correlations",
        caption + shared,
        maps.square_map(square, "Pearson's r", (-1, 1), ".2f"),
    )
    section.table("effect_correlations", caption, pairs)
    alike = pairs[pairs["perturbation"] == pairs["other_perturbation"]]
    if clear := [row["r"] for row in alike.to_dict("records") if is_clear(row)]:
        low, high = (number(r, ".2f") for r in (min(clear), max(clear)))
        section.notes.append(
            f"Two models' effects of one perturbation clearly correlate in {len(clear)} of "
            f"{counted(len(alike), 'case')}, with "
            + (f"r = {low}." if low == high else f"r from {low} to {high}.")
        )
