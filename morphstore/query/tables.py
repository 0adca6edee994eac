"""What the verbs' tables have in common: the columns that say what a result is of."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, fields
from typing import Any

import pandas as pd

from morphstore.learners.conditions import BEST, SETTINGS, Condition
from morphstore.learners.interventions import INTACT
from morphstore.learners.probe import ProbeLearner
from morphstore.study.grid import Grid

Row = dict[str, Any]

_CHOSEN = {"pooling": "best_pooling", "layers": "best_layer"}
_LEADING = ["pooling", "layers", "head", "train_size"]
# Of a probe's settings, those that a sweep's table has only if they vary.
RARELY_VARIED = [name for name in ProbeLearner.settings if name not in _LEADING]
# These have a column only where they apply.
_OCCASIONAL = [*_CHOSEN.values(), *(n for n in SETTINGS if n not in ProbeLearner.settings)]
_OCCASIONAL += ["intervention", "erased", "strength"]
# Those that have one value in a sweep, and that only tables of a whole ledger need.
STUDY_WIDE = ["protocol", "standardize", "keep_layers", "precision", "storage", "bos"]
COLUMNS = [*_LEADING, *RARELY_VARIED, *_OCCASIONAL]

_INTEGERS = {"seed", "seeds", "epochs", "best_layer"}
_INTEGERS |= {f.name for f in fields(Condition) if f.type == int | None}


def settings_of(setting: Condition) -> Row:
    """As they were asked for, and with what `best` stands for."""
    values = {name: getattr(setting, name) for name in SETTINGS}
    for name in setting.best:
        values |= {_CHOSEN[name]: values[name], name: BEST}
    if own := setting.intervention:
        values |= {"intervention": own.kind, "erased": own.name, "strength": own.strength}
        values |= {"layers": own.layer, "pooling": own.pooling}
    layers = values["layers"]
    return {name: values.get(name) for name in COLUMNS} | {
        "layers": None if layers is None else str(layers)
    }


def study_wide(grid: Grid, setting: Condition) -> Row:
    encoder = grid.learner.origin.encoder if grid.learner.origin else None
    identity, kept = encoder.identity if encoder else {}, setting.keep_layers
    return {
        "protocol": ("small" if setting.small else "paper") if setting.is_network else None,
        "standardize": setting.standardize,
        "keep_layers": None if kept is None else ",".join(map(str, kept)) or "all",
        "precision": identity.get("precision"),
        "storage": identity.get("storage"),
        "bos": identity.get("bos", False) if encoder and encoder.causal else None,
    }


def frame(rows: list[Row] | pd.DataFrame, unless_constant: Collection[str] = ()) -> pd.DataFrame:
    """A table whose counts stay integers beside nulls, without the settings that do not vary."""
    table = pd.DataFrame(rows)
    if "intervention" in table and table["intervention"].notna().any():
        unless_constant = {*unless_constant} - {"layers"}  # an erasure means nothing without it
    unused = [
        name
        for name in table.columns
        if (name in _OCCASIONAL and table[name].isna().all())
        or (name in unless_constant and name not in _OCCASIONAL and table[name].nunique() <= 1)
    ]
    table = table.drop(columns=unused)
    if "intervention" in table:
        table.loc[table["intervention"].isna() & table["scoring"].notna(), "intervention"] = INTACT
    return table.assign(**{n: table[n].astype("Int64") for n in _INTEGERS.intersection(table)})


def dataclass_table(kind: type[Any], records: Iterable[Any]) -> pd.DataFrame:
    """A column for each field of the dataclass, even if there are no records."""
    return pd.DataFrame(map(asdict, records), columns=[field.name for field in fields(kind)])
