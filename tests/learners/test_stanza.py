"""Stanza's own servers are never asked: every test points it at one on 127.0.0.1."""

import logging
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import servers, stores, taggers
from support.tasks import find_tasks

import morphstore
from morphstore.errors import InputError, ModelError, UnsuitedError
from morphstore.learners.stanza import feature_of
from morphstore.learners.tagger import defaults
from morphstore.store.root import Store
from morphstore.treebanks.languages import _CODES

stanza = pytest.importorskip("stanza")
common = stanza.resources.common

INDEX = f"/resources_{common.DEFAULT_RESOURCES_VERSION}.json"


@pytest.fixture(scope="session")
def plain(tmp_path_factory):
    return taggers.train(tmp_path_factory.mktemp("plain") / "tagger.pt", "--no_pretrain")


@pytest.fixture(scope="session")
def full(tmp_path_factory):
    """A tagger with vectors and charlms, none of which is where training found it."""
    root = tmp_path_factory.mktemp("full")
    return taggers.train_with_vectors_and_charlms(root / "trained").rename(root / "moved")


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with servers.serving() as server:
        monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path / "resources"))
        monkeypatch.setenv("STANZA_RESOURCES_URL", server.url)
        monkeypatch.setattr(common, "DEFAULT_RESOURCES_URL", server.url)
        monkeypatch.setattr(common, "DEFAULT_MODEL_URL", "default")
        yield server


@pytest.fixture
def published(server, full):
    server.pages[INDEX] = taggers.index(full, {"de": "German"}, server.url)
    for path in full.glob("*/*.pt"):
        server.pages[f"/de/{path.relative_to(full)}"] = path.read_bytes()
    return server


@pytest.fixture
def german():
    return taggers.write_task("tasks/case_noun/German")


@pytest.fixture
def tagged(monkeypatch):
    """Every sentence that reaches Stanza."""
    sentences, process = [], stanza.Pipeline.process

    def spy(self, new, *rest):
        sentences.extend(new)
        return process(self, new, *rest)

    monkeypatch.setattr(stanza.Pipeline, "process", spy)
    return sentences


def read(folder):
    return find_tasks([Path(folder)])[0].read()


def stored(folder):
    (result,) = Store(stores.DEFAULT).ledger.results(read(folder).digest).values()
    return result


def accuracy(folder, model):
    return morphstore.sweep(folder, model=model)["test_accuracy"].item()


def repeated_without_stanza(folder, model):
    script = (
        "import morphstore, sys; sys.modules['stanza'] = None; "
        f"table = morphstore.sweep({str(folder)!r}, model={model!r}); "
        "print(*table['test_accuracy'], 'torch' in sys.modules)"
    )
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_predictions_are_the_pipelines_own_and_beat_the_majority(plain, german):
    table = morphstore.sweep(german, model=["majority", f"stanza:{plain}"])
    majority, tagger = table.to_dict("records")
    assert min(tagger["dev_accuracy"], tagger["test_accuracy"], tagger["test_f1"]) > 0.9
    assert majority["test_accuracy"] < 0.5
    Path("resources.json").write_text("{}")
    pipeline = stanza.Pipeline(
        "xx", ".", processors="tokenize,pos", pos_model_path=str(plain), device="cpu",
        tokenize_pretokenized=True, allow_unknown_language=True, download_method=None,
    )  # fmt: skip
    task = read(german)
    words = (pipeline([list(e.words)]).sentences[0].words[e.anchor] for e in task.test)
    results = Store(stores.DEFAULT).ledger.results(task.digest).values()
    (result,) = (result for result in results if result.seconds)
    assert [f"Case={task.classes[p]}" for p in result.predictions] == [
        word.feats.split("|")[0] for word in words
    ]


def test_there_is_one_result_whatever_the_settings(plain, german):
    flags = {"train_size": "10,20", "seeds": 3, "perturb": "paper", "pooling": "first,best"}
    table = morphstore.sweep(german, model=f"stanza:{plain}", **flags)
    assert table["train_size"].tolist() == [0]
    assert morphstore.sweep(german, model=f"stanza:{plain}").equals(table)
    assert stored(german).metrics["test_accuracy"] == table["test_accuracy"].item()


