"""`--by`: the test examples of each value of some columns, with numbers in bins."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.query.tables import COLUMNS, STUDY_WIDE, Row
from morphstore.store.root import Store
from morphstore.study.grid import Grid
from morphstore.tasks.columns import answer_column, columns_of
from morphstore.tasks.examples import target_columns
from morphstore.tasks.read.records import some
from morphstore.tokenization.pieces import target_pieces

Group = tuple[Row, NDArray[np.bool_]]  # some values, and which test examples have them

_MOST_BINS = 8
_RARE = 25  # a number that under one example in so many has


def example_columns(grid: Grid, store: Store, pieces: bool = True) -> pd.DataFrame:
    """A row for each test example: its `target`, its answer, and all that --by can name."""
    task = grid.task
    targets = target_columns(task.test, task.kind)
    words: dict[str, list[str]] = {
        **{name: targets[name] for name in ("target", "target2") if name in targets},
        **answer_column(task.test, task.numeric),
    }
    own = columns_of(task, "test", taken=(*COLUMNS, *STUDY_WIDE))
    table = pd.concat([pd.DataFrame(words), own], axis=1)
    counts = target_pieces(store, task, grid.learner.origin) if pieces else None
    return table if counts is None else table.assign(pieces=counts[-len(task.test) :].astype(int))


class Grouping:
    """All the grids have the same bins, so that their tasks and models can be compared."""

    def __init__(self, names: Sequence[str], grids: Sequence[Grid], store: Store) -> None:
        self.names = list(names)
        distinct = {(grid.task.name, grid.label): grid for grid in grids}
        tables = {
            pair: example_columns(g, store, "pieces" in names) for pair, g in distinct.items()
        }
        known = dict.fromkeys(
            [*(str(name) for table in tables.values() for name in table), "pieces"]
        )
        for name in names:
            if name not in known:
                raise InputError(
                    f"--by: no task has a column {name}. They have {', '.join(known)}."
                )
        having = {pair: t[self.names] for pair, t in tables.items() if set(names) <= set(t.columns)}
        self._lacking = [pair for pair in tables if pair not in having]
        if not having:
            raise InputError(f"--by: {self._cause()}.")
        pooled = pd.concat(having.values(), keys=range(len(having)))
        self._values = pooled.apply(_binned)
        self._places = {pair: number for number, pair in enumerate(having)}

    def has(self, task: str, model: str) -> bool:
        return (task, model) in self._places

    def warn_of_lacking(self) -> None:
        if self._lacking:
            log.warning(f"Leaving out some results: {self._cause()}.")

    def groups(self, task: str, model: str) -> Iterator[Group]:
        """Examples with no value are a group too."""
        if not self.has(task, model):
            return
        table = self._values.loc[self._places[task, model]]
        numbers = table.groupby(self.names, dropna=False, observed=True).ngroup().to_numpy()
        for number, first in zip(*np.unique(numbers, return_index=True), strict=True):
            yield {name: table[name].iloc[first] for name in self.names}, numbers == number

    def typed(self, table: pd.DataFrame) -> pd.DataFrame:
        """With its columns of values as numbers, or as categories in the order of the bins."""
        return table.astype({name: self._values[name].dtype for name in self.names})

    def _cause(self) -> str:
        pairs = some(f"{task} with {model}" for task, model in self._lacking)
        cause = f"there is no {' or '.join(self.names)} for {pairs}"
        hint = ". A sweep counts a target's subwords only for a model with a tokenizer"
        return cause + hint if "pieces" in self.names else cause


def _binned(values: "pd.Series[Any]") -> "pd.Series[Any]":
    """Bins have about equal counts, never part equal numbers, and are named by their ends."""
    values = values.infer_objects()
    if not pd.api.types.is_numeric_dtype(values):  # one task's may be numbers, and another's not
        return values.map(str, na_action="ignore")
    counts = values.value_counts().sort_index()
    if len(counts) <= _MOST_BINS // 2:
        return values.convert_dtypes()
    # Of a few different numbers, only the rare ones share a bin.
    many = len(counts) > _MOST_BINS
    share, bins = counts.sum() / (_MOST_BINS if many else _RARE), [list[float]()]
    filled, least = 0, share / 4 if many else share
    for value, count in counts.items():
        # A value that fills a bin by itself gets one, unless that leaves the last nearly empty.
        if filled >= share or (count >= share and filled >= least):
            bins.append([])
            filled = 0
        bins[-1].append(float(value))  # type: ignore[arg-type]
        filled += count
    if filled < least:
        bins[-2:] = [bins[-2] + bins[-1]]
    if len(bins) == len(counts):
        return values.convert_dtypes()
    names = _names([(own[0], own[-1]) for own in bins])
    edges = [-np.inf, *(own[-1] for own in bins)]
    return pd.cut(values.astype(float), edges, labels=names)


def _names(ends: list[tuple[float, float]]) -> list[str]:
    """With as few digits as tell the ends apart. A spreadsheet would take 4-7 for a date."""
    numbers = {end for pair in ends for end in pair}
    for digits in range(3, 18):
        texts = {n: f"{n:.0f}" if n.is_integer() else f"{n:.{digits}g}" for n in numbers}
        if len(set(texts.values())) == len(numbers):
            break
    return [" to ".join(dict.fromkeys((texts[low], texts[high]))) for low, high in ends]
