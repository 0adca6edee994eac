"""The probe in plain PyTorch: the specification that the native kernels are tested against."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from morphstore import rng
from morphstore.probes.spec import Outcome, Pool, Probe, ProbeSpec, Split

_STOP_WINDOW = 5


class Data(NamedTuple):
    inputs: Tensor  # what the network reads
    places: Tensor  # of each example among the inputs, which a small task's examples repeat
    labels: Tensor


class Network(nn.Module):
    def __init__(self, spec: ProbeSpec, dim: int, classes: int) -> None:
        super().__init__()
        self.spec = spec
        self.mix = nn.Parameter(torch.zeros(len(spec.layers)))
        self.first = nn.Linear(spec.inputs(dim), spec.hidden or classes)
        self.middle = nn.Linear(spec.hidden, spec.hidden) if spec.deep else None
        self.second = nn.Linear(spec.hidden, classes) if spec.hidden else None
        self._initialise()

    def _initialise(self) -> None:
        """Uniform in +-1 / sqrt(fan-in). A weight's counter is its place among all the weights."""
        key = rng.stream_key(self.spec.seed, rng.Stream.WEIGHTS)
        start = len(self.mix)
        for linear in filter(None, (self.first, self.middle, self.second)):
            for weights in linear.parameters():
                units = rng.signed_unit(rng.draw(key, start + np.arange(weights.numel())))
                values = torch.from_numpy(units / math.sqrt(linear.in_features))
                weights.data = values.view_as(weights)
                start += weights.numel()

    def forward(self, rows: Tensor, step: int | None = None) -> Tensor:
        """Logits of (batch, layers, dim) rows. A training step's number turns dropout on."""
        inputs = rows.flatten(1) if self.spec.concat else self.mix.softmax(0) @ rows
        x: Tensor = self.first(self._dropout(inputs, rng.Stream.INPUT_DROPOUT, step))
        if self.second is None:
            return x
        if self.spec.relu:
            x = x.relu()
        if self.middle is not None:
            x = self.middle(self._dropout(x, rng.Stream.MIDDLE_DROPOUT, step)).relu()
        logits: Tensor = self.second(self._dropout(x, rng.Stream.HIDDEN_DROPOUT, step))
        return logits

    def _dropout(self, x: Tensor, stream: rng.Stream, step: int | None) -> Tensor:
        if step is None or self.spec.dropout == 0:
            return x
        key = rng.draw(rng.stream_key(self.spec.seed, stream), step)
        kept = rng.kept(key, x.shape[0], x.shape[1], self.spec.dropout)
        return x * torch.from_numpy(kept).to(x.device) / (1 - self.spec.dropout)


def should_stop(dev_loss: list[float], dev_correct: list[int]) -> bool:
    """Whether the last five epochs beat the five before in neither dev loss nor dev accuracy."""
    if len(dev_loss) < 2 * _STOP_WINDOW:
        return False
    last, before = slice(-_STOP_WINDOW, None), slice(-2 * _STOP_WINDOW, -_STOP_WINDOW)
    return not (
        sum(dev_loss[last]) < sum(dev_loss[before])
        or sum(dev_correct[last]) > sum(dev_correct[before])
    )


@torch.enable_grad()
def fit(
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    spec: ProbeSpec,
    train: Data,
    dev: Data,
    report: Callable[[int, list[int]], None] = lambda step, dev_correct: None,
) -> tuple[list[float], list[int]]:
    """Leave the network at its best epoch, and return each epoch's dev loss and dev hits."""
    dev_loss: list[float] = []
    dev_correct: list[int] = []
    step = 0
    while len(dev_loss) < spec.max_epochs and not should_stop(dev_loss, dev_correct):
        key = rng.draw(rng.stream_key(spec.seed, rng.Stream.ORDER), len(dev_loss))
        order = torch.from_numpy(rng.permutation(key, len(train.labels))).to(train.labels.device)
        for batch in torch.split(order, spec.batch_size):
            optimizer.zero_grad()
            logits = network(train.inputs[train.places[batch]], step)
            torch.autograd.backward(functional.cross_entropy(logits, train.labels[batch]))
            optimizer.step()
            report(step, dev_correct)
            step += 1
        with torch.no_grad():
            logits = network(dev.inputs)[dev.places]
        dev_loss.append(functional.cross_entropy(logits, dev.labels).item())
        dev_correct.append(int((logits.argmax(1) == dev.labels).sum()))
        if dev_correct[-1] > max(dev_correct[:-1], default=-1):
            best = {name: weights.clone() for name, weights in network.state_dict().items()}
    network.load_state_dict(best)
    return dev_loss, dev_correct


def train_probe(pool: Pool, probe: Probe, device: torch.device) -> Outcome:
    start = time.perf_counter()
    train, dev = (_load(pool, probe, split, device) for split in (probe.train, probe.dev))
    network = Network(probe.spec, pool.values.shape[2], probe.classes).to(device)
    optimizer = torch.optim.Adam(network.parameters(), probe.spec.lr, betas=(0.9, 0.999), eps=1e-8)
    dev_loss, dev_correct = fit(network, optimizer, probe.spec, train, dev)

    # Concatenated layers leave the mix unused, and so without a moment.
    moments = [optimizer.state[p].get("exp_avg", torch.zeros_like(p)) for p in network.parameters()]
    best = nn.utils.parameters_to_vector(network.parameters())
    test = _load(pool, probe, probe.test, device)
    with torch.no_grad():
        logits = network(test.inputs)[test.places]
    return Outcome(
        predictions=logits.argmax(1).int().cpu().numpy(),
        test_loss=_array(functional.cross_entropy(logits, test.labels, reduction="none")),
        layer_weights=_array(network.mix.softmax(0)),
        dev_loss=np.array(dev_loss, np.float32),
        dev_correct=np.array(dev_correct, np.int32),
        best_epoch=1 + int(np.argmax(dev_correct)),
        seconds=time.perf_counter() - start,
        weights=_array(best) if probe.details else None,
        moments=_array(nn.utils.parameters_to_vector(moments)) if probe.details else None,
        test_logits=_array(logits) if probe.details else None,
    )


def _load(pool: Pool, probe: Probe, split: Split, device: torch.device) -> Data:
    places, distinct = pd.factorize(split.rows)
    chosen = np.ix_(distinct, np.array(probe.spec.layers, np.int32))
    rows = torch.from_numpy(pool.values[chosen]).to(device).float()
    if pool.scales is not None:
        rows *= torch.from_numpy(pool.scales[chosen]).to(device)[:, :, None]
    if probe.layer_scales is not None:
        rows *= torch.from_numpy(probe.layer_scales).to(device)[:, None]
    return data_of(rows, places, split.labels)


def data_of(inputs: Tensor, places: NDArray[Any], labels: NDArray[np.int32]) -> Data:
    numbers = (torch.tensor(n, dtype=torch.int64, device=inputs.device) for n in (places, labels))
    return Data(inputs, *numbers)


def _array(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.detach().cpu().numpy()
