"""What others are compared against: models, or a value of one setting."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from morphstore.encoders.names import Name, parse_name
from morphstore.errors import InputError
from morphstore.learners.baselines import trivial_baseline
from morphstore.learners.conditions import SETTINGS
from morphstore.query.tables import STUDY_WIDE
from morphstore.study.values import ModelFilter
from morphstore.tasks.task import Task


class Against(BaseModel, frozen=True):
    against: ModelFilter = ()


class Rivals(NamedTuple):
    labels: list[str]
    # Those that the study lacks, as values of --model, each with the names of its tasks.
    extra: dict[str, set[str]]

    @property
    def extra_labels(self) -> list[str]:
        return [parse_name(text).label for text in self.extra]


def setting_of(against: Sequence[str]) -> tuple[str, str] | None:
    """The field of a study and its value, if that is what --against has."""
    for text in against:
        name, _, value = text.partition("=")
        name = name.strip().replace("-", "_").replace("perturbation", "perturb")
        if value and name in ("perturb", *SETTINGS):
            if len(against) > 1:
                raise InputError(f"--against: {text} names a setting, so it must stand alone.")
            return name, value
        if value and name in (*STUDY_WIDE, "nfc", "seeds"):
            raise InputError(
                f"--against: {name} has one value in a study. `morphstore results` lists the "
                "scores of each, with their intervals."
            )
    return None


def rivals_of(models: Sequence[Name], against: Sequence[str], tasks: Sequence[Task]) -> Rivals:
    """By default the first of the models, or each task's trivial baseline if there is no other."""
    own = {name.label: name for name in models}
    texts = against or list(own)[: len(own) > 1]
    wanted: dict[str, set[str]] = defaultdict(set)
    for task in tasks:
        for text in texts or [trivial_baseline(task)]:
            wanted[text].add(task.name)
    labels: list[str] = []
    extra: dict[str, set[str]] = {}
    for text, names in wanted.items():
        try:
            name = own.get(text) or parse_name(text)
        except ValueError as error:
            raise InputError(f"--against: {error}.") from error
        same = [label for label, known in own.items() if known.text == name.text]
        if name.label in own and name.label not in same:
            raise InputError(f"--against: the study has another model labelled {name.label!r}.")
        labels.append(name.label if name.label in same or not same else same[0])
        extra |= {} if same else {text: names}
    return Rivals(list(dict.fromkeys(labels)), extra)
