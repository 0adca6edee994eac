import os
import shutil
from pathlib import Path

import pytest

from morphstore.reporting.folder import update_folder

FOLDER = Path("report")


def write(version, names=("index.html", "methods.tex", "tables/a.csv")):
    return update_folder(FOLDER, {name: f"{name} {version}".encode() for name in names})


def held():
    paths = (path for path in FOLDER.rglob("*") if path.is_file())
    found = {str(path.relative_to(FOLDER)): path.read_text().split()[-1] for path in paths}
    found.pop(".morphstore-report", None)
    return found


def test_an_edited_file_stays_until_the_user_takes_the_new_one(notices):
    write(1)
    (FOLDER / "methods.tex").write_text("mine")
    for version in "23":
        write(version)
        ours = dict.fromkeys(["index.html", "methods.new.tex", "tables/a.csv"], version)
        assert held() == ours | {"methods.tex": "mine"}
    assert "report/methods.tex (new: methods.new.tex)" in notices.text
    (FOLDER / "methods.new.tex").write_text("also")
    write(4)
    assert [held()[f"methods{n}.tex"] for n in ("", ".new", ".new2")] == ["mine", "also", "4"]
    (FOLDER / "methods.new.tex").unlink()
    shutil.copy(FOLDER / "methods.new2.tex", FOLDER / "methods.tex")
    write(5)
    assert held() == dict.fromkeys(["index.html", "methods.tex", "tables/a.csv"], "5")


def test_a_file_that_no_report_wrote_stays():
    FOLDER.mkdir()
    (FOLDER / "index.html").write_text("mine")
    assert write(1, ["index.html"]) == {"index.html": "index.new.html"}
    assert held() == {"index.html": "mine", "index.new.html": "1"}


def test_only_untouched_files_of_an_earlier_report_are_removed(notices):
    write(1)
    (FOLDER / "tables/a.csv").write_text("mine")
    write(2, ["index.html"])
    assert held() == {"index.html": "2", "tables/a.csv": "mine"}
    assert "Keeping tables/a.csv" in notices.text


def test_a_manifest_of_names_alone_loses_no_edit(notices):
    names = write(1)
    (FOLDER / ".morphstore-report").write_text("\n".join(names))
    for name, seconds in {"methods.tex": 60, "tables/a.csv": -60}.items():  # the second was copied
        (FOLDER / name).write_text("mine")
        os.utime(FOLDER / name, (0, (FOLDER / name).stat().st_mtime + seconds))
    write(2)
    write(3)
    (copies,) = FOLDER.glob("earlier-*")
    assert str(copies) in notices.text
    assert held() == dict.fromkeys(["index.html", "methods.new.tex", "tables/a.csv"], "3") | {
        "methods.tex": "mine",
        f"{copies.name}/tables/a.csv": "mine",
        f"{copies.name}/index.html": "1",
    }


@pytest.mark.parametrize(("step", "versions"), [("write_bytes", {"1"}), ("replace", {"1", "2"})])
def test_after_a_failure_each_file_is_whole_and_still_ours(monkeypatch, step, versions):
    def failing(path, *rest):
        calls.append(path)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(path, *rest)

    write(1)
    calls, real = [], getattr(Path, step)
    monkeypatch.setattr(Path, step, failing)
    with pytest.raises(KeyboardInterrupt):
        write(2)
    assert (len(held()), set(held().values())) == (3, versions)
    write(3)
    assert list(held().values()) == ["3"] * 3
