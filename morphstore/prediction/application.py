"""A probe's answers for any targets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphstore.metrics import Correlation, Outcomes
from morphstore.prediction import trees
from morphstore.prediction.exported import Exported
from morphstore.probes.spec import HEADS
from morphstore.probes.structural import TREE
from morphstore.probes.weights import Weights
from morphstore.progress import counted, log
from morphstore.run.rows.reader import Reader
from morphstore.run.rows.readout import Readout
from morphstore.run.rows.rowset import RowSet
from morphstore.tasks.columns import answer_column
from morphstore.tasks.examples import Example, kind_of_examples, sentence_texts, target_columns
from morphstore.tasks.read.records import some
from morphstore.tasks.task import Task
from morphstore.views import perturbations
from morphstore.views.keys import View


def answers(
    weights: Weights, task: Task, view: View, layers: Sequence[int], reader: Reader
) -> tuple[Outcomes, NDArray[np.float64]]:
    """For each example, the likeliest class and its probability. A lone output is a number."""
    readout = Readout(RowSet.of(task, reader.model.encoder, {view: len(task.train)}))
    best = np.empty(len(readout), np.float64 if weights.outputs == 1 else np.int32)
    probability = np.empty(len(readout))
    for members, rows in reader.inputs(readout, layers, np.arange(len(readout))):
        logits = weights.logits(rows)
        best[members] = logits[:, 0] if weights.outputs == 1 else logits.argmax(1)
        probability[members] = 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)
    return best[readout.inputs[view]], probability[readout.inputs[view]]


def as_task(name: str, examples: Sequence[Example]) -> Task:
    """Words are marked as tagging, so that a sentence with several targets is encoded once."""
    return Task(name, examples, (), (), tagging=kind_of_examples(examples) == "word")


def predictions_table(
    probe: Exported, examples: tuple[Example, ...], reader: Reader
) -> pd.DataFrame:
    about = probe.about
    examples = trees.every_word(examples) if about.head == TREE else examples
    task = as_task("input", examples)
    if about.task["masks"] and not any(example.masked for example in examples):
        log.warning(f"The examples of {about.task['name']} mask words, and these mask none.")
    view = View(perturbations.parse(about.perturbation), about.pooling)
    task = task.in_nfc() if about.nfc else task
    sentences = sentence_texts(examples)
    table = pd.DataFrame({"sentence": sentences, **target_columns(examples, task.kind)})
    if about.head == TREE:
        parse = trees.parse(probe.weights, task, view, about.layers, reader)
        return trees.with_trees(table, examples, *parse)
    best, probability = answers(probe.weights, task, view, about.layers, reader)
    table["prediction"] = [about.classes[number] for number in best] if about.classes else best
    if about.head in HEADS:  # least squares gives none
        table["probability"] = probability
    if not any(example.label for example in examples):
        return table
    table = table.assign(**answer_column(examples, not about.classes))
    if about.classes:
        _judge_labels(table.dropna(subset="label"), about.classes)
        return table
    _judge_values(table.dropna(subset="value"))
    return table.assign(error=table["prediction"] - table["value"])


def _judge_labels(known: pd.DataFrame, classes: Sequence[str]) -> None:
    if unknown := set(known["label"]) - set(classes):
        log.warning(f"The probe never answers {some(unknown)}: it has {some(classes)}.")
    right = int((known["label"] == known["prediction"]).sum())
    log.info(f"Right for {right:,} of {counted(len(known), 'labelled target')}.")


def _judge_values(known: pd.DataFrame) -> None:
    if np.ptp(values := known["value"].to_numpy()):
        score = Correlation(values).scores(known["prediction"].to_numpy())[Correlation.column]
        log.info(f"{Correlation.name} is {score:z.1%} over the {len(known):,} given values.")
