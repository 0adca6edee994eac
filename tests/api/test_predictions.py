import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from support import models, stores, tasks

import morphstore
from morphstore import InputError, ModelError, StoreError, _core, predict
from morphstore.encoders import identity, sources
from morphstore.learners import majority
from morphstore.store.root import Store
from morphstore.tasks.read.tagging import write_tagging
from morphstore.tasks.read.tsv import write_examples

TEST = tasks.toy_task().test
STORE = Path("morphstore.zarr")


@pytest.fixture
def flags(quick):
    """A probe that gives both answers, and not always the right one."""
    return quick | {"lr": 0.02, "max_epochs": 8}


def described(folder="probe"):
    return json.loads(Path(folder, "probe.json").read_text("utf-8"))


def in_ledger(folder="probe"):
    about = described(folder)
    result = Store(STORE).ledger.results(about["task"]["digest"])[about["ledger"]["key"]]
    return [about["classes"][number] for number in result.predictions]


def reproduces(task, flags):
    """With neither the store nor the task."""
    summary = predict(task, export="probe", **flags)
    wanted = in_ledger()
    assert len(set(wanted)) > 1
    assert summary["differing_predictions"].tolist() == [0]
    shutil.move(task / "test.tsv", "new.tsv")
    shutil.rmtree(task)
    shutil.rmtree(STORE)
    table = predict("probe", input="new.tsv")
    assert table["prediction"].tolist() == wanted
    assert (table["prediction"] == table["label"]).mean() == summary["test_accuracy"][0]
    assert not STORE.exists()


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"head": "mlp50x50", "layers": "concat", "pooling": "first"},
        {"head": "linear", "layers": 1, "pooling": "mean", "seed": 12},
        {"head": "linear50", "perturb": "shuffle", "backend": "torch"},
        {"head": "mlp100", "perturb": "r1", "train_size": 40, "extract": "stream"},
        {"pooling": "best", "precision": "bfloat16"},
    ],
    ids=str,
)
def test_an_exported_probe_gives_the_ledgers_predictions(task, flags, setting):
    reproduces(task, flags | setting)


@pytest.mark.parametrize("kind", ["random:3", "random-layers"])
def test_random_models(task, flags, bert, kind):
    reproduces(task, flags | {"model": f"{kind}:{bert}"})


def test_fasttext(task, flags):
    pytest.importorskip("gensim")
    words = [example.form for example in tasks.toy_task().examples]
    values = np.random.default_rng(0).normal(size=(len(words), 2))
    lines = [f"{word} {x} {y}\n" for word, (x, y) in zip(words, values, strict=True)]
    Path("toy.vec").write_text(f"{len(words)} 2\n" + "".join(lines))
    reproduces(task, flags | {"model": "fasttext:toy.vec"})
    Path("toy.vec").rename("moved.vec")
    assert len(predict("probe", input="new.tsv", model="moved.vec")) == len(TEST)


def test_an_emulated_gpu(task, flags, gpu):
    reproduces(task, flags | {"max_epochs": 3})
    assert described()["training"]["backend"] == "cuda"


def test_masks_in_the_task(task, flags, notices):
    for split, examples in tasks.toy_splits().items():
        write_examples(task / f"{split}.tsv", [e._replace(masked=(e.anchor,)) for e in examples])
    reproduces(task, flags)
    predict("probe", input=["by bus"])
    assert "mask words, and these mask none" in notices.text


def test_tagging(flags):
    (folder := Path("tags")).mkdir()
    for split, examples in tasks.toy_splits().items():
        tagged = [[(w, "N" if w[-1] == "s" else "X") for w in e.words] for e in examples]
        write_tagging(folder / f"{split}.tsv", tagged)
    reproduces(folder, flags)
    table = predict("probe", input=[" ".join(example.words) for example in TEST])
    assert table["prediction"].tolist() == predict("probe", input="new.tsv")["prediction"].tolist()


@pytest.mark.parametrize("nfc", [False, True])
def test_nfc_applies_to_new_sentences(task, flags, roberta, nfc):
    predict(task, export="probe", **flags | {"model": roberta, "nfc": nfc})
    words = ["caf\u00e9", "cafe\u0301"]
    table = predict("probe", input=words)
    assert table["target"].tolist() == words
    assert (table["probability"].nunique() == 1) == nfc


