"""Perturbations' effects, and the typology that follows from them."""

import math

import pandas as pd

from morphstore.analysis import effects, typology
from morphstore.analysis.scores import UNKNOWN, varying
from morphstore.intervals.student import LEVEL
from morphstore.progress import counted
from morphstore.reporting import charts, maps
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import Row, estimate, family, number, p_value, series
from morphstore.reporting.sections.context import MEAN_INTERVALS, Context, by_language

_AXIS = "Effect (% of the unperturbed score lost)"
_ABOUT = (
    "An effect is 1 \N{MINUS SIGN} perturbed / unperturbed score, in percent, with a probe trained "
    "on each perturbation. targ masks the target; lN, rN and bN mask the N words before it, after "
    "it, or both; permute shuffles the other words, and shuffle all of them."
)
_UNPERTURBED = "No task has both perturbed and unperturbed results."
_SHARED = "Two languages are as far apart as the effects that both have."
_FILLED = (
    "As in the first paper, it has the mean where it has no such task, so languages that have the "
    "same tasks, or few, look alike for that reason too."
)
_PANELS = 6  # across a page


def effects_section(context: Context) -> Section | Missing:
    title, tasks, palette = "Perturbation effects", context.effects, context.palette
    if tasks.empty:
        return context.missing(title, _UNPERTURBED, "head", perturb="paper")
    section = Section("effects", title, _ABOUT)
    groups, sides = effects.by_group(tasks), effects.left_against_right(context.scores)
    overall = effects.overall(tasks)
    largest = overall.loc[overall.groupby("model", sort=False)["effect"].idxmax()]
    each = (
        f"{r['perturbation']} in {r['model']} ({estimate(r, 'effect')} on "
        f"{counted(r['tasks'], 'task')})"
        for r in largest.to_dict("records")
    )
    section.findings.append(
        f"The perturbation with the largest mean effect is {series(each, None)}."
    )
    section.findings += context.departures(varying(context.scores, "perturbation"), "perturbation")
    section.findings += context.caveats(context.effects)
    if len(sides):
        section.about += f" {family(sides['p'])}"
    section.findings += map(_sides, sides.to_dict("records"))

    drawn = charts.bars(overall, "perturbation", "effect", ("Perturbation", "Effect (%)"), palette)
    section.plot(
        "effects",
        "Each model's mean effects on the same tasks, with 95% intervals over "
        f"{context.over(overall)}.",
        drawn,
    )
    names = list(tasks["perturbation"].unique())
    if len(shown := groups[~groups["by"].isin(["all", "language"])]):
        parts = (names[start : start + _PANELS] for start in range(0, len(names), _PANELS))
        draws = (
            charts.dots(rows, "effect", _AXIS, palette, "perturbation", zero=True, one_scale=False)
            for part in parts
            if len(rows := shown[shown["perturbation"].isin(part)])
        )
        caption = f"Mean effects by group, each panel on its own scale. {MEAN_INTERVALS}"
        section.plot("effects_by_group", caption, *draws)
    if tasks["task"].nunique() > 1:
        cells = _cells(context, tasks)
        caption = (
            "Effects by language, ordered by family. A cell is the mean of the language's tasks."
        )
        section.plot("effect_map", caption, *maps.heat_maps(cells, _AXIS, signed=True))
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
    names = [context.palette.name(model) for model in context.palette.ordered(tasks["model"])]
    return cells.assign(
        panel=pd.Categorical(cells["model"].map(context.palette.name), names),
        column=pd.Categorical(cells["perturbation"], tasks["perturbation"].unique()),
    )


def _sides(row: Row) -> str:
    words, verdict = row["words"], "neither side clearly matters more"
    if math.isnan(row["p_corrected"]):
        verdict = "one seed gives no test"
    elif row["p_corrected"] < LEVEL:
        verdict = f"the {'left' if row['difference'] > 0 else 'right'} context matters more"
    facts = [f"difference {estimate(row, 'difference', '')}"]
    facts += [] if math.isnan(row["p_corrected"]) else [f"corrected {p_value(row['p_corrected'])}"]
    many = f"left larger in {row['left_larger']} of {row['tasks']} tasks"
    facts.append(many if row["tasks"] > 1 else "1 task")
    return (
        f"In {row['model']}, {verdict}: masking {counted(words, 'word')} before the target "
        f"(l{words}) costs {number(row['left'])}%, and {words} after it (r{words}) "
        f"{number(row['right'])}% ({'; '.join(facts)})."
    )


