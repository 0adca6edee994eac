"""The verb that makes tasks from treebanks."""

import os
from collections.abc import Iterable
from typing import Any

import pandas as pd

from morphstore.errors import InputError
from morphstore.machine import user_path
from morphstore.progress import bar, log
from morphstore.query.tables import dataclass_table
from morphstore.study.loading import Location, given_flags, validate
from morphstore.tasks.metadata import folded
from morphstore.treebanks.finding import find_treebanks
from morphstore.treebanks.making import SKIPPED, Outcome, make_language
from morphstore.treebanks.output import open_output
from morphstore.treebanks.rules import Rules


def make_tasks(
    treebanks: Location | Iterable[Location], /, out: Location, **flags: Any
) -> pd.DataFrame:
    """Write every feasible task into the folder `out`, and return a row per task that was tried.

    `treebanks` is a CoNLL-U file, a treebank's folder, a Universal Dependencies release, or
    several. Each flag of `morphstore tasks` is a keyword, such as `pos=`, `feature=` or `seed=`.
    A task that cannot be made has the status `skipped`, and a reason.
    """
    rules = _rules(flags)
    if not isinstance(out, str | os.PathLike) or out == "":
        raise InputError(f"--out: {out!r} is no path. Name the folder for the tasks.")
    arguments = [treebanks] if isinstance(treebanks, str | os.PathLike) else list(treebanks)
    languages = find_treebanks(arguments, rules.language)
    for language in rules.family:
        if language and folded(language) not in map(folded, languages):
            log.warning(f"--family: no treebank is in {language}.")
    files = sum(len(treebank.files) for group in languages.values() for treebank in group)
    with open_output(user_path(out), rules.overwrite) as output, bar("Files", files) as advance:
        outcomes = [
            outcome
            for language, group in languages.items()
            for outcome in make_language(language, group, rules, output, advance)
        ]
    if unknown := sorted({o.language for o in outcomes if o.status != SKIPPED and not o.family}):
        log.info(f"No family is known for {', '.join(unknown)}. --family LANGUAGE=FAMILY adds one.")
    table = dataclass_table(Outcome, outcomes)
    counts = dict.fromkeys(("classes", "train", "dev", "test"), "Int64")
    return table.astype(counts | {"alternatives": "float64"})


def _rules(flags: dict[str, Any]) -> Rules:
    rules = validate(Rules, given_flags(flags))
    if rules.min_words > rules.max_words:
        raise InputError(
            f"--min-words: {rules.min_words} is more than --max-words, {rules.max_words}. "
            "Lower the one, or raise the other."
        )
    if rules.where and not (rules.morphology or rules.syntax):
        raise InputError(
            "--where: a tagging task has every word. Give --pos or --feature, to sample targets."
        )
    if "shares" in rules.model_fields_set:
        return rules.model_copy(update={"split": True})
    return rules
