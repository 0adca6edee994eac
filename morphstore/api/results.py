"""The verb that lists what the store holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
from pydantic import BaseModel

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.query import gaps
from morphstore.query.examples import examples_table, groups_table
from morphstore.query.listing import probes_table
from morphstore.query.query import Query, Scope
from morphstore.study.loading import StudySource, load_for_reading, pop_options
from morphstore.study.output import deliver
from morphstore.study.values import Filter


class By(BaseModel, frozen=True):
    by: Filter[str] = ()


class _Options(By, frozen=True):
    """The flags that a study lacks."""

    examples: bool = False


def results(study: StudySource | None = None, /, **flags: Any) -> pd.DataFrame:
    """Return what the store holds, a row per probe, with no model and no training.

    With no study, these are all the store's tasks. The flags of `sweep` only filter, and:

    - `examples=True` gives a row for each test example and condition instead.
    - `by=` names columns of the examples, such as `pieces` or `length`, and gives each
      condition's score for each of their values.
    """
    options = pop_options(_Options, flags)
    query = query_of(study, flags)
    return deliver(table_of(query, options.examples, options.by), query.study.out)


def query_of(study: StudySource | None, flags: Mapping[str, Any]) -> Query:
    return Query.of(load_for_reading(study, flags), Scope.ALL)


def table_of(
    query: Query, examples: bool, by: Sequence[str], coalitions: bool = True
) -> pd.DataFrame:
    if examples and by:
        raise InputError("--examples and --by each give a table. Ask for one at a time.")
    if examples or by:
        table = groups_table(query, by) if by else examples_table(query)
    elif (table := probes_table(query, coalitions)).empty:
        table = probes_table(query)
    if table.empty:
        raise gaps.error(query, "has no such results")
    if bare := gaps.without_results(query, table):
        log.warning(f"The store has no such results for {bare}.{gaps.hints(query)}")
    return table
