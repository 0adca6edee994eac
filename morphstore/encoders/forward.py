"""Running a model over sentences, and gathering the target's vector from every layer."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from morphstore import machine
from morphstore.encoders import checkpoint
from morphstore.encoders.alignment import Aligner, Request
from morphstore.encoders.identity import Model
from morphstore.errors import ModelError, NoRoomError, first_line
from morphstore.tasks.perturbations import Sentence

# On a CPU, activations of a larger batch fall out of cache. A GPU needs more to stay busy.
_CPU_BATCH_TOKENS = 1024
_GPU_BATCH_TOKENS = 16384

Ids = tuple[int, ...]
Span = tuple[int, int, int]  # a sentence of a batch, its first piece to read, and how many


class Encoder:
    def __init__(self, model: Model, device: str = "auto", threads: int | None = None) -> None:
        self._model = model
        self._device = machine.torch_device(device, threads)
        self._batch_tokens = _CPU_BATCH_TOKENS if self._device.type == "cpu" else _GPU_BATCH_TOKENS
        tokenizer = checkpoint.load_tokenizer(model.source)
        precision, random = (model.encoder.identity[k] for k in ("precision", "randomisation"))
        self.network = checkpoint.load_network(model.source, precision, self._device, random)
        self._pad: int = tokenizer.pad_token_id or 0
        self.aligner = Aligner(tokenizer, checkpoint.token_limit(self.network, tokenizer))
        self._can_pad = self._ignores_padding(tokenizer.mask_token_id)

    def encode(self, requests: Sequence[Request]) -> Iterator[tuple[NDArray[np.intp], Tensor]]:
        """Batches of (indices into `requests`, their rows on the device). A sentence runs once."""
        aligned = self.aligner.align(requests)
        readers: dict[Ids, list[int]] = defaultdict(list)
        for index, request in enumerate(aligned):
            readers[request.ids].append(index)
        # The longest goes first, to run out of memory at once if at all. Golden-ratio steps then
        # mix long and short, so that the rate so far predicts the rest.
        batches = enumerate(self._batches(sorted(readers, key=len, reverse=True)))
        waiting = deque(batch for _, batch in sorted((i * 0.618034 % 1, b) for i, b in batches))
        while waiting:
            batch, *rest = self._batches(waiting.popleft())  # the limit may have fallen
            waiting.extend(rest)
            wanted = [(i, b) for b, ids in enumerate(batch) for i in readers[ids]]
            spans = [(b, aligned[i].position, aligned[i].length) for i, b in wanted]
            try:
                rows = self._run(batch, spans, self._pad)
            except NoRoomError:
                if len(batch) == 1:
                    raise
                self._batch_tokens = len(batch) * len(batch[0]) // 2
                waiting.appendleft(batch)
            else:
                yield np.array([i for i, _ in wanted]), rows

    def text(self, words: Sentence) -> str:
        return self.aligner.text(words)

    def report(self, task: str) -> None:
        self.aligner.report(task)

    def _batches(self, longest_first: list[Ids]) -> Iterator[list[Ids]]:
        batch: list[Ids] = []
        for ids in longest_first:
            if batch and (
                (len(batch) + 1) * len(batch[0]) > self._batch_tokens
                or (len(ids) < len(batch[0]) and not self._can_pad)
            ):
                yield batch
                batch = []
            batch.append(ids)
        if batch:
            yield batch

    def _ignores_padding(self, mask: int) -> bool:
        """Convolutions and Fourier transforms see past the attention mask."""
        sentence = self.aligner.align([Request((None,) * 3, 0, "first")])[0].ids
        batch, last = [sentence + sentence, sentence], [(1, len(sentence) - 1, 1)]
        return torch.equal(self._run(batch, last, self._pad), self._run(batch, last, mask))

    @machine.DeviceMemory("encoding a sentence")
    def _run(self, batch: list[Ids], spans: list[Span], pad: int) -> Tensor:
        width = len(batch[0])
        ids = torch.tensor([ids + (pad,) * (width - len(ids)) for ids in batch])
        real = torch.arange(width) < torch.tensor([len(ids) for ids in batch])[:, None]
        name, encoder = self._model.source.name, self._model.encoder
        try:
            states = self.network(
                input_ids=ids.to(self._device),
                attention_mask=real.long().to(self._device),
                output_hidden_states=True,
            ).hidden_states
        except (RuntimeError, IndexError, ValueError) as error:
            if machine.is_out_of_memory(error):
                raise
            raise ModelError(
                f"--model: {name} failed to run ({first_line(error)}). Check that its tokenizer "
                "belongs to it, or try another --device or --precision."
            ) from error
        if [state.shape for state in states] != [(*ids.shape, encoder.dim)] * encoder.layers:
            raise ModelError(
                f"--model: the layers of {name} do not each give one vector of {encoder.dim} "
                "values per token. Choose a model whose layers can be mixed."
            )
        rows = _means(states, spans)
        if not rows.isfinite().all():
            tuned = next(self.network.parameters()).requires_grad
            remedy = "a lower --encoder-lr" if tuned else "--precision float32"
            raise ModelError(
                f"--model: {name} gave an infinite or undefined activation in "
                f"{encoder.identity['precision']}. Try {remedy}, or check the weights."
            )
        return rows


def _means(states: Sequence[Tensor], spans: list[Span]) -> Tensor:
    """(spans, layers, dim), in float32. Pieces add up in order, whatever else is in the batch."""
    sentences, starts, lengths = torch.tensor(spans).T

    def pieces(chosen: Tensor | slice, offset: int) -> Tensor:
        where = sentences[chosen], starts[chosen] + offset
        return torch.stack([state[where] for state in states], dim=1).float()

    rows = pieces(slice(None), 0)
    for offset in range(1, int(lengths.max())):
        longer = torch.where(lengths > offset)[0]
        rows[longer] += pieces(longer, offset)
    return torch.div(rows, lengths.to(rows)[:, None, None])
