"""The baseline that asks Stanza's tagger, and learns nothing from the task."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphstore import metrics
from morphstore.errors import UnsuitedError
from morphstore.learners.conditions import Condition
from morphstore.learners.learner import Finished, Learner, Supply, scored
from morphstore.learners.tagger.files import Tagger
from morphstore.learners.tagger.pipeline import tag
from morphstore.progress import log
from morphstore.store.catalog import Catalog
from morphstore.tasks.examples import Example, sentence_starts
from morphstore.tasks.task import Task
from morphstore.views.perturbations import Perturbation, Sentence

# Part of every result's key. Raise it when this file or pipeline.py would give another result.
_VERSION = 1
# CONJ is the first Universal Dependencies' name for CCONJ.
_UPOS = frozenset({
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "CONJ", "DET", "INTJ", "NOUN",
    "NUM", "PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X",
})  # fmt: skip


def feature_of(task: Task) -> str:
    """Which of a word's tags answers the task. Universal parts of speech need no metadata."""
    if task.kind != "word":
        raise UnsuitedError(
            f"--model: Stanza tags single words, and {task.name} labels {task.kind}s. Use another "
            "model for it."
        )
    feature = (task.feature or "").casefold()
    if feature == "ner" or (not feature and metrics.are_entity_tags(task.classes)):
        raise UnsuitedError(
            f"--model: {task.name} has named entities, which Stanza's tagger does not find. "
            "Use another model for it."
        )
    if not feature and not _UPOS.issuperset(task.classes):
        raise UnsuitedError(
            f"--model: Stanza needs the feature of {task.name}, which is unknown. "
            'A task.json in its folder can state it, such as {"feature": "Case"} or "XPOS".'
        )
    return feature or "upos"


@dataclass(frozen=True, kw_only=True, eq=False)
class StanzaLearner(Learner):
    about = "Stanza's tagger on the tokenised sentence"
    one_language = True

    tagger: Tagger
    feature: str

    @property
    def identity(self) -> dict[str, Any]:
        files = {role: source.content for role, source in self.tagger.files.items()}
        return {"baseline": "stanza", "version": _VERSION, "files": files, "feature": self.feature}

    def register(self, catalog: Catalog) -> None:
        self.tagger.register(catalog)

    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        examples = task.examples[len(task.train) :]
        sentences, places = _distinct(examples)
        tags, seconds = tag(self.tagger, sentences, self.device, self.threads)
        values = [
            tags[place][example.anchor].get(self.feature)
            for place, example in zip(places, examples, strict=True)
        ]
        dev, test = np.split(self._as_labels(task, values), [len(task.dev)])
        dev_accuracy = metrics.accuracy(task.labels[task.splits()[1]], dev)
        result = scored(task.metric, dev_accuracy, test, seconds=seconds)
        for condition in conditions:
            finished(condition, result)

    def _as_labels(self, task: Task, values: Sequence[str | None]) -> NDArray[np.int32]:
        number: dict[str | None, int] = {label: i for i, label in enumerate(task.classes)}
        if self.feature == "upos" and "CONJ" in number:
            number.setdefault("CCONJ", number["CONJ"])
        if number.keys().isdisjoint(values):
            given = ", ".join(sorted(set(filter(None, values)))[:5]) or "none"
            log.warning(
                f"{task.name}: Stanza scores 0, as no value that it gives for {self.feature} "
                f"({given}) is a label of the task ({', '.join(task.classes[:5])})."
            )
        return np.array([number.get(value, metrics.NO_LABEL) for value in values], np.int32)


def _distinct(examples: Sequence[Example]) -> tuple[list[Sentence], list[int]]:
    """The sentences, with the task's own masks, and each example's place among them."""
    sentences: dict[Sentence, int] = {}
    places: list[int] = []
    for example, starts in zip(examples, sentence_starts(examples), strict=True):
        if starts:
            place = sentences.setdefault(Perturbation().apply(example)[0], len(sentences))
        places.append(place)
    return list(sentences), places
