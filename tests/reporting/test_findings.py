"""A report states what is planted, and claims nothing where nothing is."""

import re
from types import SimpleNamespace

import ledgers
import pandas as pd
import pytest
from support import studies

from morphstore.analysis import profiles
from morphstore.api.reports import contents
from morphstore.reporting.parts import Section
from morphstore.reporting.phrases import number
from morphstore.reporting.sections import shapley
from morphstore.reporting.sections.interactions import overlaps
from morphstore.reporting.sections.transfer import beaten
from morphstore.reporting.sections.usage.erasure import _erasure

LANGUAGES = ["Czech", "Dutch", "French", "German"]
CLAIMS = re.compile(
    r"\] (above|below)|(?<!not )clearly (harder|below|falls|adds|largest|carry|need|above"
    r"|that|the largest|correlate)|Clearly|raises|context matters more|leaves the lower|supplies"
    r"|with a clear value|far (more|from)|(?<!clearly )follow language"
)


class Told:
    def __init__(self, **flags):
        self.report = contents("tasks", flags)
        self.sections = {section.name: section for section in self.report.sections}
        self.tables = {table.name: table.frame for table in self.report.tables}
        for section in self.report.sections:
            for finding in section.evidence:
                assert section.shown_in(finding), finding

    def __getitem__(self, name):
        return " ".join(self.sections[name].findings)

    def notes(self, name):
        return " ".join(self.sections[name].notes)


def study(accuracy, *grids, languages=("German",), models=1, seeds=4):
    studies.write_tasks(languages=languages)
    flags = {"model": studies.write_models()[:models], "seeds": seeds}
    for grid in grids or [{}]:
        ledgers.fill("tasks", accuracy, **flags, **grid)
    return Told(**flags)


def masking(left=0.0, target=0.0, right=0.0, whole=0.8):
    losses = {-1: left, 0: target, 1: right}
    return lambda _, c: whole - sum(v for at, v in losses.items() if not c.perturbation.keeps(at))


@pytest.mark.parametrize(
    "languages", [["German"], pytest.param(LANGUAGES, marks=pytest.mark.full)], ids=len
)
def test_noise_alone_gives_no_claim(languages):
    grids = (
        {"perturb": "none,targ,l2,r2", "shapley": "sides"},
        {"layers": "each,concat"},
        {"pooling": "first"},
        {"head": "linear"},
        {"train_size": 60},
    )
    told = study(lambda *_: 0.7, *grids, languages=languages, models=2)
    for section in told.report.sections:
        for sentence in (*section.findings, *section.notes):
            assert not CLAIMS.search(sentence), sentence
    assert [told[name] for name in ("layers", "weights", "pooling", "heads", "size")] == [""] * 5
    assert "large does not clearly differ from base" in told["comparison"]
    assert "no perturbation has a clear" in told["effects"]
    assert "the linear head does not clearly differ" in told.notes("heads")
    assert not told.tables["tasks_by_models"]["clear"].any()


def test_what_the_shared_study_plants_is_stated(analysed):
    said = {section.name: " ".join(section.findings) for section in analysed.sections}
    assert re.search(r"large is [45]\.\d points \[.*?\] above base", said["comparison"])
    assert "In base, layer 2 is the best on dev" in said["layers"]
    assert "above the mix" not in said["layers"]
    assert re.search(r"first pooling is .*? below last pooling", said["pooling"])
    assert re.search(r"the linear head is .*? below the mlp50", said["heads"])
    assert "mlp100" not in said["heads"]
    assert re.search(r"with 240 training examples is .*? above that with 60", said["size"])
    assert "The effects in base follow language families" in said["typology"]
    assert "the target supplies" in said["shapley_sides"]
    assert said["weights"] == ""  # they reach 140% of an equal share


def test_a_best_layer_far_above_the_mix_is_a_finding():
    told = study(lambda _, c: 0.95 if c.layers == 2 else 0.6, {"layers": "mix,each"})
    (row,) = told.tables["best_layer_by_task"].to_dict("records")
    assert row["low"] < 35 < row["high"]
    assert re.search(r"the best layer on dev, 2, is .*? above the mix", told["layers"])
    assert f"{number(row['score'])}% against {number(row['score_against'])}%" in told["layers"]


