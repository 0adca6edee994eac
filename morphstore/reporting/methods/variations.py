"""The perturbations, games, controls and transfers that a study has."""

from collections.abc import Iterable

import pandas as pd

from morphstore.analysis import profiles
from morphstore.analysis.scores import departures, varying
from morphstore.games.game import PAIR, parse
from morphstore.learners.heads import training_of
from morphstore.progress import counted
from morphstore.reporting.phrases import series, span
from morphstore.reporting.sections.context import Context
from morphstore.tasks.task import SAMPLE_SUFFIX

_TEMPERED = (
    " With no early stopping, the code mixed a probe's answers at several temperatures, weighted "
    "on dev."
)


def about_variations(context: Context, models: pd.DataFrame) -> Iterable[str]:
    values = context.gathered.values
    perturbed = varying(context.scores, "perturbation")
    if len(context.effects):
        yield (
            f"Each perturbation ({', '.join(context.effects['perturbation'].unique())}) was "
            f"applied to train, dev and test alike{_departures(perturbed, 'perturbation')}."
        )
    for game, every in values.groupby("game", sort=False) if len(values) else ():
        own = profiles.comparable(every)
        players = own["player"].nunique()
        given = own["seeds"][[training_of(head).seeded for head in own["head"]]]
        counts = given.dropna()
        schedule = (
            "10 seeds for the empty and the full one, 3 for those next to them and 1 for any other"
        )
        noun = "seed" if (counts == 1).all() else "seeds"
        seeds = [f"{span(counts.astype(int))} {noun} for each"] if len(counts) else []
        seeds += [schedule] if given.isna().any() else []
        seeds += ["one fit for each"] if len(given) < len(own) else []
        tasks, played = counted(own["task"].nunique(), "task"), span(own["coalitions"])
        method = f"computed exactly on {tasks}, from all {played} coalitions"
        if (own["coalitions"] < 2**players).any():
            method = (
                f"estimated on {tasks} by constrained weighted regression on {played} of the "
                f"{2**players:,} coalitions, sampled in complementary pairs evenly over sizes, "
                "with intervals that include a jackknife's sampling error"
            )
        yield (
            f"Shapley values of the {players}-player game {game} were {method}, with "
            f"{' or '.join(seeds)}{_departures(own)}."
        )
    masked = {*perturbed["model"], *values.get("model", [])}
    substituted = set(
        models["model"][models["substitute"].notna()] if "substitute" in models else []
    )
    kinds = dict.fromkeys(
        "the substitute in a model with no mask token"
        if grid.label in substituted
        else grid.learner.mask
        for grid in context.gathered.grids
        if grid.label in masked
    )
    if kinds:
        yield f"A masked word became {series(kinds)}."
    if any(grid.task.name.endswith(SAMPLE_SUFFIX) for grid in context.gathered.grids):
        yield f"Tasks named {SAMPLE_SUFFIX} are fixed samples of a tagging task's words."


def about_additions(context: Context) -> Iterable[str]:
    gathered, measures = context.gathered, set().union(*context.scores["controls"])
    few = context.scores.loc[context.scores["controls"].map(bool), "small"]
    for name in gathered.values["game"].unique() if len(gathered.values) else ():
        if name == PAIR:
            yield "A pair's players were its targets, and the words before, between and after them."
        elif (game := parse(name)).relations:
            groups = zip(game.players[1:], game.relations, strict=False)
            each = (
                own if (own,) == group else f"{own} ({', '.join(group)})" for own, group in groups
            )
            yield f"The players of {name} were the target, its {series(each, None)}, and the rest."
    if len(gathered.interactions):
        yield "Pairs of players have the Shapley interaction index (Grabisch and Roubens, 1999)."
    if "selectivity" in measures:
        yield (
            "Control tasks (Hewitt and Liang, 2019) drew a label for each word form from the train "
            "labels, anew for each seed."
            + ("" if few.all() else " For fits on the train split, that split stood in for dev.")
        )
    if "compression" in measures:
        yield (
            "Description lengths are of the online code (Voita and Titov, 2020), with blocks that "
            "end at 0.1% to 100% of the train split in a random order."
            + (_TEMPERED if few.any() else "")
        )
    if "shuffled_accuracy" in measures:
        yield "Shuffled labels were permuted within train and within dev, and tested on true ones."
    if len(gathered.crossings):
        yield (
            "For transfer, probes were trained on one task and tested on another, both "
            "cut to the labels that they share."
        )


def _departures(rows: pd.DataFrame, *varied: str) -> str:
    each = [f"{model} had {text}" for model, text in departures(rows, varied).items()]
    return f" (there, {'; '.join(each)})" if each else ""
