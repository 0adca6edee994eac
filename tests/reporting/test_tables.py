"""The analyses recover what support/studies.py plants."""

import numpy as np
import pytest
from matplotlib import rcParams
from matplotlib.figure import Figure
from scipy import stats
from support import studies

import morphstore
from morphstore.reporting.cells import columns_of
from morphstore.reporting.parts import Table


def covers(rows, expected):
    """Within two half-widths, which a right 95% interval misses once in 2,000."""
    assert len(rows)
    middle, width = (rows["low"] + rows["high"]) / 2, rows["high"] - rows["low"]
    assert (abs(middle - expected) < width).all(), rows
    assert (width < 8).all()


def test_scores_and_effects_are_those_of_the_sweep(everything, tables):
    tasks, flags = everything
    swept = morphstore.sweep(tasks, **flags | {"model": flags["model"][:2]}, perturb="paper")
    means = 100 * swept.pivot_table("test_accuracy", ["task", "model"], "perturbation")
    scores = tables["accuracy_by_task"].set_index(["task", "model"])["score"]
    assert scores[means.index].tolist() == pytest.approx(means["none"].tolist())
    effects = tables["effects_by_task"].pivot_table("effect", ["task", "model"], "perturbation")
    for name in effects:
        assert effects[name].tolist() == pytest.approx(
            (100 - 100 * means[name] / means["none"]).tolist()
        )
    assert tables["hardest_tasks"]["task"][0] == scores.groupby("task").mean().idxmin()
    assert tables["task_counts"][["tasks", "family_tasks"]].to_numpy().tolist() == [[2, 6]] * 9


def test_shapley_values_are_those_of_the_command(everything, tables):
    tasks, flags = everything
    values = morphstore.shapley(tasks, **flags | {"model": flags["model"][:2]}, shapley="sides")
    columns = ["task", "model", "player", "percent", "points_low", "seed_error"]
    assert tables["shapley_sides_by_task"][columns].equals(values[columns])
    flags = flags | {"language": "German,Dutch,Polish"}
    dominant = morphstore.tables(tasks, **flags)["shapley_sides_dominant"]
    assert dominant["tasks"].tolist() == dominant["clearly"].tolist() == [4, 0, 2] * 2


def test_a_reader_sees_in_percent_what_a_file_has_as_a_fraction(tables):
    distances = tables["shapley_sides_distances"].assign(distance=0.125, split=0.5, fertility=1.5)
    shown = {column.heading: column.cells[0] for column in columns_of(Table("", "", distances))}
    expected = {"distance (%)": "12.5", "split (%)": "50.00", "fertility": "1.50"}
    assert expected.items() <= shown.items()


def test_differences(tables):
    covers(tables["difference_by_group"].query("by == 'all' and model == 'large'"), 5)
    covers(tables["pooling_differences"].query("by == 'all' and pooling == 'first'"), -10)
    covers(tables["head_differences"].query("by == 'all' and head == 'linear'"), -6)
    covers(tables["head_differences"].query("by == 'all' and head == 'mlp100'"), 0)
    covers(tables["layer_differences"].query("layers == '0'"), -8)
    covers(tables["layer_differences"].query("layers == 'concat'"), 0)
    covers(tables["fine_tuning"].query("against == 'base'"), 4)
    assert tables["fine_tuning"]["time_ratio"].tolist() == pytest.approx([3000])


def test_curves(tables):
    layers = tables["layer_curves"].query("model == 'large' and pooling == 'last'")
    covers(layers, 95 - 4 * abs(layers["layer"] - 2))
    assert layers["relative_depth"].tolist() == [layer / 6 for layer in range(7)]
    sizes = tables["train_size"].query("model == 'base'")
    assert sizes["train_size"].tolist() == [60, 120, 240]
    covers(sizes, 80 + sizes["train_size"] / 24)
    weights = tables["layer_weights"].query("model == 'base'")
    covers(weights, np.array([100, 100, 150, 100]) / 1.125)


def test_effects_by_family_and_their_clusters(tables):
    sides = tables["effects_by_group"].query("model == 'base' and by == 'family'")
    sides = sides.pivot_table("effect", "group", "perturbation")[["l2", "targ", "r2"]]
    for family, losses in studies.LOSSES.items():
        assert sides.loc[family].tolist() == pytest.approx([x / 0.009 for x in losses], abs=5)
    effects = (
        tables["effects_by_task"]
        .query("model == 'base'")
        .pivot_table("effect", "language", "perturbation")
    )
    tested, theirs = (
        tables["left_against_right"].iloc[0],
        stats.ttest_rel(effects["l2"], effects["r2"]),
    )
    assert [tested["low"], tested["high"], tested["p"]] == pytest.approx(
        [*theirs.confidence_interval(), theirs.pvalue]
    )
    assert (tables["family_agreement"]["between"] == 0).all()
    alike = tables["effect_correlations"].query("perturbation == other_perturbation == 'targ'")
    assert alike["r"].item() > 0.9


def test_a_study_of_layers_and_poolings_has_a_curve_for_each(everything):
    tasks, flags = everything
    flags = flags | {"model": flags["model"][0], "layers": "each", "pooling": "first,last"}
    tables = morphstore.tables(tasks, **flags)
    assert tables["layer_curves"].groupby("pooling").size().to_dict() == {"first": 4, "last": 4}
    covers(tables["pooling_by_layer"], -10)


@pytest.mark.renders
def test_figures_are_matplotlib_s_and_leave_its_settings_alone(everything, monkeypatch):
    monkeypatch.setitem(rcParams, "text.usetex", True)
    before = dict(rcParams)
    figures = morphstore.figures(everything[0], **everything[1], language="German", pos="NOUN")
    assert all(isinstance(figure, Figure) for figure in figures.values())
    assert figures["layer_curves"]._repr_png_().startswith(b"\x89PNG")
    assert dict(rcParams) == before
    colours = [
        [line.get_color() for line in figures[name].legends[0].get_lines()[:2]]
        for name in ("layer_curves", "train_size", "accuracy_by_group")
    ]
    assert colours == [["#0072B2", "#D55E00"]] * 3
