import os
import shutil
from pathlib import Path

import pytest
from support import models, stores
from support.encoding import resolve_model

from morphstore import ModelError
from morphstore.encoders import precision
from morphstore.encoders.names import parse_name, split_label


def fingerprint(name, precision="float32"):
    catalog = stores.new_store().catalog
    model = resolve_model(parse_name(str(name)), precision, "cpu", catalog)
    model.register(catalog)
    return model.encoder.fingerprint


def test_a_folder_is_known_by_its_contents(bert):
    copy = Path(shutil.copytree(bert, "copy"))
    for name in ("README.md", "notes.txt", "eval_results.json", "slurm.out", "training_args.bin"):
        (copy / name).write_text("not the model")
    assert fingerprint(copy) == fingerprint(bert) != fingerprint(bert, "bfloat16")
    assert fingerprint(models.save_bert(Path("tuned"), seed=1)) != fingerprint(bert)


@pytest.mark.parametrize(
    "name",
    [
        "config.json",
        "tokenizer.json",
        "tokenizer_config.json",
        "special_tokens_map.json",
        "added_tokens.json",
        "vocab.txt",
        "merges.txt",
        "bpe.codes",
        "sentencepiece.bpe.model",
        "pytorch_model-00001-of-00002.bin",
        "model.safetensors.index.json",
    ],
)
def test_each_file_that_loading_reads_is_part_of_the_model(bert, name):
    with (Path(shutil.copytree(bert, "copy")) / name).open("a") as file:
        file.write("{}" if name.endswith("json") and not file.tell() else " ")
    assert fingerprint("copy") != fingerprint(bert)


def test_new_weights_of_the_same_size_and_time_are_noticed(bert):
    weights = Path(shutil.copytree(bert, "m")) / "model.safetensors"
    before, stat = fingerprint("m"), weights.stat()
    stores.flip(weights, -1)
    os.utime(weights, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert fingerprint("m") != before


def test_auto_precision_takes_what_the_store_has_and_otherwise_the_fastest(bert, monkeypatch):
    monkeypatch.setattr(precision, "fastest_precision", lambda device: "bfloat16")
    assert fingerprint(bert, "float32") == fingerprint(bert, "auto")
    other = models.save_bert(Path("other"), seed=1)
    assert fingerprint(other, "auto") == fingerprint(other, "bfloat16")


@pytest.mark.parametrize("name", ["./typo", "/no/such/folder", "a b"])
def test_what_cannot_be_a_model_is_refused_without_the_hub(name):
    with pytest.raises(ModelError, match="neither a folder nor a hub name"):
        fingerprint(name)


def test_labels():
    assert split_label("mine=runs/lr=0.1") == ("mine", "runs/lr=0.1")
    assert split_label("runs/lr=0.1") == ("runs/lr=0.1", "runs/lr=0.1")
