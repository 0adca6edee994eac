import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from morphstore.analysis import profiles

USUAL, ODD, NULL = [0, 20, 70, 10, 0], [10, 50, 20, 10, 10], [np.nan] * 5


def values(*percentages, model="m"):
    return pd.DataFrame(
        {"task": f"t{task}", "language": f"l{task // 2}", "player": str(offset), "percent": percent}
        | {"percent_low": percent - 1, "percent_high": percent + 1}
        | {"points": 5.0, "points_low": 4.0, "points_high": 6.0}
        for task, profile in enumerate(percentages)
        for offset, percent in zip(range(-2, 3), profile, strict=True)
    ).assign(model=model, game="window:2", family="f", pos="NOUN", feature="Case")


def test_means_count_the_tasks_that_they_leave_out():
    table = values(USUAL, ODD, NULL)
    profile = profiles.mean_profile(table)
    assert profile["percent"].tolist() == [5, 35, 45, 10, 5]
    assert (profile[["tasks", "left_out", "points"]] == [2, 1, 5]).all(axis=None)
    shares = profiles.mean_shares(profiles.shares(table))
    assert shares[["side", "tasks", "left_out", "share"]].to_numpy().tolist() == [
        ["left", 2, 1, 40],
        ["target", 2, 1, 45],
        ["right", 2, 1, 15],
    ]


def test_only_a_side_of_one_player_has_its_interval():
    assert_allclose(profiles.shares(values(USUAL))["low"], [np.nan, 69, np.nan])


def test_the_odd_task_is_the_outlier():
    table = values(*[USUAL] * 9, ODD, NULL)
    distances = profiles.distances(table)
    assert_allclose(distances["distance"], [0.9] + [0.1] * 9)
    assert distances.loc[distances["outlier"], "task"].tolist() == ["t9"]
    assert profiles.dominant(table)["tasks"].tolist() == [0, 1, 9, 0, 0]


def test_a_group_of_one_has_no_spread():
    spread = profiles.spread(values(USUAL, ODD, USUAL)).set_index("group")["distance"]
    assert spread.to_dict() == pytest.approx({"l0": 0.5, "NOUN": 4 / 9, "Case": 4 / 9})


def test_models_are_compared_on_the_tasks_that_they_share():
    both = pd.concat([values(USUAL, ODD, ODD), values(ODD, USUAL, NULL, model="n")])
    (row,) = profiles.model_distances(both).to_dict("records")
    assert (row["tasks"], row["between_means"], row["mean_by_task"]) == pytest.approx((2, 0, 1))
