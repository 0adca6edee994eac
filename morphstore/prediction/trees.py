"""A structural probe as tensors, and the trees that it gives any sentences."""

import unicodedata
from collections.abc import Sequence
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphstore.errors import InputError
from morphstore.learners.trees import Trained, parsed
from morphstore.probes.weights import Floats, Weights
from morphstore.progress import counted, log
from morphstore.run.rows.reader import Reader
from morphstore.run.rows.rowset import RowSet
from morphstore.tasks.columns import answer_column
from morphstore.tasks.examples import Example, sentence_starts
from morphstore.tasks.graphs import ROOT, fault_in
from morphstore.tasks.heads import NO_HEAD, Attachment, Forest, are_head_tags, head_tag
from morphstore.tasks.task import Task
from morphstore.views.keys import View


def weights_of(trained: Trained) -> Weights:
    """One linear layer. The first half of its outputs is for distance, and the rest for depth."""
    matrix, count = np.ascontiguousarray(np.hstack(trained.maps).T), len(trained.factors)
    tensors = {"scale": trained.factors}
    if trained.condition.layers != "concat":
        tensors["mix"] = np.full(count, 1 / count, np.float32)
    tensors |= {"linear1.weight": matrix, "linear1.bias": np.zeros(len(matrix), np.float32)}
    return Weights(tensors, relu=False, bfloat16_input=False)


def every_word(examples: Sequence[Example]) -> tuple[Example, ...]:
    """Of their sentences. Only a sentence whose tags make a whole tree keeps its labels."""
    ends = [*np.flatnonzero(sentence_starts(examples)).tolist(), len(examples)]
    words: list[Example] = []
    for start, end in pairwise(ends):
        own, first = examples[start:end], examples[start]
        blank = (first._replace(anchor=n, label="") for n in range(len(first.words)))
        words += own if _is_tree(own) else blank
    return tuple(words)


def parse(
    weights: Weights, task: Task, view: View, layers: Sequence[int], reader: Reader
) -> tuple[NDArray[np.int32], Floats]:
    """The head and the depth of each example, which are `every_word` of their sentences."""
    rowset = RowSet.of(task, reader.model.encoder, {view: len(task.train)})
    points = np.empty((len(rowset), weights.outputs), np.float32)
    for members, rows in reader.blocks(rowset, layers, np.arange(len(rowset))):
        points[members] = weights.logits(rows)
    forest = Forest.of([e if e.label else _unattached(e) for e in task.examples])
    heads, _, depths = parsed(forest, *np.hsplit(points[rowset.rows[view]], 2))
    return heads, depths


def with_trees(
    table: pd.DataFrame, examples: Sequence[Example], heads: NDArray[np.int32], depths: Floats
) -> pd.DataFrame:
    """The table has a row for each example."""
    pairs = list(zip(examples, heads.tolist(), strict=True))
    columns: dict[str, Any] = {
        "prediction": [None if head == NO_HEAD else head_tag(head, False) for _, head in pairs],
        "head_word": [example.words[head] if head >= 0 else None for example, head in pairs],
    }
    table = table.assign(**columns, depth=depths)
    if not (known := np.array([bool(example.label) for example in examples])).any():
        return table
    forest = Forest.of(list(compress(examples, known)))
    if edges := int(forest.edges.sum()):
        score = Attachment(forest).scores(heads[known])[Attachment.column]
        log.info(f"{Attachment.name} is {score:.1%} over the {counted(edges, 'given edge')}.")
    return table.assign(**answer_column(examples, False))


def _is_tree(own: Sequence[Example]) -> bool:
    if len(own) < len(own[0].words) or not are_head_tags(example.label for example in own):
        return False
    heads = Forest.of(own).heads.tolist()
    if fault := fault_in(heads):
        raise InputError(f"In {' '.join(own[0].words)[:80]!r}, {fault.cause}. Correct the tags.")
    return True


def _unattached(example: Example) -> Example:
    """With no tag to say so, punctuation is a word of nothing else."""
    marks = all(unicodedata.category(character)[0] == "P" for character in example.form)
    return example._replace(label=head_tag(ROOT, marks))
