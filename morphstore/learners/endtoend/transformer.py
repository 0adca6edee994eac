"""Fine-tuning's reader: a fresh copy of a model, with every weight free."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from morphstore.encoders.forward import Encoder
from morphstore.encoders.identity import Model
from morphstore.encoders.requests import Request, Requests
from morphstore.learners.endtoend.training import Read, Reader
from morphstore.tasks.task import Task
from morphstore.views.keys import View


class TransformerReader(Reader):
    def __init__(
        self, model: Model, task: Task, view: View, layers: Sequence[int], device: str
    ) -> None:
        super().__init__()
        self._encoder = Encoder(model, device, plain=True)
        perturbation, self._pooling = view
        self._sentences = [perturbation.apply(e, n)[0] for n, e in enumerate(task.examples)]
        self._layers = list(layers)
        every = [
            Request(sentence, word, self._pooling)
            for sentence, example in zip(self._sentences, task.examples, strict=True)
            for word in chain(*perturbation.targets(example))
        ]
        self._encoder.aligner.align(Requests.of(every))
        self._encoder.report(task.name)
        self.network = self._encoder.layers.network.requires_grad_(True)
        for part in self.network.modules():
            if hasattr(part, "layerdrop"):  # NLLB skips layers in training, and each is read
                part.layerdrop = 0.0
        self.dim = model.encoder.dim

    def forward(self, reads: list[Read]) -> Tensor:
        requests = [Request(self._sentences[n], word, self._pooling) for n, word in reads]
        batches = list(self._encoder.encode(requests))
        order = np.argsort(np.concatenate([indices for indices, _ in batches]))
        return torch.cat([rows for _, rows in batches])[torch.from_numpy(order)][:, self._layers]
