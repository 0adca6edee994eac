import shlex
from pathlib import Path

from support.servers import archive
from typer.testing import CliRunner

from morphstore.cli.main import build_app
from morphstore.downloads.sources import PAPERS, UD_RELEASE


def test_standard_output_is_a_folder_a_line(server, notices):
    server.offer("hubert_eval", archive({"data/task": b""}, PAPERS["hubert_eval"]))
    server.offer("UD_Toy-Test", archive({"a.conllu": b""}))
    for name in "abc":
        server.offer_model(f"lab/{name}", {"config.json": b"{}", "model.safetensors": b"w"})
    cache = Path("it's [my] $cache").absolute()
    words = ["fetch", "hubert_eval", "UD_Toy-Test", "--model=lab/a,lab/b", "--model=lab/c"]
    result = CliRunner().invoke(
        build_app("fetch"), [*words, f"--cache={cache}", f"--mirror={server.url}"]
    )
    assert result.exit_code == 0
    tasks, treebank, *models = map(Path, result.stdout.splitlines())
    assert (tasks / "task").exists()
    assert (treebank / "a.conllu").exists()
    assert [(model / "config.json").exists() for model in models] == [True] * 3
    advice = shlex.split(notices.messages[-1].splitlines()[-1])
    assert advice == ["export", f"HF_HUB_CACHE={cache / 'hub'}", "HF_HUB_OFFLINE=1"]


def test_blimp_gives_its_folder_of_pairs(server, run):
    files = {"data/wh_island.jsonl": b"{}", "raw_results/big.jsonl": b"{}"}
    server.offer("blimp", archive(files, PAPERS["blimp"]))
    folder = Path(run("fetch", "blimp").out.strip())
    assert list(folder.parent.rglob("*.jsonl")) == [folder / "wh_island.jsonl"]


def test_the_manual_gives_the_pinned_revisions():
    manual = (Path(__file__).parents[2] / "docs" / "install.md").read_text("utf-8")
    assert [pin for pin in (*PAPERS.values(), UD_RELEASE) if f"`{pin}`" not in manual] == []
