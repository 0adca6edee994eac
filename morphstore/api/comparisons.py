"""The verb that compares models."""

from typing import Any, Literal

import pandas as pd

from morphstore.api.studies import sweep
from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.query import caveats
from morphstore.query.gathering import gather
from morphstore.query.rivals import Against, check_complete, rivals_of
from morphstore.study.loading import (
    StudySource,
    load_for_reading,
    pop_options,
)
from morphstore.study.output import deliver
from morphstore.study.values import Filter, check_rival_encoders


class _Options(Against, frozen=True):
    """The flags that a study lacks."""

    by: Filter[Literal["language", "family", "pos", "feature"]] = ()
    seed_test: bool = False


def compare(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Return paired differences between models, in points: a row for each task, then overall.

    The arguments are those of `sweep`, and:

    - `against=` names the models to subtract: labels from the study, or other models. The default
      is the study's first model, or `majority` if it has only one.
    - `by=` adds rows for each `language`, `family`, `pos` or `feature`.
    - `seed_test=True` adds the first paper's t-test over seeds, which ignores the test set's noise.
    """
    from morphstore.analysis import comparison

    check_rival_encoders(flags.get("model"), flags.get("against"))
    options = pop_options(_Options, flags)
    settings = load_for_reading(study, flags)
    if flags.get("dry_run"):
        return sweep(settings)
    rivals = rivals_of(settings, options.against)
    gathered = gather(settings, settings.open_store(), rivals.extra, references_only=True)
    check_complete(gathered, rivals)
    tasks = comparison.between_models(gathered.scores, rivals.labels, options.seed_test)
    if tasks.empty:
        raise InputError(
            f"--against: no other model has a task in common with {', '.join(rivals.labels)}. "
            "Give the study another --model, or compare it against majority."
        )
    _state_settings(gathered.scores)
    tasks = caveats.added(tasks, gathered.caveats)
    return deliver(comparison.listed(tasks, options.by, caveats.columns(tasks)), settings.out)


def _state_settings(scores: pd.DataFrame) -> None:
    from morphstore.analysis.scores import described

    for model, own in scores.groupby("model", sort=False):
        if settings := described(own):
            log.info(f"{model}: {settings}.")
    sizes = scores[scores["train_size"] > 0].groupby("task")["train_size"].nunique()
    if (sizes > 1).any():
        log.warning("The models were trained on different numbers of examples. Give --train-size.")
