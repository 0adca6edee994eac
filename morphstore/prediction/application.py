"""A probe's answers for any targets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphstore.prediction.exported import Exported
from morphstore.probes.weights import Weights
from morphstore.progress import counted, log
from morphstore.run.rows.reader import Reader
from morphstore.run.rows.readout import Readout
from morphstore.run.rows.rowset import RowSet
from morphstore.tasks.examples import Example, kind_of_examples, target_columns
from morphstore.tasks.read.records import some
from morphstore.tasks.task import Task
from morphstore.views import perturbations
from morphstore.views.keys import View


def answers(
    weights: Weights, task: Task, view: View, layers: Sequence[int], reader: Reader
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """For each of the task's examples, the likeliest class and its probability."""
    readout = Readout(RowSet.of(task, reader.model.encoder, {view: len(task.train)}))
    best, probability = np.empty(len(readout), np.int32), np.empty(len(readout))
    for members, rows in reader.inputs(readout, layers, np.arange(len(readout))):
        logits = weights.logits(rows)
        best[members] = logits.argmax(1)
        probability[members] = 1 / np.exp(logits - logits.max(1, keepdims=True)).sum(1)
    return best[readout.inputs[view]], probability[readout.inputs[view]]


def as_task(name: str, examples: Sequence[Example]) -> Task:
    """Words are marked as tagging, so that a sentence with several targets is encoded once."""
    return Task(name, examples, (), (), tagging=kind_of_examples(examples) == "word")


def predictions_table(
    probe: Exported, examples: tuple[Example, ...], reader: Reader
) -> pd.DataFrame:
    about, task = probe.about, as_task("input", examples)
    if about.task["masks"] and not any(example.masked for example in examples):
        log.warning(f"The examples of {about.task['name']} mask words, and these mask none.")
    view = View(perturbations.parse(about.perturbation), about.pooling)
    task = task.in_nfc() if about.nfc else task
    best, probability = answers(probe.weights, task, view, about.layers, reader)
    table = pd.DataFrame(
        {
            "sentence": [" ".join(example.words) for example in examples],
            **target_columns(examples, task.kind),
            "prediction": [about.classes[number] for number in best],
            "probability": probability,
        }
    )
    if labels := [example.label for example in examples if example.label]:
        table["label"] = [example.label or None for example in examples]
        if unknown := set(labels) - set(about.classes):
            log.warning(f"The probe never answers {some(unknown)}: it has {some(about.classes)}.")
        right = int((table["label"] == table["prediction"]).sum())
        log.info(f"Right for {right:,} of {counted(len(labels), 'labelled target')}.")
    return table
