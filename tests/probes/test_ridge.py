from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.preprocessing import StandardScaler
from support import gpu as support

from morphstore import InputError, machine
from morphstore.metrics import Correlation
from morphstore.probes import ridge
from morphstore.probes.backends import choose_backend
from morphstore.probes.ridge import PENALTIES, RidgeBackend, TorchRidgeBackend
from morphstore.probes.spec import Pool, Probe, ProbeSpec, Split

LAYERS = {"one": ((1,), False), "mix": ((0, 1, 2), False), "concat": ((0, 2), True)}


def problem(train, classes, layers="one", dim=12):
    """Features have offsets and scales of their own, one is constant, and one is a copy."""
    chance = np.random.default_rng(train + classes)
    count = train + 60
    plain = chance.normal(size=(count, 3, dim))
    signal = plain.sum(1) @ chance.normal(size=(dim, max(classes, 1)))
    signal += 2 * chance.normal(size=signal.shape)
    labels = signal.argmax(1).astype(np.int32) if classes else 1000 + signal[:, 0]
    values = plain * chance.uniform(0.1, 30, (3, dim)) + chance.normal(0, 20, (3, dim))
    values[:, :, 0], values[:, :, 1] = 0.3, values[:, :, 2]
    parts = np.split(chance.permutation(count).astype(np.int32), [train, train + 20])
    spec = ProbeSpec(*LAYERS[layers], head="ridge")
    probe = Probe(spec, classes, *(Split(rows, labels[rows]) for rows in parts), details=True)
    return Pool(values.astype(np.float16)), probe


def trained(backend, pool, probes):
    outcomes = {}
    backend.train(pool, probes, outcomes.__setitem__)
    return [outcomes[n] for n in range(len(probes))]


def check(pool, probe, outcome):
    stored = pool.values.astype(float) * (1 if pool.scales is None else pool.scales[:, :, None])
    each = [stored[:, layer] for layer in probe.spec.layers]
    each = [StandardScaler().fit(own[probe.train.rows]).transform(own) for own in each]
    inputs = np.hstack(each) if probe.spec.concat else np.mean(each, axis=0)
    oracle = (RidgeClassifierCV if probe.classes else RidgeCV)(PENALTIES)
    oracle.fit(inputs[probe.train.rows], probe.train.labels)
    assert outcome.penalty == oracle.alpha_
    for split, ours in ((probe.dev, outcome.dev_predictions), (probe.test, outcome.predictions)):
        np.testing.assert_allclose(ours, oracle.predict(inputs[split.rows]), rtol=0, atol=1e-7)

    outputs = max(probe.classes, 1)
    matrix, bias = outcome.weights[:-outputs].reshape(outputs, -1), outcome.weights[-outputs:]
    rows = stored[probe.test.rows][:, list(probe.spec.layers)].reshape(len(probe.test.rows), -1)
    scores = rows @ matrix.T + bias
    answers = scores.argmax(1) if probe.classes else scores[:, 0]
    np.testing.assert_allclose(answers, outcome.predictions, rtol=0, atol=1e-7)


@pytest.mark.parametrize("layers", LAYERS)
@pytest.mark.parametrize("classes", [0, 2, 5])
@pytest.mark.parametrize(("train", "dim"), [(150, 12), (40, 40), (41, 40), (30, 70)])
def test_it_predicts_what_scikit_learn_does(train, dim, classes, layers):
    pool, probe = problem(train, classes, layers, dim)
    for backend in (RidgeBackend(), TorchRidgeBackend(device="cpu")):
        check(pool, probe, *trained(backend, pool, [probe]))


@pytest.mark.parametrize("classes", [0, 4])
def test_many_int8_rows_are_taken_a_block_at_a_time(classes, monkeypatch):
    monkeypatch.setattr(ridge, "_BLOCK", 5000)
    pool, probe = problem(2500, classes, "mix")
    scales = np.abs(pool.values).max(2).astype(np.float32) / 127
    pool = Pool((pool.values / scales[:, :, None]).round().astype(np.int8), scales)
    check(pool, probe, *trained(RidgeBackend(), pool, [probe]))


def test_a_result_depends_neither_on_threads_nor_on_other_probes():
    pool, probe = problem(600, 0, dim=200)
    shuffled = replace(probe, train=Split(probe.train.rows, probe.train.labels[::-1]))
    other = replace(probe, spec=replace(probe.spec, layers=(0,)))
    (alone,) = trained(RidgeBackend(1), pool, [probe])
    together = trained(RidgeBackend(3), pool, [shuffled, other, probe])
    assert alone.predictions.tobytes() == together[2].predictions.tobytes()
    check(pool, shuffled, together[0])
    check(pool, other, together[1])


@pytest.mark.parametrize("train", [1, 2, 50])
def test_rows_that_say_nothing_give_the_mean(train):
    pool, probe = problem(train, 0)
    (outcome,) = trained(RidgeBackend(), Pool(pool.values * 0 + pool.values[0]), [probe])
    assert set(outcome.predictions) == {probe.train.labels.mean()}


def test_equal_rows_get_equal_numbers_wherever_they_stand():
    pool, probe = problem(100, 0, dim=80)
    same = [Split(np.zeros(count, np.int32), np.zeros(count)) for count in (37, 199, 203)]
    outcomes = trained(RidgeBackend(), pool, [replace(probe, test=test) for test in same])
    assert len({answer for outcome in outcomes for answer in outcome.predictions}) == 1


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_values_unit_changes_no_score(unit):
    pool, probe = problem(100, 0)
    scaled = replace(probe, train=Split(probe.train.rows, unit * probe.train.labels))
    plain, other = trained(RidgeBackend(), pool, [probe, scaled])
    assert other.penalty == plain.penalty
    wanted = Correlation(probe.test.labels).scores(plain.predictions)
    assert Correlation(unit * probe.test.labels).scores(other.predictions) == pytest.approx(wanted)


def test_a_fit_that_memory_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(machine, "free_memory", lambda: 1000)
    pool, probe = problem(20, 2)
    with pytest.raises(InputError, match=r"ridge needs .* Read fewer --layers"):
        trained(RidgeBackend(), pool, [probe])


def test_it_goes_to_a_gpu_where_the_networks_do(gpu):
    def chosen(backend, device="auto"):
        return type(choose_backend(backend, device, None, "ridge").backend)

    assert chosen("auto") is chosen("cuda") is chosen("torch", "cpu") is TorchRidgeBackend
    assert chosen("cpu") is chosen("auto", "cpu") is RidgeBackend


@pytest.mark.skipif(
    not support.present(), reason="this machine cannot run the cuda-hardware kernel"
)
def test_on_hardware_it_predicts_what_scikit_learn_does():
    for train, dim, classes in [(2000, 768, 4), (2000, 768, 0), (300, 768, 4)]:
        pool, probe = problem(train, classes, "mix", dim)
        first, second = (trained(TorchRidgeBackend(), pool, [probe])[0] for _ in range(2))
        check(pool, probe, first)
        assert first.weights.tobytes() == second.weights.tobytes()
