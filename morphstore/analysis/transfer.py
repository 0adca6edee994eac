"""Scores of probes that were trained on one task and tested on another."""

import pandas as pd

from morphstore.analysis.scores import SETTINGS, varied
from morphstore.analysis.statistics import with_estimates
from morphstore.intervals import within


def by_pair(crossings: pd.DataFrame) -> pd.DataFrame:
    """With intervals and a test against the majority, and without settings that do not vary."""
    tallies = crossings["tally"]
    constant = set(SETTINGS).difference(varied(crossings))
    table = crossings.drop(columns=[*constant, "small", "sizes", "tally", "majority_tally"])
    table = table.astype({"labels": "Int64"}) if table["labels"].isna().any() else table
    tests = map(within.difference, tallies, crossings["majority_tally"])
    table = with_estimates(table, "score", within.scores(list(tallies)))
    return table.assign(p_majority=[test.p for test in tests])


def named(pairs: pd.DataFrame) -> pd.DataFrame:
    """Of one kind of task, with a `row` and a `column`: the languages, if they tell tasks apart."""
    ends = [pairs[[end, f"{end}_language"]].to_numpy().tolist() for end in ("source", "target")]
    languages = dict(ends[0] + ends[1])
    distinct = len({own for own in languages.values() if pd.notna(own)}) == len(languages)
    names = languages if distinct else {task: task for task in languages}
    table = pairs.assign(row=pairs["source"].map(names), column=pairs["target"].map(names))
    return table.sort_values(["row", "column"], kind="stable")
