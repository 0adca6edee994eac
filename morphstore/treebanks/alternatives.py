"""A target's alternative: another form of its lemma, which differs only in the probed feature."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from morphstore import hashing
from morphstore.tasks.forms import composed, form_key
from morphstore.tasks.read.conllu import BLANK, Sentence, features

_DOTLESS, _DOTTED = "\N{LATIN SMALL LETTER DOTLESS I}", "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}"
_TURKIC_SHARE = 0.01  # of forms with a dotless i. Elsewhere only a few names have one.
# A pronoun is known to have a capital, or none, if so many uses inside sentences mostly agree.
# On the web a quarter of English `I` are small. A noun's capital is a title's, and not one form's.
_ENOUGH, _MOSTLY = 5, 2 / 3
_OPENS = re.compile(r'[.!?:"\u201c]+')  # a token after which a sentence may begin
_YO, _YE = "\N{CYRILLIC SMALL LETTER IO}", "\N{CYRILLIC SMALL LETTER IE}"


class Paradigms:
    """The spellings that a language's treebanks attest for each lemma and its features."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        words = (zip(s.lemmas, s.upos, s.feats, s.words, strict=True) for s in sentences)
        counts = Counter(chain.from_iterable(words))
        self._attested: dict[tuple[str, str], list[tuple[str, str, int]]] = defaultdict(list)
        for (lemma, pos, feats, form), count in counts.items():
            if BLANK not in (lemma, form):
                self._attested[composed(lemma), pos].append((feats, form, count))
        inner = (zip(s.upos[1:], s.words[1:], strict=True) for s in sentences)
        self._pronouns = Counter(form for pos, form in chain.from_iterable(inner) if pos == "PRON")
        self._turkic = sum(_DOTLESS in form for *_, form in counts) > _TURKIC_SHARE * len(counts)

    def alternative(
        self, sentence: Sentence, word: int, feature: str, classes: Collection[str]
    ) -> str:
        """A form of another of `classes`, in the word's letter case. Empty if none is attested."""
        own, name = _features(sentence.feats[word]), feature.lower()
        attested = self._attested.get((composed(sentence.lemmas[word]), sentence.upos[word]), [])
        possible = {_key(form) for feats, form, _ in attested if _allows(_features(feats), own)}
        rivals: dict[str, Counter[str]] = defaultdict(Counter)
        for feats, form, count in attested:
            other = _features(feats)
            minimal = other.get(name) in classes and other | {name: own[name]} == own
            if minimal and _key(form) not in possible:
                rivals[other[name]][form] += count
        if not rivals:
            return ""
        # By lot, since the commonest class would be the more familiar form in most of its pairs.
        lot = int(hashing.digest([sentence.in_nfc().words, word])[:8], 16)
        spellings = _usual(rivals[sorted(rivals)[lot % len(rivals)]])
        target = sentence.words[word]
        capitals = _capitals(target)
        ours, theirs = map(self._has_capital, (target, spellings[0]))
        if sentence.upos[word] == "PRON" and {ours, theirs} == {True, False} and not all(capitals):
            capitals = theirs or (capitals[0] and _begins(sentence.words[:word])), False
        return self._cased(spellings, capitals)

    def _has_capital(self, pronoun: str) -> bool | None:
        """Of its own, as `I` has and `me` has not. None if the treebanks do not show that."""
        lower, upper = self._pronouns[pronoun.lower()], self._pronouns[pronoun.capitalize()]
        is_clear = max(lower, upper) >= max(_ENOUGH, _MOSTLY * (lower + upper))
        return upper > lower if is_clear else None

    def _cased(self, spellings: list[str], capitals: tuple[bool, bool]) -> str:
        """An attested spelling if one has these capitals, since `CDs` is not `CDS`."""
        if alike := [form for form in spellings if _capitals(form) == capitals]:
            return alike[0]
        form = spellings[0]
        lower = (
            form.replace("I", _DOTLESS).replace(_DOTTED, "i") if self._turkic else form
        ).lower()
        raised = lower.replace("i", _DOTTED) if self._turkic else lower
        if all(capitals):
            return raised.upper()
        if not capitals[0]:
            return lower
        first = next((n for n, letter in enumerate(lower) if letter.islower()), 0)
        return lower[:first] + raised[first].title() + lower[first + 1 :]


def _begins(before: Sequence[str]) -> bool:
    """Whether the next word is the first of a sentence, or of a quoted one."""
    return not any(map(str.isalnum, "".join(before))) or bool(_OPENS.fullmatch(before[-1]))


def _features(feats: str) -> dict[str, str]:
    return {name.lower(): value for name, value in features(feats).items()}


def _allows(attested: Mapping[str, str], own: Mapping[str, str]) -> bool:
    """`Fem,Masc`, or no gender at all, may be feminine."""
    shared = attested.keys() & own.keys()
    return all(set(attested[name].split(",")) & set(own[name].split(",")) for name in shared)


def _key(form: str) -> str:
    """Russian may leave the dots off any yo, so they alone make no other form."""
    return form_key(form).replace(_YO, _YE)


def _usual(spellings: Counter[str]) -> list[str]:
    """The commonest form's spellings, the commonest first. A rarer form may be a slip."""
    ranked = sorted(spellings, key=lambda form: (-spellings[form], composed(form)))
    totals: Counter[str] = Counter()
    for form in ranked:
        totals[form_key(form)] += spellings[form]
    [(usual, _)] = totals.most_common(1)
    return [form for form in ranked if form_key(form) == usual]


def _capitals(form: str) -> tuple[bool, bool]:
    """Whether the first letter is one, and the second."""
    letters = [not letter.islower() for letter in form if letter.lower() != letter.upper()]
    first, second, *_ = *letters, False, False
    return first, second
