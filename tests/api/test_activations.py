import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import models, stores
from support.tasks import ROWS, SIZES, toy_task

import morphstore
from morphstore import DamageError, InputError, StoreError


@pytest.fixture
def lazy(monkeypatch):
    monkeypatch.setattr("morphstore.run.rows.labelled._EAGER_BYTES", 0)


def plain_pass(folder, rows):
    """What transformers gives for each row, going by its coordinates alone."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(folder), AutoModel.from_pretrained(folder)
    expected = []
    for row in rows.row.to_dataframe().to_dict("records"):
        words = row["sentence"].split()
        assert words[row["index"]] == row["target"]
        for offset in {"none": [], "targ": [0], "l1": [-1]}[row["perturbation"]]:
            words[row["index"] + offset] = "[MASK]"
        ids = tokenizer(words, is_split_into_words=True, return_tensors="pt")
        with torch.no_grad():
            states = torch.cat(network(**ids, output_hidden_states=True).hidden_states).numpy()
        own = states[:, slice(*ids.word_to_tokens(row["index"]))]
        pooled = {"first": own[:, 0], "last": own[:, -1], "mean": own.mean(axis=1)}
        expected.append(pooled[row["pooling"]][rows.layer])
    return np.array(expected)


@pytest.mark.parametrize(("storage", "step"), [("float16", 2**-10), ("int8", 1 / 127)])
def test_each_row_is_the_forward_pass_that_its_coordinates_name(task, quick, bert, storage, step):
    views = {"perturb": "none,targ,l1", "pooling": "first,last,mean"}
    rows = morphstore.activations(task, storage=storage, **views, **quick)
    assert (rows.dims, rows.dtype) == (("row", "layer", "dim"), np.float32)
    assert rows.shape == (9 * ROWS, models.LAYERS, models.DIM)
    assert set(rows.row.to_dataframe().value_counts(["perturbation", "pooling"])) == {ROWS}
    expected = plain_pass(bert, rows[::11])
    assert (abs(rows[::11] - expected) <= step * abs(expected).max(axis=2, keepdims=True)).all()


def test_coordinates_follow_the_examples_and_the_flags_select(task, quick):
    whole, examples = morphstore.activations(task, **quick), toy_task().examples
    assert whole.split.to_numpy().tolist() == [s for s, size in SIZES.items() for _ in range(size)]
    assert whole.label.to_numpy().tolist() == [e.label for e in examples]
    assert whole.pieces.to_numpy().tolist() == [len(e.form) for e in examples]  # it spells them
    assert whole.length.to_numpy().tolist() == [len(e.words) for e in examples]
    assert {*whole.task.to_numpy(), *whole.model.to_numpy()} == {"case_noun/Toy", "tiny"}

    part = morphstore.activations(task, layers="2,1", train_size=10, extract="never", **quick)
    assert part.layer.to_numpy().tolist() == [1, 2]
    assert part[part.split == "train"].label.to_series().value_counts().tolist() == [5, 5]
    assert part.identical(whole[whole.target.isin(part.target)].sel(layer=[1, 2]))


def test_best_is_what_the_sweep_chose(task, quick):
    flags = quick | {"pooling": "best", "layers": "best"}
    morphstore.sweep(task, **flags)
    rows = morphstore.activations(task, **flags)
    pooling = morphstore.sweep(task, **quick, pooling="last,first").groupby("pooling", sort=False)
    pooling = pooling["dev_accuracy"].mean().idxmax()
    layers = morphstore.sweep(task, **quick, pooling=pooling, layers="each").groupby("layers")
    layer = layers["dev_accuracy"].mean().idxmax()
    assert rows.identical(morphstore.activations(task, **quick, pooling=pooling, layers=layer))


def test_several_tasks_and_models_make_one_array_with_every_column(quick, bert):
    def frame(**columns):
        words = [f"w{n}" for n in range(20)]
        return pd.DataFrame({"sentence": words, "index": 0, "label": ["a", "b"] * 10} | columns)

    frame(layer=range(20)).to_csv("a.csv", index=False)
    frame(genre="news").to_csv("b.csv", index=False)
    quick["model"] = [f"one={bert}", f"two=random:{bert}"]
    rows = morphstore.activations(["a.csv", "b.csv"], **quick)
    table = rows.row.to_dataframe()
    assert table.value_counts(["model", "task"]).tolist() == [20] * 4
    a, b = table[table["task"] == "a"], table[table["task"] == "b"]
    assert a["own_layer"].tolist() == [int(word[1:]) for word in a["target"]]
    assert (set(b["genre"]), a["genre"].count(), b["own_layer"].count()) == ({"news"}, 0, 0)
    alone = morphstore.activations("b.csv", **quick | {"model": quick["model"][1]})
    assert_array_equal(rows[(rows.model == "two") & (rows.task == "b")], alone)


def test_a_lazy_array_gives_the_same_for_any_index(three, quick, request):
    flags = quick | {"perturb": "none,keep:0"}  # which has many examples to a row
    eager = morphstore.activations(three, **flags)
    request.getfixturevalue("lazy")
    rows = morphstore.activations(three, **flags)
    shuffled = np.random.default_rng(0).integers(len(rows), size=300)
    for index in (
        np.s_[5], np.s_[-1, 1, 3], np.s_[::-7, 1:], np.s_[shuffled, [2, 0], [3, 3, 1]],
        np.s_[:0], np.s_[:, :0], np.s_[:, 2, ::2], rows.split == "dev",
    ):  # fmt: skip
        assert rows[index].compute().identical(eager[index])
    assert_allclose(rows.chunk(row=100).mean("row"), eager.mean("row"), atol=1e-5)


def test_a_lazy_array_reads_only_what_is_indexed_and_checks_it(task, quick, lazy):
    quick |= {"model": models.save_bert(Path("wide"), hidden_size=512), "shapley": "window:2"}
    morphstore.activations(task, **quick)
    tracemalloc.start()
    rows = morphstore.activations(task, **quick)
    few = rows[:: len(rows) // 10].to_numpy()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert few.all(axis=2).any()
    assert peak < rows.nbytes / 4

    for segment in stores.segments():
        shard = segment / "activations/c.0.0.0"
        shard.write_bytes(bytes(shard.stat().st_size))
    with pytest.raises(DamageError, match="fails its checksum"):
        rows[0].load()
    morphstore.store_prune(model="wide")
    with pytest.raises(StoreError, match="lacks 1 row of case_noun/Toy, as after a prune"):
        rows[0].load()


def test_warm_it_encodes_nothing_and_imports_no_torch(task, quick, bert, notices):
    quick["model"] = str(shutil.copytree(bert, "copy"))
    total = morphstore.activations(task, **quick).sum().item()
    assert f"Plan: 1 task, 1 model; {ROWS} rows to encode" in notices.text
    shutil.rmtree("copy")
    before = stores.snapshot()
    script = (
        f"import morphstore, sys; rows = morphstore.activations({str(task)!r}, **{quick!r}); "
        "print(rows.sum().item(), {'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{total} set()\n"
    assert stores.snapshot() == before


@pytest.mark.parametrize("flags", [{"extract": "stream"}, {"disk_budget": "1KB"}])
def test_rows_that_are_not_to_be_stored_are_encoded_into_memory(task, quick, encoded, lazy, flags):
    morphstore.extract(task, **quick)
    held, quick["perturb"] = stores.segments(), "none,l1,keep:0"
    missing = morphstore.activations(task, dry_run=True, **quick)["rows_to_encode"].item()
    encoded.clear()
    streamed = morphstore.activations(task, **flags, **quick)
    assert ROWS < len(encoded) == missing < 2 * ROWS
    assert stores.segments() == held
    assert streamed.identical(morphstore.activations(task, **quick))


def test_streaming_needs_no_store_but_refuses_more_than_memory_holds(task, quick, monkeypatch):
    assert morphstore.activations(task, extract="stream", **quick).pieces.min() > 1
    monkeypatch.setattr("morphstore.machine.free_memory", lambda: 1000)
    with pytest.raises(StoreError, match=r"must all fit in memory\. These take 23\.0 kB"):
        morphstore.activations(task, extract="stream", **quick)


def test_what_makes_no_array_is_refused_before_anything_is_written(task, quick, bert):
    narrow = models.save_bert(Path("narrow"), hidden_size=8)
    deep = models.save_bert(Path("deep"), num_hidden_layers=3)
    for flags, message in (
        ({"model": [bert, "majority"]}, "majority has no activations"),
        ({"model": "chlstm"}, "chlstm has no activations"),
        ({"model": [bert, narrow]}, "bert has width 16 in .* and narrow has width 8"),
        ({"model": [bert, deep]}, r"deep has width 16 in layers \[0, 1, 2, 3\]"),
        ({"pooling": "best"}, "pooling: probes choose the best, and none has yet for tiny"),
        ({"out": "rows.csv"}, "writes no file"),
    ):
        with pytest.raises(InputError, match=message):
            morphstore.activations(task, **quick | flags)
    with pytest.raises(StoreError, match=f"never, and the store lacks {ROWS} rows"):
        morphstore.activations(task, extract="never", **quick)
    both = quick | {"model": [bert, deep], "layers": 1}
    assert morphstore.activations(task, dry_run=True, **both)["rows"].tolist() == [ROWS] * 2
    assert not stores.DEFAULT.exists()
