import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import models, stores
from support.encoding import aligned, encoder_of

import morphstore
from morphstore.encoders.requests import Request
from morphstore.encoders.resolution import stored_model
from morphstore.encoders.vocabulary import file_pieces
from morphstore.query.query import Query, Scope
from morphstore.study.loading import load_study
from morphstore.tokenization import pieces
from morphstore.tokenization.pieces import target_pieces, unspelt

# The tiny BERT has no piece for ő or ß, and none at all for a zero-width space.
TRAIN = ["haus", "tőr", "maus", "laus"]
TEST = ["kőr", "maß", "raus", "\u200b", "saus"]
PIECES = [4, 1, 4, 4, 4, 4, 1, 1, 4, 1, 4]  # it spells any other word letter by letter


def write(name, train=TRAIN, test=TEST):
    splits = {"train": train, "dev": ["dach", "fach"], "test": test}
    rows = [
        {"sentence": f"a {word} ß", "index": 1, "label": "xy"[n % 2], "split": split}
        for split, words in splits.items()
        for n, word in enumerate(words)
    ]
    pd.DataFrame(rows).to_csv(name, index=False)
    return name


def opened(study, **flags):
    settings = load_study(study, flags)
    store = settings.open_store()
    (grid,) = Query.of(settings, Scope.DEFAULTS).grids
    return store, grid.task, grid.learner.origin


def counted(study, **flags):
    return unspelt(*opened(study, **flags))


@pytest.mark.parametrize("extract", ["keep", "stream"])
def test_the_count_outlives_the_run_and_travels_with_an_export(quick, extract):
    morphstore.sweep(write("a.csv"), extract=extract, **quick)
    morphstore.store_export("a.csv", out="a.zip", **quick)
    morphstore.store_import("a.zip", store="other")
    assert counted("a.csv", **quick) == counted("a.csv", store="other", **quick) == 3
    assert target_pieces(*opened("a.csv", store="other", **quick)).tolist() == PIECES


def test_a_task_that_reads_another_tasks_rows_is_counted_with_no_model(quick, bert):
    quick["model"] = shutil.copytree(bert, "copy")
    morphstore.extract(write("a.csv"), **quick)
    shutil.rmtree("copy")
    morphstore.extract(write("b.csv", TEST, TRAIN), **quick)
    assert counted("b.csv", **quick) == 1


def test_a_warm_sweep_counts_what_the_store_had_not(quick, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pieces, "record", lambda *_: None)
        morphstore.sweep(write("a.csv"), **quick)
    assert counted("a.csv", **quick) is None
    monkeypatch.delattr("morphstore.encoders.forward.Encoder")
    assert set(morphstore.sweep("a.csv", **quick)["unspelt"]) == {3}


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm_roberta", "t5", "gpt2"])
def test_the_tokenizers_file_cuts_as_the_tokenizer_does(kind):
    encoder = encoder_of(getattr(models, f"save_{kind}")(Path("m")))
    words = [*TRAIN, *TEST, "Haus", "語", "[MASK]", "<mask>", "</s>", "to"]
    assert file_pieces(encoder._model.source).cuts(words) == encoder.aligner.pieces.cuts(words)


@pytest.mark.parametrize("kind", ["roberta", "byt5"])
def test_a_target_has_the_pieces_that_pooling_averages(quick, kind):
    quick["model"] = getattr(models, f"save_{kind}")(Path("m"))
    morphstore.extract(write("a.csv"), **quick)
    store, task, model = opened("a.csv", **quick)
    aligner = encoder_of("m").aligner
    pooled = [aligned(aligner, Request(e.words, e.anchor, "mean")).length for e in task.examples]
    assert target_pieces(store, task, model).tolist() == pooled


def test_a_record_alone_gives_the_pieces_from_the_store_or_else_from_the_files(quick, bert):
    quick["model"] = shutil.copytree(bert, "copy")
    morphstore.extract(write("a.csv"), **quick)
    store, task, model = opened("a.csv", **quick)
    model = stored_model(model.encoder.fingerprint, store.catalog)
    assert target_pieces(store, task, model).tolist() == PIECES

    shutil.rmtree(stores.DEFAULT / "statistics")  # as version 0.1.0 leaves a store
    before = stores.snapshot()
    script = f"""
import sys
from morphstore.encoders.resolution import stored_model
from morphstore.study.loading import load_study
from morphstore.study.selection import load_tasks
from morphstore.tokenization.pieces import target_pieces
study = load_study("a.csv", {{}})
store, (task,) = study.open_store(), load_tasks(study)
model = stored_model("{model.encoder.fingerprint}", store.catalog)
print(target_pieces(store, task, model).tolist(), {{"torch", "transformers"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{PIECES} set()\n"
    assert stores.snapshot() == before

    models.save_roberta(Path("copy"))  # another tokenizer must not speak for it
    assert target_pieces(store, task, model) is None


def test_fine_tuning_is_counted_and_a_baseline_is_not(quick, bert):
    for model, count in ((f"finetune:{bert}", 3), ("majority", None)):
        morphstore.sweep(write("a.csv"), **quick | {"model": model, "seeds": 1, "max_epochs": 1})
        assert counted("a.csv", model=model) == count
    assert target_pieces(*opened("a.csv", model="majority")) is None
