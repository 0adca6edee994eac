"""The manual's examples give what their pages say.

`tasks` holds the toy task, in which the word left of the target decides the label.
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support import models, servers, treebanks
from support.manual import MODEL, blocks, commands, page
from support.tasks import ROWS, SIZES, toy_task, write_task
from typer.main import get_command

import morphstore
from morphstore.cli.main import build_app
from morphstore.study.loading import load_study

SHOWN = [words for code in (*blocks("sh"), *blocks("")) for words in commands(code)]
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
    morphstore.extract(write_task(Path("tasks/case_noun/Russian")), model=bag)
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
    task = write_task(Path("tasks/case_noun/Russian"))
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


@example("docs/encoders.md", "class Spelling")
def test_an_own_encoder_plays_a_game(printed):
    (values,) = printed
    assert values["player"].tolist() == ["left", "target", "right"]
    assert values["points"].tolist() == pytest.approx([50, 0, 0], abs=10)


@example("docs/erasure.md", "morphstore.eraser")
def test_no_linear_probe_reads_the_erased_rows(printed):
    before, after = printed
    assert before > 0.6
    assert after == pytest.approx(0, abs=1e-3)


@example("docs/predict.md", "export=")
def test_a_probe_lists_its_errors_and_its_export_labels_each_word(printed, bag):
    errors, answers = printed
    accuracy = morphstore.sweep("tasks", model=bag, seeds=1)["test_accuracy"].item()
    assert len(errors) == round(SIZES["test"] * (1 - accuracy))
    assert (errors["label"] != errors["prediction"]).all()
    assert {path.name for path in Path("probe").iterdir()} == {"probe.json", "probe.safetensors"}
    assert answers["target"].tolist() == ["Wir", "helfen", "dem", "Lehrer", "."]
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
    whole = morphstore.sweep("tasks", model=bag)["test_accuracy"].mean()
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
    assert audit["ending"].item() > 0.5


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


@pytest.mark.parametrize("words", SHOWN, ids=range(len(SHOWN)))
def test_every_command_parses(words):
    command = get_command(build_app(words[0]))
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    assert command.make_context(command.name, words).args == []


@pytest.fixture
def sequoia(monkeypatch):
    """A mirror with a treebank of that name, whose nouns end in their gender."""

    def text(split):
        return "".join(
            treebanks.line(1, "she", "PRON", head=2, relation="nsubj")
            + treebanks.line(2, "sees", "VERB", relation="root")
            + treebanks.line(3, f"{split}{n}{ending}", "NOUN", f"Gender={gender}", 2, "obj")
            + treebanks.line(4, ".", "PUNCT", head=2, relation="punct")
            + "\n"
            for n in range(350)
            for ending, gender in {"a": "Fem", "o": "Masc"}.items()
        ).encode()

    files = {f"fr_sequoia-ud-{split}.conllu": text(split) for split in ("train", "dev", "test")}
    path = Path("mirror/UniversalDependencies/UD_French-Sequoia/archive/refs/tags/r2.17.tar.gz")
    path.parent.mkdir(parents=True)
    path.write_bytes(servers.archive(files))
    monkeypatch.setenv("MORPHSTORE_MIRROR", "mirror")
    monkeypatch.delenv("MORPHSTORE_CACHE", raising=False)


def test_the_tutorial_goes_from_a_treebank_to_a_report(run, sequoia, encoded):
    def output(*words):
        done = run(*words)
        assert done.status == 0, (words, done.err)
        return done.out.strip()

    def expanded(word):
        inner = re.fullmatch(r"\$\((.*)\)", word)
        return output(*commands(inner[1])[0]) if inner else word

    def squeezed(text):
        return " ".join(text.split())

    tutorial, model = "docs/tutorial.md", models.save_bert(Path("six"), num_hidden_layers=6)
    (study,) = blocks("toml", [tutorial])
    Path("study.toml").write_text(study.replace(MODEL, str(model)))
    shown, rows = [], []
    for words in commands("".join(blocks("sh", [tutorial]))):
        shown.append(squeezed(output(*map(expanded, words))))
        rows.append(len(encoded))
    made, audit, plan, scores, values, _, linear = shown

    assert "gender_noun/French Romance 2 600 200 200 written" in made
    assert "Shared forms 0 in train and dev, 0 in train and test, 0 in dev and test" in audit
    assert re.search(r"Majority 50\.0% .* Word ending 100\.0%", audit)

    # The model has the layers of the page's, so only the rows and the scores differ.
    probes = re.search(r"and (\d+) probes", squeezed(page(tutorial)))[1]
    assert re.search(rf" {rows[-1]} [\d.]+ [kM]B {probes} {probes}$", plan)
    assert rows == [0, 0, 0, *[rows[-1]] * 4]  # the first sweep alone encodes
    headings = re.findall(r"^(?:layers|player) .*", "".join(blocks("", [tutorial])), re.MULTILINE)
    for heading, table in zip(headings, (scores, values), strict=True):
        assert squeezed(heading) in table
    assert re.findall(r"(\w+) 10 [\d.%]+ \[", scores) == ["mix", *"0123456"]
    assert "head linear" in linear

    shares = dict(re.findall(r"(left|target|right) \W*? ?(-?[\d.]+) \[", values))
    assert max(shares, key=lambda player: float(shares[player])) == "target"
    report = Path("report/index.html").read_text("utf-8")
    assert f"the target supplies {shares['target']}%" in report
    for name in ("figures/layer_curves.pdf", "tables/layer_curves.tex", "methods.txt"):
        assert Path("report", name).is_file()
