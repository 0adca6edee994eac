"""The models and games that a store has results of, as a study would name them."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from morphstore import hashing
from morphstore.encoders.identity import SUBSTITUTE, Choices, Model
from morphstore.encoders.names import STORED, Name, parse_name
from morphstore.encoders.resolution import known_model
from morphstore.encoders.sources import Source, local_source
from morphstore.encoders.usercode.versions import model_of
from morphstore.errors import ModelError
from morphstore.learners.baselines import BASELINES
from morphstore.learners.entries import name_of
from morphstore.learners.fasttext import FastTextLearner
from morphstore.learners.finetune import FineTuneLearner
from morphstore.learners.learner import Learner
from morphstore.learners.own import OwnLearner
from morphstore.learners.probe import ProbeLearner
from morphstore.learners.stanza import StanzaLearner
from morphstore.learners.tagger.files import Tagger
from morphstore.store.catalog import Catalog, EncoderRecord
from morphstore.study.grid import Grid
from morphstore.study.models import LANGUAGE
from morphstore.study.settings import Study
from morphstore.tasks.task import Task


def note(grids: Iterable[Grid], catalog: Catalog) -> None:
    """Record what the ledger's columns do not say: each model's label, and the games."""
    notes: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
    for grid in grids:
        name, model = grid.name, grid.learner.origin
        text = model.encoder.name if model and LANGUAGE not in name.place else name.text
        learner = name_of(grid.learner.identity)
        if name.kind != STORED:
            notes.setdefault(learner, ({"learner": learner}, {"label": name.label, "model": text}))
        for game in grid.study.shapley:
            about = {"game": game, "coalitions": grid.study.coalitions}
            notes[str(about)] = about, {}
    for about, content in notes.values():
        catalog.add_note(about, content)


def noted_games(catalog: Catalog) -> list[tuple[str, int | None]]:
    """Each with its --coalitions. An exact game comes before its samples."""
    abouts = (note["about"] for note in catalog.notes() if "game" in note["about"])
    games = [(about["game"], about["coalitions"]) for about in abouts]
    return sorted(games, key=lambda game: (game[0], -(game[1] or float("inf"))))


class Recorded:
    """Learners by their names in the ledger. They can be read, and cannot run."""

    def __init__(self, study: Study, catalog: Catalog) -> None:
        self._study, self._catalog = study, catalog
        self._misread: dict[str, bool] = {}

    def grids(
        self, study: Study, task: Task, learners: Iterable[str], misread: bool
    ) -> Iterator[Grid]:
        """For those that the study's flags let through. None is asked for a layer that it lacks."""
        labels: Counter[str] = Counter()
        for text in learners:
            if found := self._find(text, misread):
                name, learner = found
                labels[name.label] += 1
                if labels[name.label] > 1:  # as two taggers of one language are
                    name = _with_id(name, hashing.digest(text))
                held, asked = (
                    learner.origin.layers if learner.origin else (),
                    study.values("layers"),
                )
                layers = tuple(n for n in asked if isinstance(n, str) or n in held)
                grid = Grid(study, task, name, learner)
                if layers:
                    yield grid if layers == asked else grid.changed(layers=layers)

    def _find(self, learner: str, misread: bool) -> tuple[Name, Learner] | None:
        """None if the study's flags leave it out, or this release does not know its kind.

        A model that an earlier release `misread` is found only if that is wanted, and says so.
        """
        identity = json.loads(learner)
        found = self._encoders.get(learner)
        if (kind := identity.get("baseline")) in BASELINES:
            found = self._name(learner, kind), BASELINES[kind]()
        elif kind == "stanza":
            files = {role: Source("", content) for role, content in identity["files"].items()}
            tagger = StanzaLearner(tagger=Tagger(files, {}), feature=identity["feature"])
            found = self._name(learner, kind), tagger
        if not found or found[1].identity != identity or not self._is_chosen(found[1]):
            return None
        if learner not in self._misread:
            self._misread[learner] = self._is_misread(*found)
        if not self._misread[learner]:
            return found
        return (
            (replace(found[0], label=f"{found[0].label} (misread)"), found[1]) if misread else None
        )

    @cached_property
    def labels(self) -> set[str]:
        """Those that users gave. A path is no label, since its files may have changed."""
        given = (note["label"] for note in self._notes.values() if note["label"] != note["model"])
        return {label for label in given if "/" not in label and not Path(label).exists()}

    @cached_property
    def _notes(self) -> dict[str, dict[str, Any]]:
        return {n["about"]["learner"]: n for n in self._catalog.notes() if "learner" in n["about"]}

    def _name(self, learner: str, text: str) -> Name:
        note = self._notes.get(learner, {"label": text, "model": text})
        with suppress(ValueError):
            return replace(parse_name(note["model"]), label=note["label"])
        return Name(note["label"], STORED, hashing.digest_bytes(learner.encode()))

    @cached_property
    def _encoders(self) -> dict[str, tuple[Name, Learner]]:
        """Two that have one label are told apart by their ids, unless each is for a language."""
        found = {}
        for record in self._catalog.encoders():
            learner = self._learner(record)
            name = self._name(name_of(learner.identity), record.name)
            found[name_of(learner.identity)] = name, learner, record
        texts = Counter(label for label, _ in {(n.label, n.text) for n, _, _ in found.values()})
        twins = Counter(_twin(name, record) for name, _, record in found.values())
        return {
            key: (name, learner)
            if texts[name.label] == twins[_twin(name, record)] == 1
            else (_with_id(name, record.fingerprint), learner)
            for key, (name, learner, record) in found.items()
        }

    def _learner(self, record: EncoderRecord) -> Learner:
        identity, backend = record.identity, self._study.backend
        place = self._name("", record.name).place
        if "encoder" in identity:
            return OwnLearner(model=model_of(place, record), backend=backend)
        content = identity.get("weights") or identity.get("vectors", "")
        model = Model(Source(place, content, STORED if Path(place).is_absolute() else None), record)
        if identity.get("finetune"):
            return FineTuneLearner(start=model)
        kind = FastTextLearner if "vectors" in identity else ProbeLearner
        return kind(model=model, backend=backend)

    def _is_chosen(self, learner: Learner) -> bool:
        study, model = self._study, learner.origin
        if not all(name in learner.settings for name in study.named_settings):
            return False
        identity = model.encoder.identity if model else {}
        own = {name: identity.get(name) for name in ("precision", "storage")}
        own["substitute"] = identity.get("mask_token")
        own["bos"] = identity.get("bos", False) if model and model.encoder.causal else None
        return all(
            value is None or getattr(study, name) in (value, "auto") or not study.names(name)
            for name, value in own.items()
        )

    def _is_misread(self, name: Name, learner: Learner) -> bool:
        """Whether the same files and choices now give another fingerprint. Resolving warns."""
        model = learner.origin
        if not model or not name.is_transformer:
            return False
        try:
            source = local_source(name.place, self._catalog)
        except ModelError:  # its folder now holds something else
            return False
        if not source or source.content != model.encoder.identity["weights"]:
            return False
        own = model.encoder.identity
        substitute = own["mask_token"] or SUBSTITUTE
        choices = Choices(
            own["precision"], own["storage"], substitute, "bos" in own, own.get("language")
        )
        found = known_model(name, choices, self._catalog)
        if not found or (
            found.traits.languages and not (choices.language or found.traits.default_language)
        ):
            return True
        now = found.recorded(choices, self._catalog)
        return not now or now.encoder.fingerprint != model.encoder.fingerprint


def _with_id(name: Name, digest: str) -> Name:
    return replace(name, label=f"{name.label} ({digest[:8]})")


def _twin(name: Name, record: EncoderRecord) -> tuple[object, ...]:
    return name.label, record.name, record.identity.get("language")
