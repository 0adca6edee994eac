"""`--where`: conditions that a word must meet to be a target."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphstore.progress import log
from morphstore.tasks.forms import composed
from morphstore.tasks.read.conllu import BLANK, Sentence, coded, features
from morphstore.tasks.read.records import some

# The keys that name a column of CoNLL-U, and its field in a `Sentence`. Any other is a feature.
_FIELDS = {
    "deprel": "relations",
    "form": "words",
    "lemma": "lemmas",
    "relation": "relations",
    "upos": "upos",
    "xpos": "xpos",
}
_CONDITION = re.compile(r"(\w[\w\[\]-]*)\s*(!?)==?\s*([^=]+)")


class Requirement(NamedTuple):
    key: str
    values: tuple[str, ...]  # the word has one of them
    negated: bool  # or none

    def __str__(self) -> str:
        return f"{self.key}{'!' * self.negated}={','.join(self.values)}"


def parse_where(given: Any) -> tuple[Requirement, ...]:
    """From text, a list of texts, or a mapping from keys to values.

    After a comma or a bar comes another condition, or else another value for the last.
    """
    if isinstance(given, Mapping):
        given = [f"{key}={','.join(_texts(values))}" for key, values in given.items()]
    found: list[Requirement] = []
    for text in _texts(given):
        for number, part in enumerate(map(str.strip, re.split("[,|]", text))):
            if match := _CONDITION.fullmatch(part):
                found.append(Requirement(match[1], (match[3],), bool(match[2])))
            elif number and part and "=" not in part:
                found[-1] = found[-1]._replace(values=(*found[-1].values, part))
            else:
                raise ValueError(
                    f"{text!r} is no condition. Write one like deprel=nsubj, deprel=obj,iobj or "
                    "PronType!=Prs, with a comma before the next"
                )
    return tuple(found)


def meeting(sentences: Sequence[Sentence], where: Iterable[Requirement]) -> NDArray[np.bool_]:
    """Whether each word meets every condition. A ValueError says why none can."""
    met = np.ones(sum(len(sentence.words) for sentence in sentences), bool)
    for requirement in where:
        field = _FIELDS.get(requirement.key.lower(), "feats")
        codes, cells = coded(getattr(sentence, field) for sentence in sentences)
        values = _values(cells, field, requirement.key)
        known = {_folded(value): value for own in values for value in own}
        wanted = set(map(_folded, requirement.values))
        if absent := [value for value in requirement.values if _folded(value) not in known]:
            cause = f"no word has {requirement.key}={absent[0]}"
            if field in ("relations", "upos", "feats"):
                cause += f", only {some(known.values())}"
            if wanted.isdisjoint(known) and not requirement.negated:
                raise ValueError(cause)
            log.warning(f"--where: in one language, {cause}.")
        has = np.array([not wanted.isdisjoint(map(_folded, own)) for own in values], bool)
        met &= has[codes] != requirement.negated
    return met


def _values(cells: "pd.Index[str]", field: str, key: str) -> list[list[str]]:
    """For each distinct cell, the values that it counts as having."""
    if field == "relations":  # nsubj:pass is a kind of nsubj
        return [[cell, cell.partition(":")[0]] for cell in cells]
    if field != "feats":
        return [[cell] for cell in cells]
    names = {name.lower(): name for cell in cells for name in features(cell)}
    if key.lower() not in names:
        raise ValueError(
            f"{key} is no column ({', '.join(_FIELDS)}) and no feature of these treebanks "
            f"({', '.join(sorted(names.values())) or 'none'})"
        )
    return [features(cell).get(names[key.lower()], BLANK).split(",") for cell in cells]


def _texts(given: Any) -> list[str]:
    many = isinstance(given, Iterable) and not isinstance(given, str)
    return list(map(str, given if many else [given]))


def _folded(value: str) -> str:
    return composed(value.replace(" ", "_")).casefold()
