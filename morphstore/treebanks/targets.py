"""The words of a language that could be targets, by part of speech and feature."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphstore.progress import counted
from morphstore.tasks.examples import Example
from morphstore.tasks.forms import form_key
from morphstore.tasks.read.conllu import BLANK, Sentence, coded, features
from morphstore.tasks.read.syntax import TREE_COLUMNS, tree_of
from morphstore.tasks.task import SPLITS
from morphstore.treebanks.alternatives import Paradigms
from morphstore.treebanks.corpus import InfeasibleError, Part, form_counts, require_splits
from morphstore.treebanks.rules import ALL, NAME, PAPER_FEATURES, PAPER_POS, Rules
from morphstore.treebanks.where import meeting


class Target(NamedTuple):
    sentence: Sentence
    word: int
    label: str

    @property
    def example(self) -> Example:
        return Example(self.sentence.words, self.word, self.label)


@dataclass(frozen=True)
class Candidates:
    """A task's possible targets, in an order that depends only on their content."""

    pos: str
    feature: str
    occurrences: dict[str, int]  # of each class, in all splits and counting repeated sentences
    unwanted: int  # words that have the feature, and fail --where
    frequencies: Mapping[str, int]  # of forms, in all of the language's sentences
    paradigms: Paradigms  # from all of them too
    sentences: Sequence[Sentence]
    table: pd.DataFrame  # numbers for split, sentence, word, form and group; label is categorical

    def targets(self, rows: pd.DataFrame) -> list[Target]:
        columns = (rows[name].tolist() for name in ("sentence", "word", "label"))
        return [Target(self.sentences[s], w, label) for s, w, label in zip(*columns, strict=True)]

    def columns(self, target: Target, classes: Collection[str]) -> dict[str, str]:
        sentence, word, _ = target
        lemma = sentence.lemmas[word]
        return {
            "lemma": "" if lemma == BLANK else lemma,
            **dict(zip(TREE_COLUMNS, tree_of(sentence).columns(word), strict=True)),
            "frequency": str(self.frequencies[form_key(sentence.words[word])]),
            "alternative": self.paradigms.alternative(sentence, word, self.feature, classes),
        }


def find_candidates(parts: Sequence[Part], rules: Rules) -> Iterator[Candidates]:
    """The candidates of each task that was asked for, one task at a time."""
    require_splits(parts)
    splits: dict[str, list[Sentence]] = {split: [] for split in SPLITS}
    for part in parts:
        splits[part.split] += (
            s for s in part.sentences if rules.min_words <= len(s.words) <= rules.max_words
        )
    usable = sum(map(len, splits.values()))
    if usable < rules.min_sentences:
        raise InfeasibleError(
            f"{counted(usable, 'sentence')} of {rules.min_words} to {rules.max_words} words, "
            f"{rules.min_sentences - usable:,} short of --min-sentences {rules.min_sentences}"
        )
    sentences = [
        sentence for split in splits.values() for sentence in sorted(split, key=Sentence.in_nfc)
    ]
    words = _words(sentences, [len(split) for split in splits.values()])
    try:
        words = words.assign(wanted=meeting(sentences, rules.where))
    except ValueError as error:
        raise InfeasibleError(f"--where: {error}") from None
    if rules.disjoint == "lemma":
        words = _with_lemmas(words, sentences)
    tags, frequencies = set(words["upos"].cat.categories) - {BLANK}, form_counts(parts)
    paradigms = Paradigms([sentence for part in parts for sentence in part.sentences])
    for pos in _asked(rules.pos or PAPER_POS, tags):
        rows = words[words["upos"].isin([tag for tag in tags if tag.lower() == pos.lower()])]
        names = {name for bundle in rows["feats"].unique() for name in features(bundle)}
        for feature in _asked(rules.feature or PAPER_FEATURES, names):
            table = _labelled(rows, feature)
            unwanted = len(table) - table["wanted"].sum()
            counts = table["label"][table["wanted"]].value_counts().items()
            occurrences = {str(label): count for label, count in counts if count}
            table = _distinct(table)
            table = table[table["wanted"]]
            table = table.assign(group=_groups(table, rules.disjoint))
            yield Candidates(
                pos.upper(),
                feature,
                occurrences,
                unwanted,
                frequencies,
                paradigms,
                sentences,
                table,
            )