def test_the_best_layer_is_the_one_that_dev_chooses(monkeypatch):
    """Layer 1 is the best on dev alone, and layer 2 on test alone."""
    scored = ledgers.scored
    layers = []

    def accuracy(_, condition):
        layers.append(condition.layers)
        return {1: 0.3, 2: 0.95}.get(condition.layers, 0.6)

    monkeypatch.setattr(
        ledgers, "scored", lambda m, dev, *a, **k: scored(m, float(layers[-1] == 1), *a, **k)
    )
    told = study(accuracy, {"layers": "mix,each"})
    assert told.tables["layers_by_task"].query("chosen")["layer"].tolist() == [1]
    assert re.search(r"the best layer on dev, 1, is .*? below the mix", told["layers"])
    assert "above" not in told["layers"]


@pytest.mark.parametrize(("weight", "is_stated"), [(1.018, False), (2.5, True)])
def test_a_weight_is_a_finding_only_if_it_has_moved_far(weight, is_stated, monkeypatch):
    def weights(layers, chance):
        own = weight + chance.normal(0, 0.001)
        return [own / layers, *[(1 - own / layers) / (layers - 1)] * (layers - 1)]

    monkeypatch.setattr(ledgers, "_weights", weights)
    told = study(lambda *_: 0.8, languages=LANGUAGES[:3], seeds=2)
    assert told.tables["layer_weights"]["low"][0] > 100
    assert (
        re.search(r"to layer 0 \((249|250)", told["weights"]) if is_stated else not told["weights"]
    )


def test_a_rise_is_the_first_finding_and_is_explained():
    told = study(masking(left=0.02, target=-0.17, whole=0.6), {"perturb": "none,targ,l2,r2"})
    first = told.sections["effects"].findings[0]
    (row,) = told.tables["effects"].query("perturbation == 'targ'").to_dict("records")
    ends = f"from {number(row['unperturbed'])}% to {number(row['score'])}%"
    assert f"masking the target (targ) raises accuracy {ends}" in first
    assert "An effect below zero is a rise" in first
    assert "largest" not in told["effects"]


def test_one_task_s_rise_is_not_lost_in_the_mean():
    def accuracy(grid, condition):
        return masking(target=-0.25 if grid.task.language == "Dutch" else 0.2, whole=0.65)(
            grid, condition
        )

    said = study(accuracy, {"perturb": "none,targ"}, languages=LANGUAGES)["effects"]
    assert "on case_noun/Dutch, masking the target (targ) raises accuracy" in said
    assert "no perturbation has a clear mean effect" in said
    assert "clearly falls under targ on 3 tasks" in said


@pytest.mark.parametrize(("target", "is_ranked"), [(0.2, False), (0.45, True)])
def test_effects_are_ranked_only_if_they_differ(target, is_ranked):
    said = study(masking(left=0.2, target=target), {"perturb": "none,targ,l2,r2"})["effects"]
    assert re.search(r"with an effect of [^a-z]* for targ and [^a-z]* for l2\.", said)
    assert ("largest effect is clearly that of masking the target" in said) == is_ranked
    assert "the left context matters more" in said


def test_a_rise_on_one_side_does_not_make_the_other_matter():
    said = study(masking(right=-0.25, whole=0.6), {"perturb": "none,l2,r2"})["effects"]
    assert "matters more" not in said
    assert "masking on the left leaves the lower score" in said


def test_a_side_whose_own_effect_is_unclear_is_not_said_to_matter():
    def accuracy(grid, condition):
        both = -0.15 if grid.task.language in LANGUAGES[:2] else 0.2
        return masking(left=both + 0.15, right=both, whole=0.7)(grid, condition)

    told = study(accuracy, {"perturb": "none,l2,r2"}, languages=LANGUAGES)
    (row,) = told.tables["left_against_right"].to_dict("records")
    assert min(row["low"], row["left"], row["right"]) > 0
    assert told.tables["effects"].query("perturbation == 'l2'")["low"].item() < 0
    assert "masking on the left leaves the lower score" in told["effects"]


