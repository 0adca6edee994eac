from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.languages import SIZES, Bag, learning, write_language
from support.tasks import find_tasks

import morphstore
from morphstore.learners import controls
from morphstore.learners.conditions import Condition
from morphstore.probes.spec import Probe, ProbeSpec, Split

EVERY = {"selectivity": True, "mdl": True, "shuffled": True}


def probes_for(name, seed=0):
    (source,) = find_tasks([write_language(Path(f"{name}{seed}"), nouns=20)])
    task = source.read()
    splits = [Split(own.astype(np.int32), task.labels[own]) for own in task.splits()]
    probe = Probe(ProbeSpec((0,), seed=seed), 2, *splits)
    return task, controls.probes_for(
        Condition(train_size=len(task.train), control=name), probe, task
    )


def test_a_control_label_is_fixed_for_a_form_in_every_split_and_differs_by_seed():
    def labelling(seed):
        task, (probe,) = probes_for("forms", seed)
        labels = np.concatenate([probe.train.labels, probe.dev.labels, probe.test.labels])
        return set(zip((e.form for e in task.examples), labels, strict=True))

    assert len(labelling(0)) == len(labelling(1)) == 20
    assert len(labelling(2) & labelling(3)) < 18


def test_each_train_label_is_coded_once_by_a_probe_that_has_not_seen_it():
    task, probes = probes_for("code")
    assert [len(probe.train.rows) for probe in probes] == [1, 3, 6, 12, 25, 50, 100]
    sent = probes[0].train.rows.tolist()
    for probe in probes:
        assert probe.train.rows.tolist() == sent
        sent += probe.test.rows.tolist()
    assert sorted(sent[: len(task.train)]) == list(range(len(task.train)))
    # A probe that gives every label 1/4 takes two bits for each, after the first.
    outcomes = [SimpleNamespace(test_loss=np.full(len(p.test.rows), np.log(4))) for p in probes]
    assert controls.codelength(probes, outcomes, Condition(train_size=200)) == pytest.approx(
        1 + 2 * 199
    )


def test_controls_tell_reading_from_memorising(tmp_path, notices):
    unseen, seen = (
        write_language(tmp_path / "gender_noun" / name, nouns=count)
        for name, count in (("Unseen", 10_000), ("Seen", 20))
    )
    flags = learning(Bag()) | {"seeds": 6, "max_epochs": 60}
    plain = morphstore.sweep([unseen, seen], **flags)
    table = morphstore.sweep([unseen, seen], **flags, **EVERY)
    assert table[plain.columns].equals(plain)
    assert set(table["backend"]) == {"cpu"}
    assert np.allclose(table["selectivity"], table["test_accuracy"] - table["control_accuracy"])
    assert np.allclose(table["codelength"] * table["compression"], SIZES["train"])

    means = table.groupby("language").mean(numeric_only=True)
    assert means["seen_forms"].to_dict() == {"Seen": 1, "Unseen": 0}
    assert means["control_accuracy"]["Seen"] > 0.95
    assert means["control_accuracy"]["Unseen"] == pytest.approx(0.5, abs=0.08)
    assert means[["train_accuracy", "control_train_accuracy"]].to_numpy().min() > 0.9
    assert means["shuffled_accuracy"].tolist() == pytest.approx([0.5, 0.5], abs=0.1)
    assert means["shuffled_compression"].max() < 1.05 < 2 < means["compression"].min()

    page = morphstore.report([unseen, seen], **flags).read_text()
    assert "In 1 of 2 tasks, under 1% of the test targets" in page
    shown = morphstore.tables([unseen, seen], **flags)["controls_by_task"].set_index("language")
    assert shown["selectivity"]["Unseen"] == pytest.approx(100 * means["selectivity"]["Unseen"])
    assert shown["compression"]["Seen"] == pytest.approx(means["compression"]["Seen"])


def test_only_probes_on_named_perturbations_get_controls(task, quick):
    flags = quick | {"model": [quick["model"], "majority"], "shapley": "sides", "pooling": "best"}
    table = morphstore.sweep(task, **flags, mdl=True)
    assert table[table["compression"].notna()]["perturbation"].tolist() == ["none", "none"]
    assert table.drop(columns=["codelength", "compression"]).equals(morphstore.sweep(task, **flags))
