"""The data behind the page's task browser. templates/browser.js shows it."""

from collections import Counter
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphstore.analysis.scores import SETTINGS, described
from morphstore.games.game import parse
from morphstore.metrics import NO_LABEL, Outcomes
from morphstore.query import caveats
from morphstore.reporting.phrases import Row, estimate, is_right_to_left, number, signed
from morphstore.reporting.sections.context import Context
from morphstore.tasks.task import Task
from morphstore.views.roles import roles_of

Data = dict[str, Any]

# Of sentences, shared out among the tasks, so that the page stays small enough to send.
_SENTENCE_BYTES = 8_000_000
_MOST_ERRORS = 200  # for a task and a model
_MOST_LABELS = 24  # of a confusion matrix; the others share a row and a column
_MOST_POINTS = 500  # of a plot of predicted numbers
_EXAMPLES = 5
_MOST_GAMES = 6  # for a task and a model, under different settings
_NONE = "(no label)"


def browser_data(context: Context) -> list[Data]:
    tasks = {grid.task.name: grid.task for grid in context.gathered.grids}
    causal = {(grid.task.name, grid.label): grid.causal for grid in context.gathered.grids}
    values = context.gathered.values
    games = dict(list(values.groupby(["task", "model"]))) if len(values) else {}
    rows = context.references.assign(
        **{end: context.accuracy[end].to_numpy() for end in ("low", "high")}
    )
    rows = caveats.added(rows, context.gathered.caveats)
    budget = _SENTENCE_BYTES // rows["task"].nunique()
    data = []
    for name, own in rows.groupby("task", sort=False):
        task, results = tasks[str(name)], own.to_dict("records")
        wrong = [task.metric.mistakes(row["predictions"]) for row in results]
        examples = _examples(task)
        sentences = _sentences(task, examples, wrong, budget)
        models: list[Data] = [
            _result(task, row, errors, sentences)
            | {"colour": context.palette.colour(row["model"])}
            | {"games": _games(games.get((name, row["model"])))}
            for row, errors in zip(results, wrong, strict=True)
        ]
        for model in models:
            _add_roles(model["games"], task, causal[str(name), model["model"]], sentences)
        about = {key: results[0][key] for key in ("task", "language", "pos", "feature")}
        data.append(about | {"examples": examples, "sentences": sentences, "models": models})
    return data


def _examples(task: Task) -> list[int]:
    """A test example of each of the commonest labels, with words on both sides if there is one."""
    room = task.context[-len(task.test) :]
    awkward = np.abs(room - 5).sum(axis=1)  # five words a side show every position, and fit a line
    labels = [label for label, _ in Counter(task.test_labels.tolist()).most_common()]
    ranked = [
        sorted(np.flatnonzero(task.test_labels == label).tolist(), key=awkward.__getitem__)
        for label in labels[:_EXAMPLES]
    ]
    return _in_turns(ranked)[:_EXAMPLES]


def _in_turns(lists: list[list[int]]) -> list[int]:
    return list(dict.fromkeys(n for turn in zip_longest(*lists) for n in turn if n is not None))


def _sentences(
    task: Task, examples: list[int], wrong: list[NDArray[np.intp]], budget: int
) -> dict[int, Data]:
    """The examples, and as many of each model's errors as the budget allows."""
    sentences: dict[int, Data] = {}
    for place in [*examples, *_in_turns([own[:_MOST_ERRORS].tolist() for own in wrong])]:
        words, _, label, masked, _ = example = task.test[place]
        text = " ".join(words)
        budget -= len(text.encode()) + len(label.encode()) + 80
        if budget < 0 and place not in examples:
            break
        spans = [(span.start, span.stop) for span in example.spans]
        sentences[place] = {"text": text, "spans": spans, "label": label}
        sentences[place] |= {"rtl": True} if is_right_to_left(text) else {}
        sentences[place] |= {"masked": masked} if masked else {}
    return sentences


def _result(task: Task, row: Row, wrong: NDArray[np.intp], sentences: dict[int, Data]) -> Data:
    predictions = row["predictions"]
    listed = [n for n in wrong[:_MOST_ERRORS].tolist() if n in sentences]
    answers = task.metric.shown(predictions[None])["prediction"][listed]
    return {
        "model": row["model"],
        "score": f"{number(row['score'])}%",
        "summary": f"Test {row['metric']} {estimate(row, 'score')}, against "
        f"{number(row['majority'])}% for {row['trivial']}."
        + (f" It includes {text}." if (text := caveats.phrase(row)) else ""),
        "whose": _whose(row),
        "size": len(predictions),
        "wrong": len(wrong),
        "errors": list(zip(listed, map(_spelled, answers), strict=True)),
        **({} if task.is_tree else (_scatter if task.numeric else _confusion)(task, predictions)),
    }