@pytest.mark.parametrize("protocol", ["paper", "auto"])
def test_the_files_suffice_without_morphstore(task, flags, bert, protocol):
    import torch
    import transformers

    predict(task, export="probe", backend="torch", protocol=protocol, **flags)
    about, weights = described(), load_file("probe/probe.safetensors")
    assert {name: tensor.shape for name, tensor in weights.items()} == {
        "mix": (3,),
        "linear1.weight": (50, 16),
        "linear1.bias": (50,),
        "linear2.weight": (2, 50),
        "linear2.bias": (2,),
    } | ({"centre": (3, 16), "factor": (3, 16)} if protocol == "auto" else {})
    assert about["format"] == (3 if protocol == "auto" else 1)
    assert (about["layers"], about["pooling"], about["relu"]) == ([0, 1, 2], "last", True)
    name = about["encoder"]["name"]
    ids = transformers.AutoTokenizer.from_pretrained(name)("go by n7s", return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(name)(**ids, output_hidden_states=True)
    row = torch.stack(states.hidden_states)[:, 0, -2].detach().half().numpy()
    if protocol == "auto":
        row = np.float16(((row - weights["centre"]) * weights["factor"]).clip(-10, 10))
    hidden = weights["linear1.weight"] @ (weights["mix"] @ row) + weights["linear1.bias"]
    odds = np.exp(weights["linear2.weight"] @ hidden.clip(0) + weights["linear2.bias"])
    last = predict("probe", input=["go by n7s"]).iloc[-1]
    assert last["prediction"] == about["classes"][odds.argmax()]
    assert last["probability"] == pytest.approx(odds.max() / odds.sum(), abs=1e-4)


def test_a_study_applies_its_probe_with_stored_rows_and_stores_no_new_ones(task, flags, encoded):
    predict(task, export="probe", **flags)
    before, new = stores.snapshot(), pd.DataFrame({"sentence": ["by bus"], "target": ["bus"]})
    encoded.clear()
    assert predict(task, input=task / "test.tsv", **flags)["prediction"].tolist() == in_ledger()
    assert not encoded
    table = predict(task, input=new, **flags)
    assert table.columns.tolist() == ["sentence", "target", "index", "prediction", "probability"]
    assert table.equals(predict("probe", input=new))
    assert stores.snapshot() == before


def test_the_ledgers_build_is_used(task, flags, monkeypatch):
    monkeypatch.setenv("MORPHSTORE_KERNEL", "portable")
    predict(task, **flags)
    monkeypatch.delenv("MORPHSTORE_KERNEL")
    predict(task, export="probe", **flags)
    assert described()["training"]["build"] == "portable"


def test_a_difference_from_the_ledger_is_counted_and_explained(task, flags, monkeypatch, notices):
    from morphstore.learners import probe

    def elsewhere(*arguments, result_of=probe.result_of):
        result = result_of(*arguments)
        flipped = result.predictions ^ (np.arange(len(TEST)) < 3)
        return replace(result, predictions=flipped, backend="cuda", build="sm_90")

    with monkeypatch.context() as patch:
        patch.setattr(probe, "result_of", elsewhere)
        predict(task, **flags)
    assert predict(task, export="probe", **flags)["differing_predictions"][0] == 3
    assert "differs from the sweep's in 3 of 40" in notices.text
    assert "trained on cuda (sm_90), which cannot run here" in notices.text
    assert described()["training"]["build"] in _core.builds()


def test_errors_are_the_ledgers_and_need_no_model(task, flags, encoded):
    swept = morphstore.sweep(task, **flags)
    predict(task, export="probe", seed=1, **flags)
    shutil.rmtree(STORE / "features")
    encoded.clear()
    errors = predict(task, seed=1, **flags)
    assert not encoded
    wanted = [
        [number, " ".join(e.words), e.form, e.anchor, e.label, answer]
        for number, (e, answer) in enumerate(zip(TEST, in_ledger(), strict=True))
        if answer != e.label
    ]
    assert errors.loc[:, "example":].to_numpy().tolist() == wanted
    assert len(errors) == round((1 - swept["test_accuracy"][1]) * len(TEST)) > 0
    with pytest.raises(StoreError, match="--extract is never"):
        predict(task, export="other", extract="never", **flags)


def test_only_the_seed_is_trained_and_a_sweep_reuses_it(task, flags):
    assert predict(task, dry_run=True, export="probe", **flags)["probes_to_train"].sum() == 1
    assert not STORE.exists()
    assert not Path("probe").exists()
    predict(task, shapley="sides", **flags)
    assert morphstore.sweep(task, dry_run=True, **flags)["probes_to_train"].sum() == 1


def test_errors_of_several_results_and_of_a_baseline(task, flags):
    errors = predict(task, **flags | {"model": [flags["model"], "majority"], "lr": "0.01,0.02"})
    assert set(errors.loc[errors["model"] == "tiny", "lr"]) == {0.01, 0.02}
    baseline = errors[errors["model"] == "majority"]
    assert baseline["example"].tolist() == list(range(1, 40, 2))
    assert set(zip(baseline["label"], baseline["prediction"], strict=True)) == {("Ins", "Dat")}


@pytest.mark.parametrize(("answers", "count"), [([-1, -1], 40), ([0, 1], 0)])
def test_no_answer_and_no_error(task, monkeypatch, answers, count):
    answers = np.array(answers * 20, np.int32)
    result = replace(majority.majority_result(tasks.toy_task(), 60), predictions=answers)
    monkeypatch.setattr(majority, "majority_result", lambda *_: result)
    errors = predict(task, model="majority")
    assert (len(errors), errors["prediction"].count()) == (count, 0)


def test_several_probes_are_refused_with_the_flags_to_narrow(task, flags):
    tasks.write_task(task.with_name("Other"), seed=1)
    wide = flags | {"layers": "each", "perturb": "none,targ"}
    with pytest.raises(InputError, match="12 probes") as refusal:
        predict(task.parent, export="probe", **wide)
    assert str(refusal.value).splitlines()[2:] == [
        "  --language: Other, Toy",
        "  --perturb: none, targ",
        "  --layers: 0, 1, 2",
    ]
    assert not STORE.exists()


def test_a_stored_id_is_no_model_to_export(task):
    with pytest.raises(InputError, match="only reads stored results"):
        predict(task, model="stored:0123abcd", export="probe")


@pytest.mark.parametrize("model", ["majority", "chlstm", "stanza", "finetune:absent"])
def test_learners_with_no_probe_on_rows(task, model):
    with pytest.raises(InputError, match="trains no probe on rows"):
        predict(task, export="probe", model=model)


def test_export_overwrites_nothing(task, flags, notices):
    Path("probe").mkdir()
    predict(task, export="probe", **flags)
    files = {path: path.read_bytes() for path in Path("probe").iterdir()}
    predict(task, export="probe", **flags)
    assert "already holds this probe" in notices.text
    for place, cause in [
        ("probe", "holds another probe"),
        (task, "holds other files"),
        ("probe/probe.json", "is a file"),
        ("probe/probe.json/below", "cannot write"),
    ]:
        with pytest.raises(InputError, match=cause):
            predict(task, export=place, seed=1, **flags)
    assert {path: path.read_bytes() for path in Path("probe").iterdir()} == files
    assert not list(Path().glob(".*"))


def test_the_model_may_move_but_not_change(task, flags, bert, monkeypatch):
    shutil.copytree(bert, "here")
    predict(task, export="probe", **flags | {"model": "here"})
    before = predict("probe", input=["by bus"])
    Path("here").rename("there")
    with pytest.raises(ModelError, match=r"is gone.*--model"):
        predict("probe", input=["by bus"])
    assert predict("probe", input=["by bus"], model="there").equals(before)
    models.save_bert(Path("here"), seed=1)
    for model in (None, "here", "random:there", "majority"):
        with pytest.raises(ModelError, match="not the model that the probe was trained on"):
            predict("probe", input=["by bus"], model=model)
    monkeypatch.setattr(identity, "ALIGNMENT_VERSION", 0)
    with pytest.raises(ModelError, match="by other rules"):
        predict("probe", input=["by bus"], model="there")


def test_a_hub_model_keeps_to_its_commit(task, flags, bert, monkeypatch):
    loaded = set()

    def location(source):
        loaded.add((source.name.partition("@")[0], source.content))
        return str(bert), None

    monkeypatch.setattr(sources.Source, "location", property(location))
    monkeypatch.setattr("morphstore.hub.current_commit", lambda *_, **__: "a" * 40)
    monkeypatch.setattr("morphstore.hub.default_cache", lambda: Path("hub"))
    predict(task, export="probe", **flags | {"model": "lab/tiny"})
    monkeypatch.setattr("morphstore.hub.current_commit", lambda *_, **__: "b" * 40)
    assert predict("probe", input=task / "test.tsv")["prediction"].tolist() == in_ledger()
    assert loaded == {("lab/tiny", "a" * 40)}
    with pytest.raises(ModelError, match="commit aaaa"):
        predict("probe", input=["by bus"], model="lab/tiny@main")


def test_damaged_and_newer_files(task, flags):
    predict(task, export="whole", **flags)
    for name, change, message in [
        ("probe.json", lambda data: data[:-9], "not the JSON of an exported probe"),
        ("probe.json", lambda data: b"[]", "not the JSON of an exported probe"),
        ("probe.json", lambda data: data.replace(b'"last"', b'"first"'), "fails its checksum"),
        ("probe.json", lambda data: data.replace(b'"format": 3', b'"format": 99'), "Upgrade"),
        ("probe.json", None, "cannot read it"),
        ("probe.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "is damaged"),
        ("probe.safetensors", None, "cannot read it"),
    ]:
        path = shutil.copytree("whole", Path("probe"), dirs_exist_ok=True) / name
        path.write_bytes(change(path.read_bytes())) if change else path.unlink()
        with pytest.raises(InputError, match=f"{re.escape(str(path))}.*{message}"):
            predict("probe", input=["by bus"])


def test_a_study_files_out_is_left_alone(task):
    Path("study.toml").write_text(f'tasks = ["{task}"]\nmodel = "majority"\nout = "kept.csv"')
    Path("kept.csv").write_text("results")
    assert len(predict("study.toml")) == 20
    predict("study.toml", out="errors.csv")
    assert (len(pd.read_csv("errors.csv")), Path("kept.csv").read_text()) == (20, "results")


@pytest.mark.parametrize(
    ("value", "message"),
    [([], "no sentences"), ("by bus", "a list of sentences"), ([("by bus", 1)], "type tuple")],
)
def test_input_of_the_wrong_kind(task, flags, value, message):
    with pytest.raises(InputError, match=message):
        predict(task, input=value, **flags)
