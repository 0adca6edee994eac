"""The words of a language that could be targets, by part of speech and feature."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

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
    pos: str
    feature: str
    occurrences: Counter[str]  # of each class, in all splits and counting repeated sentences
    splits: list[list[Target]]  # in an order that depends only on their content


_Places = list[tuple[Sentence, int]]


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
    for sentences in splits.values():
        sentences.sort()
    tags = {tag for sentences in splits.values() for s in sentences for tag in s.upos}
    for pos in _asked(rules.pos or PAPER_POS, tags - {BLANK}):
        spellings = {tag for tag in tags if tag.lower() == pos.lower()}
        places = [
            [(s, i) for s in sentences for i, tag in enumerate(s.upos) if tag in spellings]
            for sentences in splits.values()
        ]
        bundles = {sentence.feats[i] for split in places for sentence, i in split}
        names = {name for bundle in bundles for name in features(bundle)}
        for feature in _asked(rules.feature or PAPER_FEATURES, names):
            yield _candidates(pos.upper(), feature, places)


def _asked(names: Sequence[str], present: set[str]) -> list[str]:
    """Each name once, spelled as in the treebanks, whatever its letter case on the command line."""
    spelled = {name.lower(): name for name in sorted(present, reverse=True) if NAME.fullmatch(name)}
    asked = {name.lower(): name for name in names}
    if asked.pop(ALL, None):
        asked |= spelled
    return [spelled.get(key, asked[key]) for key in sorted(asked)]


def _candidates(pos: str, feature: str, places: Sequence[_Places]) -> Candidates:
    @cache
    def label_in(feats: str) -> str | None:
        values = (v for name, v in features(feats).items() if name.lower() == feature.lower())
        return next((value for value in values if "," not in value), None)

    splits = [
        [Target(s, i, label) for s, i in split if (label := label_in(s.feats[i]))]
        for split in places
    ]
    occurrences = Counter(target.label for split in splits for target in split)
    return Candidates(pos, feature, occurrences, [list(_distinct(split)) for split in splits])


def _distinct(targets: Sequence[Target]) -> Iterator[Target]:
    """A repeated sentence gives each target once, and not at all if its labels disagree."""
    words: tuple[str, ...] = ()
    copies: dict[int, list[Target]] = defaultdict(list)
    for target in (*targets, None):
        if target is None or target.sentence.words != words:  # sorting put the copies together
            for first, *others in copies.values():
                if not others or all(other.label == first.label for other in others):
                    yield first
            copies.clear()
        if target:
            words = target.sentence.words
            copies[target.word].append(target)
