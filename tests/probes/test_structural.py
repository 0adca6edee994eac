import random
import threading

import numpy as np
import pytest
import torch
from support.trees import random_heads

from morphstore.probes import structural
from morphstore.probes.spec import Pool
from morphstore.probes.structural import Schedule, Sentence
from morphstore.tasks import graphs

SCHEDULE = Schedule(lr=0.01, batch_size=4, max_epochs=200, seed=3)


def problem(truth):
    draw, sentences, start = random.Random(0), [], 0
    for size in [1, 2, *(draw.randint(3, 9) for _ in range(16))]:
        true = truth(random_heads(size, draw)).astype(np.float32)
        sentences.append(Sentence(np.arange(start, start + size), true))
        start += size
    inputs = np.random.default_rng(0).normal(size=(start, 12)).astype(np.float32)
    return inputs, sentences[:13], sentences[13:]


def plain_loss(inputs, weights, sentences):
    """As Hewitt and Manning write it."""
    losses = []
    for rows, true in sentences:
        points = torch.from_numpy(inputs[rows]) @ weights
        predicted = (points[:, None] - points if true.ndim == 2 else points).square().sum(-1)
        losses.append((predicted - torch.from_numpy(true)).abs().sum() / len(rows) ** true.ndim)
    return torch.stack(losses).mean()


@pytest.mark.parametrize("truth", [graphs.distances, graphs.depths])
def test_training_takes_the_course_of_plain_pytorch(truth):
    inputs, train, dev = problem(truth)
    weights = torch.from_numpy(structural.initial_weights(12, SCHEDULE.seed)).requires_grad_()
    optimizer = torch.optim.Adam([weights], SCHEDULE.lr)
    losses, each, stalls = [], [], 0
    while stalls < 4:
        for batch in structural.batches(train, SCHEDULE, len(losses) + 1):
            optimizer.zero_grad()
            plain_loss(inputs, weights, batch).backward()
            optimizer.step()
        losses.append(plain_loss(inputs, weights, dev).item())
        each.append(weights.detach().numpy().copy())
        if losses[-1] >= min(losses[:-1], default=np.inf) * (1 - 1e-4):
            optimizer.param_groups[0]["lr"] /= 10
            stalls += 1
    fitted = structural.fit(inputs, train, dev, SCHEDULE)
    assert (fitted.epochs, fitted.best_epoch) == (len(losses), np.argmin(losses) + 1)
    assert 1 < fitted.best_epoch < fitted.epochs
    np.testing.assert_allclose(fitted.weights, each[fitted.best_epoch - 1], atol=1e-4)


def test_training_ends_at_the_limit_or_when_it_is_stopped():
    assert structural.fit(*problem(graphs.depths), SCHEDULE._replace(max_epochs=2)).epochs == 2
    stop = threading.Event()
    stop.set()
    assert structural.fit(*problem(graphs.depths), SCHEDULE, stop).epochs == 0


def test_inputs_are_scaled_layers_end_to_end_or_their_mean():
    draw = np.random.default_rng(0)
    pool = Pool(draw.integers(-99, 99, (5, 3, 4), np.int8), draw.random((5, 3), np.float32))
    rows, layers, factors = np.array([4, 1, 1]), [2, 0], np.array([2, 3], np.float32)
    scaled = (pool.values * pool.scales[..., None])[rows][:, layers] * factors[:, None]
    joined, mixed = (structural.inputs_of(pool, rows, layers, factors, c) for c in (True, False))
    np.testing.assert_allclose(joined, scaled.reshape(3, 8), rtol=1e-6)
    np.testing.assert_allclose(mixed, scaled.mean(axis=1), rtol=1e-4)
