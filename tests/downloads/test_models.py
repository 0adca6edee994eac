import errno
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import pandas as pd
import pytest
from support import stores
from support.models import save_bert
from support.servers import COMMIT, contents, model_file

import morphstore
from morphstore import InputError, ModelError, MorphstoreError
from morphstore.api.downloads import fetch

NEEDED = {
    "config.json": b"{}",
    "tokenizer_config.json": b"{ }",
    "sentencepiece.bpe.model": b"pieces",
    "vocab.txt": b"words",
    "model.safetensors": b"weights",
}
UNNEEDED = dict.fromkeys(
    [
        *("README.md", "tf_model.h5", "flax_model.msgpack", "flax_model.msgpack.index.json"),
        *("model.onnx", "onnx/config.json", "model.fp16.safetensors", "training_args.bin"),
        *("generation_config.json", "modeling_toy.py", "optimizer.pt"),
    ],
    b"unneeded",
)
NEWER = "d" * 40


def found(name="config.json"):
    """The file as transformers would find it with no network."""
    path = huggingface_hub.try_to_load_from_cache("lab/toy", name)
    return Path(path) if path else None


@pytest.mark.parametrize("process", ["this", pytest.param("new", marks=pytest.mark.full)])
def test_a_sweep_runs_offline_from_a_copy_of_the_cache(
    server, bert, roberta, task, run, monkeypatch, process
):
    import torch
    import transformers

    network = transformers.BertForMaskedLM.from_pretrained(bert)
    for form in ("shards", "pickle"):
        shutil.copytree(bert, form, ignore=shutil.ignore_patterns("model.*"))
    network.save_pretrained("shards", max_shard_size="10KB")
    torch.save(network.state_dict(), "pickle/pytorch_model.bin")
    assert len(list(Path("shards").glob("*.safetensors"))) > 1
    folders = {
        "lab/bert": bert,
        "lab/roberta@v1.0": roberta,
        f"lab/shards@{COMMIT}": Path("shards"),
        "old": Path("pickle"),
    }
    for (text, folder), commit in zip(
        folders.items(), ["a" * 40, "b" * 40, COMMIT, NEWER], strict=True
    ):
        name, _, revision = text.partition("@")
        server.offer_model(name, contents(folder) | UNNEEDED, commit, revision or "main")
    fetch(model=list(folders), cache="online")
    shutil.copytree("online", "cluster")
    shutil.rmtree("online")
    server.requests.clear()

    flags = ["--seeds=1", "--max-epochs=2", "--precision=float32", "--device=cpu", "--out=o.csv"]
    words = ["sweep", task, "--model", ",".join(folders), *flags]
    if process == "new":
        offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": "cluster/hub"}
        subprocess.run([sys.executable, "-m", "morphstore", *words], env=offline, check=True)
    else:
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", "cluster/hub")
        assert run(*words).status == 0
    assert server.requests == []
    offline = pd.read_csv("o.csv").set_index("model")
    assert set(offline.index) == set(folders)
    labelled = [f"{number}={folder}" for number, folder in enumerate(folders.values())]
    local = morphstore.sweep(
        task, model=labelled, seeds=1, max_epochs=2, precision="float32", device="cpu", store="own"
    )
    assert list(offline.loc[list(folders), "test_f1"]) == pytest.approx(list(local["test_f1"]))


def test_an_offline_sweep_says_what_to_fetch(task, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="`morphstore fetch --model lab/toy`"):
        morphstore.sweep(task, model="lab/toy")


def test_only_what_loading_needs_is_downloaded_and_only_once(server):
    server.offer_model("lab/toy", NEEDED | UNNEEDED | {"pytorch_model.bin": b"the same weights"})
    first = fetch(model="mine=lab/toy,majority,.")
    assert contents(Path(first["path"].item())) == NEEDED
    assert server.model_files_sent() == list(NEEDED)
    assert found().parent == Path(first["path"].item())
    assert huggingface_hub.scan_cache_dir().warnings == []
    server.requests.clear()
    assert fetch(model="lab/toy").equals(first.assign(downloaded=False))
    assert fetch(model=f"lab/toy@{COMMIT}")["path"].equals(first["path"])
    assert server.requests == []


@pytest.mark.parametrize("name", ["vocab.txt", "model.safetensors"])
def test_a_wrong_file_of_the_right_size_is_not_kept(server, name):
    server.offer_model("lab/toy", NEEDED)
    server.pages[f"/lab/toy/resolve/{COMMIT}/{name}"] = model_file(
        NEEDED[name].upper(), etag=server.etags[name]
    )
    with pytest.raises(ModelError, match=f"{name} of lab/toy does not match"):
        fetch(model="lab/toy")
    assert found() is None
    assert not {NEEDED[name].upper(), b"weights"} & set(contents(Path("hf")).values())

    server.offer_model("lab/toy", NEEDED)
    server.requests.clear()
    fetch(model="lab/toy")
    assert server.model_files_sent()[0] == name  # what had arrived is not sent again


def test_a_damaged_file_is_restored_at_the_same_commit(server):
    server.offer_model("lab/toy", NEEDED)
    fetch(model="lab/toy")
    found("model.safetensors").write_bytes(b"WEIGHTS")
    server.offer_model("lab/toy", NEEDED | {"model.safetensors": b"newer"}, NEWER)
    server.requests.clear()
    assert fetch(model="lab/toy")["commit"].item() == COMMIT
    assert found("model.safetensors").read_bytes() == b"weights"
    assert server.model_files_sent() == ["model.safetensors"]


