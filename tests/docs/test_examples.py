"""The manual's Python examples give what their pages say.

The task that they read is the toy one, in which the word left of the target decides the label.
"""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support import models
from support.manual import MODEL, blocks
from support.tasks import ROWS, SIZES, toy_task, write_task

import morphstore
from morphstore.study.loading import load_study

CHECKED = []


def example(name, mark):
    """The test's `printed` is what the page's one Python example with this text prints."""
    (code,) = (code for code in blocks("python", [name]) if mark in code)
    CHECKED.append(code)
    return pytest.mark.parametrize("printed", [code], ids=[name], indirect=True)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return models.save_bag_of_words(tmp_path_factory.mktemp("models") / "bag")


@pytest.fixture
def printed(request, bag):
    folder = "tasks" if '"tasks"' in request.param else "russian"
    write_task(Path(folder, "case_noun/Russian"))
    if "morphstore.zarr" in request.param:
        morphstore.extract(folder, model=bag)
    values = []
    exec(request.param.replace(MODEL, str(bag)), {"print": values.append})
    return values


def test_every_python_example_has_a_test_here():
    assert [code for code in blocks("python") if code not in CHECKED] == []


@example("docs/api.md", "morphstore.shapley")
def test_a_game_s_values_share_out_the_accuracy_that_the_sentence_adds(printed):
    accuracy, values = printed
    points = values.set_index("player")["points"]
    assert (len(accuracy), list(points.index)) == (8, ["left", "target", "right"])
    assert points.sum() == pytest.approx(100 * (accuracy["none"] - accuracy["keep:0"]))
    assert points["left"] > 0.7 * points.sum() > 20


(PCA,) = (code for code in blocks("python", ["docs/api.md"]) if "PCA" in code)
CHECKED.append(PCA)


@pytest.mark.renders
def test_the_picture_has_each_case_s_principal_components_of_layer_6():
    task = write_task(Path("russian"))
    model, names = models.save_bert(Path("seven"), num_hidden_layers=7), {}
    exec(PCA.replace(MODEL, str(model)), names)
    drawn = {dots.get_label(): dots.get_offsets() for dots in names["plt"].gca().collections}
    names["plt"].close()

    rows = morphstore.activations(task, model=model, layers=6).to_numpy()[:, 0]
    left, sizes, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    labels = np.array([example.label for example in toy_task().examples])
    assert drawn.keys() == {"Dat", "Ins"}
    for case, points in drawn.items():  # a component's sign is arbitrary
        wanted = (left * sizes)[labels == case, :2]
        np.testing.assert_allclose(abs(points), abs(wanted), atol=1e-3)
    assert Path("pca.pdf").read_bytes().startswith(b"%PDF")
    assert len(PCA.splitlines()) <= 10


@example("docs/api.md", "train_probes")
def test_own_activations_are_probed_by_layer(printed):
    (accuracy,) = printed
    assert list(accuracy.index) == ["0", "1", "2", "3"]
    assert accuracy["2"] > 0.8 > 0.65 > accuracy.drop("2").max()


@example("docs/models.md", "class Spelling")
def test_an_own_encoder_plays_a_game(printed):
    (values,) = printed
    assert values["player"].tolist() == ["left", "target", "right"]
    assert values["points"].tolist() == pytest.approx([50, 0, 0], abs=10)


@example("docs/erasure.md", "morphstore.eraser")
def test_no_linear_probe_reads_the_erased_rows(printed):
    before, after = printed
    assert before > 0.6
    assert after == pytest.approx(0, abs=1e-3)


@example("docs/results.md", "export=")
def test_a_probe_lists_its_errors_and_its_export_labels_each_word(printed, bag):
    errors, answers = printed
    accuracy = morphstore.sweep("russian", model=bag, seeds=1)["test_accuracy"].item()
    assert len(errors) == round(SIZES["test"] * (1 - accuracy))
    assert (errors["label"] != errors["prediction"]).all()
    assert {path.name for path in Path("probe").iterdir()} == {"probe.json", "probe.safetensors"}
    assert answers["target"].tolist() == ["Мы", "помогаем", "учителю", "."]
    assert set(answers["prediction"]) <= {"Dat", "Ins"}
    assert answers["probability"].between(0.5, 1).all()


@pytest.mark.renders
@example("docs/report.md", "layer_curves")
def test_the_report_s_tables_and_figures_can_be_had_without_its_folder(printed, bag):
    (curves,) = printed
    probes = morphstore.sweep("tasks", model=bag, layers="each", seeds=2)
    means = probes.groupby("layers")["test_accuracy"].mean()
    assert curves["layer"].tolist() == list(range(models.LAYERS))
    assert curves["score"].tolist() == pytest.approx((100 * means).tolist())
    assert Path("layers.pdf").read_bytes().startswith(b"%PDF")
    assert not Path("report").exists()


@example("docs/results.md", 'by="pieces"')
def test_scores_by_pieces_share_out_the_test_examples(printed, bag):
    """The model spells each target letter by letter."""
    (table,) = printed
    sizes = Counter(len(e.words[e.anchor]) for e in toy_task().test)
    assert dict(zip(map(int, table["pieces"]), table["examples"], strict=True)) == sizes
    whole = morphstore.sweep("russian", model=bag)["test_accuracy"].mean()
    assert np.average(table["score"], weights=table["examples"]) == pytest.approx(whole)
    assert (table["low"] < table["high"]).all()
    assert table["score"].between(table["low"], table["high"]).all()


@example("docs/store.md", "open_zarr")
def test_stock_zarr_and_xarray_open_a_segment(printed):
    (segment,) = printed
    rows = segment["activations"]
    assert (rows.dims, rows.dtype) == (("row", "layer", "dim"), np.float16)
    assert rows.shape[:2] == (ROWS, models.LAYERS)
    held = zip(segment["sentence"].to_numpy(), segment["word"].to_numpy(), strict=True)
    assert set(held) == {(" ".join(e.words), e.anchor) for e in toy_task().examples}


@example("docs/tasks.md", "morphstore.audit")
def test_a_frame_is_a_task_and_is_split_eight_to_one_to_one(printed):
    (audit,) = printed
    assert audit[["train", "dev", "test", "majority"]].to_numpy().tolist() == [[16, 2, 2, 0.5]]
    assert f"{audit}\n" in blocks("", ["docs/tasks.md"])


@example("docs/tokenizers.md", "fertility")
def test_tokenizer_statistics_are_of_all_words_and_of_targets(printed):
    """The model spells each target letter by letter, and has every other word whole."""
    (table,) = printed
    examples = toy_task().examples
    words = sum(len(e.words) for e in examples)
    letters = sum(len(e.words[e.anchor]) for e in examples)
    assert table["words"].tolist() == ["all", "targets"]
    assert table["fertility"].tolist() == pytest.approx(
        [(words - ROWS + letters) / words, letters / ROWS]
    )
    assert table["split"].tolist() == pytest.approx([ROWS / words, 1])
    assert table["last_entropy"][1] == 0  # they all end in s


def test_a_grid_of_the_study_file_takes_the_keys_at_the_top_unless_it_has_its_own():
    Path("study.toml").write_text(*blocks("toml", ["docs/studies.md"]))
    grids = load_study("study.toml", {}).grids
    assert [(len(grid.model), grid.seeds) for grid in grids] == [(2, 5), (1, 5)]
