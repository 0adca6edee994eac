"""One spelling for each class, where files have several or one that the scorer does not know."""

import re
from collections.abc import Collection

from morphstore import metrics
from morphstore.tasks.forms import composed

OUTSIDE = "O"  # the tag of a word that is in no entity

_WHOLE = re.compile(r"(?<=\d)\.0+\Z")
_NUMBER = re.compile(r"-?\d+(\.0+)?")
_SCHEMES = (
    re.compile(r"(?P<mark>[BIMESLUW1])(?:[-_](?P<kind>.+))?", re.IGNORECASE),
    re.compile(r"(?P<kind>.+)[-_](?P<mark>[BIMESLUW1])", re.IGNORECASE),
)
_MARKS = {"M": "I", "W": "S"}  # of BMES and BMEWO: the middle of an entity, and a whole one


def spellings(labels: Collection[str], nfc: bool, tagging: bool = False) -> dict[str, str]:
    """What each of a task's labels is called. That depends on the others, so give them all."""
    spelled = {label: composed(label) if nfc else label for label in labels}
    # pandas writes 1.0 for 1 in a column that has had gaps.
    numbers = {label: _WHOLE.sub("", label) for label in labels if _NUMBER.fullmatch(label)}
    if len(set(numbers.values())) < len(numbers):
        spelled |= numbers
    usual = _as_entity_tags(set(spelled.values())) if tagging else {}
    return {label: usual.get(text, text) for label, text in spelled.items()}


def is_entity_tag(tag: str) -> bool:
    """In any scheme that is read."""
    return tag == OUTSIDE or any(m and m["kind"] for m in (s.fullmatch(tag) for s in _SCHEMES))


def _as_entity_tags(tags: set[str]) -> dict[str, str]:
    """Such as `B-PER` for `PER-B`, and `I-PER` for `M-PER`, if all the tags follow one scheme."""
    outside = {tag: OUTSIDE for tag in tags if tag.upper() == OUTSIDE}
    for scheme in _SCHEMES:
        found = [m for tag in tags if (m := scheme.fullmatch(tag))]
        marks = {match["mark"].upper() for match in found}
        typed = all(match["kind"] for match in found)
        # Other tag sets have such letters too, as in `NN-S`, or `M` for a metaphor.
        spans = "B" in marks or (outside and typed and "I" in marks)
        if len(found) + len(outside) == len(tags) and spans and (typed or "E" in marks):
            usual = outside | {match[0]: _prefixed(match) for match in found}
            return usual if metrics.are_entity_tags(list(usual.values())) else {}
    return {}


def _prefixed(match: re.Match[str]) -> str:
    mark = match["mark"].upper()
    return "-".join(filter(None, [_MARKS.get(mark, mark), match["kind"]]))
