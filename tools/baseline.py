"""The baseline: many probes batched in PyTorch with bmm, each on its own features."""

from itertools import pairwise

import torch
from torch import Tensor
from torch.nn import functional
from workload import CLASSES, USUAL, Shape

from morphstore.probes.spec import HEADS, ProbeSpec

_SPEC = ProbeSpec(layers=())


class BatchedProbes:
    """Features stay in `dtype`, and weights and Adam's state in float32."""

    def __init__(
        self, rows: Tensor, dtype: torch.dtype, shape: Shape = USUAL, head: str = _SPEC.head
    ) -> None:
        device, self._shape = rows.device, shape
        self.count = len(rows) // shape.rows
        self.rows = rows.to(dtype)
        self.labels = torch.from_numpy(shape.labels).to(device).long()
        self.starts = shape.rows * torch.arange(self.count, device=device)[:, None]

        def uniform(fan_in: int, *sizes: int) -> Tensor:
            return (2 * torch.rand(self.count, *sizes, device=device) - 1) / float(fan_in**0.5)

        mixes = shape.layers > 1
        self.weights = [torch.zeros(self.count, 1, shape.layers, device=device)] * mixes
        for inputs, outputs in pairwise(filter(None, (shape.dim, HEADS[head].hidden, CLASSES))):
            self.weights += [uniform(inputs, inputs, outputs), uniform(inputs, 1, outputs)]
        parameters = [weights.requires_grad_() for weights in self.weights]
        self.optimizer = torch.optim.Adam(parameters, _SPEC.lr, fused=True, capturable=rows.is_cuda)

    def logits(self, examples: Tensor, training: bool) -> Tensor:
        """For (probes, batch) examples."""
        weights = [each.to(self.rows.dtype) for each in self.weights]
        x = self.rows.index_select(0, (examples + self.starts).flatten())
        if self._shape.layers > 1:
            x = torch.bmm(weights.pop(0).softmax(2).repeat_interleave(examples.shape[1], dim=0), x)
        x = x.view(self.count, -1, self._shape.dim)
        for number, (matrix, bias) in enumerate(zip(weights[::2], weights[1::2], strict=True)):
            x = functional.dropout(x.relu() if number else x, _SPEC.dropout, training)
            x = torch.baddbmm(bias, x, matrix)
        return x.float()

    def step(self, examples: Tensor) -> None:
        self.optimizer.zero_grad()
        logits, labels = self.logits(examples, True).flatten(0, 1), self.labels[examples].flatten()
        torch.autograd.backward(functional.cross_entropy(logits, labels) * self.count)
        self.optimizer.step()

    def epoch(self) -> Tensor:
        """Train for an epoch, and return each probe's dev loss and accuracy."""
        train, device = self._shape.train, self.rows.device
        order = torch.rand(self.count, train, device=device).argsort(1)
        for examples in torch.split(order, _SPEC.batch_size, dim=1):
            self.step(examples)
        dev = torch.arange(train, train + self._shape.dev, device=device).expand(self.count, -1)
        with torch.no_grad():
            logits, labels = self.logits(dev, False), self.labels[dev]
            losses = functional.cross_entropy(logits.transpose(1, 2), labels, reduction="none")
            return torch.stack([losses, (logits.argmax(2) == labels).float()]).mean(2)
