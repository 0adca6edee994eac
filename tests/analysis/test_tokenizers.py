import pytest
from scipy import stats
from support.tasks import write_task

import morphstore


def test_stored_statistics_meet_each_task_s_score(quick, tmp_path):
    for number in range(5):
        write_task(tmp_path / "tasks" / f"t{number}", seed=number)
    swept = morphstore.sweep("tasks", **quick).groupby("task")["test_accuracy"].mean()
    assert "tokenizers" not in morphstore.tables("tasks", **quick)
    measured = morphstore.tokenizers("tasks", **quick).query(
        "kind == 'task' and words == 'targets'"
    )
    tables = morphstore.tables("tasks", **quick)
    by_task = tables["tokenizers_by_task"].query("words == 'targets'")
    assert by_task["fertility"].tolist() == measured["fertility"].tolist()
    row = tables["tokenizer_correlations"].query("words == 'targets' and statistic == 'fertility'")
    assert row["r"].item() == pytest.approx(stats.pearsonr(measured["fertility"], swept).statistic)
    assert "fertility" in morphstore.figures("tasks", **quick)
