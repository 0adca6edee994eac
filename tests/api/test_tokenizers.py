import math
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import stores, tokenizers, treebanks
from support.tasks import ROWS, toy_task, write_task
from support.treebanks import line, span, write

import morphstore
from morphstore.store.root import Store
from morphstore.tokenization.statistics import stored_statistics

# word     pieces        tokens  rank  morphemes
# ház      ház           4       1     ház
# házak    ház ak        2       2     ház ak
# házakba  ház ak b a    1       3     ház ak ba
# ő        unknown       1       3     not listed
TEXT = "ház házak ház házakba\nő ház házak ház\n"
MORPHEMES = "ház\tház\nházak\tház ak\nházakba\tház ak ba\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tokenizers.save_wordpiece(tmp_path_factory.mktemp("tokenizers") / "wordpiece")


@pytest.fixture
def measure(model):
    return lambda inputs, **flags: morphstore.tokenizers(inputs, **{"model": model} | flags)


def bits(*shares):
    return -sum(share * math.log2(share) for share in shares)


def assert_row(row, **expected):
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_statistics_match_a_worked_case(measure):
    table = measure(
        write("t.txt", TEXT), segmentation=write("m.tsv", MORPHEMES), over="tokens,types"
    )
    tokens, types = table.to_dict("records")
    assert_row(
        tokens,
        over="tokens",
        count=8,
        fertility=(4 * 1 + 2 * 2 + 4 + 1) / 8,
        fertility_sd=statistics.pstdev([1, 1, 1, 1, 2, 2, 4, 1]),
        split=3 / 8,
        unknown=1 / 8,
        first_length=3,
        first_length_sd=0,
        last_length=(4 * 3 + 2 * 2 + 1) / 7,
        last_length_sd=statistics.pstdev([3, 3, 3, 3, 2, 2, 1]),
        first_entropy=bits(7 / 8, 1 / 8),
        last_entropy=1.75,  # of 1/2, 1/4, 1/8 and 1/8
        rank_correlation=statistics.correlation(
            [1, 1, 1, 1, 2, 2, 4, 1], [math.log(rank) for rank in (1, 1, 1, 1, 2, 2, 3, 3)]
        ),
        segmented=7 / 8,
        whole_agreement=6 / 7,
        first_agreement=1,
        last_agreement=6 / 7,
    )
    assert_row(
        types,
        over="types",
        count=4,
        fertility=2,
        split=1 / 2,
        unknown=1 / 4,
        last_length=2,
        first_entropy=bits(3 / 4, 1 / 4),
        last_entropy=2,
        segmented=3 / 4,
        whole_agreement=2 / 3,
        last_agreement=2 / 3,
    )
    assert not stores.DEFAULT.exists()


def test_every_kind_of_tokenizer_agrees_with_the_morphemes(model):
    folders = [
        model,
        tokenizers.save_wordpiece("uncased", uncased=True),
        tokenizers.save_sentencepiece("sentencepiece"),
        tokenizers.save_byte_level("gpt"),
    ]
    table = morphstore.tokenizers(
        write("t.txt", "házak"), model=folders, segmentation=write("m.tsv", MORPHEMES)
    )
    assert table["model"].tolist() == list(map(str, folders))
    columns = ["fertility", "first_length", "last_length", "whole_agreement"]
    assert table[columns].to_numpy().tolist() == [[2, 3, 2, 1]] * 4


def test_length_by_frequency_rank(measure):
    frequent, rare = [*"abcdefghi"] * 2, ["házak", "házakba"]
    table = measure(write("t.txt", " ".join(frequent + rare)), by_rank=True)
    rows = table[["rank_from", "rank_to", "count", "fertility"]].to_numpy().tolist()
    assert rows == [[1, 9, 18, 1], [10, 99, 2, 3]]


def test_a_task_has_words_and_targets(measure, task):
    words, targets = measure(task).to_dict("records")
    examples = toy_task().examples
    lengths = [len(word) for example in examples for word in example.words]  # a piece to a letter
    assert_row(words, words="all", count=len(lengths), fertility=statistics.mean(lengths))
    assert_row(
        targets,
        input="case_noun/Toy",
        language="Toy",
        words="targets",
        count=ROWS,
        fertility=statistics.mean(len(e.form) for e in examples),
        last_entropy=0,
    )


def test_a_tagged_sentence_counts_once(measure):
    for split in ("train", "dev", "test"):
        write(f"pos/{split}.tsv", "a\tDET\nházak\tNOUN\nb\t_\n\nház\tNOUN\n")
    assert measure("pos")[["count", "fertility"]].to_numpy().tolist() == [[12, 5 / 4], [9, 4 / 3]]


def test_a_treebank_gives_surface_words_and_its_targets_are_chosen(measure):
    sentence = (
        span("1-2", "ab")
        + line(1, "x")
        + line(2, "y")
        + line(3, "házak", "NOUN", "Case=Nom")
        + line(4, "ház", "NOUN")
        + line(5, "abc", "ADJ", "Case=Nom")
    )
    write("UD_Hungarian-Toy/hu_toy-ud-test.conllu", f"{sentence}\n{line(1, '_')}")
    treebanks.write_treebank()

    def counts(**flags):
        table = measure(".", language="hungarian", **flags)
        assert set(table["input"]) == {"UD_Hungarian-Toy"}
        return table[["count", "fertility"]].to_numpy().tolist()

    assert counts() == [[4, 2]]
    assert counts(pos="noun") == [[4, 2], [2, 1.5]]
    assert counts(feature="Case") == [[4, 2], [2, 2.5]]
    assert counts(pos="NOUN", feature="Case") == [[4, 2], [1, 2]]
    assert measure(f"Klingon={write('k.conllu', sentence)}")["language"].tolist() == ["Klingon"]