def test_the_feature_picks_the_value_and_is_part_of_the_key(plain, notices):
    folder = taggers.write_task("number[psor]_noun/Toy", "Number[psor]")
    assert accuracy(folder, f"stanza:{plain}") > 0.9
    (folder / "task.json").write_text('{"feature": "CASE"}')
    assert accuracy(folder, f"stanza:{plain}") == 0
    assert "for case (Dat, Gen, Ins) is a label of the task (Plur, Sing)" in notices.text


def test_a_missing_or_foreign_value_is_wrong(plain):
    def change(examples):
        """A genitive is labelled Dat, and the first target is a word without case."""
        first, *rest = (e._replace(label=e.label.replace("Gen", "Dat")) for e in examples)
        return [first._replace(anchor=first.anchor - 1), *rest]

    folder = taggers.write_task("case_noun/Toy", change=change)
    wanted = [-1] + [{"Dat": 0, "Ins": 1, "Gen": -1}[e.label] for e in taggers.examples(3)[1:]]
    assert accuracy(folder, f"stanza:{plain}") == pytest.approx(1 - wanted.count(-1) / len(wanted))
    assert stored(folder).predictions.tolist() == wanted


@pytest.mark.parametrize(
    ("tag", "about"),
    [
        (lambda word: word[1], {}),
        (lambda word: word[1].replace("CCONJ", "CONJ"), {}),
        (lambda word: word[1], {"feature": "UPOS"}),
        (lambda word: word[2], {"feature": "XPOS"}),
    ],
)
def test_a_tagging_task_reads_its_column_and_tags_each_sentence_once(plain, tagged, tag, about):
    folder = taggers.write_tagging("tags", tag, **about)
    assert accuracy(folder, f"stanza:{plain}") > 0.95
    task = read(folder)
    assert sorted(map(tuple, tagged)) == sorted({e.words for e in task.dev + task.test})


def test_odd_forms_do_not_shift_the_target(plain, tagged):
    odd = ("_", "#", "zum", "1-2", "a\xa0b", "\u200b", "?!?", "x" * 5000, "go", "go")

    def change(examples):
        return [e._replace(words=odd + e.words, anchor=e.anchor + len(odd)) for e in examples]

    assert accuracy(taggers.write_task("case_noun/Toy", change=change), f"stanza:{plain}") > 0.9
    assert max(len(word) for word in tagged[0]) == 200


def test_a_word_that_the_task_masks_is_hidden(plain, tagged):
    def change(examples):
        return [e._replace(masked=(e.anchor - 1,)) for e in examples]

    assert accuracy(taggers.write_task("case_noun/Toy", change=change), f"stanza:{plain}") < 0.6
    assert all("<UNK>" in words and not {"to", "by", "of"} & set(words) for words in tagged)


def test_tasks_that_it_cannot_do_are_skipped(published, german, notices):
    taggers.write_task("tasks/case_noun/Albanian")
    taggers.write_task("tasks/nameless")
    taggers.write_task("tasks/case_noun_only/case_noun")
    taggers.write_tagging("tasks/ner", lambda word: "1-PER" if word[1] == "NOUN" else "O")
    table = morphstore.sweep("tasks", model="stanza")
    assert table["language"].tolist() == ["German"]
    causes = "no tagger for Albanian", "feature of nameless", "language of case_noun", "entities"
    assert [cause for cause in causes if cause not in notices.text] == []
    with pytest.raises(UnsuitedError, match="no tagger for multilingual"):
        morphstore.sweep(german, model="stanza:multilingual")

    published.requests.clear()
    shutil.rmtree("resources")
    assert repeated_without_stanza("tasks", "stanza") == [str(table["test_accuracy"][0]), "False"]
    assert published.requests == []


def test_a_local_tagger_is_known_by_its_content(full, german, tagged):
    shutil.copytree(full, "first")
    score = accuracy(german, "stanza:first/pos/toy.pt")
    assert score > 0.9
    tagged.clear()
    Path("first").rename("second")
    assert accuracy(german, "stanza:second/pos/toy.pt") == score
    assert not tagged
    assert repeated_without_stanza(german, "stanza:first/pos/toy.pt") == [str(score), "False"]

    vectors = torch.load("second/pretrain/toy.pt")
    torch.save(vectors | {"emb": vectors["emb"] * 2}, "second/pretrain/toy.pt")
    accuracy(german, "stanza:second/pos/toy.pt")
    assert tagged


