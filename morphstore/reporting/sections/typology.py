"""Whether related languages have like effects."""

import pandas as pd

from morphstore.analysis import typology
from morphstore.analysis.scores import UNKNOWN
from morphstore.progress import counted
from morphstore.reporting import maps
from morphstore.reporting.parts import Missing, Section
from morphstore.reporting.phrases import is_clear, number, p_value, series
from morphstore.reporting.sections.context import Context, state

_SHARED = "Two languages are as far apart as the effects that both have."
_FILLED = (
    "As in the first paper, it has the mean where it has no such task, so languages that have the "
    "same tasks, or few, look alike for that reason too."
)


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
        verdict = "follow" if is_clear(row) else "do not clearly follow"
        sentence = (
            f"The effects in {row['model']} {verdict} language families "
            f"({counted(row['related_pairs'], 'related pair')}; corrected "
            f"{p_value(row['p_corrected'])})."
        )
        if is_clear(row):
            within, between = (number(row[name], ".0f") for name in ("within", "between"))
            sentence += (
                f" Two related languages share a cluster in {within}% of runs, and two unrelated "
                f"ones in {between}%."
            )
        state(section, "family_agreement", is_clear(row), sentence)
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
            f"Runs in one cluster (%), {model}",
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
