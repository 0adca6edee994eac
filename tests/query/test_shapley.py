import shutil

import pytest
from support import stores
from support.tasks import toy_task

import morphstore
from morphstore import InputError, StoreError


def test_the_side_with_the_cue_is_worth_most_and_the_ledger_alone_says_so(task, thorough):
    flags = thorough | {"shapley": "sides"}
    means = morphstore.sweep(task, **flags).groupby("perturbation")["test_accuracy"].mean()
    shutil.rmtree(stores.DEFAULT / "features")
    table = morphstore.shapley(task, **flags)
    assert " ".join(table.columns) == (
        "task model game player percent percent_low percent_high points points_low points_high "
        "accuracy_none accuracy_all majority seed_error exists"
    )
    left, target, right = table.to_dict("records")
    assert (left["player"], target["player"], right["player"]) == ("left", "target", "right")
    assert left["points_low"] > max(target["points_high"], right["points_high"])
    assert (left["accuracy_none"], left["accuracy_all"]) == pytest.approx(
        (means["keep:0"], means["none"])
    )
    assert table["points"].sum() == pytest.approx(100 * (means["none"] - means["keep:0"]))
    assert table["percent"].sum() == pytest.approx(100)
    assert left["majority"] == 0.5
    has_right = [example.anchor + 1 < len(example.words) for example in toy_task().test]
    assert table["exists"].tolist() == [1, 1, sum(has_right) / len(has_right)]


def test_a_player_that_no_sentence_has_is_exactly_zero(task, quick):
    flags = quick | {"seeds": None, "max_epochs": 1}
    morphstore.sweep(task, **flags, shapley="positions")
    values = morphstore.shapley(task, **flags).set_index("player")
    absent = values.loc[["-4", "3", "4"], ["points", "points_low", "points_high", "seed_error"]]
    assert (absent == 0).all(axis=None)
    assert values["points"].any()


def test_coalitions_follow_the_seed_schedule(task, quick):
    table = morphstore.sweep(task, **quick | {"seeds": None}, shapley="sides")
    seeds = table["perturbation"].value_counts()
    assert (seeds.pop("none"), seeds.pop("keep:0"), seeds.tolist()) == (10, 10, [3] * 6)


def test_missing_coalitions_are_counted_and_nothing_is_computed(task, quick, encoded, bert):
    with pytest.raises(StoreError, match=r"for 512 coalitions\. There is no such store"):
        morphstore.shapley(task, **quick)
    assert not encoded
    assert not stores.DEFAULT.exists()
    morphstore.sweep(task, **quick, perturb="none,targ")
    with pytest.raises(
        StoreError, match=r"for 6 coalitions.*\n  morphstore sweep .*--shapley sides"
    ):
        morphstore.shapley(task, **quick, shapley="sides")
    with pytest.raises(StoreError, match="for 8 coalitions"):
        morphstore.shapley(task, **quick, shapley="sides", layers="each")
    for verb in (morphstore.shapley, morphstore.compare, morphstore.report):
        with pytest.raises(StoreError, match="nothing of the model some/other") as raised:
            verb(task, model="some/other")
        assert f"The store knows {bert}." in str(raised.value)


def test_settings_that_vary_get_their_own_games(task, quick):
    flags = quick | {"shapley": "sides", "layers": "0,2"}
    morphstore.sweep(task, **flags)
    both = morphstore.shapley(task, **flags)
    assert both["layers"].tolist() == ["0"] * 3 + ["2"] * 3
    alone = morphstore.shapley(task, **flags | {"layers": "2"})
    assert both["points"].tolist()[3:] == alone["points"].tolist()


def test_a_sampled_game_is_extended_and_at_last_exact(task, quick):
    flags = quick | {"shapley": "window:2", "seeds": 1, "max_epochs": 1}
    assert len(morphstore.sweep(task, **flags, coalitions=21)) == 20
    sampled = morphstore.shapley(task, **flags, coalitions=21)
    assert set(sampled["coalitions"]) == {20}
    assert sampled["sampling_margin"].all()
    assert (
        "regression on 20 of the 32" in morphstore.report(task, **flags, coalitions=20).read_text()
    )
    with pytest.raises(StoreError, match=r"for 4 coalitions.*\n.*--coalitions 24"):
        morphstore.shapley(task, **flags, coalitions=24)
    assert morphstore.sweep(task, **flags, dry_run=True)["probes_to_train"][0] == 12
    morphstore.sweep(task, **flags)
    exact, whole = (morphstore.shapley(task, **flags, coalitions=n) for n in (None, 1000))
    assert whole[exact.columns].equals(exact)
    assert not whole["sampling_margin"].any()
    with pytest.raises(InputError, match="--coalitions: positions needs at least 26"):
        morphstore.shapley(task, coalitions=24)