def test_files_that_transformers_left_are_checked_and_reused(server):
    server.offer_model("lab/toy", NEEDED)
    for name in ("vocab.txt", "model.safetensors"):
        path = huggingface_hub.hf_hub_download(
            "lab/toy", name, revision=COMMIT, endpoint=server.url
        )
    Path(path).write_bytes(b"WEIGHTS")
    server.requests.clear()
    assert contents(Path(fetch(model="lab/toy")["path"].item())) == NEEDED
    assert set(server.model_files_sent()) == set(NEEDED) - {"vocab.txt"}


def test_a_full_disk_leaves_the_name_at_its_old_commit(server, monkeypatch):
    server.offer_model("lab/toy", NEEDED)
    fetch(model="lab/toy")
    shutil.rmtree("hf/hub/models--lab--toy/.fetched")  # as if transformers had downloaded it
    server.offer_model("lab/toy", NEEDED | {"model.safetensors": b"newer"}, NEWER)

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "Full")

    monkeypatch.setattr("huggingface_hub.file_download.http_get", full)
    with pytest.raises(MorphstoreError, match="is full"):
        fetch(model="lab/toy")
    assert found("model.safetensors").parent.name == COMMIT


def test_a_killed_download_s_remains_go_after_a_day(server):
    server.offer_model("lab/toy", NEEDED)
    (blobs := Path("hf/hub/models--lab--toy/blobs")).mkdir(parents=True)
    for name, hours in (("old", 25), ("recent", 23)):
        (path := blobs / f"{name}.incomplete").touch()
        os.utime(path, (0, time.time() - hours * 60 * 60))
    fetch(model="lab/toy")
    assert [path.stem for path in blobs.glob("*.incomplete")] == ["recent"]


def test_a_file_of_the_user_s_own_that_the_cache_links_to_is_not_deleted(server):
    server.offer_model("lab/toy", NEEDED)
    link = Path(fetch(model="lab/toy")["path"].item(), "model.safetensors")
    Path("mine").write_bytes(b"tuned")
    link.unlink()
    link.symlink_to(Path("mine").absolute())
    fetch(model="lab/toy")
    assert (link.read_bytes(), Path("mine").read_bytes()) == (b"weights", b"tuned")


def test_two_fetches_at_once_both_succeed(server):
    server.offer_model("lab/toy", NEEDED)
    path, both = f"/lab/toy/resolve/{COMMIT}/model.safetensors", threading.Barrier(2)
    weights = server.pages[path]
    server.pages[path] = lambda r: (r.command == "HEAD" and both.wait(60), weights(r))
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda name: fetch(model=name), ["lab/toy"] * 2)
    assert one.equals(other)
    assert contents(found().parent) == NEEDED


INDEX = json.dumps({"weight_map": {"w": "../../x.safetensors"}}).encode()


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("lab/typo", NEEDED, "no folder lab/typo, and the hub did not supply"),
        ("lab/toy@v9", NEEDED, "no folder lab/toy@v9, and the hub did not supply"),
        ("lab/toy@../../x", NEEDED, "not a hub name"),
        ("./typo", NEEDED, "not a hub name"),
        ("lab/toy", {"config.json": b"{}", "tf_model.h5": b""}, "no PyTorch weights"),
        ("lab/toy", {"model.safetensors": b""}, "no config.json"),
        ("lab/toy", {"config.json": b"{}", "model.safetensors.index.json": INDEX}, "does not list"),
    ],
    ids=range(7),
)
def test_what_could_not_load_is_refused(server, name, files, message):
    server.offer_model("lab/toy", files)
    with pytest.raises(ModelError, match=message):
        fetch(model=name)
    assert found() is None


def test_another_commit_than_the_one_named_is_refused(server):
    server.offer_model("lab/toy", NEEDED, revision=NEWER)
    with pytest.raises(ModelError, match=f"gave the commit as '{COMMIT}'"):
        fetch(model=f"lab/toy@{NEWER}")


def test_a_mirror_is_not_ignored_in_silence(server):
    with pytest.raises(InputError, match="HF_ENDPOINT"):
        fetch(model="lab/toy", mirror=server.url)


def test_a_studys_other_kinds_of_model_need_their_base_or_nothing(server):
    server.offer_model("lab/toy", NEEDED)
    names = "random:3:lab/toy,ft=finetune:lab/toy,chlstm,fasttext:v.bin"
    assert fetch(model=names)["name"].tolist() == ["lab/toy"]


def test_a_list_of_revisions_follows_one_model_through_training(server, task, monkeypatch):
    revisions = {"step1": "a" * 40, "step2": "b" * 40}
    for seed, (revision, commit) in enumerate(revisions.items()):
        server.offer_model("lab/toy", contents(save_bert(Path(revision), seed)), commit, revision)
    names = [f"lab/toy@{revision}" for revision in revisions]
    fetch(model=names)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    morphstore.extract(task, model=names, precision="float32", device="cpu")
    morphstore.extract(task, model=list(revisions), precision="float32", device="cpu", store="own")
    hub, local = (
        {stores.shard(segment).read_bytes() for segment in stores.segments(Path(root))}
        for root in (stores.DEFAULT, "own")
    )
    assert hub == local
    assert len(hub) == 2
