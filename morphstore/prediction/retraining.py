"""The weights behind a result. The ledger keeps none, so its probe is trained again."""

from contextlib import closing, suppress
from dataclasses import replace

import numpy as np

from morphstore import _core, machine
from morphstore.errors import InputError
from morphstore.learners.entries import key_of
from morphstore.learners.probe import SPEC_SETTINGS, ProbeLearner, result_of
from morphstore.learners.trees import train_trees
from morphstore.metrics import Outcomes
from morphstore.prediction import encoder, trees
from morphstore.prediction.application import answers, as_task
from morphstore.prediction.choice import Chosen
from morphstore.prediction.exported import Description, Exported
from morphstore.probes.cpu import CpuBackend
from morphstore.probes.spec import Backend, Outcome
from morphstore.probes.weights import Weights, weights_of
from morphstore.progress import counted, log
from morphstore.run import plan, preflight
from morphstore.run.rows.reader import Reader
from morphstore.run.rows.supply import Supplier
from morphstore.run.units import Unit
from morphstore.store.ledger import Result
from morphstore.study.settings import Study

_TRAINING = ("train_size", *(name for name in SPEC_SETTINGS if name != "head"), "seed")
_TASK = ("name", "digest", "language", "pos", "feature", "tagging", "kind")
_DETAILS = ("test_precision", "test_recall")


def retrain(chosen: Chosen, study: Study, reader: Reader) -> Exported:
    """Its test predictions, computed as for any new sentence, are checked against the ledger."""
    grid, recorded = chosen.grid, chosen.result
    task, condition = grid.task, chosen.condition
    need = grid.learner.need(condition)
    assert need is not None
    weights, result = _train(chosen, study, reader)
    apply = trees.parse if task.is_tree else answers
    predictions, _ = apply(weights, as_task(task.name, task.test), need.view, need.layers, reader)
    _report(recorded, result, predictions)
    metric, protocol = task.metric.plain, "small" if condition.small else "paper"
    training = {name: getattr(condition, name) for name in _TRAINING}
    training["protocol"] = condition.training.protocol or protocol
    if "penalty" in result.metrics:
        training |= {"layers": str(condition.layers), "penalty": result.metrics["penalty"]}
    scores = {name: own for name, own in result.metrics.items() if name == metric.dev_column}
    scores |= {n: own for n, own in task.metric.scores(predictions).items() if n not in _DETAILS}
    about = Description(
        classes=() if task.numeric else task.classes,
        encoder=encoder.describe(reader.model),
        nfc=study.nfc and task.in_nfc() is task,
        perturbation=need.view.perturbation.name,
        pooling=need.view.pooling,
        layers=need.layers,
        concat="mix" not in weights.tensors,
        head=str(condition.head),
        relu=weights.relu,
        bfloat16_input=weights.bfloat16_input,
        task={name: getattr(task, name) for name in _TASK}
        | {"masks": any(example.masked for example in task.train)},
        training=training
        | {name: getattr(result, name) for name in ("epochs", "best_epoch", "backend", "build")},
        scores={name: own for name, own in scores.items() if np.isfinite(own)},  # as JSON needs
        ledger={
            "key": key_of(task, grid.learner, condition),
            **{name: getattr(recorded, name) for name in ("backend", "build")},
            metric.column: recorded.metrics[metric.column],
            "differing_predictions": _differing(predictions, recorded),
        },
    )
    return Exported(about, weights)


def _train(chosen: Chosen, study: Study, reader: Reader) -> tuple[Weights, Result]:
    task, condition = chosen.grid.task, chosen.condition
    (work,) = plan.plan_extraction([chosen.grid], reader.store)
    if work.encode:
        work = replace(work, disk=0) if study.missing_rows == "stream" else work
        preflight.announce([work], training=False)
        preflight.check_feasible([work], study, reader.store, training=True)
    learner, backend = _as_recorded(chosen)
    unit = Unit(task, learner, (condition,))
    assert reader.extractor is not None
    with closing(Supplier(reader.store, reader.extractor, study.missing_rows)) as supplier:
        supply = supplier.load([unit]).supply(unit)
    assert supply is not None
    if task.is_tree:
        needs = {condition: learner.need(condition)}
        (trained,) = train_trees(task, needs, supply, backend.workers)
        return trees.weights_of(trained), trained.result
    ((_, supply),) = learner.supplies(task, [condition], supply)
    probe = replace(learner.probes(task, [condition], supply)[0][0], details=True)
    outcomes: dict[int, Outcome] = {}
    backend.train(supply.pool, [probe], outcomes.__setitem__)
    standard = supply.standards.get(learner.need(condition).view)
    weights = weights_of(probe, outcomes[0], supply.pool.values.shape[2], backend, standard)
    return weights, result_of(probe, outcomes[0], backend)


def _as_recorded(chosen: Chosen) -> tuple[ProbeLearner, Backend]:
    """The result's backend and build if they run here, and else what a sweep would choose."""
    learner, result = chosen.grid.learner, chosen.result
    head = chosen.condition.head
    assert isinstance(learner, ProbeLearner)
    with suppress(InputError):
        same = replace(learner, backend=str(result.backend))
        if result.backend == "torch" and same.choice(head).backend.build != result.build:
            machine.torch_device(str(result.build))
            same = replace(same, device=str(result.build))
        backend = same.choice(head).backend
        if isinstance(backend, CpuBackend) and _core.builds().get(str(result.build)):
            backend = replace(backend, build=str(result.build))
        return same, backend
    learner = replace(learner, backend="auto")
    return learner, learner.choice(head).backend


def _differing(predictions: Outcomes, recorded: Result) -> int:
    """Numbers agree to a millionth of their range, since their sums are taken in another order."""
    known = recorded.predictions
    if known.dtype.kind != "f":
        return int((predictions != known).sum())
    return int((~np.isclose(predictions, known, rtol=1e-12, atol=1e-6 * np.ptp(known))).sum())


def _report(recorded: Result, result: Result, predictions: Outcomes) -> None:
    theirs, ours = (f"{each.backend} ({each.build})" for each in (recorded, result))
    differing = _differing(predictions, recorded)
    total = counted(len(predictions), "test prediction")
    if theirs != ours:
        why = f"The sweep's was trained on {theirs}, which cannot run here, and this on {ours}."
    elif _differing(result.predictions, recorded):
        why = (
            f"Training on {ours} took another course. Rows that were encoded again, or torch with "
            "other threads, differ in their last bits."
        )
    else:
        why = (
            "The weights gave the sweep's in training. Between classes that nearly tie, the "
            "order of a sum decides, and so do the last bits of a row that is encoded again."
        )
    if differing:
        log.warning(f"The probe differs from the sweep's in {differing:,} of {total}. {why}")
    elif theirs != ours:
        log.warning(f"The probe gives the sweep's {total}, but its weights may differ. {why}")
    else:
        log.info(f"The probe gives the sweep's {total}.")
