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
from morphstore.encoders.identity import Model, first_line
from morphstore.errors import ModelError, NoRoomError

# On a CPU, activations of a larger batch fall out of cache. A GPU needs more to stay busy.
_CPU_BATCH_TOKENS = 1024
_GPU_BATCH_TOKENS = 16384

Ids = tuple[int, ...]


class Encoder:
    def __init__(self, model: Model, device: str = "auto", threads: int | None = None) -> None:
        self._model = model
        self._device = machine.torch_device(device, threads)
        self._batch_tokens = _CPU_BATCH_TOKENS if self._device.type == "cpu" else _GPU_BATCH_TOKENS
        tokenizer = checkpoint.load_tokenizer(model.source)
        precision = model.encoder.identity["precision"]
        self._network = checkpoint.load_network(model.source, precision, self._device)
        self._pad: int = tokenizer.pad_token_id or 0
        self.aligner = Aligner(tokenizer, checkpoint.token_limit(self._network, tokenizer))
        self._can_pad = self._ignores_padding(tokenizer.mask_token_id)

    def encode(self, requests: Sequence[Request]) -> Iterator[tuple[NDArray[np.intp], Tensor]]:
        """Batches of (indices into `requests`, their rows on the device). A sentence runs once."""
        readers: dict[Ids, list[tuple[int, int]]] = defaultdict(list)
        for index, (ids, position) in enumerate(self.aligner.align(requests)):
            readers[ids].append((index, position))
        # The longest goes first, to run out of memory at once if at all. Golden-ratio steps then
        # mix long and short, so that the rate so far predicts the rest.
        batches = enumerate(self._batches(sorted(readers, key=len, reverse=True)))
        waiting = deque(batch for _, batch in sorted((i * 0.618034 % 1, b) for i, b in batches))
        while waiting:
            batch, *rest = self._batches(waiting.popleft())  # the limit may have fallen
            waiting.extend(rest)
            wanted = [
                (i, b, position) for b, ids in enumerate(batch) for i, position in readers[ids]
            ]
            indices, sentences, positions = (list(column) for column in zip(*wanted, strict=True))
            try:
                rows = self._run(batch, sentences, positions, self._pad)
            except NoRoomError:
                if len(batch) == 1:
                    raise
                self._batch_tokens = len(batch) * len(batch[0]) // 2
                waiting.appendleft(batch)
            else:
                yield np.array(indices), rows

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
        ((sentence, _),) = self.aligner.align([Request((None,) * 3, 0, "first")])
        batch, last = [sentence + sentence, sentence], [len(sentence) - 1]
        return torch.equal(
            self._run(batch, [1], last, self._pad), self._run(batch, [1], last, mask)
        )

    @machine.DeviceMemory("encoding a sentence")
    @torch.no_grad()
    def _run(
        self, batch: list[Ids], sentences: list[int], positions: list[int], pad: int
    ) -> Tensor:
        width = len(batch[0])
        ids = torch.tensor([ids + (pad,) * (width - len(ids)) for ids in batch])
        real = torch.arange(width) < torch.tensor([len(ids) for ids in batch])[:, None]
        name, encoder = self._model.source.name, self._model.encoder
        try:
            states = self._network(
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
        rows = torch.stack([state[sentences, positions] for state in states], dim=1)
        if not rows.isfinite().all():
            raise ModelError(
                f"--model: {name} gave an infinite or undefined activation in "
                f"{encoder.identity['precision']}. Try --precision float32, or check the weights."
            )
        return rows
