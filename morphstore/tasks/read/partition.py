"""Train, dev and test: as a table's split column says, or drawn so that they share no form."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress

from morphstore import hashing
from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.tasks.examples import Example, kind_of_examples, sentence_texts
from morphstore.tasks.forms import composed, form_key
from morphstore.tasks.read.records import some
from morphstore.tasks.read.splits import NEEDED_SPLITS, split_named
from morphstore.tasks.read.text import most

_Held = dict[str, Counter[str]]  # each split's labels

_SHARES = {"train": 8, "dev": 1, "test": 1}
_SHARES_OF_TRAIN = {"train": 9, "dev": 1}


def stated_splits(cells: Sequence[str], places: Sequence[str], place: str) -> list[str]:
    """Each row's split, by its cell in the split column. Without one, all are train's to give."""
    if not any(cells):
        return ["train"] * len(places)
    splits = list(map(split_named, cells, places))
    if empty := [split for split in NEEDED_SPLITS if split not in splits]:
        raise InputError(
            f"{place}: no line's split is {empty[0]}. A task needs train and test: assign "
            "some lines to it, or drop the split column to have the table split."
        )
    return splits


def completed(
    examples: Sequence[Example],
    splits: Sequence[str],
    place: str,
    tagging: bool = False,
    numeric: bool = False,
) -> Sequence[str]:
    """Each example's split, with those that are lacking drawn from train: dev, or dev and test."""
    if "dev" in splits:
        return splits
    if numeric:  # there are no classes to keep in proportion
        examples = [example._replace(label="") for example in examples]
    given, tested = (members(examples, splits, split) for split in NEEDED_SPLITS)
    texts = [example.form for example in given]
    # Dev is to be as new to a probe as test is.
    forms = set(map(form_key, set(texts)))
    unit = "target form"
    # The spans and pairs of a sentence share words, so they must stay together.
    if (
        tagging
        or kind_of_examples(examples) != "word"
        or most(form_key(e.form) in forms for e in tested)
    ):
        unit, texts = "sentence", sentence_texts(given)
    drawn = _draw(given, texts, _SHARES_OF_TRAIN if tested else _SHARES, unit, place)
    sizes = Counter(drawn)
    if tested:
        log.info(
            f"{place}: with no dev split, {sizes['dev']:,} of the {len(given):,} train examples "
            f"are drawn for it, and share no {unit} with the rest."
        )
        lots = iter(drawn)
        return [next(lots) if split == "train" else split for split in splits]
    log.info(
        f"{place}: with no split column, {sizes['train']:,} examples go to train, "
        f"{sizes['dev']:,} to dev and {sizes['test']:,} to test, and share no {unit}."
    )
    if untested := {e.label for e in given} - {e.label for e in members(given, drawn, "test")}:
        log.warning(f"{place}: test gets no example of {some(untested)}, for lack of {unit}s.")
    return drawn


def members(examples: Sequence[Example], splits: Sequence[str], split: str) -> tuple[Example, ...]:
    return tuple(compress(examples, map(split.__eq__, splits)))


def _draw(
    examples: Sequence[Example],
    texts: Sequence[str],
    shares: Mapping[str, int],
    unit: str,
    place: str,
) -> list[str]:
    """Each example's split, which is its text's. A change here gives users other test sets."""
    keys = {text: form_key(text) for text in set(texts)}
    forms = [keys[text] for text in texts]
    # A form's lot is drawn on its spelling in lower case, which keeps a dotless i.
    lots = sorted(keys, key=lambda text: hashing.digest(composed(composed(text).casefold())))
    labels: dict[str, Counter[str]] = {keys[text]: Counter() for text in lots}
    for form, example in zip(forms, examples, strict=True):
        labels[form][example.label] += 1

    held: _Held = {split: Counter() for split in shares}
    home = {}
    for form, counts in labels.items():
        unseen = any(label not in held["train"] for label in counts)
        home[form] = "train" if unseen else _emptiest(held, counts, shares)
        held[home[form]].update(counts)

    # A small table can leave a split empty. It then takes the rarest form that another can spare.
    for split in (split for split in shares if not held[split]):
        spare = [form for form in labels if _can_spare(home[form], held, labels[form])]
        if not spare:
            *names, last = shares
            raise InputError(
                f"{place}: {counted(len(labels), unit)} cannot fill {', '.join(names)} and {last} "
                f"with every label in train and no {unit} shared. Add examples with other "
                f"{unit}s, or say which are {last}'s, as in a column named split."
            )
        form = min(spare, key=lambda form: labels[form].total())
        held[home[form]] -= labels[form]
        held[split] += labels[form]
        home[form] = split
    return [home[form] for form in forms]


def _emptiest(held: _Held, counts: Counter[str], shares: Mapping[str, int]) -> str:
    """The split furthest below its share of these labels, by Sainte-Laguë's rule for seats."""
    return min(
        shares,
        key=lambda s: sum(n * (2 * held[s][label] + n) for label, n in counts.items()) / shares[s],
    )


def _can_spare(split: str, held: _Held, counts: Counter[str]) -> bool:
    if split == "train":
        return all(held[split][label] > n for label, n in counts.items())
    return held[split].total() > counts.total()
