"""A condition as a row of the table of scores, which analysis/scores.py describes."""

import numpy as np

from morphstore.analysis.scores import SETTINGS, UNKNOWN
from morphstore.learners import conditions
from morphstore.learners.majority import tied_answers
from morphstore.query.probes import Probes
from morphstore.query.series import Series
from morphstore.query.tables import Row, settings_of
from morphstore.query.tallies import tally
from morphstore.tasks.metadata import GROUPS

_POOLINGS = ("last", "first", "mean", "")
_RANKED = ("pooling", "layers", "train_size")


def texts_of(series: Series, perturbation: str | None) -> dict[str, str]:
    """Each setting as text that is alike in every task, and empty where it does not apply."""
    setting, train = series.setting, series.grid.task.train
    shown = settings_of(setting) | dict(series.borrowed)
    whole = "all" if setting.train_size == len(train) else setting.train_size
    shown["train_size"] = series.point.size or whole or None
    texts = ("" if shown[name] is None else str(shown[name]) for name in conditions.SETTINGS)
    return dict(zip(SETTINGS, [perturbation or "none", *texts], strict=True))


def remoteness(series: Series, perturbation: str | None) -> tuple[float, ...]:
    """How far it is from the first paper's protocol. The nearest stands for a task and a model."""
    setting, learner, texts = series.setting, series.grid.learner, texts_of(series, perturbation)
    usual = learner.usual() | series.grid.own_defaults
    others = [name for name in learner.settings if name not in _RANKED + setting.training.ignores]
    return (
        texts["perturbation"] != "none",
        series.grid.is_trial,
        texts["layers"] != "mix",
        texts["layers"] != "concat",
        texts["layers"] != "best",
        -int(texts["layers"]) if texts["layers"].isdecimal() else 0,
        sum(getattr(setting, name) != usual[name] for name in others),
        -float("inf" if texts["size"] in ("", "all") else texts["size"]),
        ("best", usual["pooling"], *_POOLINGS).index(texts["pooling"]),
    )


def named(series: Series, perturbation: str | None) -> Row:
    """The columns that say which condition a row is of."""
    task = series.grid.task
    return {
        "task": task.name,
        **{name: getattr(task, name) or UNKNOWN for name in GROUPS},
        "model": series.grid.label,
        **texts_of(series, perturbation),
        "remoteness": remoteness(series, perturbation),
    }


def row_of(probes: Probes) -> Row:
    series, tallied = probes.series, probes.tally()
    grid, setting, task = series.grid, series.setting, series.grid.task
    model, scores = grid.learner.origin, tallied.scores
    runs = series.results.table.select(
        ["layer_weights", "seconds", "backend", *series.metric.further]
    )
    runs = runs.take(list(probes.runs.values()))
    weights = [own for own in runs["layer_weights"].to_pylist() if own]
    dev = series.results.column(str(series.metric.dev_column))[list(probes.runs.values())]
    identity = model.encoder.identity if model else {}
    majority = tally(task, task.metric, tied_answers(task, setting.train_size or len(task.train)))
    return {
        **named(series, probes.perturbation),
        "train_size": setting.train_size,
        "small": setting.small,
        "standardized": bool(setting.standardize),
        "kept_layers": setting.keep_layers or (),
        "metric": series.metric.name,
        "trivial": task.metric.trivial,
        "score": scores.mean(),
        **{name: 100 * np.mean(runs[name].to_numpy()) for name in series.metric.further},
        "dev": 100 * np.mean(dev.astype(float)),
        "majority": majority.scores.mean(),
        "tally": tallied,
        "seed_scores": dict(zip(probes.seeds, scores, strict=False)) or {None: scores.mean()},
        "predictions": probes.predictions[0].copy(),
        "depth": max(model.encoder.layers - 1, 1) if model else np.nan,
        "layer_weights": np.mean(weights, axis=0) if weights else None,
        "mixed": setting.keep_layers or (range(model.encoder.layers) if model else ()),
        "weights": "" if identity.get("randomisation") else identity.get("weights", ""),
        "seconds": np.mean(runs["seconds"].to_pylist()),
        "backends": set(runs["backend"].drop_null().to_pylist()),
    }
