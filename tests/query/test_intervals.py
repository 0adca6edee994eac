"""One condition has one interval, whichever verb gives it."""

import numpy as np
import pytest
from support import studies

import morphstore


def test_sweep_gives_the_interval_that_it_prints_and_that_the_report_has(task, quick, run):
    quick |= {"model": [quick["model"], "majority"], "selectivity": True, "shuffled": True}
    swept = morphstore.sweep(task, **quick).groupby("model", sort=False)
    assert (swept["test_accuracy_low"].nunique() == 1).all()
    ends = swept[["test_accuracy_low", "test_accuracy_high"]].first().to_numpy()
    assert np.ptp(ends[0]) > 0.1  # of 40 examples
    tables = morphstore.tables(task, **quick)
    assert tables["accuracy_by_task"][["low", "high"]].to_numpy() == pytest.approx(100 * ends)

    words = [f"--model={','.join(quick['model'])}", "--precision=float32", "--max-epochs=3"]
    out = run("sweep", task, *words, "--seeds=2").out
    assert all(f"[{100 * low:.1f}, {100 * high:.1f}]" in out for low, high in ends)
    assert "One seed cannot show" in run("sweep", task, *words, "--seeds=1").out

    controls = tables["controls"].set_index("measure")
    for name in ("control_accuracy", "selectivity", "shuffled_accuracy", "seen_forms"):
        value, low, high = controls.loc[name, ["value", "low", "high"]]
        assert value == pytest.approx(100 * swept[name].mean().iloc[0])
        assert high - low > 8


def test_compare_says_what_one_language_shows(run):
    tasks = studies.write_tasks(kinds=["case_noun", "number_noun"], languages=["German"])
    models = studies.write_models()
    studies.fill(tasks, model=models)
    out = run("compare", tasks, "--model", ",".join(models)).out
    assert "overall (2 tasks in 1 language)" in out
    assert "holds for that language alone" in out
