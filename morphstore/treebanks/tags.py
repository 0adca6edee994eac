"""Tagging tasks: every sentence of a language, with one column as its tags."""

import re
from collections.abc import Sequence
from dataclasses import replace

from morphstore.progress import log
from morphstore.tasks import limits
from morphstore.tasks.read.conllu import NO_ENTITY, Sentence
from morphstore.tasks.read.tagging import UNTAGGED
from morphstore.treebanks.corpus import InfeasibleError, Part, require_splits, sources

_ENTITY = re.compile(r"(?:([BIESLU1])(?:[-_]|$))?(.*)", re.IGNORECASE)


def tagged_parts(parts: Sequence[Part], layer: str) -> list[Part]:
    """The sentences that carry this layer. A treebank without it is left out."""
    require_splits(parts)
    if layer == "ner":
        # Many treebanks tag only the entities, so a sentence without tags is all O.
        annotated = {
            part.source
            for part in parts
            if any(tag not in NO_ENTITY for s in part.sentences for tag in s.entities)
        }
        kept = [part for part in parts if part.source in annotated]
    else:
        kept = [
            replace(part, sentences=sentences)
            for part in parts
            if (sentences := [s for s in part.sentences if set(tags(s, layer)) != {UNTAGGED}])
        ]
    if not kept:
        raise InfeasibleError(
            "no word has an entity's tag in MISC, under NER=, NE= or name="
            if layer == "ner"
            else f"the {layer.upper()} column is _ throughout"
        )
    require_splits(kept, f"sentences with {layer.upper()} tags")
    train = classes([part for part in kept if part.split == "train"], layer)
    if len(train) < 2:
        raise InfeasibleError(f"{min(train)} is the only tag in train, and a task needs two")
    if (count := len(classes(kept, layer))) > limits.CLASSES:
        raise InfeasibleError(f"there are {count:,} tags, and a task may have {limits.CLASSES:,}")
    if layer != "upos" and len(merged := sources(kept)) > 1:
        log.warning(
            f"Merging the {layer.upper()} tags of {', '.join(source.name for source in merged)}. "
            "If their tag sets differ, make a task from each alone."
        )
    return kept


def classes(parts: Sequence[Part], layer: str) -> set[str]:
    return {tag for part in parts for s in part.sentences for tag in tags(s, layer)} - {UNTAGGED}


def tags(sentence: Sentence, layer: str) -> Sequence[str]:
    if layer == "ner":
        return _bioes(sentence.entities)
    return sentence.upos if layer == "upos" else sentence.xpos


def _bioes(given: Sequence[str]) -> list[str]:
    """From BIO, BIOES, BILOU or bare types to BIOES, with `1-` for a one-word entity."""
    written = ["O"] * len(given)
    running = None  # the type of the entity that the next word may continue
    for index, tag in enumerate(given):
        match = None if tag in NO_ENTITY else _ENTITY.fullmatch(tag)
        if not match:
            running = None
            continue
        mark, kind = (match[1] or "I").upper(), match[2] and f"-{match[2]}"
        if kind == running and mark in "IEL":
            written[index - 1] = f"{'B' if written[index - 1][0] == '1' else 'I'}{kind}"
            written[index] = f"E{kind}"
        else:
            written[index] = f"1{kind}"
        running = kind if mark in "BI" else None
    return written