def _whose(row: Row) -> str:
    """Of the predictions, if they are not all that the score is made from."""
    (seed, score), *others = row["seed_scores"].items()
    if not others:
        return ""
    return (
        f" This is the probe of seed {seed} alone, whose {row['metric']} is {number(score)}%. The "
        f"{number(row['score'])}% above is the mean of {len(others) + 1} seeds."
    )


def _spelled(answer: Any) -> str:
    if answer is None:
        return _NONE
    return f"{answer:z.6g}" if isinstance(answer, float) else str(answer)


def _scatter(task: Task, predictions: Outcomes) -> Data:
    """Each value and its prediction, in percent of one scale that holds them all."""
    pairs = np.column_stack([task.values[-len(predictions) :], predictions])
    places = 100 * (pairs - pairs.min()) / (np.ptp(pairs) or 1)
    shown = np.linspace(0, len(pairs) - 1, min(len(pairs), _MOST_POINTS)).astype(int)
    ends = [_spelled(pairs.min()), _spelled(pairs.max())]
    return {"points": places[shown].round(1).tolist(), "ends": ends}


def _confusion(task: Task, predictions: Outcomes) -> Data:
    labels, names = task.test_labels, {NO_LABEL: _NONE} | dict(enumerate(task.classes))
    counts = Counter([*labels.tolist(), *predictions.tolist()])
    shown = sorted(label for label, _ in counts.most_common(_MOST_LABELS))
    headings = [names[label] for label in shown] + (
        ["(others)"] if len(counts) > len(shown) else []
    )
    place = np.full(len(names), len(shown))
    place[shown] = range(len(shown))  # NO_LABEL, being -1, has the last
    matrix = np.zeros((len(headings), len(headings)), int)
    np.add.at(matrix, (place[labels], place[predictions]), 1)
    return {"labels": headings, "confusion": matrix.tolist()}


def _games(values: pd.DataFrame | None) -> list[Data]:
    """The first shades the sentences: one of roles, or else that with the most players."""
    games = (
        []
        if values is None
        else [own for _, own in values.groupby(["game", *SETTINGS], sort=False)]
    )
    games.sort(key=lambda own: (parse(own["game"].iloc[0]).has_roles, len(own)), reverse=True)
    return [_game(own) for own in games[:_MOST_GAMES]]


def _add_roles(games: list[Data], task: Task, causal: bool, places: Iterable[int]) -> None:
    """For each sentence, a hexadecimal digit for each word's player, and f for none."""
    if games and (game := parse(games[0]["name"])).has_roles:
        games[0]["syntactic"] = bool(game.relations)
        roles, first = roles_of(task, game, causal), len(task.labels) - len(task.test)
        games[0]["roles"] = {
            place: "".join(f"{min(player, 15):x}" for player in roles.of(first + place))
            for place in places
        }


def _game(values: pd.DataFrame) -> Data:
    rows = values.to_dict("records")
    masked, unmasked = (number(100 * rows[0][f"accuracy_{which}"]) for which in ("none", "all"))
    players = [
        {
            "name": signed(row["player"]),
            "points": [
                round(row[name] if pd.notna(row[name]) else row["points"], 2)
                for name in ("points", "points_low", "points_high")
            ],
            "cells": [
                *(
                    "" if pd.isna(row[n]) else _unbroken(estimate(row, n, ""))
                    for n in ("points", "percent")
                ),
                "" if pd.isna(row["seed_error"]) else number(row["seed_error"]),
                f"{number(100 * row['exists'], '.0f')}%",
            ],
        }
        for row in rows
    ]
    about = (
        f"Test {rows[0]['metric']} goes from {masked}% fully masked to {unmasked}% unmasked "
        f"({described(values)})."
    )
    return {"name": rows[0]["game"], "about": about, "players": players}


def _unbroken(text: str) -> str:
    """A narrow table may break a line before an interval, but not inside it."""
    return text.replace(", ", ",\N{NO-BREAK SPACE}")
