"""Minimal pairs as a task: test examples, each with a rival for its target, and no train set."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from morphstore.errors import InputError, UnsuitedError
from morphstore.progress import counted, log
from morphstore.tasks.examples import Example
from morphstore.tasks.forms import composed
from morphstore.tasks.task import Columns, Pairs, Task

ALTERNATIVE = "alternative"
# As programs and people write an empty cell. None and null are words too.
_NO_FORM = ("", *"_-\u2013\u2014", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL")
_PERHAPS_NO_FORM = ("None", "null")

Words = tuple[str, ...]


def of_sentences(name: str, sentences: Sequence[tuple[Words, Words]], own: pd.DataFrame) -> Task:
    """From each good and bad sentence, and their table's other columns."""
    examples, alternatives = zip(*(contrasted(*pair) for pair in sentences), strict=True)
    table = own.rename(columns={ALTERNATIVE: f"own_{ALTERNATIVE}"})
    table.insert(0, ALTERNATIVE, list(map(composed, alternatives)))
    return Task(name, (), (), examples, pairs=Pairs(alternatives), columns=Columns(lambda: table))


def contrasted(good: Words, bad: Words) -> tuple[Example, str]:
    """The target runs from the first word that differs to the last, and counts as one word.

    If a sentence only lacks some words, both take in the next word, or else the one before.
    """
    room = min(len(good), len(bad)) - 1
    start = _alike(good, bad, room)
    after = _alike(good[::-1], bad[::-1], room - start)
    target, alternative = (" ".join(words[start : len(words) - after]) for words in (good, bad))
    return Example((*good[:start], target, *good[len(good) - after :]), start, "good"), alternative


def _alike(good: Words, bad: Words, most: int) -> int:
    """How many words they begin with in common."""
    return next((n for n in range(most) if good[n] != bad[n]), most)


def of_alternatives(task: Task, all_splits: bool) -> Task:
    """The test examples that have an alternative, or those of every split."""
    if task.kind != "word":
        raise UnsuitedError(
            f"{task.name} labels {task.kind}s, and a minimal pair changes one target word. Give a "
            "table of good and bad sentences."
        )
    table = task.columns.table
    column = next((name for name in table if str(name).casefold() == ALTERNATIVE), None)
    if column is None:
        raise UnsuitedError(
            f"{task.name} has no minimal pairs. Give each target word another form in a column "
            f"named {ALTERNATIVE}, as `morphstore tasks` does, or give a table of good and bad."
        )
    forms = np.array([re.sub(r"[ \t\r\n]+", " ", cell.strip()) for cell in table[column]], object)
    given = np.flatnonzero(~np.isin(forms, _NO_FORM))
    first = 0 if all_splits else len(forms) - len(task.test)
    rows, examples = given[given >= first], task.examples
    whose = counted(len(forms) - first, "example" if all_splits else "test example")
    more = f" --all-splits judges {len(given):,}." if len(given) > len(rows) else ""
    if not len(rows):
        raise UnsuitedError(f"{task.name}: none of its {whose} has an {ALTERNATIVE}.{more}")
    for row in rows:
        if forms[row] == composed(examples[row].form):
            raise InputError(
                f"{table.index[row]}: the {ALTERNATIVE} is the target itself, {forms[row]!r}, so "
                "the two sentences are equal. Give another form, or leave the cell empty."
            )
    if len(doubtful := rows[np.isin(forms[rows], _PERHAPS_NO_FORM)]):
        log.warning(
            f"{table.index[doubtful[0]]}: the {ALTERNATIVE} {forms[doubtful[0]]!r} is judged as a "
            f"word ({counted(len(doubtful), 'such cell')}). If there is none, leave the cell empty."
        )
    own = table.iloc[rows].rename(columns={column: ALTERNATIVE})
    return replace(
        task,
        name=f"{task.name}/{'all-' * all_splits}pairs",
        train=(),
        dev=(),
        # Numbers are no classes to weight.
        test=tuple(
            examples[n]._replace(label="good") if task.numeric else examples[n] for n in rows
        ),
        tagging=False,
        numeric=False,
        between=None,
        pairs=Pairs(tuple(forms[rows]), task.digest),
        columns=Columns(lambda: own),
    )
