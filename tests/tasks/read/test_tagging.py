from pathlib import Path

import pytest

from morphstore import InputError
from morphstore.tasks import limits
from morphstore.tasks.examples import Example
from morphstore.tasks.read.conll import read_conll
from morphstore.tasks.read.corpora import tag_column
from morphstore.tasks.read.tagging import tagged_examples, write_tagging

CLEAN = 'Ann\tB-PER\n"\tO\n#\tO\n\nzum\t_\nnull\tB-LOC\n'
FIRST, SECOND = ("Ann", '"', "#"), ("zum", "null")
EXAMPLES = (
    Example(FIRST, 0, "B-PER"),
    Example(FIRST, 1, "O"),
    Example(FIRST, 2, "O"),
    Example(SECOND, 1, "B-LOC"),
)


def read_tagging(path):
    corpus = read_conll(path)
    return tagged_examples([corpus], [tag_column(corpus, None)], nfc=False)[0]


def read(text):
    Path("train").write_bytes(text.encode())
    return read_tagging(Path("train"))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n\n", "\n\n\n") + "\n\n",
        CLEAN.replace("\n\n", "\n\t\n"),
        CLEAN.replace("\t", " "),
        CLEAN.replace("\t", " \t ").replace("\n", "\t\n"),
        "Word\tTAG\n" + CLEAN,
        "tokens\tner_tags\n" + CLEAN,
        "Word\tNE Tag\n" + CLEAN,
        "token\tBIO\n" + CLEAN,
        "word\tgold_label\n" + CLEAN,
        "Form\tPart of speech\n" + CLEAN,
        "word\ttag\n" + CLEAN.replace("\n\n", "\n\nword\ttag\n"),
        "\ufeffword\ttag\n" + CLEAN.replace("\n\n", "\n\ufeffword\ttag\n"),
        "-DOCSTART-\tO\n\n" + CLEAN,
    ],
)
def test_a_file_as_people_save_it_gives_the_same_examples(text):
    assert read(text) == EXAMPLES


def test_what_is_written_is_read():
    write_tagging(Path("dev"), [[("a", "X"), ("b", "_")], [("c", "Y")]])
    assert read_tagging(Path("dev")) == (Example(("a", "b"), 0, "X"), Example(("c",), 0, "Y"))


def test_a_word_with_a_space_or_a_line_separator_stays_one_word():
    assert read("10 000\tNUM\na\u2028b\tX\n\u00a0\tX\n")[0].words == (
        "10_000",
        "a\u2028b",
        "\u00a0",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\tX\nb\n", "train:2: found 1 column, not 2"),
        ("a\tX\nb\tNN\tO\n", "train:2: found 3 columns"),
        ("Tag\tWord\nX\ta\n", "train:1: the tag's column comes first"),
        ("My corpus\n\na\tX\n", "train:1: .*title"),
        ('"a"\t"X"\n', "train:1: this looks quoted"),
        ("\n\na\t_\n", "there is no tagged word"),
        ("\n" + "a\tX\n" * (limits.SENTENCE_WORDS + 1), "train:2: .* more than 2,000 words"),
        ("".join(f"X\tw{i}\n\n" for i in range(limits.CLASSES + 1)), "more than 10,000 tags"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_stray_tag_among_entities_gets_a_notice(notices):
    read("a\tB-PER\nb\tO\n")
    assert not notices.text
    read("a\tB-PER\nb\t0\n")
    assert "train:2: '0' is no BIO or BIOES tag" in notices.text


def test_a_word_and_tag_that_spell_a_header_are_kept_below_the_first_line():
    assert read("Der\tART\nToken\tNE\n")[1] == Example(("Der", "Token"), 1, "NE")


@pytest.mark.parametrize(
    ("top", "layout", "notice"),
    [
        ("", "{word}\t{tag}\n", ""),
        ("zum\t_\nWohl\tRARE\n", "{word}\t{tag}\n", ""),
        ("Wort\tWortart\n", "{word}\t{tag}\n", "train:1: no other word has the tag 'Wortart'"),
        ("My corpus\n\n", "{word} {tag}\n", "train:1: no other word has the tag 'corpus'"),
        ("", "{tag}\t{word}\n", "train: it has more tags than forms"),
    ],
)
def test_an_unknown_header_or_swapped_columns_get_a_notice(top, layout, notice, notices):
    read(top + "".join(layout.format(word=f"w{i}", tag="NV"[i % 2]) for i in range(100)))
    assert [message.partition(".")[0] for message in notices.messages] == [notice] * bool(notice)


@pytest.mark.parametrize("tag", ["B_PER", "b-PER", "PER_B"])
def test_entity_tags_in_another_spelling_get_the_usual_one(tag):
    assert [e.label for e in read(f"a\t{tag}\nb\to\n")] == ["B-PER", "O"]


def test_words_that_a_spreadsheet_quoted_are_read_as_typed():
    saved = {'""""': '"', '","': ",", '"5""-os"': '5"-os', '"': '"', '""': '""', '"a"': '"a"'}
    Path("f").write_text("".join(f"{word}\tX\n" for word in saved))
    assert read_tagging(Path("f"))[0].words == tuple(saved.values())


@pytest.mark.parametrize("split", ["dev", "test"])
def test_the_published_webcorpus_files_load(data, split):
    examples = read_tagging(data / "hungarian" / "webcorpus_pos" / split)
    words = {example.form for example in examples}
    assert sum(example.anchor == 0 for example in examples) == 2000
    assert '"' in words
    assert '""""' not in words
