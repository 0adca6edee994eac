"""The baselines of encoding: a well-written transformers loop, and the same through nnsight."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.timing import in_turns
from morphstore.tasks.examples import Example


class Loop:
    """Every layer's vector for the last piece of each target.

    Sentences are sorted by length, and a batch has about so many tokens. There is no head and no
    cache of keys. A causal model stops at the target, and so needs no attention mask.
    """

    name = "transformers"

    def __init__(self, model: str, precision: str, causal: bool, device: str = "cpu") -> None:
        from transformers import AutoModel, AutoTokenizer
        from transformers.utils import logging

        logging.set_verbosity_error()  # the head's weights are left out on purpose
        logging.disable_progress_bar()
        self._tokenizer = AutoTokenizer.from_pretrained(model)
        self.network = AutoModel.from_pretrained(model, dtype=getattr(torch, precision)).to(device)
        self.network.config.use_cache = False
        self._causal, self._device = causal, device

    def tokenised(self, examples: Sequence[Example]) -> tuple[list[list[int]], list[int]]:
        """Each sentence's ids, and the place of the one that is read."""
        upto = [" " + " ".join(e.words[: e.anchor + 1]) for e in examples]
        if self._causal:
            start = [] if (bos := self._tokenizer.bos_token_id) is None else [bos]
            ids = [start + own for own in self._tokenizer(upto, add_special_tokens=False).input_ids]
            return ids, [len(own) - 1 for own in ids]
        whole = self._tokenizer([" " + " ".join(e.words) for e in examples])
        return whole.input_ids, [whole.char_to_token(i, len(t) - 1) for i, t in enumerate(upto)]

    def tokens(self, examples: Sequence[Example]) -> int:
        return sum(map(len, self.tokenised(examples)[0]))

    @torch.inference_mode()
    def encode(self, examples: Sequence[Example], batch_tokens: int) -> Tensor:
        """(examples, layers, dim)."""
        ids, places = self.tokenised(examples)
        order, rows = sorted(range(len(ids)), key=lambda i: -len(ids[i])), []
        for batch in _batches(order, ids, batch_tokens):
            sizes = np.array([len(ids[i]) for i in batch])
            real = np.arange(sizes[0]) < sizes[:, None]
            padded = np.full(real.shape, self._tokenizer.pad_token_id or 0)
            padded[real] = np.concatenate([ids[i] for i in batch])
            inputs = {"input_ids": padded}
            if not (self._causal or real.all()):
                inputs["attention_mask"] = real
            wanted = np.arange(len(batch)) * sizes[0] + [places[i] for i in batch]
            sent = {name: self._sent(values) for name, values in inputs.items()}
            rows.append(torch.stack(self._vectors(sent, self._sent(wanted)), dim=1))
        return torch.cat(rows)[self._sent(np.argsort(order))]

    def _vectors(self, inputs: dict[str, Tensor], wanted: Tensor) -> list[Tensor]:
        states = self.network(**inputs, output_hidden_states=True).hidden_states
        return [state.flatten(0, 1)[wanted] for state in states]

    def _sent(self, values: Any) -> Tensor:
        return torch.from_numpy(values).to(self._device)


class Peer(Loop):
    """nnsight, on the same batches. It keeps only the targets' vectors as each block gives them."""

    name = "nnsight"

    def __init__(self, model: str, precision: str, causal: bool, device: str = "cpu") -> None:
        from nnsight import NNsight

        super().__init__(model, precision, causal, device)
        with warnings.catch_warnings(action="ignore"):  # of BERT's modules that are named `output`
            self._traced = self._blocks = NNsight(self.network)
        parts = self.network.named_modules()
        path = next(name for name, part in parts if isinstance(part, torch.nn.ModuleList))
        for name in path.split("."):
            self._blocks = getattr(self._blocks, name)

    def _vectors(self, inputs: dict[str, Tensor], wanted: Tensor) -> list[Tensor]:
        vectors: list[Tensor] = []
        with self._traced.trace(**inputs):
            for block in self._blocks:
                vectors.append(block.input.flatten(0, 1)[wanted])
            vectors.append(self._traced.output.last_hidden_state.flatten(0, 1)[wanted])
        return vectors


def best_batch(timed: Callable[[int], float], start: int) -> int:
    """The fastest number of tokens for a batch, found by doubling or halving while that gains.
    Each size is timed three times, since one slow spell would leave the loop with a poor one."""
    best, tried = start, set()
    while best not in tried:
        tried.add(best)
        sides = {str(size): partial(timed, size) for size in (best, best // 2, best * 2) if size}
        medians = in_turns(sides, 3)
        best = int(min(medians, key=medians.__getitem__))
    return best


def _batches(longest_first: list[int], ids: list[list[int]], tokens: int) -> Iterator[list[int]]:
    start = 0
    while start < len(longest_first):
        end = start + max(1, tokens // len(ids[longest_first[start]]))
        yield longest_first[start:end]
        start = end