def _words(sentences: Sequence[Sentence], sizes: Sequence[int]) -> pd.DataFrame:
    """A row per word. The copies of a sentence share each word's `slot`."""
    lengths = np.array([len(sentence.words) for sentence in sentences], np.int64)
    starts = np.cumsum(lengths) - lengths
    splits = np.repeat(np.arange(len(sizes), dtype=np.int8), sizes)
    forms = _folded(*coded(sentence.words for sentence in sentences))
    firsts: dict[bytes, int] = {}
    spans = zip(starts.tolist(), lengths.tolist(), strict=True)
    slots = [firsts.setdefault(forms[at : at + length].tobytes(), at) for at, length in spans]
    word = np.arange(lengths.sum()) - np.repeat(starts, lengths)
    return pd.DataFrame(
        {
            "split": np.repeat(splits, lengths),
            "sentence": np.repeat(np.arange(len(sentences), dtype=np.int32), lengths),
            "word": word.astype(np.int16),
            "slot": np.repeat(np.array(slots, np.int64), lengths) + word,
            "form": forms,
            "upos": pd.Categorical.from_codes(*coded(s.upos for s in sentences)),
            "feats": pd.Categorical.from_codes(*coded(s.feats for s in sentences)),
        }
    )


def _folded(codes: NDArray[np.int32], strings: "pd.Index[str]") -> NDArray[np.int32]:
    """Numbers again, which the spellings of one form share."""
    return coded([map(form_key, strings)])[0][codes]


def _with_lemmas(words: pd.DataFrame, sentences: Sequence[Sentence]) -> pd.DataFrame:
    """The words that have one. Any other could be a form of a lemma that another split has."""
    codes, lemmas = coded(sentence.lemmas for sentence in sentences)
    known = words.assign(lemma=_folded(codes, lemmas))[(lemmas != BLANK)[codes]]
    if known.empty:
        raise InfeasibleError("the LEMMA column is _ throughout: use --disjoint form")
    return known


def _groups(table: pd.DataFrame, disjoint: str) -> NDArray[np.integer]:
    """A number for each target, which those share that may not be in two splits."""
    if disjoint != "lemma":
        return table["form" if disjoint == "form" else "slot"].to_numpy()
    from scipy.sparse import coo_array, csgraph

    # A form of two lemmas, such as `leaves`, ties them together.
    forms, lemmas = (pd.factorize(table[name])[0] for name in ("form", "lemma"))
    links = np.ones(len(table), bool), (forms, len(table) + lemmas)
    graph = coo_array(links, shape=(2 * len(table),) * 2)
    return np.asarray(csgraph.connected_components(graph, directed=False)[1][forms])


def _asked(names: Sequence[str], present: set[str]) -> list[str]:
    """Each name once, spelled as in the treebanks, whatever its letter case on the command line."""
    spelled = {name.lower(): name for name in sorted(present, reverse=True) if NAME.fullmatch(name)}
    asked = {name.lower(): name for name in names}
    if asked.pop(ALL, None):
        asked |= spelled
    return [spelled.get(key, asked[key]) for key in sorted(asked)]


def _labelled(rows: pd.DataFrame, feature: str) -> pd.DataFrame:
    """The words with one value of the feature. `Fem,Masc` is two."""

    def label_in(feats: str) -> str | None:
        values = (v for name, v in features(feats).items() if name.lower() == feature.lower())
        return next((value for value in values if "," not in value), None)

    labels = pd.Categorical([label_in(feats) for feats in rows["feats"].cat.categories])
    return rows.assign(label=labels[rows["feats"].cat.codes.to_numpy()]).dropna(subset="label")


def _distinct(table: pd.DataFrame) -> pd.DataFrame:
    """A sentence that a split repeats gives a target once, or not at all if its labels disagree."""
    place = ["split", "slot"]
    return table.drop_duplicates([*place, "label"]).drop_duplicates(place, keep=False)
