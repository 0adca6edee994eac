"""Running a model over sentences, and gathering the target's vector from every layer."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from morphstore import machine
from morphstore.encoders import checkpoint
from morphstore.encoders.alignment import SAMPLE, Aligner, Alignment
from morphstore.encoders.identity import Model
from morphstore.encoders.packed import PackedPass
from morphstore.encoders.plain import Batch, PlainPass
from morphstore.encoders.requests import Ragged, Request, Requests
from morphstore.errors import ModelError, NoRoomError, first_line
from morphstore.store.rows import Indices

# On a CPU, activations of a larger batch fall out of cache. A GPU needs more to stay busy.
_CPU_BATCH_TOKENS = 1024
_GPU_BATCH_TOKENS = 16384
# How far the two passes may be apart, relative to each layer's size. Each rounds on its own, which
# moves mBERT's last layer by a quarter of this or less.
_AGREEMENT = {"float32": 1e-4, "float16": 0.01, "bfloat16": 0.06}


class Encoder:
    def __init__(
        self, model: Model, device: str = "auto", threads: int | None = None, plain: bool = False
    ) -> None:
        """Only a `plain` one can be trained."""
        self._model = model
        self._device = machine.torch_device(device, threads)
        self._batch_tokens = _CPU_BATCH_TOKENS if self._device.type == "cpu" else _GPU_BATCH_TOKENS
        substitute = model.encoder.identity["mask_token"]
        tokenizer = checkpoint.load_tokenizer(model.source, masking=substitute is None)
        precision, random = (model.encoder.identity[k] for k in ("precision", "randomisation"))
        network = checkpoint.load_network(model.source, precision, self._device, random)
        self.aligner = Aligner(
            tokenizer, checkpoint.token_limit(network, tokenizer), substitute, model.encoder.causal
        )
        self.mask: str = substitute or tokenizer.mask_token
        aligned = self._sample()
        ids = aligned.ids.take(np.argsort(-aligned.ids.sizes))
        sample = Batch(ids, np.arange(1 - len(ids.values) % 2, len(ids.values), 2))
        with self._running():
            self.forward: PlainPass | PackedPass = PlainPass(
                network, tokenizer.pad_token_id or 0, self.aligner.mask[-1], sample
            )
            if model.encoder.causal:
                self._check_causal(self.forward, sample)
            elif not plain and PackedPass.suits(network):
                self.forward = self._packed(self.forward, sample) or self.forward
        self._run(aligned, [[0]], model.encoder.layers)  # a precision that overflows fails now

    def encode(
        self, requests: Sequence[Request], depth: int | None = None
    ) -> Iterator[tuple[Indices, Tensor]]:
        """Batches of (indices into `requests`, their first `depth` layers on the device).

        A sentence runs once, however many rows it has.
        """
        aligned = self.aligner.align(Requests.of(requests))
        readers: dict[bytes, list[int]] = {}
        values, starts, sizes = aligned.ids
        for row, (start, end) in enumerate(
            zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
        ):
            readers.setdefault(values[start:end].tobytes(), []).append(row)
        if self._model.encoder.causal:  # it stops at the last token that is read
            sizes = aligned.positions + aligned.lengths
            for own in readers.values():
                sizes[own] = sizes[own].max()
            aligned = aligned._replace(ids=Ragged(values, starts, sizes))
        # The longest goes first, to run out of memory at once if at all. Golden-ratio steps then
        # mix long and short, so that the rate so far predicts the rest.
        longest_first = sorted(readers.values(), key=lambda own: -sizes[own[0]])
        batches = enumerate(self._batches(longest_first, sizes))
        waiting = deque(batch for _, batch in sorted((i * 0.618034 % 1, b) for i, b in batches))
        while waiting:
            batch, *rest = self._batches(waiting.popleft(), sizes)  # the limit may have fallen
            waiting.extend(rest)
            try:
                rows = self._run(aligned, batch, depth or self._model.encoder.layers)
            except NoRoomError:
                if len(batch) == 1:
                    raise
                self._batch_tokens = len(batch) * int(sizes[batch[0][0]]) // 2
                waiting.appendleft(batch)
            else:
                yield np.concatenate(batch), rows

    def report(self, task: str) -> None:
        self.aligner.report(task)

    def _batches(self, longest_first: list[list[int]], sizes: Indices) -> Iterator[list[list[int]]]:
        """A sentence is given as the rows that read it."""
        lengths = sizes[[rows[0] for rows in longest_first]]
        start = 0
        while start < len(lengths):
            end = start + max(1, self._batch_tokens // lengths[start])
            if not self.forward.mixes_lengths:
                end = start + int(np.count_nonzero(lengths[start:end] == lengths[start]))
            yield longest_first[start:end]
            start = end

    def _run(self, aligned: Alignment, batch: list[list[int]], depth: int) -> Tensor:
        """(rows, depth, dim), in float32. Pieces add up in order, whatever else is in the batch."""
        sentences, rows = (
            aligned.ids.take(np.array([own[0] for own in batch])),
            np.concatenate(batch),
        )
        first = np.repeat(sentences.starts, [len(own) for own in batch]) + aligned.positions[rows]
        lengths = aligned.lengths[rows]
        offsets = np.minimum(np.arange(lengths.max())[:, None], lengths - 1)
        wanted, places = np.unique(first + offsets, return_inverse=True)
        with self._running():
            states = self._states(self.forward, Batch(sentences, wanted), depth).float()
            pieces, counts = (
                torch.from_numpy(a).to(self._device)
                for a in (places.reshape(offsets.shape), lengths)
            )
            sums = states[pieces[0]]
            for offset in range(1, len(pieces)):
                sums = sums + states[pieces[offset]] * (counts > offset)[:, None, None]
            means = sums / counts[:, None, None]
            finite = means.isfinite().all()
        if not finite:
            tuned = self._model.encoder.identity.get("finetune")
            remedy = "a lower --encoder-lr" if tuned else "--precision float32"
            raise ModelError(
                f"--model: {self._model.source.name} gave an infinite or undefined activation in "
                f"{self._model.encoder.identity['precision']}. Try {remedy}, or check the weights."
            )
        return means

    def _states(self, forward: PlainPass | PackedPass, batch: Batch, depth: int) -> Tensor:
        """(wanted tokens, depth, dim)"""
        if isinstance(forward, PackedPass):
            return torch.stack(list(forward(batch, depth)), dim=1)
        states, encoder = list(forward(batch)), self._model.encoder
        if [state.shape[-1] for state in states] != [encoder.dim] * encoder.layers:
            raise ModelError(
                f"--model: the layers of {self._model.source.name} do not each give one vector of "
                f"{encoder.dim} values per token. Choose a model whose layers can be mixed."
            )
        return torch.stack(states[:depth], dim=1)

    def _sample(self) -> Alignment:
        """Sentences of two lengths, and masks."""
        words = tuple(SAMPLE.split())
        sentences = words, words[::-1], (None, words[0], None)
        aligned = self.aligner.align(Requests.of([Request(s, 0, "first") for s in sentences]))
        self.aligner.forget()
        return aligned

    def _check_causal(self, plain: PlainPass, sample: Batch) -> None:
        """Its rows' keys leave out what follows the target, which must then change nothing."""
        ids, encoder = sample.sentences.line(0), self._model.encoder
        wanted = np.arange(len(ids) // 2)
        whole, cut = (
            self._states(plain, Batch(Ragged.of([own]), wanted), encoder.layers).float()
            for own in (ids.tolist(), ids[wanted].tolist())
        )
        limit = _AGREEMENT[encoder.identity["precision"]] * whole.norm(dim=(0, 2))
        if ((whole - cut).norm(dim=(0, 2)) > limit).any():
            raise ModelError(
                f"--model: {self._model.source.name} is listed as a causal model, but its tokens "
                "see those after them. Wrap it as your own encoder."
            )

    def _packed(self, plain: PlainPass, sample: Batch) -> PackedPass | None:
        """If it gives what the plain pass does. torch's oneDNN operators are not on every CPU."""
        encoder = self._model.encoder
        expected = self._states(plain, sample, encoder.layers).float()
        limit = _AGREEMENT[encoder.identity["precision"]] * expected.norm(dim=(0, 2))
        for rows in (self._batch_tokens, None) if self._device.type == "cpu" else (None,):
            try:
                packed = PackedPass(plain.network, rows)
                difference = self._states(packed, sample, encoder.layers) - expected
            except (AttributeError, RuntimeError, TypeError) as error:
                if machine.is_out_of_memory(error):
                    raise
            else:
                if (difference.norm(dim=(0, 2)) <= limit).all():
                    return packed
        return None

    @contextmanager
    def _running(self) -> Iterator[None]:
        with machine.DeviceMemory("encoding a sentence"):
            try:
                yield
            except (RuntimeError, IndexError, ValueError) as error:
                if machine.is_out_of_memory(error):
                    raise
                raise ModelError(
                    f"--model: {self._model.source.name} failed to run ({first_line(error)}). "
                    "Check "
                    "that its tokenizer belongs to it, or try another --device or --precision."
                ) from error
