import csv
import io
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from morphstore import InputError
from morphstore.tasks import limits
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import read_examples, write_examples

CLEAN = 'Die Häuser .\tHäuser\t1\tNom\n" null " sagt\tnull\t1\tNA\n# 1 Hit\t#\t0\tAcc\n'
EXAMPLES = (
    Example(("Die", "Häuser", "."), 1, "Nom"),
    Example(('"', "null", '"', "sagt"), 1, "NA"),
    Example(("#", "1", "Hit"), 0, "Acc"),
)


HEADER = "sentence\ttarget\tindex\tlabel\n"


def saved(text, **dialect):
    """As a spreadsheet would save the same cells."""
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(line.split("\t") for line in text.splitlines())
    return file.getvalue()


def read(content):
    path = Path("dev.tsv")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_examples(path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n", "\n\t\t\t\n"),
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace("\t", " \t "),
        CLEAN.replace(" ", "  "),
        HEADER + CLEAN,
        HEADER.upper() + CLEAN,
        "Text\tTarget word\ttarget_idx\tClass\n" + CLEAN,
        "German case\n\nBy me, in May, 2024, v2\t\t\t\n" + HEADER + CLEAN,
        HEADER + CLEAN.replace("\n#", f"\n{HEADER}#"),
        HEADER + CLEAN.replace("\n#", f"\n\ufeff{HEADER.title()}#"),
        "".join(f"\t{line}\tnote\n" for line in (HEADER + CLEAN).splitlines()),
        CLEAN.replace("\t1\t", "\t1.0\t"),
        "sep=;\n" + saved(HEADER + CLEAN + "\t\t\t\n", delimiter=";"),
        saved(HEADER + CLEAN).replace(",", ", "),
        *(
            saved(header + CLEAN, delimiter=separator, quoting=quoting)
            for header in ("", HEADER)
            for separator in "\t,;|"
            for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        ),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    assert read(text) == EXAMPLES


def test_only_spaces_and_line_feeds_separate():
    word = "1\u00a0000\u2028\u0085x"
    assert read(f"a {word}\t{word}\t1\tNum\n") == (Example(("a", word), 1, "Num"),)


def test_duplicates_and_conflicts_load_unchanged():
    assert [e.label for e in read("a\ta\t0\tX\na\ta\t0\tX\na\ta\t0\tY\n")] == ["X", "X", "Y"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a b\tb\t1", "expected 4 columns .* found 3"),
        ("a b,b,1,Nom", "found 1. Separate them with tabs"),
        ("a b\tb\t1\tNom\t-1\t1", "found 6. A fifth may list offsets"),
        ("a b\tb\t1\tNom\tsure", "the offsets to mask are 'sure'"),
        ("\tb\t1\tNom", "the sentence is empty"),
        ("sentence\ttarget\tindex\tlabel", "'index', not a whole number.*A header goes first"),
        ("a b\tb\t-1\tNom", "'-1', not a whole number"),
        ("a b c\tb\t2\tNom", "word 2 is 'c', not the target 'b'. Indices count from 0, so use 1"),
        ("a b\ta\t7\tNom", "past the end of a sentence of 2 words. The target is at index 0"),
        ("a b\tc\t0\tNom", "must be one of the sentence's words"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(line, cause):
    with pytest.raises(InputError, match=rf"^dev\.tsv:4: .*{cause}"):
        read(f"{CLEAN}{line}\n")


@pytest.mark.parametrize(
    ("line", "sentence"),
    [
        ('"a , b c"\tb\t2\tNom', "a , b c"),
        ('""" a "" b"\ta\t1\tNom', '" a " b'),
        ('"a b"\t"b"\t1\t"Nom"', "a b"),
    ],
)
def test_a_spreadsheets_quoting_is_undone(line, sentence):
    example = read(f"a b\tb\t1\tNom\n{line}\n")[1]
    assert (" ".join(example.words), example.label) == (sentence, "Nom")


@pytest.mark.parametrize("sentence", ['" a , b "', '"Well a b"', '"Well a , b" he said'])
def test_real_quotation_marks_stay(sentence):
    assert " ".join(read(f"{sentence}\ta\t1\tNom\n")[0].words) == sentence


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_named(encoding):
    with pytest.raises(InputError, match=r"dev\.tsv:1: this is not UTF-8"):
        read(CLEAN.encode(encoding))


def test_an_empty_file_is_refused():
    with pytest.raises(InputError, match="no examples"):
        read("\n")


@pytest.mark.parametrize(
    "text",
    [
        "label,sentence,index\n01,null NA,1\nnull,NA,0\n",
        "Target,Label,Sentence\nNA,01,null NA\nNA,null,NA\n",
        "sentence,target,index,label\nnull NA,,1,01\nNA,NA,,null\n",
        'tag,text,sentence,target,label\nx,"two\nlines",null NA,NA,01\n,,NA,NA,null\n',
    ],
)
def test_columns_go_by_name_and_stay_text(text):
    assert read(text) == (Example(("null", "NA"), 1, "01"), Example(("NA",), 0, "null"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sentence,target,label\na b a,a,X", "2: the target 'a' is ambiguous: it is word 0 and"),
        ("sentence,target,label\na b.,b,X", "2: the target 'b' is not one of the sentence's words"),
        ("a\u00a0b\tb\t1\tX", "1: a no-break or other special space joins the target 'b'"),
        ("sentence,target,label\na b,,X", "2: there is neither a target nor an index"),
        ("sentence,target,label\na b,b", "2: the label is empty"),
        ("sentence,target,label\na , b,b,X", "2: the header has 3 .* has 4. Put quotation marks"),
        ('sentence,target,label\n"a b,b,X\nc,c,Y', "2: a quotation mark opens a cell"),
        ('sentence,target,label\n" a b,b,X\nc ",c,Y', "2: a quotation mark opens a cell"),
        ("sentence,index,case\na b,1,X", "1: no column is named label or value. The table has"),
        ("Title\nsentence,offset,label\na b,1,X", "2: no column is named index or target"),
        ("sentence,index,Label,label\na,0,X,Y", "1: 'Label' and 'label' could each be the label"),
        ("Title\na b\tb\t1\tX", "1: .* remove any title"),
        ("a a\ta\t1\tX\na b\tb\t2\tY", "2: the indices count from 1, and must count from 0"),
        ("sentence,index,label\na b,1,X\na b,2,Y", "3: the indices seem to count from 1"),
        ("sentence,index,label\na b,0,X\na b,2,Y", "3: index 2 is past the end"),
    ],
)
def test_a_bad_table_is_named_with_its_cause(text, message):
    with pytest.raises(InputError, match=rf"^dev\.tsv:{message}"):
        read(text)


def test_indices_that_nothing_confirms_get_a_notice(notices):
    read("sentence,index,label\na b c,1,X\na b c,0,Y")
    assert not notices.text
    read("sentence,index,label\na b c,1,X\na b c,2,Y")
    assert "no index is 0. They are read as counting from 0, so this target is 'b'" in notices.text


@pytest.mark.parametrize(
    ("offsets", "masked"),
    [("", ()), ("0", (1,)), ("2,-1,2", (0, 3)), ("[-1, +1]", (0, 2)), ("-2,1,3", (2,))],
)
def test_the_fifth_column_masks_words_by_their_offsets(offsets, masked):
    line = f"a b c d\tb\t1\tX\t{offsets}\n"
    examples = (Example(("a", "b", "c", "d"), 1, "X", masked),)
    assert read(line) == read(saved(HEADER.replace("\n", "\tMask\n") + line)) == examples
    write_examples(Path("again.tsv"), examples)
    assert read_examples(Path("again.tsv")) == examples


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a" * 50 * limits.LINE_CHARACTERS, "1: the line has more than 100,000 characters"),
        ("a " * 2001 + "\ta\t0\tX", "1: the sentence has 2,001 words, and the limit is 2,000"),
        ("".join(f"a\ta\t0\t{i}\n" for i in range(30_000)), "10001: .* 10,000 different labels"),
    ],
    ids=["line", "sentence", "classes"],
)
def test_input_past_a_limit_is_refused_quickly(text, message):
    start = time.process_time()
    with pytest.raises(InputError, match=rf"^dev\.tsv:{message}"):
        read(text)
    assert time.process_time() - start < 2


def test_the_longest_sentence_loads():
    assert len(read("a " * limits.SENTENCE_WORDS + "\ta\t0\tX")[0].words) == limits.SENTENCE_WORDS


@given(
    st.lists(st.lists(st.text('ab1",;|#', min_size=1, max_size=3), min_size=1), min_size=1),
    st.sampled_from("\t,;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["", HEADER]),
)
def test_any_words_survive_a_spreadsheet(sentences, separator, quoting, header):
    text = "".join(f"{' '.join(words)}\t{words[0]}\t0\tX\n" for words in sentences)
    examples = read(saved(header + text, delimiter=separator, quoting=quoting))
    assert [list(example.words) for example in examples] == sentences
