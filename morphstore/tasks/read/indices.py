"""A column of word indices: which words of each example's sentence it names."""

import re

from morphstore.errors import InputError
from morphstore.progress import counted
from morphstore.tasks.metadata import folded
from morphstore.tasks.read.cells import GAP
from morphstore.tasks.read.records import RANGE, some, whole_number
from morphstore.tasks.task import Task

# What Python, R and numpy print round a list or its items.
_WRAPPING = re.compile(r"""np\.\w+\(|c\(|[\[\](){}'"]""")


def word_indices(task: Task, name: str) -> list[list[int]]:
    """For each example. The name's letter case and spaces matter only if two columns differ so."""
    table = task.columns.table
    names = [name] if name in table else [n for n in table.columns if folded(n) == folded(name)]
    if len(names) != 1:
        held = f"It has {some(table.columns)}." if len(table.columns) else "Add it to its table."
        raise InputError(f"--shapley: {task.name} has no column named {name}. {held}")
    found = []
    for place, cell, example in zip(table.index, table[names[0]], task.examples, strict=True):
        try:
            found.append(_indices(cell, len(example.words)))
        except ValueError as error:
            raise InputError(
                f"{place}: {names[0]} is {cell[:60]!r}, but {error}. Give words' indices from 0, "
                "such as 1 or 1,4 or 2-4, or leave the cell empty."
            ) from None
    return found


def _indices(cell: str, length: int) -> list[int]:
    indices: list[int] = []
    for part in re.findall(r"[^,;\s]+", _WRAPPING.sub(" ", cell)):
        if GAP.fullmatch(part):
            continue
        ends = match.groups() if (match := RANGE.fullmatch(part)) else (part, part)
        first, last = map(whole_number, ends)
        if first is None or last is None or first < 0:
            raise ValueError(f"{part[:60]!r} is no index")
        if first > last:
            raise ValueError("a range must rise")
        if last >= length:
            raise ValueError(f"the sentence has {counted(length, 'word')}")
        indices += range(first, last + 1)
    return indices
