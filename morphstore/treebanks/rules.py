"""What to sample, and under which constraints. The defaults are the first paper's."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from morphstore.tasks import limits
from morphstore.tasks.read.text import split_commas
from morphstore.treebanks.languages import language_name
from morphstore.treebanks.where import Requirement, parse_where

T = TypeVar("T")

ALL = "all"
PAPER_POS = ("ADJ", "NOUN", "PROPN", "VERB")
PAPER_FEATURES = ("Case", "Gender", "Number", "Tense")
NAME = re.compile(r"\w[\w\[\]-]{0,79}")  # of a POS or a feature: it becomes a folder's name


def _name(text: str) -> str:
    if not NAME.fullmatch(text):
        raise ValueError(f"{text!r} is no name. Write it as a treebank does: NOUN, Number[psor]")
    return text


def _three(value: Any) -> list[Any]:
    if len(items := split_commas(value)) != 3:
        raise ValueError("give three whole numbers with commas between: train, dev and test")
    return items


def _families(value: Any) -> dict[str, str]:
    pairs = value.items() if isinstance(value, Mapping) else map(_pair, split_commas(value))
    return {language and language_name(language): family for language, family in pairs}


def _pair(text: Any) -> tuple[str, str]:
    language, _, family = str(text).rpartition("=")
    if not family.strip():
        raise ValueError(f"{text!r} names no family. Write LANGUAGE=FAMILY: Wolof=Atlantic")
    return language.strip(), family.strip()


Many = Annotated[tuple[T, ...], BeforeValidator(split_commas)]
Three = Annotated[tuple[Annotated[int, Field(ge=1, le=10**9)], ...], BeforeValidator(_three)]
Name = Annotated[str, AfterValidator(_name)]
Words = Annotated[int, Field(ge=1, le=limits.SENTENCE_WORDS)]
_ANY_CASE = BeforeValidator(lambda name: str(name).lower())
Layer = Annotated[Literal["upos", "xpos", "ner"], _ANY_CASE]


class Constraints(BaseModel, frozen=True, extra="forbid"):
    """What task.json records of the sampler's settings."""

    sizes: Three = (2000, 200, 200)
    min_words: Words = 3
    max_words: Words = 40
    min_sentences: Annotated[int, Field(ge=0)] = 500
    min_class_count: Annotated[int, Field(ge=0)] = 200
    max_imbalance: Annotated[float, Field(ge=1, le=10**9)] = 3.0
    disjoint: Annotated[Literal["form", "lemma", "none"], _ANY_CASE] = "form"


class Rules(Constraints, frozen=True):
    """Each field is a flag of `morphstore tasks` and a keyword of `make_tasks`."""

    pos: Many[Name] = ()
    feature: Many[Name] = ()
    where: Annotated[tuple[Requirement, ...], BeforeValidator(parse_where)] = ()
    tagging: Many[Layer] = ()
    language: Many[Annotated[str, AfterValidator(language_name)]] = ()
    # By language. The key "" stands for each language whose family is not otherwise known.
    family: Annotated[dict[str, str], BeforeValidator(_families)] = {}
    seed: Annotated[int, Field(ge=0)] = 0
    split: bool = False
    shares: Three = (80, 10, 10)
    overwrite: bool = False

    @property
    def morphology(self) -> bool:
        return bool(self.pos or self.feature or not self.tagging)