def test_a_small_gain_is_told_in_points():
    told = study(masking(left=0.2, target=-0.1, whole=0.7), {"shapley": "sides"})
    values = told.tables["shapley_sides_by_task"]
    assert values["percent"].notna().all()  # so the gain itself is clear
    assert "%" not in told["shapley_sides"]
    assert f"The values are {number(values['points'][0])} points [" in told["shapley_sides"]


def test_a_large_gain_is_told_in_shares():
    told = study(masking(left=0.2, target=0.4, whole=0.9), {"shapley": "sides"})
    assert re.search(r"the target supplies 6\d\.\d% \[", told["shapley_sides"])


@pytest.mark.full
def test_a_game_in_two_languages_is_told_for_each():
    kinds = ("case_adj", "gender_noun", "tense_verb")
    studies.write_tasks(kinds=kinds, languages=["German", "Polish"])
    said = study(studies.accuracy, {"shapley": "sides"}, languages=["German", "Polish"], seeds=3)
    assert re.search(r"4 tasks in German\), .* 4 tasks in Polish\), ", said["shapley_sides"])


@pytest.mark.parametrize(
    ("lows", "leader"), [([5, 1, -1], "a"), ([3, 2, -1], None), ([-1, -9, -9], None)]
)
def test_a_player_leads_only_if_its_interval_is_above_zero_and_all_others(lows, leader):
    players = pd.DataFrame({"player": list("abc"), "low": lows, "high": [n + 3 for n in lows]})
    assert profiles.leader(players) == leader


def test_an_interaction_is_named_only_if_it_survives_the_correction():
    pairs = pd.DataFrame(
        {"player": ["a", "a", "b"], "other": ["b", "c", "c"], "points": [-9.0, -2.1, 9.0]}
    )
    pairs = pairs.assign(points_low=pairs["points"] - 2, points_high=pairs["points"] + 2)
    tested = profiles.contributions(
        pairs.assign(game="g", model="m", language="x"), ["player", "other"]
    )
    below, above = overlaps(tested)
    assert re.fullmatch(r"In m, .* same information: a with b \([^)]*\)\.", below)
    assert "need each other: b with c" in above


def test_transfer_counts_only_pairs_that_are_clearly_above_the_majority():
    pairs = pd.DataFrame(
        {"source": list("abc"), "target": "z", "score": [80.0, 55, 20], "majority": 50}
    ).assign(low=1.0, high=99.0, p_corrected=[0.001, 0.09, 0.001])
    assert beaten(pairs).endswith("in 1 of 3 pairs, with 80.0% [1.0, 99.0] from a to z")


def test_only_a_task_that_is_clearly_harder_is_named():
    def accuracy(grid, _):
        return 0.6 if grid.task.language == "French" else 0.85

    said = study(accuracy, languages=LANGUAGES)["accuracy"]
    assert re.search(r"harder than the average task: case_noun/French \([^)]*\)\.$", said)


def test_the_table_of_tasks_by_models_marks_the_best_and_those_clearly_below():
    def accuracy(grid, _):
        if grid.label == "chlstm":
            return 0.5
        return 0.9 if (grid.label, grid.task.language) == ("large", "Czech") else 0.7

    studies.write_tasks(languages=LANGUAGES)
    flags = {"model": [*studies.write_models(), "chlstm"], "seeds": 4}
    ledgers.fill("tasks", accuracy, **flags)
    told = Told(**flags)
    table = told.tables["tasks_by_models"]
    assert table["model"].tolist() == ["base", "large", "chlstm"] * 5
    assert table["task"].iloc[-1] == "mean of 4 tasks"
    assert table.index[table["best"]].tolist() == table.groupby("task")["score"].idxmax().tolist()
    clear = table[:12].query("clear")
    assert clear.query("model != 'chlstm'")[["task", "model"]].to_numpy().tolist() == [
        ["case_noun/Czech", "base"]
    ]
    assert (clear["model"] == "chlstm").sum() == 4
    # The test is that of `compare`, corrected for three pairs of models on each of four tasks.
    p = told.tables["difference_by_task"].query("model == 'large' and language == 'Czech'")["p"]
    assert table["p_corrected"][0] == pytest.approx(12 * p.item())


