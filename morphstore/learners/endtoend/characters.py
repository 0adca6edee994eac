"""chLSTM's reader: a bidirectional LSTM over a sentence's characters.

A direction's state at the target depends only on the characters that it has passed, so each
direction stops there. That halves the work, and padding comes after all that is read.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from morphstore.learners.endtoend.training import Read, Reader
from morphstore.tasks.examples import Example
from morphstore.views.keys import View
from morphstore.views.perturbations import WHOLE

MASK, UNKNOWN = 0, 1
_EMBEDDING, _UNITS = 30, 50
# On a CPU, sequences run in groups of like length. Smaller groups save padding and cost more
# steps: 16 is faster than 8 and than 32. A GPU's time goes by steps alone.
_CPU_GROUP = 16


class CharacterReader(Reader):
    dim = 2 * _UNITS

    def __init__(self, examples: Sequence[Example], train: Sequence[int], view: View) -> None:
        super().__init__()
        known = sorted({" "}.union(*(word for i in train for word in examples[i].words)))
        self._alphabet = {character: i for i, character in enumerate(known, UNKNOWN + 1)}
        self._examples, self._view = examples, view
        self._spelled: dict[Read, tuple[Tensor, int, int]] = {}
        self.embedding = nn.Embedding(len(known) + UNKNOWN + 1, _EMBEDDING)
        self.rightward, self.leftward = (nn.LSTM(_EMBEDDING, _UNITS) for _ in range(2))

    def spell(self, index: int, target: int) -> tuple[Tensor, int, int]:
        """An example's characters, and the start and the end of those to pool."""
        if (index, target) not in self._spelled:
            example, perturbation = self._examples[index], self._view.perturbation
            words = perturbation.reorder(example).words
            visible, _ = perturbation.apply(example, index)
            ids: list[int] = []
            for word, seen in zip(words, visible, strict=True):
                ids += [self._alphabet.get(c, UNKNOWN) if seen else MASK for c in word]
                ids.append(self._alphabet[" "])
            start, end = 0, len(ids) - 1
            if target != WHOLE:
                start = sum(len(word) + 1 for word in words[:target])
                end = start + len(words[target])
            spans = {"first": (start, start + 1), "last": (end - 1, end), "mean": (start, end)}
            self._spelled[index, target] = torch.tensor(ids[:-1]), *spans[self._view.pooling]
        return self._spelled[index, target]

    def forward(self, reads: list[Read]) -> Tensor:
        spelled = [self.spell(*read) for read in reads]
        counts = torch.tensor([end - start for _, start, end in spelled])
        directions = (
            self._final(self.rightward, [ids[:end] for ids, _, end in spelled], counts),
            self._final(self.leftward, [ids[start:].flip(0) for ids, start, _ in spelled], counts),
        )
        return torch.cat(directions, dim=1)[:, None]

    def _final(self, lstm: nn.LSTM, sequences: list[Tensor], counts: Tensor) -> Tensor:
        """The mean of each sequence's last `counts` states."""
        device = self.embedding.weight.device
        lengths = torch.tensor([len(sequence) for sequence in sequences])
        order = lengths.argsort(stable=True)
        means = []
        for group in torch.split(order, _CPU_GROUP if device.type == "cpu" else len(order)):
            ids = pad_sequence([sequences[i] for i in group.tolist()])
            states, _ = lstm(self.embedding(ids.to(device)))
            remaining = lengths[group] - torch.arange(len(ids))[:, None]
            shares = ((remaining > 0) & (remaining <= counts[group])) / counts[group]
            means.append((states * shares.to(device)[:, :, None]).sum(0))
        return torch.cat(means)[order.argsort()]
