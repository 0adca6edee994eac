import errno
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.servers import COMMIT, answer, archive, contents

import morphstore
from morphstore import InputError, MorphstoreError
from morphstore.api.downloads import fetch
from morphstore.downloads import archives, staging, transfer
from morphstore.downloads.sources import PAPERS, parse_repository

NAME = "UD_Toy-Test"
FILES = {"t-ud-train.conllu": b"train\n", "t-ud-test.conllu": b"test\n", "LICENSE.txt": b"CC\n"}
WHOLE = archive(FILES | {"not-to-release/draft.conllu": b"draft\n", "stats.xml": b""})


def fetched(*names, **options):
    return Path(fetch(*names, **options)["path"].item())


def visible(folder):
    return {name: data for name, data in contents(folder).items() if name[0] != "."}


def start():
    code = f"from morphstore.api.downloads import fetch; fetch({NAME!r})"
    return subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL)


def test_a_treebank_is_fetched_once_and_without_its_drafts(server, cache):
    server.offer(NAME, WHOLE)
    first = fetch([NAME, f"{NAME}@r2.17"])
    folder = cache / "UniversalDependencies" / "r2.17" / NAME
    assert first.drop(columns="digest").to_dict("records") == [
        {"name": NAME, "path": str(folder), "commit": COMMIT, "files": 3, "downloaded": True}
    ]
    assert visible(folder) == FILES
    assert fetch(NAME).equals(first.assign(downloaded=False))
    assert len(server.requests) == 1
    assert [path.name for path in cache.iterdir()] == ["UniversalDependencies"]


def test_published_tasks_go_straight_to_a_sweep(server, task):
    files = {f"data/case_noun/Toy/{name}": data for name, data in contents(task).items()}
    server.offer("morphology-probes", archive(files, PAPERS["morphology-probes"]))
    results = morphstore.sweep(fetch("morphology-probes")["path"].item(), model="majority")
    assert set(results["task"]) == {"case_noun/Toy"}
    assert set(results["test_accuracy"]) == {0.5}


def test_the_digest_is_of_the_files_and_not_their_packing(server):
    server.offer(f"{NAME}@2.1", WHOLE)
    server.offer(f"{NAME}@2.2", archive(dict(reversed(FILES.items()))))
    server.offer(f"{NAME}@2.3", archive(FILES | {"LICENSE.txt": b"MIT\n"}))
    first, second, third = fetch(f"{NAME}@2.1, {NAME}@2.2,{NAME}@2.3")["digest"]
    assert first == second != third


def test_a_mirror_may_be_a_folder_and_a_cache_may_move(server):
    path = Path(parse_repository(NAME).url("my 100% mirror"))
    path.parent.mkdir(parents=True)
    with pytest.raises(MorphstoreError, match="does not exist"):
        fetch(NAME, mirror="my 100% mirror")
    path.write_bytes(WHOLE)
    assert visible(fetched(NAME, mirror="my 100% mirror", cache="here")) == FILES
    shutil.rmtree("my 100% mirror")
    Path("here").rename("there")
    assert visible(fetched(NAME, mirror="my 100% mirror", cache="there")) == FILES
    assert server.requests == []


def test_a_redirect_to_a_stream_of_unknown_length_is_followed(server):
    server.offer(NAME, lambda request: answer(request, b"", 302, {"Location": "/code"}))
    server.pages["/code"] = lambda request: answer(request, WHOLE, 200, {"Content-Length": None})
    assert visible(fetched(NAME, mirror=f"{server.url}/")) == FILES


CHUNKED = {"Content-Length": None, "Transfer-Encoding": "chunked"}


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (None, "does not exist. Check the name's spelling"),
        (lambda r: answer(r, b"", 503), "HTTP 503"),
        (lambda r: None, "closed connection"),
        (lambda r: time.sleep(1), "timed out"),
        (lambda r: answer(r, WHOLE[:99], 200, {"Content-Length": 200}), "closed before the end"),
        (lambda r: answer(r, b"ff\r\nshort", 200, CHUNKED), "closed before the end"),
        (lambda r: answer(r, WHOLE[:-4], 200, {"Content-Length": None}), "is cut short"),
        (lambda r: answer(r, WHOLE, 200, {"Content-Length": 10**10}), "more than 5,000,000,000"),
        (archive(FILES | {"../x": b""}), "not inside its folder"),
    ],
    ids=range(9),
)
def test_a_failed_download_leaves_nothing(server, cache, monkeypatch, page, message):
    server.offer(NAME, page)
    monkeypatch.setattr(transfer, "_SILENCE_SECONDS", 0.5)
    with pytest.raises(MorphstoreError, match=message):
        fetch(NAME)
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize("step", [(archives.shutil, "copyfileobj"), (staging, "sync")])
@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "Full"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_leaves_nothing(server, cache, monkeypatch, step, fault):
    def fail(*_):
        raise fault

    server.offer(NAME, WHOLE)
    with monkeypatch.context() as patch:
        patch.setattr(*step, fail)
        with pytest.raises((MorphstoreError, KeyboardInterrupt)) as caught:
            fetch(NAME)
    assert caught.value is fault or "is full" in str(caught.value)
    assert list(cache.iterdir()) == []
    assert visible(fetched(NAME)) == FILES