def test_a_file_may_be_named_after_the_language(plain, german, server):
    shutil.copy(plain, "German.pt")
    shutil.copy(plain, "German")
    assert accuracy(german, "stanza:{language}.pt") == accuracy(german, "stanza:German") > 0.9
    assert server.requests == []


def test_a_local_tagger_says_where_to_put_what_it_needs(full, german):
    shutil.copy(full / "pos" / "toy.pt", "toy.pt")
    for role in ("pretrain", "forward_charlm", "backward_charlm"):
        with pytest.raises(ModelError, match=f"Put it at {Path(role).resolve()}/toy.pt"):
            accuracy(german, "stanza:toy.pt")
        shutil.copytree(full / role, role)
    assert accuracy(german, "stanza:toy.pt") > 0.9
    Path("pretrain/toy.pt").write_text("cut")
    with pytest.raises(ModelError, match=r"Stanza cannot run .*pretrain/toy.pt"):
        accuracy(german, "stanza:toy.pt")


def test_files_that_are_no_usable_tagger_are_refused_before_the_plan(plain, full, german):
    Path("cut.pt").write_bytes(plain.read_bytes()[:1000])
    checkpoint = torch.load(plain)
    checkpoint["config"]["bert_model"] = "large"
    torch.save(checkpoint, "bert.pt")
    causes = {"absent.pt": "does not exist", full: "is not a file", "cut.pt": "cannot read"}
    causes |= {full / "pretrain/toy.pt": "is not a tagger", "bert.pt": "the transformer large"}
    for place, cause in causes.items():
        with pytest.raises(ModelError, match=cause):
            morphstore.sweep(german, model=["majority", f"stanza:{place}"])
    assert not stores.DEFAULT.exists()


def test_without_the_extra_the_message_comes_before_any_work(plain, german, monkeypatch):
    monkeypatch.setitem(sys.modules, "stanza", None)
    for model in ("stanza", f"stanza:{plain}"):
        with pytest.raises(ModelError, match=r"pip install 'morphstore\[stanza\]'"):
            morphstore.sweep(german, model=["majority", model])
    assert not stores.DEFAULT.exists()


def test_a_language_is_downloaded_once_and_only_to_tag(published, full, german, tagged):
    assert morphstore.sweep(german, model="stanza", dry_run=True)["probes_to_train"].item() == 1
    morphstore.extract(german, model="stanza")
    assert published.requests == [("GET", INDEX)]
    table = morphstore.sweep(german, model="stanza,stanza:de,stanza:DE,stanza:German")
    assert len(tagged) == len({e.words for e in (*read(german).dev, *read(german).test)})
    assert table["test_accuracy"].tolist() == [accuracy(german, f"stanza:{full}/pos/toy.pt")] * 4
    assert len(published.requests) == 5

    Path("resources/de/pos/toy.pt").unlink()
    accuracy(taggers.write_task("number[psor]_noun/German", "Number[psor]"), "stanza")
    assert published.requests[5:] == [("GET", "/de/pos/toy.pt")]


def test_a_filled_resources_folder_needs_no_network(server, full, german):
    shutil.copytree(full, "resources/de")
    Path("resources/resources.json").write_bytes(taggers.index(full, {"de": "German"}, server.url))
    assert accuracy(german, "stanza") > 0.9
    assert server.requests == []


def test_a_dry_run_keeps_no_index(published, german):
    assert morphstore.sweep(german, model="stanza,stanza:de", dry_run=True)["probes"].sum() == 2
    assert (published.requests, Path("resources").exists()) == ([("GET", INDEX)], False)