def test_two_tasks_with_no_clear_mean_are_told_one_by_one():
    def accuracy(grid, condition):
        return 0.95 - {"Czech": 0.15, "Dutch": 0.6}[grid.task.language] * (condition.layers != 2)

    told = study(accuracy, {"layers": "mix,each"}, languages=LANGUAGES[:2])
    assert "On case_noun/Dutch, accuracy is 3" in told["accuracy"]
    assert "clearly above the mix on 2 tasks, though the mean difference is not" in told["layers"]
    assert "On case_noun/Dutch, layer 2 has 9" in told["layers"]
    assert "clearly above layer 0 on 2 tasks" in told["layers"]


def test_a_head_without_seeds_is_not_said_to_have_one():
    studies.write_tasks(languages=["German"])
    flags = {"model": studies.write_models()[0], "head": "ridge"}
    ledgers.fill("tasks", lambda *_: 0.8, **flags, shapley="sides")
    told = Told(**flags)
    assert "from all 8 coalitions, with one fit for each." in told.report.methods.about
    assert told.tables["accuracy_by_task"]["seeds"].isna().all()
    assert "seeds" not in told.sections["accuracy"].about


@pytest.mark.parametrize("value", [93.25, 93.24999999999999, 93.25000000000001])
def test_a_half_is_rounded_one_way(value):
    assert (number(value), number(-value)) == ("93.3", "\N{MINUS SIGN}93.3")


@pytest.mark.parametrize(("losses", "is_stated"), [(1, True), (2, False)])
def test_the_best_layer_s_losses_are_told_with_its_wins(losses, is_stated):
    def accuracy(grid, condition):
        lost = grid.task.language in LANGUAGES[:losses]
        return {0: 0.9 if lost else 0.3, 1: 0.65 if lost else 0.97}[condition.layers]

    told = study(accuracy, {"layers": "0,1"}, languages=LANGUAGES)
    said = f"clearly above layer 0 on {4 - losses} tasks and below it on {losses} task"
    assert (said in told["layers"], said in told.notes("layers")) == (is_stated, not is_stated)


@pytest.mark.parametrize(("profiled", "which"), [(0, "first"), (2, "first"), (6, "farthest")])
def test_only_tasks_with_a_profile_are_called_farthest_from_the_mean(profiled, which):
    values = pd.DataFrame({"task": list("abcdefghijklm"), "game": "sides", "player": "left"})
    values = values.assign(model="m", points=1.0, points_low=0.0, points_high=2.0)
    distances, section = values[:profiled].assign(distance=1.0), Section("game", "", "")
    shapley._add_tasks(section, SimpleNamespace(palette=None), values, distances, "Player")
    assert which in section.plots[0].caption


def test_an_erasure_s_clear_fall_is_not_called_lower_than_an_unclear_one():
    curve = pd.DataFrame({"layer": [1, 2], "change": [-20.0, -5.0], "p_corrected": [0.5, 0.01]})
    curve = curve.assign(model="m", task="t", erased="e", verb="erasing", how="", control=0.0)
    said = _erasure(curve.assign(low=-30.0, high=-1.0), curve[:0])
    assert "at 1 of 2 layers. The lowest of these changes is \N{MINUS SIGN}5.0 points" in said


def test_the_methods_say_how_a_best_layer_was_chosen():
    studies.write_tasks(languages=["German"])
    flags = {"model": studies.write_models()[0], "layers": "best", "seeds": 2}
    ledgers.fill("tasks", lambda *_: 0.8, **flags)
    assert "last subword in the best layer (chosen for" in Told(**flags).report.methods.about
