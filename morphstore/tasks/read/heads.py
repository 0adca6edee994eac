"""Checking that the tags of a tree task make one whole tree of each sentence."""

from collections.abc import Mapping, Sequence

from morphstore.errors import InputError
from morphstore.tasks.graphs import ROOT, fault_in
from morphstore.tasks.heads import HEAD_TAG, Forest
from morphstore.tasks.read.conll import Block, Corpus
from morphstore.tasks.task import SPLITS, Task

_TAGS = "Tag it head:N, where N counts the sentence's words from 1, or head:0 if it is the root."


def check_trees(corpus: Corpus, column: int) -> None:
    for block in corpus.sentences:
        heads = _heads(block, block.columns[corpus.word], block.columns[column])
        if fault := fault_in(heads):
            raise InputError(f"{block.places[fault.word]}: {fault.cause}. Correct the tags.")
        if len(roots := [word for word, head in enumerate(heads) if head == ROOT]) > 1:
            raise InputError(
                f"{block.places[roots[1]]}: word {roots[1] + 1} is a second root. Give it a head, "
                "or put a blank line between the sentences."
            )


def check_edges(task: Task, corpora: Mapping[str, Corpus]) -> None:
    for split in SPLITS:
        if not Forest.of(getattr(task, split)).edges.any():
            place = corpora.get(split, corpora["train"]).place
            raise InputError(
                f"{place}: no tree of {split} joins two words that are not punctuation, so there "
                "is nothing to score. Add longer sentences."
            )


def _heads(block: Block, words: Sequence[str], tags: Sequence[str]) -> list[int]:
    heads = []
    for place, word, tag in zip(block.places, words, tags, strict=False):
        if not word:
            raise InputError(f"{place}: a word of a tree is empty. Write it, or _ for it.")
        if not (match := HEAD_TAG.fullmatch(tag.strip())):
            raise InputError(f"{place}: {tag[:40]!r} names no head, as most tags here do. {_TAGS}")
        heads.append(int(match[1]) - 1)
    return heads
