"""Train, dev and test from one table: as its split column says, or with no target form shared."""

from collections import Counter
from collections.abc import Sequence

from morphstore import hashing
from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.tasks.examples import Example
from morphstore.tasks.forms import composed, form_key
from morphstore.tasks.records import Record, check_labels, examples_of, some
from morphstore.tasks.task import SPLITS

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "validation", "valid", "val"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SHARES = {"train": 8, "dev": 1, "test": 1}

Splits = dict[str, tuple[Example, ...]]


def partition(records: Sequence[Record], place: str) -> Splits:
    examples = examples_of(records)
    check_classes(examples, place)
    stated = any(record.split for record in records)
    names = [split_of(record) for record in records] if stated else _by_form(examples, place)
    splits = {
        split: tuple(e for e, name in zip(examples, names, strict=True) if name == split)
        for split in SPLITS
    }
    if not stated:
        _report(splits, place)
        return splits
    if empty := [split for split in SPLITS if not splits[split]]:
        raise InputError(
            f"{place}: no line's split is {empty[0]}. A task needs train, dev and test: assign "
            "some lines to it, or drop the split column to have the table split."
        )
    check_labels(records, {example.label for example in splits["train"]}, "the train split")
    return splits


def split_of(record: Record) -> str:
    if record.split.casefold() not in SPLIT_NAMES:
        raise InputError(f"{record.place}: the split is {record.split!r}. Use train, dev or test.")
    return SPLIT_NAMES[record.split.casefold()]


def check_classes(examples: Sequence[Example], place: str) -> None:
    if all(example.label == examples[0].label for example in examples):
        raise InputError(
            f"{place}: every label is {examples[0].label!r}. A task needs at least two classes."
        )


def _by_form(examples: Sequence[Example], place: str) -> list[str]:
    """Each example's split. A change here gives users' tables other test sets."""
    words = [example.words[example.target] for example in examples]
    forms = list(map(form_key, words))
    # A form's lot is drawn on its spelling in lower case, which keeps a dotless i.
    spellings = sorted({composed(composed(word).casefold()) for word in words}, key=hashing.digest)
    labels: dict[str, Counter[str]] = {form_key(spelling): Counter() for spelling in spellings}
    for form, example in zip(forms, examples, strict=True):
        labels[form][example.label] += 1

    held: dict[str, Counter[str]] = {split: Counter() for split in SPLITS}
    home = {}
    for form, counts in labels.items():
        unseen = any(label not in held["train"] for label in counts)
        home[form] = "train" if unseen else _emptiest(held, counts)
        held[home[form]].update(counts)

    # A small table can leave a split empty. It then takes the rarest form that another can spare.
    for split in (split for split in SPLITS if not held[split]):
        spare = [form for form in labels if _can_spare(home[form], held, labels[form])]
        if not spare:
            raise InputError(
                f"{place}: {counted(len(labels), 'target form')} cannot fill train, dev and test "
                "with every label in train and no form shared. Add examples with other target "
                "words, or a column named split."
            )
        form = min(spare, key=lambda form: labels[form].total())
        held[home[form]] -= labels[form]
        held[split] += labels[form]
        home[form] = split
    return [home[form] for form in forms]


def _emptiest(held: dict[str, Counter[str]], counts: Counter[str]) -> str:
    """The split furthest below its share of these labels, by Sainte-Laguë's rule for seats."""
    return min(
        SPLITS,
        key=lambda s: sum(n * (2 * held[s][label] + n) for label, n in counts.items()) / _SHARES[s],
    )


def _can_spare(split: str, held: dict[str, Counter[str]], counts: Counter[str]) -> bool:
    if split == "train":
        return all(held[split][label] > n for label, n in counts.items())
    return held[split].total() > counts.total()


def _report(splits: Splits, place: str) -> None:
    train, dev, test = (len(splits[split]) for split in SPLITS)
    log.info(
        f"{place}: with no split column, {train:,} examples go to train, {dev:,} to dev and "
        f"{test:,} to test, and share no target form."
    )
    if untested := {e.label for e in splits["train"]} - {e.label for e in splits["test"]}:
        log.warning(f"{place}: test gets no example of {some(untested)}, for lack of target forms.")
