"""The verb that compares models, or the values of a setting."""

from itertools import chain
from typing import Any

import pandas as pd

from morphstore.api.results import By
from morphstore.api.studies import sweep
from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.query import caveats, comparing
from morphstore.query.grouping import Grouping
from morphstore.query.query import Query, Scope, tasks_of
from morphstore.query.rivals import Against, rivals_of, setting_of
from morphstore.study.loading import StudySource, flag, load_for_reading, pop_options
from morphstore.study.output import deliver
from morphstore.study.values import check_rival_encoders
from morphstore.tasks.metadata import GROUPS

# The names of some of a study's fields in the table of scores.
_COLUMNS = {"perturb": "perturbation", "train_size": "size"}


class _Options(Against, By, frozen=True):
    """The flags that a study lacks."""

    seed_test: bool = False


def compare(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Return paired differences, in points: a row for each task, then overall.

    The arguments are those of `sweep`, and:

    - `against=` names the models to subtract: labels from the study, or other models. The default
      is the study's first model. If it has only one, that is `majority`, or the trivial baseline of
      a syntax task. With `SETTING=VALUE`, such as `layers=6`, each model's other values of that
      setting are compared with this one.
    - `by=` adds rows for each `language`, `family`, `pos` or `feature`, or for each value of a
      column of the examples.
    - `seed_test=True` adds the first paper's t-test over seeds, which ignores the test set's noise.

    With `layers="each"`, every layer has its own rows.
    """
    from morphstore.analysis import comparison

    check_rival_encoders(flags.get("model"), flags.get("against"))
    if flags.get("erase") is not None:
        raise InputError("--erase: `morphstore judge` gives each erasure's paired change itself.")
    options = pop_options(_Options, flags)
    settings = load_for_reading(study, flags)
    if flags.get("dry_run"):
        return sweep(settings)
    if setting := setting_of(options.against):
        name, text = setting
        query, value = comparing.with_value(Query.of(settings, Scope.DEFAULTS), name, text)
        varied = _COLUMNS.get(name, name)
        rows, answers = comparing.compared(query, varied)
        pairs = comparison.setting_pairs(rows, varied, str(value), f"{name}={value}")
        cause = f"the study has no other value than {value}. Give some with {flag(name)}"
    else:
        by_grid, varied = tasks_of(settings, Scope.DEFAULTS), None
        rivals = rivals_of(settings.named_models, options.against, list(chain(*by_grid)))
        query = Query.of(settings, Scope.DEFAULTS, rivals.extra, by_grid)
        rows, answers = comparing.compared(query)
        pairs = comparison.model_pairs(rows, rivals.labels)
        cause = (
            f"no other model has a task in common with {', '.join(rivals.labels)}. "
            "Give the study another --model, or compare it against majority"
        )
    if pairs.empty:
        raise InputError(f"--against: {cause}.")
    _state_settings(rows[rows["nearest"]], varied)

    kept = [varied] if varied else []
    kept += ["metric"] * (pairs["metric"].nunique() > 1)  # no mean is over two
    if pairs["each"].any():
        pairs, kept = pairs.assign(layers=pairs["each"]), [*kept, "layers"]
    by_examples = {}
    for column in (name for name in options.by if name not in GROUPS):
        grouping = Grouping([column], answers.grids, query.store)
        by_examples[column] = comparison.corrected(
            comparing.by_examples(pairs, grouping), [*kept, "group", "examples"]
        )
    tasks = caveats.added(comparison.corrected(pairs, kept, options.seed_test), answers.caveats)
    groupings = [name for name in options.by if name in GROUPS]
    table = comparison.listed(tasks, groupings, kept, caveats.columns(tasks), by_examples)
    return deliver(table.rename(columns={"size": "train_size"}), settings.out)


def _state_settings(rows: pd.DataFrame, varied: str | None) -> None:
    from morphstore.analysis.scores import described

    shown = rows.assign(layers=rows["layers"].where(rows["each"] == "", "each"))
    for model, own in shown.assign(**{varied: ""} if varied else {}).groupby("model", sort=False):
        if settings := described(own):
            log.info(f"{model}: {settings}.")
    sizes = rows[rows["train_size"] > 0].groupby("task")["train_size"].nunique()
    if (sizes > 1).any() and varied != "size":
        log.warning("The models were trained on different numbers of examples. Give --train-size.")