def test_a_treebanks_language_may_be_typed_as_a_tasks_is(measure):
    treebanks.write_treebank()
    treebanks.write_treebank("UD_French-Toy", "fr_toy-ud")
    assert measure(".", language="de")["input"].tolist() == ["UD_German-Toy"]


def test_overall_rows_pool_the_words(measure):
    table = measure([write("a.txt", "a a b"), write("b.txt", "b házak")], over=["tokens", "types"])
    tokens, types = table[table["kind"] == "overall"].to_dict("records")
    assert_row(tokens, count=5, fertility=6 / 5, first_entropy=bits(2 / 5, 2 / 5, 1 / 5))
    assert_row(types, count=3, fertility=4 / 3)


def test_nfc_merges_words(measure):
    write("t.txt", "ház ha\u0301z")
    assert_row(measure("t.txt", over="types", nfc=False).iloc[0], count=2, unknown=0.5)
    assert_row(measure("t.txt", over="types").iloc[0], count=1, unknown=0)


def test_a_study_file_gives_the_tasks_models_and_store(task, model):
    write_task(task.parent / "Other", seed=1)
    keys = f"model = ['tiny={model}', 'majority']\nlanguage = 'Toy'\nstore = 's.zarr'\nseeds = 3"
    table = morphstore.tokenizers(write("s.toml", f"tasks = 'case_noun'\nout = 'r.csv'\n{keys}"))
    assert table[["input", "model"]].to_numpy().tolist() == [["case_noun/Toy", "tiny"]] * 2
    assert morphstore.store_verify("s.zarr")["kind"].tolist() == ["name", "statistics"]
    assert not Path("r.csv").exists()


def test_no_weights_are_loaded(task, bert):
    (Path(shutil.copytree(bert, "m")) / "model.safetensors").write_text("not weights")
    broken, whole = (morphstore.tokenizers(task, model=f"m={folder}") for folder in ("m", bert))
    pd.testing.assert_frame_equal(broken, whole)


def stored(model):
    store = Store(stores.DEFAULT)
    tokenizer = store.catalog.name(str(model))["content"]
    return stored_statistics(store, toy_task().digest, tokenizer)


def test_the_stored_table_reads_back_by_an_encoders_identity(task, bert):
    from support.encoding import resolve_model

    from morphstore.encoders.names import parse_name

    table = morphstore.tokenizers(task, model=bert, over="tokens,types")
    store = Store(stores.DEFAULT)
    identity = resolve_model(
        parse_name(str(bert)), "float32", "cpu", store.catalog
    ).encoder.identity
    kept = stored_statistics(store, toy_task().digest, identity["tokenizer"])
    columns = table.loc[:, "words":].columns
    whole = kept.loc[kept["rank_from"].isna(), columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(whole, table[columns])
    assert kept["rank_from"].max() == 1  # seven frequent words, and then all the targets tie
    assert stored_statistics(store, toy_task(1).digest, identity["tokenizer"]) is None


def test_reading_back_needs_no_tokenizer(measure, task, model):
    measure(task)
    tokenizer = Store(stores.DEFAULT).catalog.name(str(model))["content"]
    code = f"""
import pathlib, sys
from morphstore.store.root import Store
from morphstore.tokenization.statistics import stored_statistics
store = Store(pathlib.Path({str(stores.DEFAULT)!r}))
assert len(stored_statistics(store, {toy_task().digest!r}, {tokenizer!r}))
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_rerun_adds_nothing_and_a_segmentation_adds_one_part(measure, task, model):
    measure(task, dry_run=True)
    assert not stores.DEFAULT.exists()
    measure(task)
    before = stores.snapshot()
    measure(shutil.copytree(task, "moved"), over="types", by_rank=True)
    assert stores.snapshot() == before
    assert stored(model)["whole_agreement"].isna().all()

    for text, agreement in (("to\tt o", 1), ("to\tt+o", 1), ("to\tto", 0)):
        measure(task, segmentation=write("m.tsv", text))
        measure(task)
        assert stored(model)["whole_agreement"][0] == agreement
    assert len(list(stores.DEFAULT.glob("statistics/*/*/*.parquet"))) == 3


@pytest.mark.parametrize("suffix", ["json", "parquet"])
def test_damage_is_found_and_repaired(measure, task, model, suffix):
    measure(task)
    before = stored(model)
    stores.flip(*stores.DEFAULT.glob(f"statistics/*/*/*.{suffix}"))
    with pytest.raises(morphstore.DamageError):
        stored(model)
    checks = morphstore.store_verify(repair=True)
    assert checks.loc[checks["status"] == "set aside", "kind"].tolist() == ["statistics"]
    measure(task)
    pd.testing.assert_frame_equal(stored(model), before)


def test_a_segmentation_of_other_words_gets_a_notice(measure, notices):
    table = measure(write("t.txt", "a"), segmentation=write("m.tsv", MORPHEMES))
    assert table["whole_agreement"].isna().all()
    assert "m.tsv has none of the words" in notices.text


@pytest.mark.real
def test_mberts_pieces_of_the_hungarian_papers_example():
    """The paper gives sz-ál-lí-tó-já-rm-ű-vek-kel."""
    segmentation = write("m.tsv", "szállítójárművekkel\tszállító jármű vek kel")
    table = morphstore.tokenizers(write("t.txt", "szállítójárművekkel"), segmentation=segmentation)
    assert_row(table.iloc[0], fertility=9, first_length=2, first_agreement=0, last_agreement=1)
