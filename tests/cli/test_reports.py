from pathlib import Path

from support import studies


def test_compare_report_export_and_import(run):
    tasks, models = studies.write_tasks(languages=["German", "Polish"]), studies.write_models()
    studies.fill(tasks, model=models, seeds=2, store="cluster")
    study = [tasks, f"--model={','.join(models)}", "--seeds=2", "--store=cluster"]

    compared = run("compare", *study, "--seed-test", "--against=base").out
    assert "large against base" in compared
    assert "overall (2 tasks in 2 languages)" in compared
    assert "these families: 2 tests by task, 1 test overall" in compared
    assert "ignores the test set's noise" in compared
    assert "probes_to_train" in run("compare", *study, "--dry-run").out

    findings = run("report", *study, "--dry-run").out
    assert "Mean accuracy over 2 tasks" in findings
    assert not Path("report").exists()

    assert "Wrote 8 results for 2 tasks" in run("store", "export", *study, "--out=s.zip").out
    assert "Wrote 8 results" in run("store", "export", "--store=cluster", "--out=all.zip").out
    imported = run("store", "import", "s.zip", "all.zip")
    assert [line.split(", ")[1] for line in imported.out.splitlines()] == [
        "8 of them new.",
        "0 of them new.",
    ]
    reported = run(*imported.err.splitlines()[-1].split()[1:], "--out", "pages")
    assert reported.out.startswith(findings)
    assert "Wrote pages/index.html" in reported.out
