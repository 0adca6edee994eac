"""A language's treebanks, read and merged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from morphstore import hashing
from morphstore.progress import Advance, counted, log
from morphstore.tasks.forms import form_key
from morphstore.tasks.read.conllu import BLANK, Sentence, read_conllu
from morphstore.tasks.read.text import printable
from morphstore.tasks.task import SPLITS
from morphstore.treebanks.finding import Treebank
from morphstore.treebanks.licences import licence_in
from morphstore.treebanks.provenance import Credit
from morphstore.treebanks.rules import Rules


class InfeasibleError(Exception):
    """A task cannot be made. The message says which constraint failed, and by how much."""


@dataclass(frozen=True)
class Part:
    """What one treebank gives to one split."""

    split: str
    sentences: list[Sentence]
    source: Credit


def read_corpus(treebanks: Sequence[Treebank], rules: Rules, advance: Advance) -> list[Part]:
    """The parts, in an order that their content decides."""
    parts: list[Part] = []
    left_out: list[str] = []
    for treebank in treebanks:
        held: dict[str | None, list[Sentence]] = {}
        for split, path in treebank.files:
            sentences = read_conllu(path, trees=bool(rules.syntax))
            advance(1)
            shown = [s for s in sentences if any(word != BLANK for word in s.words)]
            if not shown:
                cause = "withholds its text (every form is _)" if sentences else "has no sentences"
                left_out.append(f"{path} {cause}")
            elif split is None and not rules.split:
                left_out.append(f"{path} has no train, dev or test in its name: pass --split")
            else:
                held.setdefault(split, []).extend(shown)
                if hidden := len(sentences) - len(shown):
                    log.warning(f"{path}: skipping {counted(hidden, 'sentence')} of only _.")
        if held:
            parts += _parts(treebank, held, rules)
    if not parts:
        raise InfeasibleError("; ".join(left_out))
    for cause in left_out:
        log.warning(f"Skipping a file: {cause}.")
    parts.sort(key=lambda part: (part.split, part.sentences, part.source.name))
    # A second copy of a treebank would double every class's count.
    return [
        part
        for before, part in zip([None, *parts], parts, strict=False)
        if not before or (before.split, before.sentences) != (part.split, part.sentences)
    ]


def require_splits(parts: Sequence[Part], what: str = "sentences") -> None:
    if absent := [split for split in SPLITS if all(part.split != split for part in parts)]:
        raise InfeasibleError(
            f"there are no {' or '.join(absent)} {what}: add a treebank that has them, "
            "or pass --split"
        )


def form_counts(parts: Sequence[Part]) -> Counter[str]:
    """Under each form's `form_key`."""
    spellings = Counter(word for part in parts for s in part.sentences for word in s.words)
    counts: Counter[str] = Counter()
    for spelling, count in spellings.items():
        counts[form_key(spelling)] += count
    return counts


def sources(parts: Sequence[Part]) -> tuple[Credit, ...]:
    return tuple(sorted({part.source for part in parts}, key=Credit.model_dump_json))


def _parts(treebank: Treebank, held: dict[str | None, list[Sentence]], rules: Rules) -> list[Part]:
    splits = {split or "train": sentences for split, sentences in held.items()}
    shares = None
    if rules.split and len(splits) < len(SPLITS):
        donor = next(split for split in SPLITS if split in splits)
        asked = zip(SPLITS, rules.shares, strict=True)
        shares = {split: share for split, share in asked if split == donor or split not in splits}
        splits |= _divide(splits[donor], shares, rules.seed)
    source = Credit(
        name=treebank.name,
        licence=licence_in(treebank.folder),
        files=tuple(printable(path.name) for _, path in treebank.files),
        shares=rules.shares if shares else None,
    )
    return [Part(split, sentences, source) for split, sentences in splits.items() if sentences]


def _divide(
    sentences: Sequence[Sentence], shares: dict[str, int], seed: int
) -> dict[str, list[Sentence]]:
    """Copies of a sentence stay together, so none is both trained and tested on."""
    lots = [hashing.digest([seed, sentence.in_nfc().words]) for sentence in sentences]
    keys = [form_key(" ".join(sentence.words)) for sentence in sentences]
    texts = list(dict.fromkeys(key for _, key in sorted(zip(lots, keys, strict=True))))
    ends = [len(texts) * total // sum(shares.values()) for total in accumulate(shares.values())]
    divided = {}
    for split, start, end in zip(shares, [0, *ends], ends, strict=False):
        chosen = set(texts[start:end])
        divided[split] = [s for s, key in zip(sentences, keys, strict=True) if key in chosen]
    return divided
