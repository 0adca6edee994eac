"""The baseline: many default probes batched in PyTorch with bmm, each on its own features."""

import torch
from torch import Tensor
from torch.nn import functional
from workload import CLASSES, DEV, DIM, LABELS, LAYERS, ROWS, TRAIN

from morphstore.probes.spec import ProbeSpec

_SPEC = ProbeSpec(layers=())


class BatchedProbes:
    """Features stay in `dtype`, and weights and Adam's state in float32."""

    def __init__(self, rows: Tensor, dtype: torch.dtype) -> None:
        device = rows.device
        self.count = len(rows) // ROWS
        self.rows = rows.to(dtype)
        self.labels = torch.from_numpy(LABELS).to(device).long()
        self.starts = ROWS * torch.arange(self.count, device=device)[:, None]

        def uniform(fan_in: int, *shape: int) -> Tensor:
            return (2 * torch.rand(self.count, *shape, device=device) - 1) / float(fan_in**0.5)

        hidden = _SPEC.hidden
        self.weights = [
            torch.zeros(self.count, 1, LAYERS, device=device),
            *(uniform(DIM, DIM, hidden), uniform(DIM, 1, hidden)),
            *(uniform(hidden, hidden, CLASSES), uniform(hidden, 1, CLASSES)),
        ]
        parameters = [weights.requires_grad_() for weights in self.weights]
        self.optimizer = torch.optim.Adam(parameters, _SPEC.lr, fused=True, capturable=rows.is_cuda)

    def logits(self, examples: Tensor, training: bool) -> Tensor:
        """For (probes, batch) examples."""
        mix, w1, b1, w2, b2 = (weights.to(self.rows.dtype) for weights in self.weights)
        rows = self.rows.index_select(0, (examples + self.starts).flatten())
        shares = mix.softmax(2).repeat_interleave(examples.shape[1], dim=0)
        x = torch.bmm(shares, rows).view(self.count, -1, DIM)
        h = torch.baddbmm(b1, functional.dropout(x, _SPEC.dropout, training), w1).relu()
        return torch.baddbmm(b2, functional.dropout(h, _SPEC.dropout, training), w2).float()

    def step(self, examples: Tensor) -> None:
        self.optimizer.zero_grad()
        logits, labels = self.logits(examples, True).flatten(0, 1), self.labels[examples].flatten()
        torch.autograd.backward(functional.cross_entropy(logits, labels) * self.count)
        self.optimizer.step()

    def epoch(self) -> Tensor:
        """Train for an epoch, and return each probe's dev loss and accuracy."""
        order = torch.rand(self.count, TRAIN, device=self.rows.device).argsort(1)
        for examples in torch.split(order, _SPEC.batch_size, dim=1):
            self.step(examples)
        dev = torch.arange(TRAIN, TRAIN + DEV, device=self.rows.device).expand(self.count, -1)
        with torch.no_grad():
            logits, labels = self.logits(dev, False), self.labels[dev]
            losses = functional.cross_entropy(logits.transpose(1, 2), labels, reduction="none")
            return torch.stack([losses, (logits.argmax(2) == labels).float()]).mean(2)
