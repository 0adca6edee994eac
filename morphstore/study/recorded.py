"""The models and games that a store has results of, as a study would name them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from morphstore import hashing
from morphstore.encoders.identity import SUBSTITUTE, Choices, Model
from morphstore.encoders.names import STORED, Name, parse_name
from morphstore.encoders.resolution import known_model
from morphstore.encoders.sources import Source
from morphstore.encoders.usercode.versions import model_of
from morphstore.games.game import SYNTAX
from morphstore.learners.baselines import BASELINES
from morphstore.learners.entries import name_of
from morphstore.learners.fasttext import FastTextLearner
from morphstore.learners.finetune import FineTuneLearner
from morphstore.learners.judge import JudgeLearner
from morphstore.learners.learner import Learner
from morphstore.learners.own import OwnLearner
from morphstore.learners.probe import ProbeLearner
from morphstore.learners.stanza import StanzaLearner
from morphstore.learners.tagger.files import Tagger
from morphstore.store.catalog import Catalog, EncoderRecord
from morphstore.store.files import Record
from morphstore.store.root import Store
from morphstore.study.grid import Grid
from morphstore.study.models import LANGUAGE
from morphstore.study.settings import ERASING, Study
from morphstore.tasks.task import Task

# An earlier release made no note of its games, so these are looked for in any case.
_USUAL_GAMES = ("sides", "positions", SYNTAX)
_MARKED = re.compile(r".* \((misread|[0-9a-f]{8})\)")  # a label with what tells it from its like


def note(grids: Iterable[Grid], store: Store) -> None:
    """Record what the ledger's columns do not say: each model's labels, and the games."""
    known = {str(own["about"]): own for own in store.catalog.notes()}
    notes: dict[str, tuple[Record, Record]] = {}
    for grid in grids:
        name, model = grid.name, grid.learner.origin
        text = model.encoder.name if model and LANGUAGE not in name.place else name.text
        about: Record = {"learner": name_of(grid.learner.identity)}
        earlier = known.get(str(about), {}).get("labels", [])
        if name.kind != STORED and (earlier or name.label != text or LANGUAGE in text):
            labels = [name.label, *(label for label in earlier if label != name.label)]
            notes.setdefault(str(about), (about, {"labels": labels, "model": text}))
        for game in grid.study.shapley:
            if game not in _USUAL_GAMES or grid.study.coalitions:
                about = {"game": game, "coalitions": grid.study.coalitions}
                notes[str(about)] = about, {}
    for about, content in notes.values():
        store.create()
        store.catalog.add_note(about, content)


def noted_games(catalog: Catalog) -> list[tuple[str, int | None]]:
    """Each with its --coalitions. An exact game comes before its samples."""
    abouts = (note["about"] for note in catalog.notes() if "game" in note["about"])
    games = [(about["game"], about["coalitions"]) for about in abouts]
    games.sort(key=lambda game: (game[0], -(game[1] or float("inf"))))
    return [*((name, None) for name in _USUAL_GAMES), *games]


class Recorded:
    """Learners by their names in the ledger. They can be read, and cannot run."""

    def __init__(self, study: Study, catalog: Catalog, misread: bool) -> None:
        """A model that an earlier release `misread` is found only if wanted, and says so."""
        self._study, self._catalog, self._with_misread = study, catalog, misread
        self._find, self._means = cache(self._found), cache(self._resolves_to)

    def is_label(self, text: str) -> bool:
        """One that a user gave, or `results` shows. A path is none: its files may have changed."""
        notes = self._notes.values()
        given = any(text in note["labels"] and text != note["model"] for note in notes)
        return bool(_MARKED.fullmatch(text)) or (
            given and "/" not in text and not Path(text).exists()
        )

    def grids(
        self, study: Study, task: Task, wanted: str | Name | None, learners: Iterable[str]
    ) -> Iterator[Grid]:
        """For those that the flags let through: all, those of a label, or those of a model under
        any choices for its rows. None is asked for a layer that it lacks."""
        for text in learners:
            if not (found := self._find(text)) or not _is_chosen(found[1], study, wanted is None):
                continue
            name, learner = found
            if isinstance(wanted, Name):
                if not (learner.origin and self._means(wanted, learner)):
                    continue
                name = wanted
            elif wanted and wanted in self._notes.get(text, {}).get("labels", ()):
                name = replace(
                    name, label=wanted + name.label.removeprefix(self._name(text, "").label)
                )
            elif wanted not in (None, name.label):
                continue
            held, asked = learner.origin.layers if learner.origin else (), study.values("layers")
            layers = tuple(n for n in asked if isinstance(n, str) or n in held)
            grid = Grid(study, task, name, learner)
            if layers:
                yield grid if layers == asked else grid.changed(layers=layers)

    def _found(self, learner: str) -> tuple[Name, Learner] | None:
        """None if this release does not know its kind."""
        identity = json.loads(learner)
        found = self._encoders.get(learner) or self._judge(learner, identity.get("judge"))
        if (kind := identity.get("baseline")) in BASELINES:
            found = self._name(learner, kind), BASELINES[kind]()
        elif kind == "stanza":
            files = {role: Source("", content) for role, content in identity["files"].items()}
            tagger = StanzaLearner(tagger=Tagger(files, {}), feature=identity["feature"])
            found = self._name(learner, kind), tagger
        if not found or found[1].identity != identity:
            return None
        name, own = found
        if not self._is_misread(name, own):
            return found
        return (replace(name, label=f"{name.label} (misread)"), own) if self._with_misread else None

    def _judge(self, learner: str, fingerprint: str | None) -> tuple[Name, Learner] | None:
        """It has a label of its own, and the id of its model if that needs one."""
        for name, own in self._encoders.values() if fingerprint else ():
            if (model := own.model) and model.encoder.fingerprint == fingerprint:
                named = self._name(learner, model.encoder.name)
                marked = _MARKED.fullmatch(name.label)
                return _with_id(named, fingerprint) if marked else named, JudgeLearner(judge=model)
        return None

    @cached_property
    def _notes(self) -> dict[str, dict[str, Any]]:
        return {n["about"]["learner"]: n for n in self._catalog.notes() if "learner" in n["about"]}

    def _name(self, learner: str, text: str) -> Name:
        note = self._notes.get(learner, {"labels": [text], "model": text})
        with suppress(ValueError):
            return replace(parse_name(note["model"]), label=note["labels"][0])
        return Name(note["labels"][0], STORED, hashing.digest_bytes(learner.encode()))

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

    def _is_misread(self, name: Name, learner: Learner) -> bool:
        """Whether the same files and choices now give another fingerprint. Resolving warns."""
        known = self._catalog.name(name.place) if name.is_transformer else None
        if not (known and learner.origin) or known["content"] != learner.origin.source.content:
            return False
        return not self._resolves_to(
            name, learner, Source(name.place, known["content"], known["stamp"])
        )

    def _resolves_to(self, name: Name, learner: Learner, source: Source | None = None) -> bool:
        """Whether the name means this learner's model, given the choices that it was run with."""
        assert learner.origin is not None
        record, own = learner.origin.encoder, learner.origin.encoder.identity
        if "weights" not in own:
            return False
        substitute, language = own["mask_token"] or SUBSTITUTE, own.get("language")
        choices = Choices(own["precision"], own["storage"], substitute, "bos" in own, language)
        found = known_model(name, choices, self._catalog, source)
        if not found or (
            found.traits.languages and not (language or found.traits.default_language)
        ):
            return False
        now = found.recorded(choices, self._catalog)
        return now is not None and now.encoder.fingerprint == record.fingerprint


