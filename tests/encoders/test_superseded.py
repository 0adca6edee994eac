"""Stores from before models were examined: right rows still serve, and wrong ones do not."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from support import models, stores, tasks, zoo
from support.suite import FULL

import morphstore
from morphstore import ModelError, MorphstoreError, hashing
from morphstore.encoders import resolution
from morphstore.encoders.traits import Traits
from morphstore.store.root import Store


@contextmanager
def unexamined():
    """Read models as transformers offers them, and record no traits."""
    examined = resolution._examined

    def plainly(source, *rest):
        t = examined(source, *rest)[1]
        has_mask = re.search(
            r'mask_token": "', Path(source.name, "tokenizer_config.json").read_text()
        )
        return source, Traits(
            t.layers, t.dim, t.causal, t.uneven, bool(has_mask), basis="as exported"
        )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resolution, "_examined", plainly)
        patch.setattr(resolution, "_check_layers", lambda *_: None)
        yield


def with_adapter(folder):
    models.save_adapter(models.save_bert(folder), folder)
    return folder


def mamba(folder):
    models.configure(zoo.save(zoo.build("mamba"), folder), "tokenizer_config.json", mask_token=None)
    return folder


WRONG = {
    "lora": with_adapter,
    "mamba": mamba,
    "nllb": models.save_nllb,
    "byt5": models.save_byt5,
    "gemma": lambda folder: zoo.save(zoo.build("gemma"), folder),
    "random-t5": lambda folder: f"random:{models.save_t5(folder)}",
    "albert": lambda folder: f"random-layers:{zoo.save(zoo.build('albert'), folder)}",
}


@pytest.fixture
def task():
    return tasks.write_task(Path("case_noun/German"))


def test_a_model_that_needs_no_correction_keeps_its_fingerprint(bert, task, quick):
    morphstore.extract(task, **quick | {"model": f"random:{bert}"})
    catalog = Store(stores.DEFAULT).catalog
    content = catalog.name(str(bert))["content"]
    identity = {"weights": content, "tokenizer": content, "mask_token": None, "alignment": 1}
    identity |= {"randomisation": {"kind": "random", "seed": 0, "version": 1}}
    assert catalog.encoder(
        hashing.digest(identity | {"precision": "float32", "storage": "float16"})
    )


def test_the_commonest_models_serve_with_no_torch(bert, roberta, task, quick):
    folders = [bert, roberta, models.save_xlm_roberta(Path("xlmr")), models.save_t5(Path("t5"))]
    flags = quick | {"model": [*map(str, folders), f"random:{bert}", f"random-layers:{roberta}"]}
    with unexamined():
        morphstore.sweep(task, **flags)
    shutil.rmtree("xlmr")
    script = f"""import sys, morphstore
assert morphstore.compare({str(task)!r}, against="majority", **{flags})["model"].nunique() == 6
assert not morphstore.sweep({str(task)!r}, dry_run=True, **{flags})["probes_to_train"].any()
assert not {{"torch", "transformers"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
    before = stores.snapshot(stores.DEFAULT)
    morphstore.sweep(task, **flags)
    assert stores.snapshot(stores.DEFAULT) == before


@pytest.mark.parametrize("case", WRONG if FULL else ["lora", "mamba"])
def test_wrong_rows_do_not_serve_and_their_results_still_open(case, task, quick, notices):
    flags = quick | {"model": f"m={WRONG[case](Path('m'))}", "bos": False}
    with unexamined():
        morphstore.predict(task, export="probe", **flags)
        answers = morphstore.predict("probe", input=task / "test.tsv")
        before = morphstore.sweep(task, **flags)
    with pytest.raises(MorphstoreError):
        morphstore.compare(task, **flags)
    (stored,) = set(re.findall(r"--model (stored:\w+)", notices.text))
    assert set(morphstore.results()["model"]) == {"m (misread)"}
    with pytest.raises(MorphstoreError, match="no such results"):
        morphstore.tables()
    plan = morphstore.sweep(task, **flags, dry_run=True)
    assert (plan["rows_to_encode"][0], plan["probes_to_train"][0]) == (tasks.ROWS, 2)
    assert morphstore.sweep(task, **flags | {"model": f"m={stored}"}).equals(before)
    with pytest.raises(ModelError, match="can encode nothing"):
        morphstore.sweep(task, **flags | {"model": stored}, perturb="targ")
    assert morphstore.predict("probe", input=task / "test.tsv").equals(answers)


@pytest.mark.parametrize("pickled", [False, True])
def test_rows_of_a_model_whose_last_layer_was_dropped_do_not_serve(pickled, task, quick, notices):
    models.configure(models.save_bert(Path("m")), num_hidden_layers=1)
    if pickled:
        torch.save(load_file("m/model.safetensors"), "m/pytorch_model.bin")
        Path("m/model.safetensors").unlink()
    flags = quick | {"model": "m"}
    with unexamined():
        morphstore.predict(task, export="probe", **flags)
        before = morphstore.sweep(task, **flags)
    with pytest.raises(ModelError, match="weights with no place"):
        morphstore.sweep(task, **flags)
    with pytest.raises(MorphstoreError):
        morphstore.compare(task, **flags)
    (stored,) = set(re.findall(r"--model (stored:\w+)", notices.text))
    assert morphstore.sweep(task, **flags | {"model": f"m={stored}"}).equals(before)
    assert len(morphstore.predict("probe", input=["by bus"])) == 2


@pytest.mark.parametrize("gone", [False, True])
def test_rows_with_no_first_token_serve_only_when_asked_for(gone, task, quick):
    flags = quick | {"model": models.save_gpt2(Path("gpt2"))}
    with unexamined():
        before = morphstore.sweep(task, **flags)
    if gone:
        shutil.rmtree("gpt2")
    with pytest.raises(MorphstoreError, match="--no-bos reads"):
        morphstore.compare(task, **flags)
    assert set(morphstore.compare(task, **flags, bos=False)["model"]) == {"gpt2"}
    assert morphstore.sweep(task, **flags, bos=False).equals(before)


@pytest.mark.parametrize("bos", [False, True])
def test_an_exported_probe_keeps_its_first_token(bos, task, quick):
    flags = quick | {"model": models.save_gpt2(Path("gpt2")), "bos": bos}
    morphstore.predict(task, export="probe", **flags)
    record = json.loads(Path("probe/probe.json").read_text())
    assert record["encoder"]["bos"] is bos
    if not bos:  # as in a file from before there was a choice
        del record["encoder"]["bos"], record["checksum"]
        record["checksum"] = hashing.digest(record)
        Path("probe/probe.json").write_text(json.dumps(record))
    answers = morphstore.predict("probe", input=task / "test.tsv")
    wanted = morphstore.predict(task, input=task / "test.tsv", **flags)
    assert list(answers["probability"]) == pytest.approx(list(wanted["probability"]), abs=1e-4)
