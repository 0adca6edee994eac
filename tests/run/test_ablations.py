from pathlib import Path

import numpy as np
import pytest
from support import models, stores
from support.tasks import ROWS, SIZES

import morphstore
from morphstore import StoreError
from morphstore.learners.entries import entry_of
from morphstore.learners.learner import scored
from morphstore.probes.spec import HEADS
from morphstore.query import best as choosing
from morphstore.store.root import Store
from morphstore.study.grid import load_grids
from morphstore.study.loading import load_study


def test_heads_layers_and_train_sizes_encode_nothing(task, quick, encoded):
    morphstore.extract(task, **quick)
    encoded.clear()
    ablations = {"head": list(HEADS), "layers": "each,concat", "train_size": [10, 30]}
    table = morphstore.sweep(task, extract="never", **ablations, **quick)
    assert len(table) == len(HEADS) * (models.LAYERS + 1) * 2 * quick["seeds"]
    assert not encoded


@pytest.mark.parametrize("backend", ["auto", "cpu"])
def test_only_the_deep_head_goes_to_torch_and_its_results_are_reused(
    task, thorough, backend, notices
):
    study = thorough | {"head": "mlp50x50,mlp50", "backend": backend}
    table = morphstore.sweep(task, **study)
    assert dict(zip(table["head"], table["backend"], strict=True)) == {
        "mlp50x50": "torch",
        "mlp50": "cpu",
    }
    assert "torch backend for mlp50x50" in notices.text
    assert table["test_accuracy"].min() > 0.65  # chance is 0.5
    assert morphstore.sweep(task, dry_run=True, **study)["probes_to_train"].item() == 0


def _decided(task, study, accuracies):
    """The choice, once the ledger has these dev accuracies for the trial's seeds."""
    store = stores.new_store()
    (grid,) = load_grids(load_study(task, study | {"pooling": "best"}), store)
    assert choosing.decide(grid, store).best_pooling is None
    _plant(store, choosing.trial(grid, "pooling"), lambda c: accuracies[c.pooling][c.seed])
    return choosing.decide(grid, store).best_pooling


def _plant(store, grid, dev):
    task, answers = grid.task, np.zeros(SIZES["test"], np.int32)
    entries = [
        entry_of(task, grid.learner, c, scored(task.metric, float(dev(c)), answers))
        for c in grid.conditions
    ]
    store.ledger.add(task.digest, entries)


@pytest.mark.parametrize(
    ("first", "last", "chosen"),
    [
        ([0.9, 0.5], [0.6, 0.75], "first"),
        ([0.9, 0.4], [0.6, 0.75], "last"),
        ([0.1, 0.2], [0.15, 0.15], "last"),  # a tie, although 0.1 + 0.2 > 0.15 + 0.15
    ],
)
def test_best_has_the_higher_mean_dev_accuracy_and_a_tie_goes_to_last(
    task, quick, first, last, chosen
):
    assert _decided(task, quick, {"first": first, "last": last}) == chosen


def test_the_choice_holds_for_every_coalition_and_ablation(task, quick, encoded):
    assert _decided(task, quick, {"first": [1, 1], "last": [0, 0]}) == "first"
    study = quick | {"pooling": "best", "shapley": "sides", "head": "linear,mlp100"}
    table = morphstore.sweep(task, layers="each", **study)
    assert set(table["pooling"]) == {"best"}
    assert set(table["best_pooling"]) == {request.pooling for request in encoded} == {"first"}
    values = morphstore.shapley(task, layers="each", **study)
    assert set(values["best_pooling"]) == {"first"}


def test_best_gives_the_winners_own_results_and_encodes_each_row_once(task, quick, encoded):
    study = quick | {"pooling": "best", "perturb": "l1"}
    plan = morphstore.sweep(task, dry_run=True, **study)
    best = morphstore.sweep(task, **study)
    assert len(encoded) == plan["rows_to_encode"].item() == 3 * ROWS
    both = morphstore.sweep(task, pooling="first,last", extract="never", **quick)
    hits = (both.groupby("pooling")["dev_accuracy"].sum() * SIZES["dev"]).round()
    winner = "first" if hits["first"] > hits["last"] else "last"
    own = morphstore.sweep(task, **study | {"pooling": winner, "extract": "never"})
    assert best.drop(columns="best_pooling").equals(own.assign(pooling="best"))


