"""Tasks from a treebank's trees: each word's relation, its arc, its depth, and the whole tree."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from morphstore import hashing, rng
from morphstore.progress import counted
from morphstore.tasks import graphs, limits
from morphstore.tasks.examples import Example
from morphstore.tasks.forms import form_key
from morphstore.tasks.graphs import ROOT
from morphstore.tasks.heads import head_tag
from morphstore.tasks.read.conllu import BLANK, Sentence
from morphstore.tasks.task import SPLITS
from morphstore.treebanks.corpus import InfeasibleError, Part, require_splits
from morphstore.treebanks.rules import Constraints, Rules
from morphstore.treebanks.where import meeting

TREE = "tree"
# The paper's constraints suit a feature's few classes on open-class words. Here, only those that
# the user gives apply.
_UNCONSTRAINED = {
    "sizes": (10_000, 1_000, 1_000),
    "min_words": 1,
    "max_words": limits.SENTENCE_WORDS,
    "min_sentences": 0,
    "min_class_count": 0,
    "disjoint": "none",
}

Splits = list[list[Sentence]]


def constraints_of(kind: str, rules: Rules) -> dict[str, object]:
    """Those that hold for a kind of task."""
    given = rules.model_dump(include=rules.model_fields_set & set(Constraints.model_fields))
    usual = {k: v for k, v in _UNCONSTRAINED.items() if (k, kind) != ("sizes", TREE)}
    others = () if kind == "relation" else ("min_class_count", "max_imbalance")
    return {name: value for name, value in (usual | given).items() if name not in others}


def parsed_parts(parts: Sequence[Part], rules: Rules) -> list[Part]:
    """The sentences that have a tree. One that several splits have stays in the last of them."""
    require_splits(parts)
    rules = _relaxed(rules)
    kept = _only(parts, lambda _, sentence: sentence.is_tree)
    if not kept:
        raise InfeasibleError("no sentence has a whole tree: its HEAD column has _")
    kept = _only(kept, lambda _, s: rules.min_words <= len(s.words) <= rules.max_words)
    lengths = f"of {rules.min_words} to {rules.max_words:,} words"
    if (count := sum(len(part.sentences) for part in kept)) < max(rules.min_sentences, 1):
        short = f", short of --min-sentences {rules.min_sentences}" * bool(rules.min_sentences)
        raise InfeasibleError(f"there are {counted(count, 'tree')} {lengths}{short}")
    require_splits(kept, "sentences with trees")
    owners = {_text(s): split for split in SPLITS for s in _sentences(kept, split)}
    kept = _only(kept, lambda part, sentence: owners[_text(sentence)] == part.split)
    require_splits(kept, "sentences that a later split lacks")
    return kept


def trees(parts: Sequence[Part], rules: Rules) -> Splits:
    """Every sentence, unless --sizes is given."""
    if rules.where or _relaxed(rules).disjoint != "none":
        flag = "--where" if rules.where else f"--disjoint {rules.disjoint}"
        raise InfeasibleError(f"a tree has all of its sentence's words: make it without {flag}")
    splits = [_sentences(parts, split) for split in SPLITS]
    if "sizes" in rules.model_fields_set:
        for number, size in enumerate(rules.sizes):
            pool = sorted(splits[number], key=Sentence.in_nfc)
            order = rng.permutation(rng.draw(_key(TREE, rules), number), len(pool))
            splits[number] = [pool[n] for n in np.sort(order[:size])]
    for name, split in zip(SPLITS, splits, strict=True):
        if not any(_has_edge(sentence) for sentence in split):
            raise InfeasibleError(f"no tree of {name} joins two words that are not punctuation")
    return splits


def head_tags(sentence: Sentence) -> list[str]:
    return list(map(head_tag, sentence.heads, _punctuation(sentence)))


def sample(
    kind: str, parts: Sequence[Part], rules: Rules
) -> tuple[list[list[Example]], list[Sentence]]:
    """At most --sizes examples in train, dev and test, and the sentences that they are from."""
    balanced, rules = "max_imbalance" in rules.model_fields_set, _relaxed(rules)
    by_split = [_distinct(_sentences(parts, split)) for split in SPLITS]
    sentences = list(chain(*by_split))
    words = _words(by_split, rules)
    if kind == "relation":
        words = _with_relations(words, sentences, rules.min_class_count)

    drawn: list[pd.DataFrame] = []
    for number, (name, size) in enumerate(zip(SPLITS, rules.sizes, strict=True)):
        key = rng.draw(_key(kind, rules), number)
        pool = _unseen(words[words["split"] == number], drawn, rules.disjoint)
        pool = pool.iloc[rng.permutation(key, len(pool))]
        if kind == "arc":
            own = _arcs(pool, size, key)
        elif kind == "depth":
            own = _with_depths(pool[:size], sentences)
        else:
            pool = pool[pool["label"].isin(drawn[0]["label"])] if drawn else pool
            own = (_evened(pool, rules.max_imbalance) if balanced else pool)[:size]
        _check(own, name, kind)
        drawn.append(own.sort_values(["sentence", "word", "other"]))

    def example(sentence: int, word: int, other: int, label: str) -> Example:
        spans = [range(n, n + 1) for n in ((word,) if kind == "depth" else (word, other))]
        return Example.over(sentences[sentence].words, spans, label)

    columns = ("sentence", "word", "other", "label")
    examples = [list(map(example, *(own[name].tolist() for name in columns))) for own in drawn]
    return examples, [sentences[n] for own in drawn for n in own["sentence"].unique()]


def _relaxed(rules: Rules) -> Rules:
    return rules.model_copy(
        update={k: v for k, v in _UNCONSTRAINED.items() if k not in rules.model_fields_set}
    )


def _key(kind: str, rules: Rules) -> int:
    return int(hashing.digest([rules.seed, kind])[:8], 16)


def _only(parts: Sequence[Part], wanted: Callable[[Part, Sentence], bool]) -> list[Part]:
    cut = (replace(p, sentences=[s for s in p.sentences if wanted(p, s)]) for p in parts)
    return [part for part in cut if part.sentences]


def _sentences(parts: Sequence[Part], split: str) -> list[Sentence]:
    return [sentence for part in parts if part.split == split for sentence in part.sentences]


def _text(sentence: Sentence) -> str:
    return form_key(" ".join(sentence.words))


def _distinct(sentences: Sequence[Sentence]) -> list[Sentence]:
    """In an order that their content decides."""
    return list({_text(s): s for s in sorted(sentences, key=Sentence.in_nfc)}.values())


def _punctuation(sentence: Sentence) -> list[bool]:
    """A word with no part of speech, such as a multiword token, goes by its relation."""
    pairs = zip(sentence.upos, sentence.relations, strict=True)
    return [(relation if pos == BLANK else pos).upper() == "PUNCT" for pos, relation in pairs]


def _has_edge(sentence: Sentence) -> bool:
    marks = _punctuation(sentence)
    return any(h != ROOT and not marks[w] and not marks[h] for w, h in enumerate(sentence.heads))


def _words(splits: Splits, rules: Rules) -> pd.DataFrame:
    """A row for each word that may be a target, under its place among all. `other` is its head."""
    sentences = list(chain(*splits))
    lengths = np.array([len(sentence.words) for sentence in sentences])
    columns = {
        "split": np.repeat(np.repeat(range(len(splits)), list(map(len, splits))), lengths),
        "sentence": np.repeat(np.arange(len(sentences)), lengths),
        "length": np.repeat(lengths, lengths),
        "word": np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths),
        "other": np.fromiter(chain.from_iterable(s.heads for s in sentences), int),
    }
    words = pd.DataFrame(columns)
    try:
        wanted = meeting(sentences, rules.where)
    except ValueError as error:
        raise InfeasibleError(f"--where: {error}") from None
    if rules.disjoint != "none":
        words["form"] = [form_key(word) for s in sentences for word in s.words]
    if rules.disjoint == "lemma":
        words["lemma"] = [form_key(lemma) for s in sentences for lemma in s.lemmas]
        wanted &= (words["lemma"] != BLANK).to_numpy()
    return words[wanted]


def _unseen(pool: pd.DataFrame, drawn: Sequence[pd.DataFrame], disjoint: str) -> pd.DataFrame:
    for column in {"none": (), "form": ("form",), "lemma": ("form", "lemma")}[disjoint]:
        for earlier in drawn:
            pool = pool[~pool[column].isin(earlier[column])]
    return pool


def _with_relations(words: pd.DataFrame, sentences: Sequence[Sentence], least: int) -> pd.DataFrame:
    names = pd.Series([name.partition(":")[0] for s in sentences for name in s.relations])
    words = words.assign(label=names[words.index])
    words = words[(words["other"] != ROOT) & ~words["label"].isin([BLANK, ""])]
    if words.empty:
        raise InfeasibleError("no word has both a head and a DEPREL")
    words = words[words.groupby("label")["label"].transform("size") >= least]
    if words.empty:
        raise InfeasibleError(f"no relation reaches --min-class-count {least}")
    return words


def _with_depths(words: pd.DataFrame, sentences: Sequence[Sentence]) -> pd.DataFrame:
    depths = {n: graphs.depths(sentences[n].heads) for n in words["sentence"].unique()}
    places = zip(words["sentence"], words["word"], strict=True)
    return words.assign(label=[str(depths[sentence][word]) for sentence, word in places])


def _evened(pool: pd.DataFrame, imbalance: float) -> pd.DataFrame:
    """Classes take turns, so that any number of the first rows is within the imbalance."""
    ranks = pool.groupby("label").cumcount().to_numpy()
    order = np.argsort(ranks, kind="stable")
    return pool.iloc[order[ranks[order] + 1 <= imbalance * pool["label"].value_counts().min()]]


def _arcs(pool: pd.DataFrame, size: int, key: rng.Bits) -> pd.DataFrame:
    """Each arc comes with two words that are as far apart, in the same order, and have none.

    So distance says nothing of the label. An arc for which no such words are left is not drawn.
    """
    word, head, length = (pool[name].to_numpy() for name in ("word", "other", "length"))
    distances = np.where(head == ROOT, 0, head - word)
    partners = np.full(len(pool), -1)
    for distance in np.unique(distances[distances != 0]).tolist():
        inside = (word + distance >= 0) & (word + distance < length)
        free = np.flatnonzero(inside & (distances != distance))
        # From a place of its own, or the pool's first words would serve for every distance.
        free = np.roll(free, int(rng.draw(key, distance % 2**32)))
        arcs = np.flatnonzero(distances == distance)[: len(free)]
        partners[arcs] = free[: len(arcs)]
    arcs = np.flatnonzero(partners >= 0)[: size // 2]
    others = pool.iloc[partners[arcs]].assign(other=word[partners[arcs]] + distances[arcs])
    return pd.concat([pool.iloc[arcs].assign(label="yes"), others.assign(label="no")])


def _check(drawn: pd.DataFrame, split: str, kind: str) -> None:
    labels = drawn["label"].unique()
    if not len(labels):
        raise InfeasibleError(f"{split} has no example that meets the constraints")
    # A correlation needs two values in every split.
    if len(labels) == 1 and (split == "train" or kind == "depth"):
        raise InfeasibleError(f"every {kind} in {split} is {labels[0]}, and a task needs two")
