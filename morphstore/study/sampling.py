"""A sample of a tagging task's words, for studies that would encode a sentence for each word."""

from dataclasses import replace

import numpy as np

from morphstore import rng
from morphstore.progress import log
from morphstore.store.rows import Indices
from morphstore.study.settings import Study
from morphstore.tasks.task import SAMPLE_SUFFIX, Task

# With a tenth as many in dev and in test, the size of a morphology task.
_DEFAULT_WORDS = 2000


def needs_sample(task: Task, study: Study) -> bool:
    asked = bool(study.perturb != ("none",) or study.shapley or study.sample)
    return asked and task.tagging and not task.is_tree


def sampled(task: Task, study: Study) -> Task:
    """The sample is a task of its own, which all of the grid's conditions share."""
    size = study.sample or _DEFAULT_WORDS
    train = task.splits(size)[0]
    dev, test = (_uniform(len(split), max(1, size // 10)) for split in (task.dev, task.test))
    if not study.sample:
        log.info(
            f"{task.name}: masking is done for each word, so this study uses a sample of "
            f"{len(train):,} train, {len(dev):,} dev and {len(test):,} test words. "
            "--sample sets its size."
        )
    return replace(task.subset(train, dev, test), name=task.name + SAMPLE_SUFFIX, tagging=False)


def is_sample_of(sample: Task, task: Task) -> bool:
    return not set(sample.in_nfc().examples).difference(task.in_nfc().examples)


def _uniform(count: int, size: int) -> Indices:
    return np.sort(rng.permutation(0, count)[:size])
