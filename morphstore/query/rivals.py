"""The models that others are compared against, and what to say when results are lacking."""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel

from morphstore.encoders.names import parse_name
from morphstore.errors import InputError, StoreError
from morphstore.progress import counted
from morphstore.query.elsewhere import other_flags
from morphstore.query.gathering import Gathered
from morphstore.query.versions import versions_hint
from morphstore.study.grid import known_models_hint
from morphstore.study.loading import command, load_study
from morphstore.study.settings import UNPERTURBED, Study
from morphstore.study.values import ModelFilter


class Against(BaseModel, frozen=True):
    against: ModelFilter = ()


class Rivals(NamedTuple):
    labels: list[str]
    extra: list[str]  # those that the study lacks, as values of --model

    @property
    def extra_labels(self) -> list[str]:
        return [parse_name(text).label for text in self.extra]


def rivals_of(study: Study, against: Sequence[str]) -> Rivals:
    """By default the study's first model, or the majority baseline if it has no other."""
    own = {name.label: name for name in study.named_models}
    labels, extra = [], []
    for text in against or [next(iter(own)) if len(own) > 1 else "majority"]:
        try:
            name = own.get(text) or parse_name(text)
        except ValueError as error:
            raise InputError(f"--against: {error}.") from error
        same = [label for label, known in own.items() if known.text == name.text]
        if name.label in own and name.label not in same:
            raise InputError(f"--against: the study has another model labelled {name.label!r}.")
        labels.append(name.label if name.label in same or not same else same[0])
        extra += [] if same else [text]
    return Rivals(list(dict.fromkeys(labels)), extra)


def check_complete(gathered: Gathered, rivals: Rivals) -> None:
    if gathered.lacking_probes or gathered.unknown:
        raise lacking(gathered, rivals)


def lacking(gathered: Gathered, rivals: Rivals) -> StoreError:
    study = gathered.study
    causes = []
    if gathered.lacking_probes:
        causes.append(f"lacks the results of {counted(gathered.lacking_probes, 'probe')}")
    if gathered.unknown:
        causes.append(f"has nothing of the model {', '.join(gathered.unknown)}")
    store = study.open_store()
    hint = misspelt(gathered) or (known_models_hint(store) if gathered.unknown else "")
    hint += other_flags(study, store, rivals.extra) + versions_hint(gathered.grids, store)
    absent = "" if store.exists else " There is no such store yet."
    return StoreError(
        f"The ledger of {study.store} {' and '.join(causes)}.{absent}{hint} Give the "
        "flags that the sweep had, or compute them with:\n  "
        + "\n  ".join(sweeps(gathered, rivals))
    )


def misspelt(gathered: Gathered) -> str:
    """A hint, if an unknown rival is nearly the label of one of the study's models."""
    labels = [name.label for name in gathered.study.named_models]
    strangers = (label for label in gathered.unknown if label not in labels)
    close = [
        c for label in strangers for c in difflib.get_close_matches(label, labels, n=1, cutoff=0.7)
    ]
    return f" Did you mean --against {close[0]}?" if close else ""


def sweeps(gathered: Gathered, rivals: Rivals) -> list[str]:
    """The commands that complete the study, its unperturbed results, and its rivals."""
    study = gathered.study
    studies = [study]
    added = all("none" in grid.study.perturb for grid in gathered.grids)  # as it is for a report
    if added and any("none" not in grid.perturb for grid in study.grids):
        studies.append(load_study(study, UNPERTURBED))
    if extra := [text for text in rivals.extra if parse_name(text).kind != "majority"]:
        studies.append(load_study(study, {"model": extra, "shapley": []}))
    return [command("sweep", each) for each in studies]
