from pathlib import Path

import pytest

from morphstore import InputError
from morphstore.tasks.read.plain import count_words


def count(data):
    Path("t.txt").write_bytes(data)
    return count_words(Path("t.txt"))


@pytest.mark.parametrize(
    "text", ["a b.\na\n", "\ufeffa  b. \r\n\r\n\ta", "a\u00a0b.\r\ufeffa\r", "a\tb.\na\n"]
)
def test_words_lie_between_spaces(text):
    assert count(text.encode()) == {"a": 2, "b.": 1}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\n \n", "t.txt: there are no words"),
        (b"\nthe\tDET\ndog\tNOUN\n", "t.txt:2: most lines have tabs"),
        ("a b".encode("utf-16"), "t.txt:1: this is not UTF-8"),
    ],
)
def test_what_is_not_plain_text_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        count(data)
