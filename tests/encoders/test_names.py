from pathlib import Path

import pytest

from morphstore import InputError
from morphstore.encoders.names import parse_name
from morphstore.study.loading import load_study


@pytest.mark.parametrize(
    ("text", "kind", "place", "seed"),
    [
        ("a/b@v1", "pretrained", "a/b@v1", 0),
        ("chLSTM", "chlstm", "", 0),
        ("./chlstm", "pretrained", "./chlstm", 0),
        ("random:a/b", "random", "a/b", 0),
        ("random:7", "random", "7", 0),
        ("random-layers:7:a/b@v1", "random-layers", "a/b@v1", 7),
        ("finetune:runs/lr=0.1", "finetune", "runs/lr=0.1", 0),
        ("fastText:~/de.bin", "fasttext", "~/de.bin", 0),
        ("stanza", "stanza", "", 0),
    ],
)
@pytest.mark.parametrize("label", ["", "my model"])
def test_each_form(text, kind, place, seed, label):
    name = parse_name(f"{label}={text}" if label else text)
    assert vars(name) == {"label": label or text, "kind": kind, "place": place, "seed": seed}
    assert parse_name(name.text).text == name.text


@pytest.mark.parametrize("text", ["randm:a/b", "random:", "fasttext", "finetune:random:a/b"])
def test_what_is_no_form_is_refused_with_the_forms(text):
    with pytest.raises(InputError, match=f"^--model: '{text}' is no model. Use majority, dist"):
        load_study("t", {"model": text})


@pytest.mark.parametrize("folder", ["lr=0.1", "run:3", "a,b"])
def test_a_folder_may_look_like_a_label_a_kind_or_a_list(folder):
    Path(folder).mkdir()
    (text,) = load_study("t", {"model": f"random:{folder}"}).model
    assert parse_name(text).place == folder


@pytest.mark.parametrize("last", ["m", "a=m", "a=random:m"])
def test_a_list_that_ends_in_a_folder_is_still_a_list(last):
    Path("m").mkdir()
    Path("s.toml").write_text(f'tasks = "t"\nmodel = "majority,{last}"')
    assert len(load_study("t", {"model": f"majority,{last}"}).model) == 2
    assert len(load_study("s.toml", {}).model) == 2


def test_a_list_may_be_longer_than_a_path_can_be():
    steps = [f"step{i}=pythia@step{i}" for i in range(400)]
    assert load_study("t", {"model": ",".join(steps)}).model == tuple(steps)
