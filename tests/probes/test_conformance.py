"""Every kernel build climbs the same ladder against the torch backend."""

from dataclasses import fields, replace

import numpy as np
import pytest
from support import oracle
from support.oracle import assert_near
from support.problems import SHAPES, Shape, problem
from support.trainers import every_trainer

from morphstore.probes.spec import Split

pytestmark = pytest.mark.parametrize("trainer", list(every_trainer()))
every_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


def both(trainer, pool, probe):
    return trainer.train(pool, [probe], 1)[0], oracle.expected(pool, probe, trainer.rounding)


def bits(outcomes):
    names = [field.name for field in fields(outcomes[0]) if field.name != "seconds"]
    return [[np.asarray(getattr(o, name)).tobytes() for name in names] for o in outcomes]


@pytest.mark.covering
@every_shape
def test_initial_weights_and_logits(trainer, shape):
    pool, probe = problem(shape, train=1, lr=0.0, max_epochs=1)
    got, wanted = both(trainer, pool, probe)
    assert_near(got.weights, wanted.weights, 2 * oracle.FLOAT32, "weights")
    limit = oracle.tolerance(trainer.rounding)
    for name in ("test_logits", "test_loss", "dev_loss", "layer_weights"):
        assert_near(getattr(got, name), getattr(wanted, name), limit, name)
    assert (got.predictions == got.test_logits.argmax(axis=1)).all()
    if trainer.rounding:  # two rounded operands in each term, against no rounding at all
        exact = oracle.expected(pool, probe, rounding=None)
        assert_near(got.test_logits, exact.test_logits, 2 * oracle.BFLOAT16, "unrounded logits")


@pytest.mark.covering(pairs=True)
@every_shape
@pytest.mark.parametrize("extra", [0, 1], ids=["one-batch", "last-batch-of-one-row"])
def test_each_gradient(trainer, shape, extra):
    # With no learning, Adam's first moments are a fixed sum of the batches' gradients.
    pool, probe = problem(shape, train=shape.batch + extra, lr=0.0, max_epochs=1)
    pool = oracle.clear_of_kinks(pool, probe, trainer.rounding)
    got, wanted = (oracle.parameters(o.moments, pool, probe) for o in both(trainer, pool, probe))
    mixes = len(probe.spec.layers) > 1 and not probe.spec.concat
    for name, gradient in wanted.items():
        assert gradient.any() == (name != "mix" or mixes), name
        assert_near(got[name], gradient, oracle.tolerance(trainer.rounding), name)


@pytest.mark.covering
@every_shape
def test_ten_adam_steps(trainer, shape):
    pool, probe = problem(shape, train=9 * shape.batch + 1, max_epochs=1)
    start = oracle.expected(pool, replace(probe, spec=replace(probe.spec, lr=0.0)), None).weights
    outcomes = both(trainer, pool, probe)
    got, wanted = (oracle.parameters(o.weights - start, pool, probe) for o in outcomes)
    # Adam divides by a gradient's size, so an element whose gradient nearly cancels can move by
    # far more than its error. Lengths are steady: each step adds at most one tolerance, and the
    # weights' own rounding is about a tolerance of a step.
    limit = 10 * oracle.tolerance(trainer.rounding)
    for name, change in wanted.items():
        assert np.linalg.norm(got[name] - change) <= limit * np.linalg.norm(change), name


@pytest.mark.covering
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_stopping_epoch(trainer, seed):
    shape = Shape(dim=24, classes=3, batch=32)
    pool, probe = problem(shape, train=65, dev=40, test=40, lr=0.005, seed=seed)
    got, wanted = both(trainer, pool, probe)
    assert 10 < wanted.epochs < 200
    assert wanted.best_epoch < wanted.epochs
    assert (got.epochs, got.best_epoch) == (wanted.epochs, wanted.best_epoch)
    assert got.dev_correct.tolist() == wanted.dev_correct.tolist()
    assert got.predictions.tolist() == wanted.predictions.tolist()
    for name in ("dev_loss", "test_loss", "layer_weights"):
        limit = oracle.tolerance(trainer.rounding)
        assert_near(getattr(got, name), getattr(wanted, name), limit, name)


def test_same_bits_at_any_thread_count_and_beside_any_probe(trainer):
    pool, base = problem(Shape(dim=40), train=25, max_epochs=2)
    heads = ["mlp50", "linear", "mlp100", "linear50", "mlp50"]
    probes = [replace(base, spec=replace(base.spec, seed=s, head=h)) for s, h in enumerate(heads)]

    alone = bits([trainer.train(pool, [probe], 1)[0] for probe in probes])
    assert alone[0] != alone[-1]
    for threads in (1, 2, 7):
        assert bits(trainer.train(pool, probes, threads)) == alone
    assert bits(trainer.train(pool, probes[::-1], 3)) == alone[::-1]


def test_same_bits_beside_probes_with_the_same_or_nearly_the_same_batches(trainer):
    pool, base = problem(Shape(dim=40), train=25, max_epochs=2)
    rows, labels = base.train.rows, base.train.labels
    same = [{"max_epochs": 1}, {"head": "linear", "max_epochs": 3}, {"lr": 0.01}, {"dropout": 0.0}]
    others = [{"batch_size": 5}, {"layers": (2, 0)}, {"seed": 0}]
    probes = [replace(base, spec=replace(base.spec, **change)) for change in same + others]
    trains = (Split(rows, np.roll(labels, 1)), Split(rows[:20], labels[:20]))
    probes += [replace(base, train=train) for train in trains]

    alone = bits([trainer.train(pool, [probe], 1)[0] for probe in probes])
    assert len({tuple(outcome) for outcome in alone}) == len(probes)
    assert bits(trainer.train(pool, probes, 1)) == alone
    assert bits(trainer.train(pool, probes[::-1] * 2, 2)) == alone[::-1] * 2