def _add_correlations(section: Section, context: Context) -> None:
    pairs, palette = effects.correlations(context.effects), context.palette
    if pairs.empty:
        section.notes.append("Correlations of effects need two effects that vary over 4 tasks.")
        return
    first = list(zip(pairs["model"].map(palette.name), pairs["perturbation"], strict=True))
    second = list(
        zip(pairs["other_model"].map(palette.name), pairs["other_perturbation"], strict=True)
    )
    index = pd.MultiIndex.from_tuples(list(dict.fromkeys([*first, *second])))
    square = pd.DataFrame(float("nan"), index, index)
    for a, b, r in zip(first, second, pairs["r"], strict=True):
        square.loc[a, b] = square.loc[b, a] = r
    caption = "Pearson correlations of effects over tasks, within and between models."
    shared = " A model's effects share its unperturbed score, whose noise raises their correlation."
    section.plot(
        "effect_correlations",
        caption + shared,
        maps.square_map(square, "Pearson's r", (-1, 1), "z.2f"),
    )
    section.table("effect_correlations", caption, pairs)
    alike = pairs[pairs["perturbation"] == pairs["other_perturbation"]]
    if len(alike):
        low, high = (number(r, ".2f") for r in (alike["r"].min(), alike["r"].max()))
        span = f"r = {low}" if low == high else f"r from {low} to {high}"
        section.notes.append(f"Between models, a perturbation's effects correlate with {span}.")


def typology_section(context: Context) -> Section | Missing:
    title, languages = "Typology", set(context.scores["language"]) - {UNKNOWN}
    if len(languages) < typology.FEWEST_LANGUAGES:
        cause = (
            f"Clustering needs perturbed tasks in {typology.FEWEST_LANGUAGES} languages, and the "
            f"study has {counted(len(languages), 'known language')}. The first paper's cover 42:"
        )
        return Missing(title, cause, "morphstore fetch morphology-probes")
    filled = context.gathered.study.protocol == "paper"
    together = typology.co_occurrence(context.effects, filled)
    if together.empty:
        cause = (
            f"Fewer than {typology.FEWEST_LANGUAGES} languages have effects that differ"
            f"{'' if filled else ', on a kind of task that each two of them share'}."
        )
        return context.missing(title, cause, "head", perturb="paper")
    about = (
        "A language is described by its effect for each part of speech, feature and perturbation. "
        f"{_FILLED if filled else _SHARED} k-means is run {typology.RUNS} times, with "
        f"{typology.FEWEST_CLUSTERS} to {typology.MOST_CLUSTERS} clusters, but always fewer than "
        "languages. The test of families is on the effects that two languages share."
    )
    section = Section("typology", title, about)
    agreement = typology.family_agreement(together, context.effects)
    for row in agreement.to_dict("records"):
        verdict = "follow" if row["p"] < LEVEL else "do not clearly follow"
        section.findings.append(
            f"The effects in {row['model']} {verdict} language families "
            f"({counted(row['related_pairs'], 'related pair')}; {p_value(row['p'])}). Two related "
            f"languages share a cluster in {row['within']:.0f}% of runs, and two unrelated ones in "
            f"{row['between']:.0f}%."
        )
    for model, own in together.groupby("model", sort=False):
        known = context.effects.loc[context.effects["model"] == model, "language"]
        if apart := sorted(set(known) - {UNKNOWN, *own["language"]}):
            section.notes.append(
                f"For {model}, this leaves out {series(apart, None)}: each shares no kind of task "
                "with some other language."
            )
    draws = [
        maps.square_map(
            _square(own),
            f"Runs in one cluster (%), {context.palette.name(str(model))}",
            (0, 100),
            ".0f",
        )
        for model, own in together.groupby("model", sort=False)
    ]
    section.plot("co_occurrence", "How often two languages share a cluster, by family.", *draws)
    section.table(
        "family_agreement", "Runs (of 100) in one cluster, within and between families.", agreement
    )
    section.table(
        "co_occurrence", "Runs (of 100) in which two languages share a cluster.", together
    )
    return section


def _square(together: pd.DataFrame) -> pd.DataFrame:
    languages = together.drop_duplicates("language")
    index = pd.MultiIndex.from_arrays([languages["family"], languages["language"]])
    return pd.DataFrame(together["runs"].to_numpy().reshape(len(index), -1), index, index)
