"""A study's results as the tables that analyses start from, from the ledger alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from morphstore.encoders.names import parse_name
from morphstore.query import caveats
from morphstore.query import transfer as crossing
from morphstore.query.grid_results import GridResults, Row, read_grid
from morphstore.query.points import (
    Point,
    changed,
    reference_points,
    remoteness,
)
from morphstore.query.reading import Finder, read_each
from morphstore.store.ledger import Results
from morphstore.store.root import Store
from morphstore.study.grid import Grid, grids_of, load_pairs, unknown_models
from morphstore.study.models import model_of
from morphstore.study.settings import Study
from morphstore.tokenization.statistics import stored_statistics


@dataclass(frozen=True)
class Gathered:
    study: Study
    grids: list[Grid]
    scores: pd.DataFrame  # as analysis/scores.py describes
    values: pd.DataFrame  # as analysis/profiles.py describes
    interactions: pd.DataFrame  # the same, with `other`, for each two players
    crossings: pd.DataFrame  # of transfer, at each source's reference
    crossings_elsewhere: dict[str, int]  # pairs that only the other protocol has, under its name
    tokenizers: pd.DataFrame
    caveats: pd.DataFrame  # by task and model
    lacking_probes: int
    lacking_coalitions: int
    unknown: list[str]  # the models that the store has never seen


def gather(
    study: Study, store: Store, extra: Sequence[str] = (), references_only: bool = False
) -> Gathered:
    """What the ledger has of the study, with `extra` models, and of the grids next to its own."""
    pairs = load_pairs(study, store, offline=True, extra=extra)
    grids = grids_of(pairs)
    if not references_only:  # effects and most other analyses need the unperturbed probes
        grids = [
            changed(g, perturb=tuple(dict.fromkeys(("none", *g.study.perturb)))) for g in grids
        ]
    references = reference_points(grids)
    rivals = {parse_name(text).label for text in extra}
    finder = Finder()

    def read(grid: Grid, results: Results) -> GridResults:
        only = (
            references[grid.task, grid.label] if references_only or grid.label in rivals else None
        )
        return read_grid(finder, grid, results, only)

    parts = read_each(grids, store, read, study.threads)
    points = {point for part in parts for point in (*part.scores, *(p for p, _ in part.values))}
    ranks = {rank: n for n, rank in enumerate(sorted(set(map(remoteness, points))))}
    scores: dict[object, Row] = {}
    values: dict[object, Row] = {}
    interactions: dict[object, Row] = {}
    lacking: dict[object, int] = {}
    for grid, part in zip(grids, parts, strict=True):
        pair = grid.task, grid.label
        lacking |= {(*pair, point): count for point, count in part.lacking.items()}
        for point, row in (*part.scores.items(), *part.values):
            differing = zip(Point._fields, point, references[pair], strict=True)
            row["departs"] = frozenset(name for name, own, usual in differing if own != usual)
            row |= {"reference": not row["departs"], "remoteness": ranks[remoteness(point)]}
        for point, row in part.scores.items():
            earlier = scores.get((*pair, point), row)  # two grids may have the same point
            scores[*pair, point] = max(
                earlier, row, key=lambda r: (r["asked"], len(r["seed_scores"]))
            )
        for point, row in part.values:
            values.setdefault((*pair, point, row["game"], row["player"]), row)
        for point, row in part.interactions:
            interactions.setdefault((*pair, point, row["game"], row["player"], row["other"]), row)
    crossed = [] if references_only else crossing.stored([part.grid for part in parts], store)
    cells = crossing.read(crossed, store, study.threads)
    at_reference = [row for c, row in cells.items() if c.point == references[c.source, c.model]]
    other = "paper" if study.protocol == "auto" else "auto"
    elsewhere = sum(
        c.source is not c.target and c.point == references[c.source, c.model]
        for c in crossing.only_under(other, crossed, cells, store, study.threads)
    )
    return Gathered(
        study,
        grids,
        pd.DataFrame(scores.values()),
        pd.DataFrame(values.values()),
        pd.DataFrame(interactions.values()),
        caveats.nonzero(pd.DataFrame(at_reference)),
        {other: elsewhere} if elsewhere else {},
        pd.DataFrame() if references_only else _tokenizers(grids, store),
        caveats.by_task(grids, store),
        sum(lacking.values()),
        sum(part.lacking_coalitions for part in parts),
        unknown_models(pairs),
    )


def _tokenizers(grids: Sequence[Grid], store: Store) -> pd.DataFrame:
    tables = list(_statistics(grids, store))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _statistics(grids: Sequence[Grid], store: Store) -> Iterator[pd.DataFrame]:
    for (task, label), grid in {(grid.task, grid.label): grid for grid in grids}.items():
        model = model_of(grid.learner)
        tokenizer = model and model.encoder.identity.get("tokenizer")
        if tokenizer and (table := stored_statistics(store, task.digest, tokenizer)) is not None:
            yield table.assign(task=task.name, model=label)
