"""Training a reader of sentences and the probe's head together, by the probe's protocol."""

import math
import time
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from morphstore import machine
from morphstore.learners.conditions import Condition
from morphstore.learners.learner import scored
from morphstore.probes import small
from morphstore.probes.reference import Network, data_of, fit
from morphstore.probes.spec import Probe, ProbeSpec, Split
from morphstore.progress import log
from morphstore.store.ledger import Result
from morphstore.tasks.task import Task

_Targets = Sequence[Sequence[Sequence[int]]]  # by example and span, the places of its words

_OPTIMIZERS = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}
_SCORING_BATCH = 512
_REPORT_SECONDS = 60


Read = tuple[int, int]  # an example's index in its task, and a word's in what the encoder reads


class Reader(nn.Module):
    """Takes a list of `Read`s, and gives (reads, layers, dim) rows."""

    dim: int


class _Classifier(nn.Module):
    """Is called as `fit` calls a `Network`, with examples' indices in place of their rows."""

    def __init__(self, reader: Reader, head: Network, targets: _Targets) -> None:
        super().__init__()
        self.reader, self.head, self._targets = reader, head, targets

    def forward(self, examples: Tensor, step: int | None = None) -> Tensor:
        self.reader.train(step is not None)
        parts = torch.split(examples, _SCORING_BATCH) if step is None else [examples]
        return torch.cat([self.head(self._inputs(part.tolist()), step) for part in parts])

    def _inputs(self, examples: list[int]) -> Tensor:
        """As run/rows/readout.py makes them: each span's mean, end to end."""
        spans = [[(n, word) for word in span] for n in examples for span in self._targets[n]]
        rows: Tensor = self.reader(list(chain(*spans)))
        if len(rows) > len(spans):
            rows = torch.stack([own.mean(0) for own in torch.split(rows, list(map(len, spans)))])
        return torch.cat(rows.reshape(len(examples), -1, *rows.shape[1:]).unbind(1), dim=2)


@machine.DeviceMemory("training end to end with this --batch-size")
def train_with_head(
    task: Task,
    condition: Condition,
    spec: ProbeSpec,
    make_reader: Callable[[], Reader],
    device: torch.device,
) -> Result:
    """The seed also sets the reader's initial weights and dropout, and torch's state is kept."""
    splits = [Split(s.astype(np.int32), task.labels[s]) for s in task.splits(condition.train_size)]
    probe = Probe(spec, len(task.classes), splits[0], splits[1], splits[2])  # its rows are examples
    probe = small.in_one_run(probe) if condition.small else probe
    train, dev, test = (
        data_of(torch.tensor(s.rows, device=device), np.arange(len(s.rows)), s.labels)
        for s in (probe.train, probe.dev, probe.test)
    )
    targets = list(map(condition.view.perturbation.targets, task.examples))
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(spec.seed)
        reader = make_reader()
        start = time.perf_counter()
        head = Network(spec, reader.dim * len(targets[0]), len(task.classes))
        classifier = _Classifier(reader, head, targets).to(device)
        groups = [
            {"params": head.parameters(), "lr": spec.lr},
            {"params": reader.parameters(), "lr": condition.encoder_lr or spec.lr},
        ]
        # Fused, because a step over a model's embeddings otherwise takes longer than its batch.
        optimizer = _OPTIMIZERS[condition.optimizer or "adam"](groups, fused=True)
        _, dev_correct = fit(classifier, optimizer, probe.spec, train, dev, _reporter(probe))
    with torch.no_grad():
        predictions = classifier(test.inputs).argmax(1).int().cpu().numpy()
    return scored(
        task.metric,
        max(dev_correct) / len(task.dev),
        predictions,
        layer_weights=None if spec.concat else head.mix.softmax(0).tolist(),
        epochs=len(dev_correct) * probe.joined_epochs,
        best_epoch=(1 + dev_correct.index(max(dev_correct))) * probe.joined_epochs,
        backend="torch",
        build=device.type,
        seconds=time.perf_counter() - start,
    )


def _reporter(probe: Probe) -> Callable[[int, list[int]], None]:
    """One run can take hours, and the progress bar counts only whole runs."""
    reported = time.monotonic()

    def report(step: int, dev_correct: list[int]) -> None:
        nonlocal reported
        if time.monotonic() - reported > _REPORT_SECONDS:
            reported = time.monotonic()
            epoch = 1 + step * probe.joined_epochs // math.ceil(
                len(probe.train.rows) / probe.spec.batch_size
            )
            scores = (f": dev accuracy {n / len(probe.dev.rows):.1%}" for n in dev_correct[-1:])
            log.info(f"Epoch {epoch}{''.join(scores)}.")

    return report
