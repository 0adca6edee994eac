from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_equal
from support.suite import FULL

from morphstore.tasks.read import sources
from morphstore.tasks.read.clean import read_clean
from morphstore.tasks.read.tsv import read_table
from morphstore.tasks.task import SPLITS, Task

WORDS = ["a", "Haus", '"', '"a"', "b,", "1", "\xa0", "x\u2028y", "\x0c", "#", "é", "\\", "😀"]
FAULTS = [
    *[str] * 12,
    lambda line: f" {line}",
    lambda line: f"{line} ",
    lambda line: f"{line}\r",
    lambda line: f"{line}\n",
    lambda line: f"{line}\t-1",
    lambda line: f"\ufeff{line}",
    lambda line: line.replace(" ", "  "),
    lambda line: line.replace("\t0", "\t+0"),
    lambda line: line.replace("\t0", "\t-1"),
    lambda line: line.replace("\t1", "\t0_1"),
    lambda line: line.replace("\t", "\t ", 1),
    lambda line: line[:-1],
    lambda line: "\t".join(f'"{cell}"' if " " in cell else cell for cell in line.split("\t")),
]


@st.composite
def lines(draw, label):
    words = draw(st.lists(st.sampled_from(WORDS), min_size=1, max_size=3))
    index = draw(st.integers(0, len(words) - 1))
    return draw(st.sampled_from(FAULTS))(f"{' '.join(words)}\t{words[index]}\t{index}\t{label}")


def write(*texts):
    files = {split: Path(f"{split}.tsv") for split in SPLITS}
    for file, text in zip(files.values(), texts, strict=True):
        file.write_text(text, newline="")
    return files


def read_generally(files):
    tables = {split: read_table(path) for split, path in files.items()}
    return sources._of_tables(tables, files["train"], sources.Reading(nfc=False))


def assert_same(clean, general):
    quick = Task("", **clean)
    for name in ("digest", "classes", "labels", "context", "test_sentences", "examples"):
        assert_equal(getattr(quick, name), getattr(general, name))


@settings(max_examples=400 if FULL else 80)
@given(lines("A"), lines("B"), lines("A"), st.sampled_from(["A", "C"]).flatmap(lines))
def test_what_it_reads_is_what_the_general_reader_does(first, second, dev, test):
    files = write(f"{first}\n{second}\n", f"{dev}\n", test)
    if clean := read_clean(files):
        assert not sources._is_tagging(list(files.values()), sources.Reading())
        assert_same(clean, read_generally(files))


def test_a_spreadsheet_s_quoting_is_left_to_the_general_reader():
    plain = "a , b\ta\t0\tA\nc d\td\t1\tB\n"
    assert read_clean(write(plain, plain, plain))
    assert not read_clean(write('"a , b c"\tb\t2\tA\nc d\td\t1\tB\n', plain, plain))


def test_the_authors_files_take_it(data):
    files = {split: data / "probes/case_noun/German" / f"{split}.tsv" for split in SPLITS}
    assert_same(read_clean(files), read_generally(files))