def test_a_killed_process_publishes_nothing_and_its_remains_go_after_a_day(server, cache):
    asked, killed = threading.Event(), threading.Event()

    def half(request):
        answer(request, WHOLE[:99], 200, {"Content-Length": len(WHOLE)})
        asked.set()
        killed.wait(60)

    server.offer(NAME, half)
    with start() as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGKILL)
    killed.set()
    (remains,) = cache.iterdir()
    assert remains.name.startswith(".partial-")
    server.offer(NAME, WHOLE)
    assert visible(fetched(NAME)) == FILES
    assert remains.exists()  # for all we know, its process is still at work
    os.utime(remains, (0, time.time() - 25 * 60 * 60))
    server.offer(f"{NAME}@2.1", WHOLE)
    fetch(f"{NAME}@2.1")
    assert not remains.exists()


def test_two_fetches_at_once_both_succeed(server, cache):
    both = threading.Barrier(2)
    server.offer(NAME, lambda request: (both.wait(60), answer(request, WHOLE)))
    with ThreadPoolExecutor() as pool:
        (folder,) = set(pool.map(fetched, [NAME] * 2))
    assert visible(folder) == FILES
    assert len(contents(cache)) == len(FILES) + 1


@pytest.mark.parametrize("receipt", ["kept", "damaged"])
def test_an_edit_is_never_overwritten_and_a_lost_file_is_restored(server, receipt):
    server.offer(NAME, WHOLE)
    folder = fetched(NAME)
    if receipt == "damaged":
        (folder / ".fetched.json").write_text("{")
    (folder / "notes").write_bytes(b"mine")
    (folder / "t-ud-test.conllu").write_bytes(b"edit\n")
    with pytest.raises(MorphstoreError, match=r"t-ud-test\.conllu has changed"):
        fetch(NAME)
    (folder / "t-ud-test.conllu").rename(folder / "moved")
    assert visible(fetched(NAME)) == FILES | {"notes": b"mine", "moved": b"edit\n"}
    assert not fetch(NAME)["downloaded"].item()


def test_a_tag_that_has_moved_is_not_mixed_with_what_is_held(server):
    server.offer(NAME, WHOLE)
    folder = fetched(NAME)
    (folder / "LICENSE.txt").unlink()
    server.offer(NAME, archive(FILES | {"LICENSE.txt": b"other"}, "d" * 40))
    with pytest.raises(MorphstoreError, match="differs from what was fetched"):
        fetch(NAME)
    assert not (folder / "LICENSE.txt").exists()


def test_the_cache_is_chosen_by_flag_and_then_by_variable(server, monkeypatch, tmp_path):
    server.offer(NAME, WHOLE)
    monkeypatch.setenv("MORPHSTORE_CACHE", "variable")
    assert fetched(NAME).is_relative_to(tmp_path / "variable")
    assert fetched(NAME, cache=Path("flag")).is_relative_to(tmp_path / "flag")
    Path("file").touch()
    with pytest.raises(MorphstoreError, match="another --cache"):
        fetch(NAME, cache="file")


def test_every_name_is_checked_before_any_download(server):
    with pytest.raises(InputError, match="'typo' is not something to fetch"):
        fetch([NAME, "typo"])
    with pytest.raises(InputError, match="nothing to fetch"):
        fetch()
    assert server.requests == []


def test_a_study_names_fetched_tasks_and_never_downloads_them(server, task):
    files = {f"data/morph/case_noun/{name}": data for name, data in contents(task).items()}
    server.offer("hubert_eval", archive(files, PAPERS["hubert_eval"]))
    Path("exp").mkdir()
    Path("exp/s.toml").write_text('tasks = "fetch:hubert_eval/morph"\nmodel = "majority"')
    with pytest.raises(InputError, match="Run `morphstore fetch hubert_eval`"):
        morphstore.sweep("exp/s.toml")
    assert server.requests == []
    fetch("hubert_eval")
    assert morphstore.sweep("exp/s.toml")["task"].tolist() == ["case_noun"]
