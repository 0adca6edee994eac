"""From the values of --model to learners."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from morphstore.encoders import own
from morphstore.encoders.identity import INT8, Choices, Examined, Model
from morphstore.encoders.names import PRETRAINED, STORED, Name, is_language, parse_name
from morphstore.encoders.resolution import (
    fastest_here,
    find_model,
    known_model,
    stored_model,
)
from morphstore.encoders.vectors import vector_model
from morphstore.errors import InputError, UnsuitedError
from morphstore.learners.baselines import BASELINES
from morphstore.learners.fasttext import FastTextLearner
from morphstore.learners.finetune import FineTuneLearner
from morphstore.learners.judge import JudgeLearner
from morphstore.learners.learner import Learner
from morphstore.learners.own import OwnLearner
from morphstore.learners.probe import ProbeLearner
from morphstore.learners.stanza import StanzaLearner, feature_of
from morphstore.learners.tagger.defaults import default_tagger
from morphstore.learners.tagger.files import Tagger, local_tagger
from morphstore.progress import log
from morphstore.store.catalog import Catalog
from morphstore.study.settings import Study
from morphstore.tasks.task import Task

LANGUAGE = "{language}"


class Learners:
    """Resolves each model once. Offline, a model that is new to the store is None."""

    def __init__(
        self,
        study: Study,
        catalog: Catalog,
        offline: bool,
        fastest: Callable[[], str] | None = None,
    ) -> None:
        """`fastest` gives the precision for a new model, if this machine is not to choose it."""
        self._fastest = fastest or partial(fastest_here, study.device)
        self._study, self._catalog, self._offline = study, catalog, offline
        self._where: dict[str, Any] = {"device": study.device, "threads": study.threads}
        self._resolved: dict[object, Learner | None] = {}
        self._found: dict[Name, Examined | None] = {}
        self._taggers: dict[str, Tagger | None] = {}

    def pair(
        self, text: str, tasks: Sequence[Task], check: Callable[[Task, Name, Learner], None]
    ) -> Iterator[tuple[Name, Task, Learner | None]]:
        """The model's name and learner for each task that it suits, which must be at least one."""
        name = parse_name(text)
        refusals = []
        for task in tasks:
            try:
                if learner := self._for_task(name, task):
                    check(task, name, learner)
                yield name, task, learner
            except UnsuitedError as error:
                refusals.append(error)
        if refusals and len(refusals) == len(tasks) and not self._study.shard:
            raise refusals[0]
        for refusal in refusals:
            log.warning(f"Skipping a task: {refusal}")

    def _for_task(self, name: Name, task: Task) -> Learner | None:
        if LANGUAGE in name.place:
            name = replace(name, place=name.place.replace(LANGUAGE, _language_of(task, name)))
        if task.pairs and name.kind != "majority":
            return self._judge(name, task)
        return self._learning(name, task)

    def _judge(self, name: Name, task: Task) -> Learner | None:
        if name.kind not in (PRETRAINED, STORED):
            raise UnsuitedError(
                f"--model: {name.label} has no trained language-model head, so it cannot judge "
                f"{task.name}. Give a causal or a masked model, such as GPT-2 or BERT."
            )
        if not (probing := self._learning(name, task)) or not (model := probing.origin):
            return None
        judge = JudgeLearner(judge=model, **self._where)
        return self._resolved.setdefault((JudgeLearner, probing), judge)

    def _learning(self, name: Name, task: Task) -> Learner | None:
        if name.kind == "stanza":
            return self._stanza(name, task)
        if name.is_transformer:
            return self._transformer(name, task)
        if name not in self._resolved:
            self._resolved[name] = self._resolve(name)
        return self._resolved[name]

    def _stanza(self, name: Name, task: Task) -> Learner | None:
        feature = feature_of(task)
        place = name.place or _language_of(task, name)
        if place not in self._taggers:
            by_language = not name.place or (is_language(name) and not Path(place).is_file())
            default = partial(default_tagger, dry_run=self._study.dry_run)
            find = default if by_language else local_tagger
            self._taggers[place] = find(place, self._catalog, self._offline)
        tagger = self._taggers[place]
        return StanzaLearner(tagger=tagger, feature=feature, **self._where) if tagger else None

    def _resolve(self, name: Name) -> Learner | None:
        study, catalog = self._study, self._catalog
        if name.kind in BASELINES:
            return BASELINES[name.kind](**self._where)
        if name.kind == "fasttext":
            model = vector_model(name.place, catalog, self._offline)
            how = {"backend": study.backend, "standardize": bool(study.standardize), **self._where}
            return FastTextLearner(model=model, **how) if model else None
        if name.kind == "encoder":
            if study.has_workers and not own.is_importable(name.place):
                raise InputError(
                    f"--model: workers cannot be sent the object {name.place}. Put it in a file "
                    "that they can read, and give encoder:FILE.py:NAME."
                )
            if study.dry_run and not self._offline:
                asked = [n for g in study.grids for n in g.values("layers") if isinstance(n, int)]
                layers = 1 + max([0, *asked, *study.keep_layers])
                model = own.planned_model(name.place, catalog, study.storage, layers)
            else:
                model = own.own_model(name.place, catalog, study.storage, self._offline)
            if model:
                others = (each.model for each in self._resolved.values() if each and each.model)
                own.check_distinct(model, others)
            return self._probing(OwnLearner, model, name) if model else None
        model = stored_model(name.place, catalog)
        if model.encoder.identity.get("finetune"):
            return FineTuneLearner(start=model, **self._where)
        return self._probing(ProbeLearner, model, name)

    def _transformer(self, name: Name, task: Task) -> Learner | None:
        """One for each language, if it must be told the language."""
        study, catalog, tuned = self._study, self._catalog, name.kind == "finetune"
        if tuned and study.precision == INT8 and not self._offline:
            raise InputError(
                f"--precision: {name.label} is trained, which cannot be done in int8. Leave the "
                "flag out, or give that model a sweep of its own."
            )
        # A step of 2e-5 is lost in the rounding of a 16-bit weight.
        precision, storage = ("float32", "float16") if tuned else (study.precision, study.storage)
        choices = Choices(precision, storage, study.substitute, study.bos)
        if name not in self._found:
            self._found[name] = (
                known_model(name, choices, catalog)
                if self._offline
                else find_model(name, choices, catalog, study.dry_run)
            )
        if (found := self._found[name]) is None:
            return None
        choices = found.told(choices, study.model_language or task.language)
        if (key := (name, choices.language)) not in self._resolved:
            model = found.recorded(choices, catalog)
            if not model and not self._offline:
                model = found.new(choices, catalog, self._fastest)
            if model and tuned:
                self._resolved[key] = FineTuneLearner(start=model, **self._where)
            else:
                self._resolved[key] = self._probing(ProbeLearner, model, name) if model else None
        return self._resolved[key]

    def _probing(self, kind: type[ProbeLearner], model: Model, name: Name) -> Learner:
        study, count = self._study, model.encoder.layers
        if max(study.keep_layers, default=0) >= count:
            raise InputError(
                f"--keep-layers: {name.label} has no layer {max(study.keep_layers)}. Choose from 0 "
                f"to {count - 1}."
            )
        standardize = model.encoder.uneven if study.standardize is None else study.standardize
        model = replace(model, kept=study.keep_layers)
        return kind(model=model, backend=study.backend, standardize=standardize, **self._where)


def _language_of(task: Task, name: Name) -> str:
    if task.language is None:
        raise UnsuitedError(
            f"--model: {name.label} needs the language of {task.name}, which is unknown. "
            "A task.json in its folder can state it."
        )
    return task.language
