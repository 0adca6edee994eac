"""The structural probe: its scores, by layer too, and some of the trees that it predicts."""

from itertools import compress

import numpy as np
import pandas as pd

from morphstore.analysis import accuracy, layers
from morphstore.analysis.scores import described
from morphstore.learners.trivial import chain_result
from morphstore.reporting import arcs
from morphstore.reporting.curves import LAYER, curves
from morphstore.reporting.parts import Section
from morphstore.reporting.phrases import Row, estimate, number
from morphstore.reporting.sections.context import Context, state
from morphstore.tasks.heads import NO_HEAD, Attachment
from morphstore.tasks.task import Task

_ABOUT = (
    "UUAS is the share of the true edges that a predicted tree has, in either direction and "
    "without punctuation. The chain links each word to the next."
)
_QUARTILES = (0.75, 0.5, 0.25)
_LEGIBLE = (6, 12)  # the fewest and the most words in a sentence that is drawn
_MOST_DRAWN = 6  # pairs of a task and a model


def trees_sections(context: Context) -> list[Section]:
    scores = context.scores
    scores = scores[(scores["metric"] == Attachment.name) & (scores["head"] != "")]
    if scores.empty:
        return []
    tasks = {grid.task.name: grid.task for grid in context.gathered.grids}
    section = Section("trees", "Trees", _ABOUT)
    _add_layers(section, context, scores)

    best = scores.loc[scores.groupby(["task", "model"], sort=False)["dev_uuas"].idxmax()]
    table = _table(best, tasks)
    caption = "In percent, under the settings with the highest dev UUAS, and for the chain."
    section.table("trees", caption, table)
    # The accuracy section has the scores of the references.
    for row in table[:_MOST_DRAWN].to_dict("records"):
        sentence = (
            f"On {row['task']}, {row['model']} ({row['settings']}) has a UUAS of "
            f"{estimate(row, 'score')}, against {number(row['chain'])}% for the chain."
        )
        state(section, "trees", not best["reference"].all(), sentence)
    for count, row in enumerate(best[:_MOST_DRAWN].to_dict("records"), 1):
        parses, colour = _parses(tasks[row["task"]], row), context.palette.colour(row["model"])
        caption = (
            f"Test sentences of {row['task']}, under the trees of {row['model']}'s first seed "
            f"({table['settings'].iloc[count - 1]}) and above the true ones. By UUAS, they are the "
            "upper quartile, the median and the lower quartile of the sentences that fit a line."
        )
        section.plot(f"trees_{count}", caption, arcs.trees(parses, colour))
    if len(best) > _MOST_DRAWN:
        section.notes.append("For the trees of another task or model, give only that one.")
    return [section]


def _table(rows: pd.DataFrame, tasks: dict[str, Task]) -> pd.DataFrame:
    chains = {name: chain_result(tasks[name]).metrics for name in rows["task"].unique()}
    table = accuracy.by_task(rows)[["task", "model", "score", "low", "high"]]
    table.insert(2, "settings", [described(rows.iloc[[n]]) for n in range(len(rows))])
    columns = {"chain": [100 * chains[name][Attachment.column] for name in rows["task"]]}
    for score in ("spearman", "root"):
        columns[score] = rows[f"test_{score}"].tolist()
        columns[f"chain_{score}"] = [100 * chains[name][f"test_{score}"] for name in rows["task"]]
    return table.assign(**columns)


def _add_layers(section: Section, context: Context, scores: pd.DataFrame) -> None:
    if (rows := layers.single_layers(scores)).empty:
        section.notes.append("For its score by layer, sweep with --layers each.")
        return
    means = layers.curves(layers.by_task(rows))
    chain = rows.groupby("task")["majority"].first().mean()
    level = pd.DataFrame({"name": [Attachment.trivial], "value": chain, "model": ""})
    drawn = curves(means, "layer", "score", (LAYER, "UUAS (%)"), context.palette, level)
    section.plot("trees_by_layer", f"UUAS of each layer alone. {context.bands(means)}", *drawn)
    section.table("trees_by_layer", "Mean UUAS (%) of each layer of the structural probe.", means)


def _parses(task: Task, row: Row) -> list[arcs.Parse]:
    forest, predicted = task.forests[-1], row["predictions"]
    found = forest.found(predicted)
    scored = [words for words in forest.sentences if forest.edges[words].any()]
    lengths = np.array([words.stop - words.start for words in scored])
    misfits = np.abs(lengths - lengths.clip(*_LEGIBLE))
    fitting = list(compress(scored, misfits == misfits.min()))
    fitting.sort(key=lambda words: found[words].sum() / forest.edges[words].sum())
    true = np.where(forest.edges | forest.roots, forest.heads, NO_HEAD)
    places = dict.fromkeys(round(share * (len(fitting) - 1)) for share in _QUARTILES)
    return [
        arcs.Parse(task.test[words.start].words, true[words].tolist(), predicted[words].tolist())
        for words in map(fitting.__getitem__, places)
    ]
