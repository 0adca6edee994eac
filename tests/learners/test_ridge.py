from pathlib import Path

import pytest
from support import models

import morphstore


@pytest.fixture
def study():
    return {"model": f"bag={models.save_bag_of_words(Path('bag'))}", "precision": "float32"}


def test_ridge_runs_once_for_all_seeds_and_rates_beside_a_network(task, study):
    asked = study | {"head": "mlp50,ridge", "seeds": 2, "lr": "0.01,0.02", "max_epochs": 2}
    table = morphstore.sweep(task, **asked)
    assert table["head"].value_counts().to_dict() == {"mlp50": 4, "ridge": 1}
    (row,) = table[table["head"] == "ridge"].to_dict("records")
    assert row["test_accuracy"] == row["dev_accuracy"] == 1
    assert row["test_accuracy_low"] < 1
    assert table.loc[table["head"] == "ridge", ["seed", "lr", "epochs"]].isna().all(axis=None)
    assert table["penalty"].notna().sum() == 1
    other = {"head": "ridge", "protocol": "paper", "dropout": 0, "standardize": True}
    assert morphstore.sweep(task, dry_run=True, **study, **other)["probes_to_train"].item() == 0
    assert len(morphstore.results(head="ridge")) == 1
    assert len(morphstore.results()) == 5
