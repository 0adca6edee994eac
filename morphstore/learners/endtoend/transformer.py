"""Fine-tuning's reader: a fresh copy of a model, with every weight free."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from morphstore.encoders.forward import Encoder
from morphstore.encoders.identity import Model
from morphstore.encoders.plain import PlainPass
from morphstore.encoders.requests import Request, Requests
from morphstore.learners.endtoend.training import Reader
from morphstore.tasks.task import Task
from morphstore.views.keys import View


class TransformerReader(Reader):
    def __init__(
        self, model: Model, task: Task, view: View, layers: Sequence[int], device: str
    ) -> None:
        super().__init__()
        self._encoder = Encoder(model, device, plain=True)
        self._requests = [
            Request(*view.perturbation.apply(e, n), view.pooling)
            for n, e in enumerate(task.examples)
        ]
        self._layers = list(layers)
        self._encoder.aligner.align(Requests.of(self._requests))
        self._encoder.report(task.name)
        assert isinstance(self._encoder.forward, PlainPass)
        self.network = self._encoder.forward.network.requires_grad_(True)
        for part in self.network.modules():
            if hasattr(part, "layerdrop"):  # NLLB skips layers in training, and each is read
                part.layerdrop = 0.0
        self.dim = model.encoder.dim

    def forward(self, examples: list[int]) -> Tensor:
        batches = list(self._encoder.encode([self._requests[i] for i in examples]))
        order = np.argsort(np.concatenate([indices for indices, _ in batches]))
        return torch.cat([rows for _, rows in batches])[torch.from_numpy(order)][:, self._layers]