def told_apart(grids: Iterable[Grid], taken: Iterable[Grid]) -> Iterator[Grid]:
    """Of one task: those whose learners are not `taken`, with its id after a label that is."""
    learners = {grid.label: name_of(grid.learner.identity) for grid in taken}
    named = set(learners.values())
    for grid in grids:
        learner, model = name_of(grid.learner.identity), grid.learner.origin
        if learners.setdefault(grid.label, learner) != learner:
            digest = model.encoder.fingerprint if model else hashing.digest(learner)
            yield replace(grid, name=_with_id(grid.name, digest))
        elif learner not in named:
            yield grid


def _is_chosen(learner: Learner, study: Study, unnamed: bool) -> bool:
    """A flag leaves out a model that it does not apply to, unless the study names that model."""
    applying = {*learner.settings, *(ERASING if isinstance(learner, JudgeLearner) else ())}
    if unnamed and not applying >= {*study.named_settings, *filter(study.names, ERASING)}:
        return False
    model = learner.origin
    identity = model.encoder.identity if model else {}
    own = {name: identity.get(name) for name in ("precision", "storage")}
    own["substitute"] = identity.get("mask_token")
    own["bos"] = identity.get("bos", False) if model and model.encoder.causal else None
    return all(
        value is None or getattr(study, name) in (value, "auto") or not study.names(name)
        for name, value in own.items()
    )


def _with_id(name: Name, digest: str) -> Name:
    return replace(name, label=f"{name.label} ({digest[:8]})")


def _twin(name: Name, record: EncoderRecord) -> tuple[object, ...]:
    return name.label, record.name, record.identity.get("language")
