"""A user's own encoder, and standardising its layers."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import languages
from support.languages import Bag, learning

import morphstore
from morphstore import InputError, ModelError


@pytest.fixture
def language(tmp_path):
    return languages.write_language(tmp_path / "gender_noun" / "Toy")


def test_its_rows_are_stored_and_then_its_name_is_enough(language):
    encoder = Bag()
    flags = learning(encoder) | {"shapley": "sides", "pooling": "first,last"}
    probes = morphstore.sweep(language, **flags)
    assert (set(probes["model"]), probes["pooling"].isna().all()) == ({"bag"}, True)
    values = morphstore.shapley(language, **flags)
    assert values.set_index("player")["percent"]["left"] > 85
    morphstore.store_export(language, **flags, out="study.zip")

    del encoder, flags["model"]
    flags["model"] = "bag=encoder:bag"
    assert morphstore.shapley(language, **flags).equals(values)
    assert len(morphstore.sweep(language, **flags, head="linear")) == len(probes)
    with pytest.raises(ModelError, match="needs the encoder bag itself"):
        morphstore.sweep(language, **flags, perturb="l1")
    morphstore.store_import("study.zip", store="laptop")
    page = morphstore.report("laptop/studies/study.toml").read_text()
    assert re.search(r"bag#[0-9a-f]{16}", page)
    assert "a custom encoder" in page


def test_a_file_serves_study_files_workers_and_exported_probes(language):
    Path("study").mkdir()
    shutil.copy(languages.__file__, "study/mine.py")
    Path("study/s.toml").write_text(
        'tasks = "../gender_noun"\nmodel = "encoder:mine.py:Bag"\nseeds = 2'
    )
    wanted = morphstore.sweep(language, model=Bag(), seeds=2, store="alone")["test_accuracy"]
    assert morphstore.sweep("study/s.toml", workers=1)["test_accuracy"].equals(wanted)
    with pytest.raises(InputError, match="workers cannot be sent the object bag"):
        morphstore.sweep(language, model=Bag(), workers=1)

    morphstore.predict("study/s.toml", export="probe")
    for model in (Bag(), "encoder:study/mine.py:Bag"):
        answers = morphstore.predict("probe", input=language / "test.tsv", model=model)
        assert (answers["prediction"] == answers["label"]).mean() == wanted[0]
    with pytest.raises(ModelError, match="is not the encoder that the probe was trained on"):
        morphstore.predict("probe", input=language / "test.tsv", model=Bag("other"))
    file = Path("study/mine.py")
    file.write_text(file.read_text().replace("64", "128 // 2"))
    with pytest.raises(ModelError, match="has other code than the bag that the probe was"):
        morphstore.predict("probe", input=language / "test.tsv", model=f"encoder:{file}:Bag")
    assert morphstore.sweep("study/s.toml", dry_run=True)["probes_to_train"][0] == 2
    file.unlink()
    assert "accuracy_by_task" in morphstore.tables("study/s.toml")


def test_a_changed_encoder_needs_a_new_name(language):
    morphstore.sweep(language, **learning(Bag(scale=0.001)))
    with pytest.raises(ModelError, match=r"gives other vectors .* Give it a new name"):
        morphstore.sweep(language, **learning(Bag(scale=0.002)))


class Giving:
    def __init__(self, rows, name="x", causal=False):
        self.encode, self.name, self.causal = lambda s, _: rows(s), name, causal


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (Giving(lambda s: np.ones((len(s), 4))), r"the shape \(3, 4\).*rows\[:, None\]"),
        (Giving(lambda s: None), "no array of numbers"),
        (Giving(lambda s: torch.ones(len(s), 1, len(s))), r"shape \(64, 1, 3\)"),
        (Giving(lambda s: np.full((len(s), 1, 2), np.nan)), "a NaN or an infinity for"),
        (
            Giving(lambda s: [[[0, 1e6], [99, 99 + len(own)]] for own in s], causal=True),
            "is called causal, but",
        ),
        (Giving(list, name="a,b"), "needs an `encode` and a `name`"),
        (SimpleNamespace(encode=list), "this one's name is None"),
        (Bag, "Bag is a class"),
        ("encoder:absent.py:Bag", "cannot load absent.py:Bag"),
        ("encoder:unknown", "needs the encoder unknown itself"),
    ],
)
def test_a_faulty_encoder_is_told_what_is_wrong(language, encoder, message):
    with pytest.raises(morphstore.MorphstoreError, match=message):
        morphstore.sweep(language, model=encoder)


@pytest.mark.parametrize("backend", ["cpu", "torch"])
def test_standardising_is_the_default_for_uneven_layers_and_undoes_any_scale(language, backend):
    def sweep(scale, **more):
        flags = learning(Bag(f"bag{scale}", scale=scale)) | {"max_epochs": 3, "lr": 0.001}
        flags |= {"protocol": "paper", "backend": backend}
        return morphstore.sweep(language, **flags | more)["test_accuracy"]

    # Powers of two change no mantissa. The second is far beyond float16.
    wanted = sweep(1, standardize=True)
    assert sweep(2**5).equals(wanted)
    assert sweep(2**20).equals(wanted)
    assert not sweep(1).equals(wanted)
    assert not sweep(2**20, standardize=False).equals(wanted)
    assert sweep(2**20, protocol="auto").equals(sweep(1, protocol="auto"))


@pytest.mark.parametrize("protocol", ["paper", "auto"])
def test_the_cuda_kernel_standardises_rows_that_are_on_its_device(task, gpu, protocol):
    flags = {"seeds": 1, "max_epochs": 2, "backend": "cuda", "protocol": protocol}
    small, large = (
        morphstore.sweep(task, model=Bag(f"bag{n}", scale=2**n), **flags) for n in (5, 20)
    )
    assert small["test_f1"].equals(large["test_f1"])
