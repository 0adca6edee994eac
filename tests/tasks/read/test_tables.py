"""One table, in each format that tables are saved in, is one task."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from morphstore import InputError
from morphstore.study.loading import load_study
from morphstore.study.selection import load_tasks
from morphstore.tasks.examples import Example
from morphstore.tasks.read.inputs import read_targets
from morphstore.tasks.task import SPLITS, Task

NOUNS = {"train": "null ő's a\\b 007 pear plum", "dev": "NA 🍎", "test": 'None "fig"'}
CLEAN = Task(
    "clean",
    *(
        tuple(
            Example(("Oh", ",", *["so"] * int(label), noun, "!"), 2 + int(label), label)
            for noun in NOUNS[split].split()
            for label in "01"
        )
        for split in SPLITS
    ),
)


@pytest.fixture
def table():
    rows = [(" ".join(e.words), *e[1:3], split) for split in SPLITS for e in getattr(CLEAN, split)]
    return pd.DataFrame(rows, columns=["sentence", "index", "label", "split"])


def load(source):
    (task,) = load_tasks(load_study(source, {}))
    return task


def save(table, name):
    savers = {
        "csv": lambda: table.to_csv(name, index=False),
        "jsonl": lambda: table.to_json(name, orient="records", lines=True),
        "parquet": lambda: table.to_parquet(name),
        "xlsx": lambda: table.to_excel(name, index=False),
    }
    savers[name.rpartition(".")[2]]()
    return Path(name)


CHANGES = {
    "as it is": lambda t: t,
    "numbers": lambda t: t.astype({"label": int, "index": float}),
    "targets": lambda t: t.assign(target=[e.form for e in CLEAN.examples]),
    "lists": lambda t: t.assign(tokens=t["sentence"].str.split()).drop(columns="sentence"),
    "JSON lists": lambda t: t.assign(sentence=t["sentence"].str.split().map(json.dumps)),
    "raw text": lambda t: t.assign(
        tokens=t["sentence"], sentence=t["sentence"].str.replace(" ,", ",")
    ),
    "a count of tokens": lambda t: t.assign(tokens=5),
    "pieces": lambda t: CHANGES["targets"](t).assign(tokens="[CLS] " + t["sentence"]),
    "offsets": lambda t: t.assign(offsets="0,1"),
    "floats": lambda t: t.assign(label=t["label"].where(t.index % 3 > 0, t["label"] + ".0")),
}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("change", CHANGES)
def test_every_format_gives_the_task_and_its_targets(table, change, suffix):
    table = CHANGES[change](table)
    whole = save(table, f"all.{suffix}")
    assert load(whole).digest == load(table).digest == CLEAN.digest
    assert read_targets(whole, CLEAN.classes) == CLEAN.examples


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "xlsx"])
def test_a_folder_may_hold_any_format_and_plain_files_win(table, suffix):
    Path("parts").mkdir()
    for split, rows in table.groupby("split"):
        save(rows, f"parts/{split}.{suffix}")
    assert load("parts").digest == CLEAN.digest
    save(table[:2], "parts/train.csv")
    assert len(load("parts").train) == 2


def test_the_plain_layout_has_one_class_for_1_and_1_point_0():
    Path("t").mkdir()
    for split in SPLITS:
        lines = (f"{split}\t{split}\t0\t{label}\n" for label in ("1", "1.0", "2.0", "1.5"))
        Path("t", split).write_text("".join(lines))
    assert load("t").classes == ("1", "1.5", "2")


def test_a_workbook_may_have_a_title_gaps_and_other_sheets(table):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame([["Notes"], ["Text"]]).to_excel(book, sheet_name="About", header=False)
        pd.DataFrame([["Text"]]).to_excel(book, sheet_name="Data", header=False, index=False)
        spaced = table.reindex([*range(5), -1, *range(5, len(table))])
        spaced.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    assert load("book.xlsx").digest == CLEAN.digest
    with pd.ExcelWriter("book.xlsx", mode="a") as book:
        table.to_excel(book, sheet_name="More")
    with pytest.raises(InputError, match="the sheets 'Data' and 'More' each hold a table"):
        load("book.xlsx")


def test_a_workbook_may_have_a_sheet_for_each_split(table):
    with pd.ExcelWriter("book.xlsx") as book:
        for split, rows in table.groupby("split"):
            spaced = rows.drop(columns="split").reindex([-1, *rows.index])
            spaced.to_excel(book, sheet_name=split.title(), index=False)
    assert load("book.xlsx").digest == CLEAN.digest


def test_a_list_that_numpy_wrapped_may_hold_commas():
    cell = "['a' ',' 'b' ',' 'c' ','\n 'd']"
    Path("a.csv").write_text(f'tokens,index\n"{cell}",6\n')
    assert read_targets(Path("a.csv"), ()) == (Example(tuple("a,b,c,d"), 6, ""),)


@pytest.mark.parametrize(
    ("column", "spell", "cause"),
    [
        ("sentence", lambda text: f"[{', '.join(text.split())}]", "no whole list of quoted items"),
        ("sentence", lambda text: [{"text": word} for word in text.split()], "is nested"),
        ("label", lambda label: {label: 1}, "is nested"),
    ],
)
def test_other_structures_are_not_taken_for_text(table, column, spell, cause):
    with pytest.raises(InputError, match=rf"a\.jsonl:1: .*{cause}"):
        load(save(table.assign(**{column: table[column].map(spell)}), "a.jsonl"))


def test_sentences_in_brackets_are_text(table):
    task = load(table.assign(sentence="[CLS] " + table["sentence"] + " [SEP]"))
    assert task.train[0].words == ("[CLS]", "Oh", ",", "null", "!", "[SEP]")


def test_the_hubs_metadata_may_lack_features(table):
    about = {"huggingface": json.dumps({"info": {"features": None}})}
    parquet.write_table(pa.Table.from_pandas(table).replace_schema_metadata(about), "a.parquet")
    assert load("a.parquet").digest == CLEAN.digest


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("{}_log.txt", "epoch 1 loss 0.3\n"),
        ("{}_results.json", '{\n"loss": 1\n}'),
        ("{}.jsonl", '{"loss": 1}'),
        ("{}_metrics.csv", "epoch,loss\n1,0.3\n"),
    ],
)
def test_a_search_gets_past_a_runs_own_files(table, name, text, notices):
    for folder in ("all/task", "all/run"):
        Path(folder).mkdir(parents=True)
    for split, rows in table.groupby("split"):
        save(rows, f"all/task/de_{split}.csv")
        Path("all/run", name.format(split)).write_text(text)
    assert load("all").digest == CLEAN.digest
    assert f"Skipping a task: all/run/{name.format('train')}" in notices.text


def test_a_table_is_read_by_its_name_whatever_is_beside_it(table):
    save(table, "case_test.csv")
    assert load(save(table, "case_train.csv")).digest == CLEAN.digest


@pytest.mark.parametrize("seen", [False, True])
def test_dev_is_drawn_from_train_and_is_as_new_as_test_is(table, seen, notices):
    table = table.replace({"split": {"dev": "train"}})
    if seen:
        table.loc[table["split"] == "test", "sentence"] = "Ah , plum plum"
    Path("parts").mkdir()
    for split, rows in table.groupby("split"):
        save(rows, f"parts/{split}.csv")
    task = load(table)
    assert task.digest == load("parts").digest
    assert sorted(task.train + task.dev) == sorted(CLEAN.train + CLEAN.dev)
    assert (len(task.dev), len(task.test)) == (2, 4)
    unit = "sentence" if seen else "target form"
    assert f"2 of the 16 train examples are drawn for it, and share no {unit}" in notices.text
    if not seen:
        assert task.dev[0].words[2] == task.dev[1].words[3]


def test_a_no_break_space_is_refused_where_it_leaves_the_target_in_doubt(table):
    joined = table.assign(sentence=table["sentence"].str.replace(" ,", "\u00a0,"))
    with pytest.raises(InputError, match=r"row 0: a no-break .* add a column named target"):
        load(joined)
    listed = joined.assign(sentence=joined["sentence"].str.split(" "), index=table["index"] - 1)
    assert load(listed).train[0] == Example(("Oh\u00a0,", "null", "!"), 1, "0")


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        ("0,41", "further from the target"),
        ("1 1 0 0", "a flag for each word"),
        ("True", "not whole"),
    ],
)
def test_what_cannot_be_an_offset_is_refused(table, mask, cause):
    with pytest.raises(InputError, match=f"row 0: the offsets to mask are '{mask}', {cause}"):
        load(table.assign(mask=mask))


def test_a_range_of_offsets_may_reach_past_every_sentence(table):
    assert load(table.assign(mask=[range(-40, 0)] * len(table))).train[0].masked == (0, 1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"sentence": "a"}\n{"sentence": \n', r"a\.jsonl:2: .* not one JSON object"),
        ("a.json", b'[{"sentence": "a"}]', r"a\.json:1: .*lines=True"),
        ("a.jsonl", b"[" * 50_000, "nested too deeply"),
        ("a.jsonl", b'{"sentence": "\xe9"}', r"a\.jsonl:1: this is not UTF-8 text\. Save it as"),
        ("a.jsonl", b'{"text": "a", "index": 0, "label": null}', ":1: the label is missing"),
        ("a.jsonl", b"", "The table has no columns"),
        ("a.parquet", b"a,b\n", "cannot read it as Parquet"),
        ("a.xlsx", b"a,b\n", "cannot read it as an Excel workbook"),
        ("a.xls", b"", r"Save it as \.xlsx"),
        ("a.csv", b"tokens,index,label\n['a'],0,X\n['b'],0,Y\n['c',0,Y", "4: .* is no whole list"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_its_cause(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(name)