@pytest.mark.parametrize("evidence", ["note", "store", "missing tagger"])
def test_the_index_is_fetched_again_for_another_stanza(published, full, monkeypatch, evidence):
    def checksum():
        tagger = defaults.default_tagger("de", store.catalog, offline=False)
        if evidence == "store":
            tagger.register(store.catalog)
        return tagger.files["pos"].content

    (store := Store(stores.DEFAULT)).create()
    if evidence != "missing tagger":
        shutil.copytree(full, "resources/de")
    old = checksum()
    if evidence != "note":
        Path("resources/.resources-version").unlink()
    published.pages[INDEX] = published.pages[INDEX].replace(old.encode(), b"new")
    monkeypatch.setattr(defaults, "_installed_version", lambda: "99.0")
    assert (checksum(), checksum(), len(published.requests)) == ("new", "new", 2)

    published.pages[INDEX] = None  # out of reach, so what the folder has must do
    monkeypatch.setattr(defaults, "_installed_version", lambda: "100.0")
    assert (checksum(), checksum(), len(published.requests)) == ("new", "new", 3)


@pytest.mark.parametrize(
    ("page", "content", "cause"),
    [
        (INDEX, None, r"could not download .*resources.json \(404.*STANZA_RESOURCES_DIR"),
        (INDEX, b"<html>", r"could not download .*resources.json \(the reply is no index"),
        ("/de/pos/toy.pt", None, r"could not download .*toy.pt \(404.*stanza.download\('de'\)"),
        ("/de/pos/toy.pt", b"other", r"could not download .*toy.pt \(md5"),
    ],
)
def test_a_failed_download_is_one_message(published, german, page, content, cause):
    published.pages[page] = content
    with pytest.raises(ModelError, match=cause):
        accuracy(german, "stanza")


def test_the_papers_languages_find_stanzas_codes(server, full):
    from stanza.models.common.constant import lcode2lang
    from stanza.resources.default_packages import default_treebanks

    names = {code: lcode2lang[code] for code in default_treebanks if code in lcode2lang}
    server.pages[INDEX] = taggers.index(full, names, server.url)
    for code, language in _CODES.items():
        tagger = defaults.default_tagger(language, Store(stores.DEFAULT).catalog, offline=False)
        assert Path(tagger.files["pos"].name).parts[-3] == code


def test_it_is_quiet_and_leaves_the_process_as_it_was(
    published, german, monkeypatch, capfd, caplog
):
    from huggingface_hub.utils import are_progress_bars_disabled

    def state():
        noise = logging.getLogger("stanza").level, are_progress_bars_disabled()
        return noise, torch.get_num_threads(), torch.get_rng_state().tolist(), random.getstate()

    def spy(self, *arguments):
        used.append((torch.get_num_threads(), self.device))
        return process(self, *arguments)

    used, process = [], stanza.Pipeline.process
    monkeypatch.setattr(stanza.Pipeline, "process", spy)
    caplog.set_level(logging.WARNING, "morphstore")
    caplog.set_level(logging.INFO, "stanza")
    before, threads = state(), 2 if torch.get_num_threads() == 1 else 1
    capfd.readouterr()
    morphstore.sweep(german, model="stanza", threads=threads, device="cpu")
    assert used == [(threads, "cpu")]
    assert state() == before
    assert (tuple(capfd.readouterr()), caplog.records) == (("", ""), [])


def test_shapley_leaves_it_out(plain, german, notices):
    flags = {"model": ["chlstm", f"tagger=stanza:{plain}"], "shapley": "sides"}
    flags |= {"seeds": 1, "max_epochs": 1}
    assert morphstore.sweep(german, **flags)["model"].tolist().count("tagger") == 1
    assert set(morphstore.shapley(german, **flags)["model"]) == {"chlstm"}
    assert "Leaving out tagger" in notices.text
    with pytest.raises(InputError, match="has no Shapley values"):
        morphstore.shapley(german, model="stanza")


def test_the_authors_tasks_name_their_features(data):
    folders = "szeged_ud_pos", "morph/number[psor]_noun", "morph/verbform_verb"
    features = [feature_of(read(data / "hungarian" / folder)) for folder in folders]
    assert features == ["upos", "number[psor]", "verbform"]
    with pytest.raises(UnsuitedError, match="entities"):
        feature_of(read(data / "hungarian" / "szeged_ner"))
