from pathlib import Path

from support.tasks import write_task


def test_one_task_is_shown_in_full(run, study):
    done = run("audit", *study, "--out", "audit.jsonl")
    lines = [" ".join(line.split()) for line in done.out.splitlines()]
    assert done.status == 0
    assert lines[1:5] == [
        "class train dev test",
        "Dat 30 10 20",
        "Ins 30 10 20",
        "(all 2) 60 20 40",
    ]
    assert "Majority 50.0% test accuracy" in lines
    assert Path("audit.jsonl").read_text().count("\n") == 1


def test_several_tasks_get_a_line_each(run, task):
    write_task(task.parent / "Other", seed=1)
    Path("s.toml").write_text('tasks = "case_noun"\nout = "results.csv"')
    lines = [line.split() for line in run("audit", "s.toml").out.splitlines()]
    assert [line[0] for line in lines[:3]] == ["task", "case_noun/Other", "case_noun/Toy"]
    assert " ".join(lines[2][1:-1]) == "60 20 40 2 1.0 0/0/0 0 0 0 50.0%"
    assert not Path("results.csv").exists()


def test_rare_classes_are_summed(run):
    lines = (f"w{i}\tw{i}\t0\tc{i % 40}\n" for i in range(400))
    Path("many.tsv").write_text("".join(lines))
    assert "(10 others) 80 10 10" in " ".join(run("audit", "many.tsv").out.split())
