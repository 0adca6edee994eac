"""The words of a language that could be targets, by part of speech and feature."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from morphstore.progress import counted
from morphstore.tasks.task import SPLITS
from morphstore.tasks.treebanks.corpus import InfeasibleError, Part, require_splits
from morphstore.tasks.treebanks.reader import BLANK, Sentence, features
from morphstore.tasks.treebanks.rules import ALL, NAME, PAPER_FEATURES, PAPER_POS, Rules


class Target(NamedTuple):
    sentence: Sentence
    word: int
    label: str

    @property
    def form(self) -> str:
        return self.sentence.words[self.word]


@dataclass(frozen=True)
class Candidates:
    """A task's possible targets, in an order that depends only on their content."""

    pos: str
    feature: str
    occurrences: dict[str, int]  # of each class, in all splits and counting repeated sentences
    sentences: Sequence[Sentence]
    table: pd.DataFrame  # numbers for split, sentence, word and form; label is categorical

    def targets(self, rows: pd.DataFrame) -> list[Target]:
        columns = (rows[name].tolist() for name in ("sentence", "word", "label"))
        return [Target(self.sentences[s], w, label) for s, w, label in zip(*columns, strict=True)]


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
    sentences = [sentence for split in splits.values() for sentence in sorted(split)]
    words = _words(sentences, [len(split) for split in splits.values()])
    tags = set(words["upos"].cat.categories) - {BLANK}
    for pos in _asked(rules.pos or PAPER_POS, tags):
        rows = words[words["upos"].isin([tag for tag in tags if tag.lower() == pos.lower()])]
        names = {name for bundle in rows["feats"].unique() for name in features(bundle)}
        for feature in _asked(rules.feature or PAPER_FEATURES, names):
            table = _labelled(rows, feature)
            counts = table["label"].value_counts().items()
            occurrences = {str(label): count for label, count in counts if count}
            yield Candidates(pos.upper(), feature, occurrences, sentences, _distinct(table))


def _words(sentences: Sequence[Sentence], sizes: Sequence[int]) -> pd.DataFrame:
    """A row per word. The copies of a sentence within a split share each word's `slot`."""
    lengths = np.array([len(sentence.words) for sentence in sentences], np.int64)
    starts = np.cumsum(lengths) - lengths
    splits = np.repeat(np.arange(len(sizes), dtype=np.int8), sizes)
    texts = zip(splits.tolist(), (sentence.words for sentence in sentences), strict=True)
    firsts: dict[tuple[int, tuple[str, ...]], int] = {}
    slots = [firsts.setdefault(text, at) for text, at in zip(texts, starts.tolist(), strict=True)]
    word = np.arange(lengths.sum()) - np.repeat(starts, lengths)
    return pd.DataFrame(
        {
            "split": np.repeat(splits, lengths),
            "sentence": np.repeat(np.arange(len(sentences), dtype=np.int32), lengths),
            "word": word.astype(np.int16),
            "slot": np.repeat(np.array(slots, np.int64), lengths) + word,
            "form": _coded(s.words for s in sentences)[0],
            "upos": pd.Categorical.from_codes(*_coded(s.upos for s in sentences)),
            "feats": pd.Categorical.from_codes(*_coded(s.feats for s in sentences)),
        }
    )


def _coded(columns: Iterable[Iterable[str]]) -> tuple[NDArray[np.int32], "pd.Index[str]"]:
    """Each string's number, in order of first appearance, and the distinct strings."""
    codes, strings = pd.factorize(np.fromiter(chain.from_iterable(columns), object))
    return codes.astype(np.int32), pd.Index(strings)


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
    """A repeated sentence gives each target once, and not at all if its labels disagree."""
    return table.drop_duplicates(["slot", "label"]).drop_duplicates("slot", keep=False)