def test_extracting_before_the_choice_stores_all_that_the_sweep_needs(task, quick):
    study = quick | {"pooling": "best", "shapley": "sides"}
    morphstore.extract(task, **study)
    with pytest.raises(StoreError, match="lacks results for 8 coalitions"):
        morphstore.shapley(task, **study)
    assert len(morphstore.sweep(task, extract="never", **study)) == 8 * quick["seeds"]


def test_checkpoints_in_a_list_each_get_their_own_rows_and_results(task, quick):
    steps = [models.save_bert(Path(f"run/step-{step}"), seed=step) for step in (10, 20)]
    table = morphstore.sweep(task, **quick | {"model": ",".join(map(str, steps))})
    assert table["model"].unique().tolist() == ["run/step-10", "run/step-20"]
    held = morphstore.store_ls()
    assert held.loc[held["kind"] == "features", "rows"].tolist() == [ROWS, ROWS]


def test_grids_that_differ_share_one_choice(task, quick):
    assert _decided(task, quick, {"first": [1, 1], "last": [0, 0]}) == "first"
    linear = quick | {"head": "linear"}
    assert _decided(task, linear, {"first": [0, 0], "last": [1, 1]}) == "last"
    Path("s.toml").write_text(
        'tasks = "case_noun"\npooling = "best"\n'
        '[[grid]]\n[[grid]]\nhead = "linear"\nshapley = "sides"'
    )
    for verb in (morphstore.sweep, morphstore.shapley, morphstore.predict):
        assert set(verb("s.toml", **quick)["best_pooling"]) == {"first"}


def test_rows_that_only_the_choice_makes_necessary_are_asked_for_by_command(task, quick):
    morphstore.extract(task, pooling="first", **quick)
    morphstore.extract(task, perturb="none,l1", **quick)
    study = quick | {"pooling": "best", "perturb": "l1", "extract": "never"}
    store = Store(stores.DEFAULT)
    (grid,) = load_grids(load_study(task, quick), store)
    _plant(store, grid, lambda condition: 0)  # for `last`, so that `first` wins
    with pytest.raises(StoreError, match=rf"lacks {ROWS} rows. .*\n  morphstore extract"):
        morphstore.sweep(task, **study)


def test_the_best_layer_has_the_highest_mean_dev_accuracy_for_each_setting(task, quick):
    store, study = stores.new_store(), quick | {"layers": "best", "head": "linear,mlp50"}
    (grid,) = load_grids(load_study(task, study), store)
    peaks = {"linear": {1: [0.9, 0.6], 0: [1, 0.4]}, "mlp50": {1: [0.5, 0.5], 0: [0.4, 0.6]}}
    trial = choosing.trial(grid, "layers")
    _plant(store, trial, lambda c: peaks[c.head].get(c.layers, [0, 0])[c.seed])
    study |= {"shapley": "sides"}
    for table in (morphstore.sweep(task, **study), morphstore.shapley(task, **study)):
        assert table.groupby("head")["best_layer"].agg(set).to_dict() == {
            "linear": {1},
            "mlp50": {0},
        }


def test_the_best_layer_is_chosen_at_the_best_pooling_and_has_its_own_results(task, quick):
    study = quick | {"layers": "best", "pooling": "best", "perturb": "l1"}
    morphstore.extract(task, **study)
    best = morphstore.sweep(task, extract="never", **study)
    (pooling,), (layer,) = set(best["best_pooling"]), set(best["best_layer"])
    each = morphstore.results(task, layers="each", perturb="none")
    assert set(each["pooling"]) == {pooling}
    hits = (each.groupby("layers")["dev_accuracy"].sum() * SIZES["dev"]).round()
    assert hits.idxmax() == str(layer)
    own = morphstore.sweep(task, **study | {"layers": layer, "pooling": pooling})
    assert own["test_accuracy"].tolist() == best["test_accuracy"].tolist()
    assert set(best["layers"]) == {"best"}
    assert set(morphstore.predict(task, **study)["best_layer"]) == {layer}
