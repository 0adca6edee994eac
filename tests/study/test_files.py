import shlex
from pathlib import Path

import pytest
from support.tasks import ROWS, write_task

import morphstore
from morphstore import InputError, StoreError
from morphstore.cli import show
from morphstore.encoders.names import parse_name
from morphstore.study.loading import command, load_study


@pytest.fixture
def study(task, bert):
    def write(grids):
        top = f'tasks = "case_noun"\nmodel = "tiny={bert}"\nprecision = "float32"\n'
        Path("s.toml").write_text(f"{top}seeds = 1\nmax_epochs = 2\n{grids}")
        return "s.toml"

    return write


def test_grids_add_up_instead_of_multiplying_and_share_their_work(study, encoded):
    path = study(
        '[[grid]]\nhead = "mlp50,linear"\n[[grid]]\nlayers = ["mix", 1]\n'
        '[[grid]]\nmodel = "majority"'
    )
    plan = morphstore.sweep(path, dry_run=True).set_index("model")
    assert plan["probes_to_train"].to_dict() == {"tiny": 3, "majority": 1}
    assert plan["rows_to_encode"].to_dict() == {"tiny": ROWS, "majority": 0}
    table = morphstore.sweep(path).fillna({"head": "", "layers": ""})
    assert list(zip(table["head"], table["layers"], strict=True)) == [
        *(("mlp50", "mix"), ("linear", "mix"), ("mlp50", "1"), ("", ""))
    ]
    assert len(encoded) == ROWS
    assert len(morphstore.audit(path)) == 1


@pytest.mark.parametrize(
    "grids", ["[[grid]]\nseeds = 3", "[grid]\nseeds = 3", "[grid.a]\nseeds = 3"]
)
def test_a_grid_overrides_the_top_and_a_flag_overrides_both(study, grids):
    assert load_study(study(grids), {}).seeds == 3
    assert load_study(study(grids), {"seeds": 4}).seeds == 4


def test_tasks_given_with_a_file_replace_those_of_every_grid(study):
    path = study('[[grid]]\ntasks = "gone"\n[[grid]]\nmodel = "majority"')
    assert set(morphstore.sweep([path, write_task(Path("mine"))])["task"]) == {"mine"}
    assert set(morphstore.sweep(path, tasks="mine")["task"]) == {"mine"}


def test_only_the_grids_with_a_game_have_shapley_values(study):
    path = study('[[grid]]\nshapley = "sides"\n[[grid]]\nhead = "linear"')
    with pytest.raises(StoreError, match=r"morphstore sweep s\.toml --store morphstore\.zarr$"):
        morphstore.shapley(path)
    morphstore.sweep(path)
    assert morphstore.shapley(path)["player"].tolist() == ["left", "target", "right"]


def test_a_printed_command_has_the_file_and_what_overrides_it(study):
    path = study("nfc = true\n[[grid]]\n[[grid]]\nlayers = 0")
    loaded = load_study([path, "a b"], {"seeds": "2", "nfc": False, "dry_run": True})
    flags = ["--seeds", "2", "--store", "morphstore.zarr", "--no-nfc"]
    assert shlex.split(command("sweep", loaded)) == ["morphstore", "sweep", path, "a b", *flags]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[grid]]\n[[grid]]\nlayer = 1", "s.toml: grid 2: layer: .* Did you mean layers"),
        ("[grid.a]\n[grid.b]\nhead = 'mlp'", "s.toml: grid b: head: 'mlp' is no head"),
        ("optimiser = 'adam'\n[[grid]]\n[[grid]]", "s.toml: optimiser: .* mean optimizer"),
        ("[[grids]]\nlayers = 1", "s.toml: grids: .* Did you mean grid"),
        ("grid = [1, 2]", r"s.toml: grid: begin each grid with a line \[\[grid\]\]"),
        ("[[grid]]\nstore = 'x'", "s.toml: grid 1: store: all grids share this key"),
        ("[[grid]]\nmodel = 'tiny=majority'\n[[grid]]", "two models are labelled 'tiny'"),
        ("[[grid]]\nmodel = 'randm:x'", "s.toml: grid 1: model: 'randm:x' is no model"),
    ],
)
def test_a_mistake_names_its_grid_and_key(study, text, message):
    with pytest.raises(InputError, match=message):
        load_study(study(text), {})


def test_a_misspelt_key_is_reported_before_the_one_that_it_leaves_missing():
    Path("s.toml").write_text('task = "t"')
    with pytest.raises(InputError, match=r"s\.toml: task: .* Did you mean tasks"):
        load_study("s.toml", {})


def test_every_kind_of_model_is_found_from_the_files_folder():
    Path("exp/m").mkdir(parents=True)
    own = ["random:7:m", "ft=finetune:m", "fasttext:v.bin", "stanza:t.pt"]
    others = ["random:a/b", "stanza:de", "stanza", "chlstm"]
    Path("exp/s.toml").write_text(f'tasks = "t"\nmodel = {own + others}')
    assert load_study("exp/s.toml", {}).model == (
        *("random:7:m=random:7:exp/m", "ft=finetune:exp/m"),
        f"fasttext:v.bin=fasttext:{Path('exp/v.bin').absolute()}",
        f"stanza:t.pt=stanza:{Path('exp/t.pt').absolute()}",
        *others,
    )


@pytest.mark.parametrize("kind", ["", "random:7:", "finetune:", "fasttext:"])
@pytest.mark.parametrize(
    "place", ["run/step-10", "./m", "lr=0.1", "runs/lr=0.1", "run:3", "{cwd}/m"]
)
def test_a_path_with_no_label_is_its_own_whatever_it_holds(kind, place):
    place = place.format(cwd=Path.cwd())
    Path("exp").mkdir()
    Path("exp", place).mkdir(parents=True)
    Path("exp/s.toml").write_text(f'tasks = "t"\nmodel = "{kind}{place}"')
    (name,) = map(parse_name, load_study("exp/s.toml", {}).model)
    assert name.label == kind + place
    assert name.text == kind + name.place
    assert Path(name.place).samefile(Path("exp", place))


def test_a_task_has_one_name_in_all_grids_and_shares_it_with_no_other():
    for seed, version in enumerate(("old", "new")):
        write_task(Path(version, "case_noun", "Toy"), seed)
    grids = (f"[[grid]]\ntasks = {tasks}\n" for tasks in (["old"], ["new"], ["old", "new"]))
    Path("s.toml").write_text('model = "majority"\n' + "".join(grids))
    assert morphstore.sweep("s.toml")["task"].tolist() == ["old/case_noun/Toy", "new/case_noun/Toy"]


def test_one_game_with_two_counts_of_seeds_is_two_games(study, capsys):
    path = study('shapley = "sides"\n[[grid]]\n[[grid]]\nseeds = 2\n[[grid]]')
    morphstore.sweep(path)
    values = morphstore.shapley(path)
    assert values["seeds"].tolist() == [1, 1, 1, 2, 2, 2]
    assert "seeds" not in morphstore.shapley(path, seeds=1)
    show.shapley(values)
    assert capsys.readouterr().out.count("game sides, seeds ") == 2
