"""All that a report is made from, from the ledger alone."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import pandas as pd

from morphstore.analysis.scores import SETTINGS
from morphstore.query import best, caveats, controlled, gaps, scores, transfer
from morphstore.query.played import Games, games_played
from morphstore.query.probes import lacking, probes_of
from morphstore.query.query import Query, Scope, tasks_of
from morphstore.query.rivals import Rivals, rivals_of
from morphstore.query.series import Found
from morphstore.query.tables import Row
from morphstore.query.usage import Usage, gather_usage
from morphstore.study.grid import Grid, unknown_models
from morphstore.study.recorded import noted_games
from morphstore.study.settings import Study
from morphstore.tasks.read.records import some
from morphstore.tokenization.statistics import stored_statistics


@dataclass(frozen=True)
class Gathered:
    query: Query
    study: Study  # with the models and settings that were found, for commands that add to it
    rivals: Rivals
    grids: list[Grid]
    scores: pd.DataFrame  # as analysis/scores.py describes
    values: pd.DataFrame  # as analysis/profiles.py describes
    interactions: pd.DataFrame  # the same, with `other`, for each two players
    crossings: pd.DataFrame  # of transfer, at each source's reference
    tokenizers: pd.DataFrame
    usage: Usage  # of minimal pairs, which the other tables leave out
    caveats: pd.DataFrame  # by task and model
    lacking_probes: int
    lacking_coalitions: int
    unknown: list[str]  # the models, or else the tasks, of which the store has nothing

    def of_tasks(self, names: Collection[str]) -> "Gathered":
        """With only these tasks' rows in the probes' tables."""

        def own(table: pd.DataFrame, column: str = "task") -> pd.DataFrame:
            return table[table[column].isin(names)].reset_index(drop=True) if len(table) else table

        return replace(
            self,
            scores=own(self.scores),
            values=own(self.values),
            interactions=own(self.interactions),
            crossings=own(self.crossings, "source"),
            tokenizers=own(self.tokenizers),
        )


@dataclass
class _Part:
    scores: list[Row] = field(default_factory=list)
    values: list[Row] = field(default_factory=list)
    interactions: list[Row] = field(default_factory=list)
    lacking: dict[object, int] = field(default_factory=dict)  # how many probes, by point
    lacking_coalitions: int = 0


def gather(study: Study, against: Sequence[str] = ()) -> Gathered:
    every = tasks_of(study, Scope.ALIKE)
    tasks = [[task for task in own if not task.pairs] for own in every]
    query = Query.of(study, Scope.ALIKE, tasks=tasks)
    found = query.each(lambda found: None).grids if query.open else []
    named = [name for name in study.named_models if name in query.names]
    rivals = rivals_of([*(grid.name for grid in found), *named], against, list(chain(*tasks)))
    query = Query.of(study, Scope.ALIKE, rivals.extra, tasks) if rivals.extra else query
    trials = best.trials(grid for grid in query.grids if grid.label not in rivals.extra_labels)
    query = replace(query, grids=[*query.grids, *trials])  # the probes that chose a `best`
    games = noted_games(query.store.catalog)
    answers = query.each(partial(_read, query, games, rivals.extra_labels))
    parts, own = answers.values, [g for g in answers.grids if g.label not in rivals.extra_labels]

    # A trial is shown only beside what it has chosen.
    shown = {
        (g.task, g.label)
        for g, p in zip(answers.grids, parts, strict=True)
        if p.scores and not g.is_trial
    }
    scored = (p for g, p in zip(answers.grids, parts, strict=True) if (g.task, g.label) in shown)
    rows = _distinct([row for part in scored for row in part.scores])
    values = _distinct([row for part in parts for row in part.values])
    pairs = _distinct([row for part in parts for row in part.interactions])
    references = _rank(rows, [*values, *pairs])
    main = [row for row in rows if row["model"] not in rivals.extra_labels]
    usage = gather_usage(study, every, games)
    bare = {each.task.name for each in query.open if each.task.digest not in usage.sources}
    bare -= {row["task"] for row in main}
    cells = transfer.read(
        transfer.stored([grid for grid in own if not grid.is_trial], query.store), query
    )
    return Gathered(
        query,
        gaps.as_swept(study, own, [row["flags"] for row in main if row["reference"]]),
        rivals,
        answers.grids,
        pd.DataFrame(rows),
        pd.DataFrame(values),
        pd.DataFrame(pairs),
        caveats.nonzero(pd.DataFrame([c for c in cells if _is_at_reference(c, references)])),
        pd.concat([pd.DataFrame(), *_tokenizers(answers.grids, query)], ignore_index=True),
        usage,
        answers.caveats,
        sum({point: n for part in parts for point, n in part.lacking.items()}.values()),
        sum(part.lacking_coalitions for part in parts),
        [*unknown_models(query.grids, query.unknown), *([some(bare)] if bare else [])],
    )


def _rank(rows: list[Row], others: list[Row]) -> dict[tuple[str, str], Row]:
    """Say of each row how it differs from the one that stands for its task and model."""
    references: dict[tuple[str, str], Row] = {}
    for row in sorted(rows, key=lambda row: row["remoteness"]):
        references.setdefault((row["task"], row["model"]), row)
    ranks = sorted({row["remoteness"] for row in (*rows, *others)})
    for row in (*rows, *others):
        reference = references.get((row["task"], row["model"]), row)
        row["departs"] = frozenset(name for name in SETTINGS if row[name] != reference[name])
        row["reference"] = not row["departs"] and row["perturbation"] == "none"
        row["remoteness"] = ranks.index(row["remoteness"])
    return references


def _read(query: Query, games: Games, rivals: Sequence[str], found: Found) -> _Part:
    """Of a rival that the study lacks, only the condition that stands for it."""
    grid, is_rival = found.grid, found.grid.label in rivals
    part = _Part(lacking=lacking(query, found, plain=is_rival))
    each = [probes for series in found.series for probes in probes_of(query, series)]
    if is_rival:
        each = sorted(each, key=lambda own: scores.remoteness(own.series, own.perturbation))[:1]
    part.scores = [
        scores.row_of(own) | {"controls": controlled.estimates(own), "flags": gaps.flags_of(own)}
        for own in each
    ]
    for played in (
        () if is_rival or grid.is_trial or not grid.learner.mask else games_played(found, games)
    ):
        part.lacking_coalitions += played.lacking if grid.study.shapley else 0
        part.values += [row | scores.named(series, None) for series, row in played.values]
        part.interactions += [
            row | scores.named(series, None) for series, row in played.interactions
        ]
    return part


def _distinct(rows: list[Row]) -> list[Row]:
    """Two grids may have the same row, and then the one with more seeds counts."""
    found: dict[object, Row] = {}
    for row in rows:
        name = tuple(map(row.get, ("task", "model", *SETTINGS, "game", "player", "other")))
        found[name] = max(found.get(name, row), row, key=lambda r: len(r.get("seed_scores", ())))
    return list(found.values())


def _is_at_reference(cell: Row, references: dict[tuple[str, str], Row]) -> bool:
    """A pair is cut to its shared labels, so it may have fewer examples than its source."""
    reference = references.get((cell["source"], cell["model"]), {})
    same = all(cell[name] == reference.get(name) for name in SETTINGS if name != "size")
    size, most = cell["sizes"]
    return same and size == min(reference["train_size"], most)


def _tokenizers(grids: Sequence[Grid], query: Query) -> Iterator[pd.DataFrame]:
    for (task, label), grid in {(grid.task, grid.label): grid for grid in grids}.items():
        model = grid.learner.origin
        tokenizer = model and model.encoder.identity.get("tokenizer")
        if (
            tokenizer
            and (table := stored_statistics(query.store, task.digest, tokenizer)) is not None
        ):
            yield table.assign(task=task.name, model=label)
