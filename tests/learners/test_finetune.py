from pathlib import Path

import pytest
import torch
from support import models, stores
from support.encoding import encoder_of
from support.servers import contents

import morphstore
from morphstore.learners.endtoend import training


@pytest.fixture
def runs(monkeypatch):
    """Each run's encoder weights before and after training, and its optimizer."""
    seen, fit = [], training.fit

    def spy(classifier, optimizer, *rest):
        weights = classifier.reader.network.state_dict
        before = {name: value.clone() for name, value in weights().items()}
        history = fit(classifier, optimizer, *rest)
        seen.append((before, weights(), optimizer))
        return history

    monkeypatch.setattr(training, "fit", spy)
    return seen


def test_it_trains_every_weight_beats_the_majority_and_leaves_the_frozen_model_alone(
    task, bert, quick, runs
):
    frozen = morphstore.sweep(task, **quick)
    rows, files = stores.snapshot(stores.DEFAULT / "features"), contents(bert)
    study = quick | {"model": [f"finetune:{bert}", "majority"], "max_epochs": 12}
    *tuned, majority = morphstore.sweep(task, encoder_lr=0.01, protocol="paper", **study)[
        "test_accuracy"
    ]
    assert min(tuned) > majority + 0.3

    pretrained = encoder_of(bert, plain=True).forward.network.state_dict()
    used = [name for name in pretrained if not name.startswith("pooler.")]
    assert len(runs) == 2
    for before, after, _ in runs:
        assert all(torch.equal(before[name], pretrained[name]) for name in used)
        assert [name for name in used if torch.equal(before[name], after[name])] == []
    assert stores.snapshot(stores.DEFAULT / "features") == rows
    assert contents(bert) == files
    assert morphstore.sweep(task, store="new", **quick).equals(frozen)


def test_a_small_task_is_tuned_for_a_set_number_of_epochs(task, bert, quick):
    flags = quick | {"model": f"finetune:{bert}", "max_epochs": 25, "encoder_lr": 0.002}
    table = morphstore.sweep(task, **flags | {"seeds": 1})
    assert table["epochs"].tolist() == [25]
    assert table["test_accuracy"].mean() > 0.8  # the majority has 0.5


def test_its_settings_apply_to_it_alone_and_its_time_stands_beside_a_probes(
    task, bert, quick, runs
):
    study = quick | {"model": [f"a={bert}", f"b=finetune:{bert}"], "seeds": 1, "max_epochs": 1}
    table = morphstore.sweep(task, optimizer="adam,adamw", **study)
    shown = table[["model", "batch_size", "optimizer", "encoder_lr"]].to_csv(index=False)
    assert shown.split()[1:] == ["a,128,,", "b,8,adam,2e-05", "b,8,adamw,2e-05"]
    assert (table["seconds"] > 0).all()
    groups = [[(g["lr"], g["weight_decay"]) for g in run[2].param_groups] for run in runs]
    assert groups == [[(1e-3, 0), (2e-5, 0)], [(1e-3, 0.01), (2e-5, 0.01)]]


def test_a_seed_repeats_and_precision_plays_no_part(task, bert, runs):
    study = {"model": f"finetune:{bert}", "seeds": 1, "max_epochs": 1, "layers": 1}
    for store, precision in (("a", "float32"), ("b", "bfloat16"), ("b", "float32")):
        morphstore.sweep(task, store=store, precision=precision, perturb="r1", **study)
    (_, first, _), (_, second, _) = runs
    assert all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_it_does_not_settle_the_frozen_models_precision(task, bert, precision, runs):
    study = {"seeds": 1, "max_epochs": 1}
    morphstore.sweep(task, model=[f"finetune:{bert}", bert], precision=precision, **study)
    assert morphstore.sweep(task, model=bert, dry_run=True, **study)["probes_to_train"].item() == 0
    assert runs[0][1]["embeddings.word_embeddings.weight"].dtype == torch.float32


def test_a_model_that_skips_layers_in_training_keeps_them_all(task):
    models.configure(model := models.save_bart(Path("m")), encoder_layerdrop=0.9)
    assert len(morphstore.sweep(task, model=f"finetune:{model}", seeds=1, max_epochs=1)) == 1


def test_a_run_that_diverges_names_the_rate(task, bert, monkeypatch):
    def diverge(optimizer):
        for weights in optimizer.param_groups[1]["params"]:
            weights.data.fill_(torch.inf)

    monkeypatch.setattr(torch.optim.AdamW, "step", diverge)
    with pytest.raises(morphstore.ModelError, match="Try a lower --encoder-lr"):
        morphstore.sweep(task, model=f"finetune:{bert}", seeds=1)
