import random
from collections import Counter

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from morphstore import InputError
from morphstore.tasks.examples import Example
from morphstore.tasks.read.partition import completed, members
from morphstore.tasks.task import SPLITS


def split(pairs):
    examples = [Example((form,), 0, label) for form, label in pairs]
    splits = completed(examples, ["train"] * len(examples), "t")
    return {name: members(examples, splits, name) for name in SPLITS}


def forms(examples):
    return {example.words[0].casefold() for example in examples}


@given(
    st.lists(
        st.tuples(st.text("abAB", min_size=1, max_size=4), st.sampled_from("XYZ")), min_size=12
    )
)
def test_no_form_is_shared_and_train_has_every_label(pairs):
    labels = {label for _, label in pairs}
    assume(len(labels) > 1 and len({form.casefold() for form, _ in pairs}) >= len(labels) + 2)
    splits = split(pairs)
    train, dev, test = splits.values()
    assert Counter((e.words[0], e.label) for e in train + dev + test) == Counter(pairs)
    assert dev
    assert test
    assert sum(map(len, map(forms, splits.values()))) == len(forms(train + dev + test))
    assert {example.label for example in train} == labels
    assert list(map(forms, split(pairs[::-1]).values())) == list(map(forms, splits.values()))


def test_each_label_is_split_eight_to_one_to_one():
    chance = random.Random(0)
    words = chance.choices(range(3000), [1 / (rank + 10) for rank in range(3000)], k=10_000)
    pairs = [(f"w{word}", "XXXXXXYYYZ"[word % 10]) for word in words]
    totals = Counter(label for _, label in pairs)
    for examples, share in zip(split(pairs).values(), (0.8, 0.1, 0.1), strict=True):
        counts = Counter(example.label for example in examples)
        assert [counts[c] / totals[c] for c in totals] == pytest.approx([share] * 3, abs=0.02)


def test_the_split_is_fixed_for_good(notices):
    splits = split((f"w{i}", "XY"[i % 2]) for i in range(20))
    assert (forms(splits["dev"]), forms(splits["test"])) == ({"w6", "w19"}, {"w8", "w7"})
    assert "16 examples go to train, 2 to dev and 2 to test" in notices.text


def test_turkish_capitals_stay_with_their_forms():
    spellings = ("iş{}", "İŞ{}", "ırk{}", "Irk{}")
    splits = split((form.format(i), "XY"[i % 2]) for i in range(20) for form in spellings)
    home = {e.words[0]: name for name, examples in splits.items() for e in examples}
    for small, capital in (spellings[:2], spellings[2:]):
        assert all(home[small.format(i)] == home[capital.format(i)] for i in range(20))


def test_a_label_that_test_lacks_is_a_notice(notices):
    split([("a", "Rare"), *((f"w{i}", "X") for i in range(20))])
    assert "test gets no example of Rare" in notices.text


def test_too_few_forms_are_refused():
    with pytest.raises(InputError, match="3 target forms cannot fill train, dev and test"):
        split([("a", "X"), ("b", "Y"), ("c", "Y")] * 10)
