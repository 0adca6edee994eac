import gzip
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray
from support import stores

import morphstore
from morphstore import InputError, ModelError
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples

STUDY = {"seeds": 2, "lr": 0.02}
_ENDINGS = {"Ine": ("ban", "bent"), "All": ("hoz", "fele")}  # with the word that goes with each


def _examples(count, seed):
    chance = random.Random(seed)
    for label, (ending, cue) in [*_ENDINGS.items()] * count:
        yield Example(("a", "".join(chance.choices("klmpstuie", k=4)) + ending, cue), 1, label)


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    """Real ones, trained on sentences with the task's train words, and not its others."""
    from gensim.models.fasttext import FastText, save_facebook_model

    folder = tmp_path_factory.mktemp("vectors")
    sentences = [e.words for e in _examples(200, 0)]
    model = FastText(sentences, vector_size=12, min_count=1, bucket=500, epochs=30, sg=1, workers=1)
    save_facebook_model(model, str(folder / "v.bin"))
    model.wv.save_word2vec_format(str(folder / "v.vec"))
    return folder, model.wv


@pytest.fixture
def task():
    folder = Path("case_noun", "Toy")
    folder.mkdir(parents=True)
    for seed, (split, count) in enumerate({"train": 40, "dev": 10, "test": 20}.items()):
        write_examples(folder / f"{split}.tsv", list(_examples(count, seed)))
    return folder


@pytest.mark.parametrize("name", ["v.bin", "v.vec"])
def test_the_stored_rows_are_the_vectors_as_trained(task, vectors, name, notices):
    folder, trained = vectors
    morphstore.extract(task, model=f"fasttext:{folder / name}")
    segment = xarray.open_zarr(*stores.segments(), consolidated=False)
    words = [sentence.split()[1] for sentence in segment["sentence"].to_numpy()]
    known = np.array([word in trained.key_to_index for word in words])
    assert 0 < known.sum() < len(words)
    wanted = trained[words] * (known | ("bin" in name))[:, None]
    # Half a unit in float16's last place, or half of its smallest step.
    np.testing.assert_allclose(segment["activations"][:, 0], wanted, rtol=2**-11, atol=2**-25)
    notice = f"in {(~known).sum()} rows, the target has no vector"
    assert (notice in notices.text) == ("vec" in name)


def test_the_kernel_learns_endings_and_only_masking_the_target_matters(task, vectors):
    study = STUDY | {"model": f"fasttext:{vectors[0] / 'v.bin'}", "shapley": "sides"}
    settings = {"perturb": "paper", "layers": "each", "pooling": "best"}
    assert morphstore.sweep(task, dry_run=True, **settings, **study)["probes"].item() == 4
    table = morphstore.sweep(task, **settings, **study)
    accuracy = table.groupby("perturbation")["test_accuracy"].mean()
    assert set(table["backend"]) == {"cpu"}
    assert accuracy["none"] == accuracy["b2"] == accuracy["permute"] > 0.9
    assert accuracy["targ"] == 0.5
    assert morphstore.shapley(task, **study)["percent"].tolist() == pytest.approx([0, 100, 0])


def test_each_language_has_its_own_file(task, vectors):
    shutil.copytree(task, "case_noun/Other")
    shutil.copy(vectors[0] / "v.bin", "Toy.bin")
    with pytest.raises(ModelError, match=r"Other\.bin does not exist"):
        morphstore.sweep("case_noun", model="fasttext:{language}.bin", **STUDY)
    shutil.copy(vectors[0] / "v.bin", "Other.bin")
    assert len(morphstore.sweep("case_noun", model="fasttext:{language}.bin", **STUDY)) == 4


@pytest.mark.parametrize("name", ["v.bin", "v.vec"])
def test_a_link_may_lead_to_a_file_with_no_extension(task, vectors, name):
    Path(name).symlink_to(shutil.copy(vectors[0] / name, "blob"))
    linked = morphstore.sweep(task, model=f"m=fasttext:{name}", **STUDY)
    direct = morphstore.sweep(task, model=f"m=fasttext:{vectors[0] / name}", store="new", **STUDY)
    assert linked.equals(direct)


def test_a_task_of_unknown_language_is_skipped_unless_it_is_the_only_one(task, vectors, notices):
    shutil.copytree(task, "loose")
    shutil.copy(vectors[0] / "v.bin", "Toy.bin")
    study = STUDY | {"model": "fasttext:{language}.bin"}
    assert set(morphstore.sweep([task, "loose"], **study)["task"]) == {"case_noun/Toy"}
    assert "needs the language of loose" in notices.text
    with pytest.raises(ModelError, match="needs the language of loose"):
        morphstore.sweep("loose", **study)


def test_only_new_rows_need_the_extra(task, vectors, monkeypatch):
    study = STUDY | {"model": f"fasttext:{vectors[0] / 'v.vec'}"}
    morphstore.extract(task, **study)
    monkeypatch.setitem(sys.modules, "gensim", None)
    assert len(morphstore.sweep(task, **study)) == 2
    with pytest.raises(ModelError, match=r"pip install 'morphstore\[fasttext\]'"):
        morphstore.sweep(task, store="new", dry_run=True, **study)


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("v.bin", lambda data: data[: len(data) // 2], "Check that it is complete"),
        ("v.vec", lambda data: data[: len(data) // 2], "Check that it is complete"),
        ("v.bin", lambda data: b"3 12\nword2vec", "does not begin as fastText's"),
        ("v.bin", lambda data: b"", "does not begin as fastText's"),
        ("v.vec", lambda data: data.partition(b"\n")[2], "not with the count of words"),
        ("v.vec", lambda data: b"2 3\na 1 2 3 \nb 1", "line 3 has 1 value, and not 3"),
        ("v.vec", lambda data: b"2 3\na b 1 2 3\nc 1 2 3\n", "line 2 has 4 values, and not 3"),
        ("v.vec", lambda data: b"1 2\na 1 2\n\nb 1 2\n", "line 4 is beyond the 1 word of line 1"),
        ("v.bin", gzip.compress, "does not begin as fastText's"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(task, vectors, name, spoil, cause):
    Path(name).write_bytes(spoil((vectors[0] / name).read_bytes()))
    with pytest.raises(ModelError, match=f"cannot read .*{name}.*{cause}"):
        morphstore.sweep(task, model=f"fasttext:{name}", **STUDY)


def test_a_compressed_file_is_refused_as_such(task, vectors):
    Path("v.bin.gz").write_bytes(gzip.compress((vectors[0] / "v.bin").read_bytes()))
    with pytest.raises(InputError, match="this is compressed"):
        morphstore.sweep(task, model="fasttext:v.bin.gz", **STUDY)
