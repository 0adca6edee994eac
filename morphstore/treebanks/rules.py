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
Syntax = Annotated[Literal["relation", "arc", "depth", "tree"], _ANY_CASE]
Count = Annotated[int, Field(ge=0)]


def _about(description: str, default: Any, title: str | None = None) -> Any:
    return Field(default, description=description, title=title)


class Constraints(BaseModel, frozen=True, extra="forbid"):
    """What task.json records of the sampler's settings."""

    sizes: Three = _about("Examples in each split.", (2000, 200, 200), "TRAIN,DEV,TEST")
    min_words: Words = _about("The shortest sentence.", 3)
    max_words: Words = _about("The longest sentence.", 40)
    min_sentences: Count = _about("Skip a language with fewer sentences.", 500)
    min_class_count: Count = _about("Drop a class that occurs less often.", 200)
    max_imbalance: Annotated[float, Field(ge=1, le=10**9)] = _about(
        "A split's largest class over its smallest.", 3.0, "RATIO"
    )
    disjoint: Annotated[Literal["form", "lemma", "none"], _ANY_CASE] = _about(
        "What no two splits may share: form, lemma or none.", "form", "WHAT"
    )


class Rules(Constraints, frozen=True):
    """Each field is a flag of `morphstore tasks` and a keyword of `make_tasks`."""

    pos: Many[Name] = _about(f"Parts of speech, or all. Default: {','.join(PAPER_POS)}.", ())
    feature: Many[Name] = _about(
        f"Features, such as Number[psor], or all. Default: {','.join(PAPER_FEATURES)}.", ()
    )
    where: Annotated[tuple[Requirement, ...], BeforeValidator(parse_where)] = _about(
        "Conditions on the target, such as deprel=nsubj,obj or PronType!=Prs.", (), "KEY=VALUE,..."
    )
    tagging: Many[Layer] = _about(
        "Tagging tasks: upos, xpos, ner. Others are then made only for --pos or --feature.", ()
    )
    syntax: Many[Syntax] = _about(
        "Tasks from the trees: relation, arc, depth, tree. Others are then made only for --pos or "
        "--feature.",
        (),
    )
    language: Many[Annotated[str, AfterValidator(language_name)]] = _about(
        "Only these languages. A single one also names the language of files that show none.", ()
    )
    # By language. The key "" stands for each language whose family is not otherwise known.
    family: Annotated[dict[str, str], BeforeValidator(_families)] = _about(
        "The families of languages outside the first paper's 42.", {}, "LANGUAGE=FAMILY,..."
    )
    seed: Count = _about("The seed of the sample.", 0)
    split: bool = _about("Divide a treebank that lacks train, dev or test.", False)
    shares: Three = _about("Proportions for --split.", (80, 10, 10), "TRAIN,DEV,TEST")
    overwrite: bool = _about("Replace tasks that differ, and keep a copy.", False)

    @property
    def morphology(self) -> bool:
        return bool(self.pos or self.feature or not (self.tagging or self.syntax))
