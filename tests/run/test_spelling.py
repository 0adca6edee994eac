import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import models
from support.encoding import encoder_of

import morphstore
from morphstore.encoders.vocabulary import file_knows
from morphstore.study.grid import load_pairs
from morphstore.study.loading import load_study
from morphstore.study.models import model_of
from morphstore.tokenization import spelling
from morphstore.tokenization.spelling import unspelt

# The tiny BERT has no piece for ő or ß, and none at all for a zero-width space.
TRAIN = ["haus", "tőr", "maus", "laus"]
TEST = ["kőr", "maß", "raus", "\u200b", "saus"]


def write(name, train=TRAIN, test=TEST):
    splits = {"train": train, "dev": ["dach", "fach"], "test": test}
    rows = [
        {"sentence": f"a {word} ß", "index": 1, "label": "xy"[n % 2], "split": split}
        for split, words in splits.items()
        for n, word in enumerate(words)
    ]
    pd.DataFrame(rows).to_csv(name, index=False)
    return name


def counted(study, **flags):
    settings = load_study(study, flags)
    store = settings.open_store()
    (pair,) = load_pairs(settings, store, offline=True)
    return unspelt(store, pair.task, model_of(pair.learner))


@pytest.mark.parametrize("extract", ["keep", "stream"])
def test_the_count_outlives_the_run_and_travels_with_an_export(quick, extract):
    morphstore.sweep(write("a.csv"), extract=extract, **quick)
    morphstore.store_export("a.csv", out="a.zip", **quick)
    morphstore.store_import("a.zip", store="other")
    assert counted("a.csv", **quick) == counted("a.csv", store="other", **quick) == 3


def test_a_task_that_reads_another_tasks_rows_is_counted_with_no_model(quick, bert):
    quick["model"] = shutil.copytree(bert, "copy")
    morphstore.extract(write("a.csv"), **quick)
    shutil.rmtree("copy")
    morphstore.extract(write("b.csv", TEST, TRAIN), **quick)
    assert counted("b.csv", **quick) == 1


def test_a_warm_sweep_counts_what_the_store_had_not(quick, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(spelling, "record", lambda *_: None)
        morphstore.sweep(write("a.csv"), **quick)
    assert counted("a.csv", **quick) is None
    monkeypatch.delattr("morphstore.encoders.forward.Encoder")
    assert set(morphstore.sweep("a.csv", **quick)["unspelt"]) == {3}


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm_roberta", "t5"])
def test_the_tokenizers_file_knows_what_the_tokenizer_does(kind):
    encoder = encoder_of(getattr(models, f"save_{kind}")(Path("m")))
    words = [*TRAIN, *TEST, "Haus", "語", "[MASK]"]
    assert file_knows(encoder._model.source)(words) == encoder.aligner.knows(words)


def test_fine_tuning_is_counted_and_a_baseline_is_not(quick, bert):
    for model, count in ((f"finetune:{bert}", 3), ("majority", None)):
        morphstore.sweep(write("a.csv"), **quick | {"model": model, "seeds": 1, "max_epochs": 1})
        assert counted("a.csv", model=model) == count
