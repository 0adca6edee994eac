import gzip
import random
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from support.servers import archive, contents, entry

from morphstore.downloads import archives, transfer
from morphstore.downloads.archives import ArchiveError
from morphstore.downloads.sources import PAPERS, parse_repository

FILES = {"a.conllu": b"first\n" * 200, "b.conllu": b"second\n"}
OUT = Path("deep", "out")


def unpack(data, name="UD_Toy-Test"):
    shutil.rmtree(OUT, ignore_errors=True)
    Path("archive").write_bytes(data)
    return archives.unpack(Path("archive"), parse_repository(name), OUT)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_what_git_itself_writes_is_read():
    files = {"data/number[psor]_noun/train.tsv": b"a\r\n", f"data/{'é' * 100}/dev": b""}
    for name, data in (files | {"code.py": b""}).items():
        Path("repository", name).parent.mkdir(parents=True, exist_ok=True)
        Path("repository", name).write_bytes(data)

    def git(*words):
        who = ["-c", "user.name=a", "-c", "user.email=a@example.org"]
        alone = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
        command = [shutil.which("git"), "-C", "repository", *who, *words]
        return subprocess.check_output(command, env=alone)

    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Add data")
    commit = git("rev-parse", "HEAD").decode().strip()
    data = gzip.compress(git("archive", "--prefix=top/", "HEAD"))
    assert unpack(data, f"hubert_eval@{commit}").commit == commit
    assert contents(OUT) == files


def test_no_flipped_bit_or_cut_changes_the_files_in_silence():
    whole, chance, refused = archive(FILES), random.Random(0), 0
    for place in range(len(whole)):
        with pytest.raises(ArchiveError):
            unpack(whole[:place])
        flipped = bytearray(whole)
        flipped[place] ^= 1 << chance.randrange(8)
        try:
            unpack(flipped)
        except ArchiveError:
            refused += 1
        else:  # such as the time in gzip's header
            assert contents(OUT) == FILES
    assert refused > 0.8 * len(whole)


def test_a_cut_or_damaged_tar_in_a_sound_gzip_is_refused():
    tar = gzip.decompress(archive(FILES))
    second = tar.index(b"top/b.conllu")
    for length in range(0, second + 1025, 128):
        with pytest.raises(ArchiveError):
            unpack(gzip.compress(tar[:length]))
    with pytest.raises(ArchiveError):
        unpack(gzip.compress(tar.replace(b"top/b.conllu", b"top/c.conllu")))


@pytest.mark.parametrize(
    "name", ["../x.conllu", "top/../x.conllu", "top/data/../../../x", "top/data//x", "{here}/x"]
)
def test_a_path_that_leaves_the_folder_is_refused(name, tmp_path):
    files = {entry(name.format(here=tmp_path)): b"x"}
    with pytest.raises(ArchiveError, match="not inside its folder"):
        unpack(archive(files, PAPERS["hubert_eval"]), "hubert_eval")
    assert list(contents(tmp_path)) == ["archive"]


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_links_and_special_files_are_never_made(kind, tmp_path, notices):
    files = {entry("top/data/link", kind, linkname=str(tmp_path)): b"", "data/link/x": b"x"}
    unpack(archive(files, PAPERS["hubert_eval"]), "hubert_eval")
    assert set(contents(tmp_path)) == {"archive", "deep/out/data/link/x"}
    assert not (OUT / "data" / "link").is_symlink()
    assert "leaving out 'data/link'" in notices.text


def test_an_entry_does_not_choose_its_permissions():
    unpack(archive({entry("top/a.conllu", mode=0o4777): b"x"}))
    assert (OUT / "a.conllu").stat().st_mode == Path("archive").stat().st_mode


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (b"<html>Sign in</html>", "UD_Toy-Test", "not a .tar.gz archive"),
        (archive(FILES, None), "UD_Toy-Test", "names no commit"),
        (archive({"data/a": b""}), "hubert_eval", "another commit"),
        (archive({"README.md": b""}), "UD_Toy-Test", "no .conllu file"),
        (archive(FILES | {entry("top/a.conllu"): b""}), "UD_Toy-Test", "two entries"),
        (archive({"\udcff.conllu": b""}), "UD_Toy-Test", "damaged"),
    ],
    ids=range(6),
)
def test_the_wrong_archive_is_refused(data, name, message):
    with pytest.raises(ArchiveError, match=message):
        unpack(data, name)


def test_limits(monkeypatch):
    monkeypatch.setattr(transfer, "LIMIT_BYTES", 100_000)
    with pytest.raises(ArchiveError, match="more than 100,000 bytes"):
        unpack(archive({"a.conllu": bytes(200_000)}))
    assert not OUT.exists()
    monkeypatch.setattr(archives, "_LIMIT_ENTRIES", 2)
    with pytest.raises(ArchiveError, match="more than 2 entries"):
        unpack(archive(FILES))
