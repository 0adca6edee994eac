"""What a hub name means to a sweep, and what a sweep does to the cache."""

import threading
import time
from pathlib import Path

import pytest
from huggingface_hub import constants
from support.encoding import assert_last_word_is, encoder_of
from support.models import configure, save_adapter, save_bert
from support.servers import answer, contents

import morphstore
from morphstore import ModelError, hub

OLD, NEW = "a" * 40, "b" * 40
MAIN = "/api/models/lab/toy/revision/main"
QUICK = {"precision": "float32", "seeds": 1, "max_epochs": 1, "shapley": "sides", "device": "cpu"}


@pytest.fixture
def publish(server, bert, monkeypatch):
    """Puts a commit on the hub's main."""
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr("transformers.utils.hub._hf_api", None, raising=False)

    def publish(commit, files=None):
        folder = bert if commit == OLD else save_bert(Path("new"), seed=1)
        server.offer_model("lab/toy", files or contents(folder), commit)
        missing = {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
        server.otherwise = lambda request: answer(request, b"", 404, missing)

    publish(OLD)
    return publish


def swept(task, model="lab/toy@main", **flags):
    """The commit that a sweep took the name to mean."""
    morphstore.sweep(task, model=model, **QUICK, **flags)
    store = morphstore.store.root.Store(Path(flags.get("store", "morphstore.zarr")))
    return store.catalog.name(model)["content"]


def test_a_branch_moves_a_bare_name_stays_and_reading_follows_the_last_sweep(server, publish, task):
    def values(model):
        return list(morphstore.shapley(task, model=model, **QUICK)["points"])

    assert swept(task) == swept(task, "lab/toy") == OLD
    publish(NEW)
    morphstore.tokenizers(task, model="lab/toy@main")
    server.requests.clear()
    assert swept(task, "lab/toy") == OLD
    assert values("lab/toy@main") == values("lab/toy")
    assert server.requests == []
    assert hub.cached_commit("lab/toy", hub.default_cache()) == OLD

    assert swept(task) == swept(task, f"lab/toy@{NEW}") == NEW
    assert values("lab/toy@main") == values(f"lab/toy@{NEW}") != values("lab/toy")
    assert hub.cached_commit("lab/toy", hub.default_cache()) == NEW


def test_a_silent_hub_leaves_a_branch_where_the_store_or_cache_saw_it(
    server, publish, task, notices, monkeypatch
):
    swept(task)
    publish(NEW)
    monkeypatch.setattr(hub, "_GLANCE", 0.1)
    over = threading.Event()
    server.pages[MAIN] = lambda request: over.wait(60)
    server.requests.clear()
    start = time.monotonic()
    assert swept(task) == swept(task, store="other") == OLD
    over.set()
    assert time.monotonic() - start < 30
    assert server.requests == [("GET", MAIN)] * 2
    assert "Using commit aaaaaaaa" in notices.text


@pytest.mark.parametrize("verb", [morphstore.sweep, morphstore.tokenizers])
def test_a_dry_run_changes_no_cache(server, publish, task, verb):
    assert len(verb(task, model="lab/toy@main", dry_run=True))
    assert not Path("hf/hub").exists()
    swept(task)
    before = contents(Path("hf/hub"))
    server.requests.clear()
    verb(task, model="lab/toy@main", dry_run=True, store="other")
    assert server.model_files_sent() == []
    publish(NEW)
    verb(task, model="lab/toy@main", dry_run=True)
    assert server.model_files_sent()
    assert contents(Path("hf/hub")) == before


def test_fetch_follows_a_branch_and_keeps_to_a_bare_name(server, publish):
    def fetched(name):
        return morphstore.fetch(model=name)["commit"].item()

    assert fetched("lab/toy") == OLD
    publish(NEW)
    assert [fetched("lab/toy"), fetched("lab/toy@main")] == [OLD, NEW]
    server.pages[MAIN] = lambda request: answer(request, b"", 503)
    assert fetched("lab/toy@main") == NEW


def test_an_exported_probe_keeps_its_commit_when_the_branch_moves(publish, task):
    flags = {name: QUICK[name] for name in ("precision", "seeds", "max_epochs")}
    morphstore.predict(task, model="lab/toy@main", export="probe", **flags)
    before = morphstore.predict("probe", input=task / "test.tsv")
    publish(NEW)
    assert morphstore.predict("probe", input=task / "test.tsv").equals(before)


def test_a_gated_model_says_to_accept_its_terms(server, publish, task):
    for path in [path for path in server.pages if "/resolve/" in path]:
        server.pages[path] = lambda r: answer(r, b"", 401, {"X-Error-Code": "GatedRepo"})
    message = f"gated model. Accept its terms at {server.url}/lab/toy, and log in"
    with pytest.raises(ModelError, match=message):
        swept(task)
    with pytest.raises(ModelError, match=message):
        morphstore.fetch(model="lab/toy")


def test_old_weights_are_not_sent_for_conversion(publish, bert, task, monkeypatch):
    import torch
    import transformers

    torch.save(transformers.BertForMaskedLM.from_pretrained(bert).state_dict(), "weights")
    files = contents(bert) | {"pytorch_model.bin": Path("weights").read_bytes()}
    publish(NEW, {name: data for name, data in files.items() if name != "model.safetensors"})
    asked = []
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion", lambda *a, **_: asked.append(a)
    )
    assert swept(task) == NEW
    assert asked == []


def test_an_adapter_on_the_hub_brings_its_base(server, publish, bert, task, monkeypatch):
    adapted = save_adapter(bert, "lora")
    configure("lora", "adapter_config.json", base_model_name_or_path="lab/toy")
    server.offer_model("lab/lora", contents(Path("lora")), "c" * 40)
    assert morphstore.fetch(model="lab/lora")["name"].tolist() == ["lab/lora", "lab/toy"]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_last_word_is(encoder_of("lab/lora"), adapted)
