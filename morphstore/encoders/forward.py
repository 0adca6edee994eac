"""Running a model over sentences, and gathering the target's vector from every layer."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from morphstore import machine
from morphstore.encoders import checkpoint, int8, passes
from morphstore.encoders.alignment import Aligner, Alignment
from morphstore.encoders.device import unhindered
from morphstore.encoders.examination import examine
from morphstore.encoders.identity import Model
from morphstore.encoders.lanes import side_by_side
from morphstore.encoders.linear import gains_from_onednn
from morphstore.encoders.network import load_layers
from morphstore.encoders.passes import FastPass, Pass
from morphstore.encoders.pieces import SAMPLE
from morphstore.encoders.plain import Batch, PlainPass
from morphstore.encoders.requests import Request, Requests
from morphstore.encoders.tokenizer import has_embedding, load_tokenizer
from morphstore.encoders.traits import Traits
from morphstore.errors import ModelError, NoRoomError, first_line
from morphstore.store.rows import Indices
from morphstore.transfers import download, upload
from morphstore.views.sentences import Ragged

# On a CPU, activations of a larger batch fall out of cache. A GPU needs more to stay busy.
_CPU_BATCH_TOKENS = 1024
_GPU_BATCH_TOKENS = 16384
_LAST_PARTS = 3  # of each lane's last batch, so that the lanes end at nearly the same time
_GOLDEN_RATIO = 0.618034

_Readers = list[list[int]]  # distinct sentences, each as the rows that read it


class _Queued(NamedTuple):
    """A batch that its device may still be working on."""

    rows: Tensor
    finite: Callable[[], list[Tensor]]  # waits for it


class _Running(machine.DeviceMemory):
    """Says what a model's errors mean. It is a class for the reason that its base is."""

    def __init__(self, name: str, device: torch.device) -> None:
        super().__init__("encoding a sentence")
        self._name, self._unhindered = name, unhindered(device)

    def __enter__(self) -> None:
        self._unhindered.__enter__()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._unhindered.__exit__(None, None, None)
        super().__exit__(kind, error, traceback)
        if isinstance(error, (AttributeError, LookupError, RuntimeError, TypeError, ValueError)):
            raise ModelError(
                f"--model: {self._name} failed to run ({first_line(error)}). Check that its "
                "tokenizer belongs to it, or try another --device or --precision."
            ) from error


class Encoder:
    """A transformers model, loaded and checked, that turns requests into rows."""

    def __init__(
        self,
        model: Model,
        device: str = "auto",
        threads: int | None = None,
        plain: bool = False,
        head: bool = False,
        depth: int | None = None,
    ) -> None:
        """`plain` rules out a fast pass, through which the weights cannot be trained.

        With `head`, it keeps the `whole` network, which must be able to predict tokens.
        With `depth`, it need hold only the weights of so many layers.
        """
        self._model = model
        self.device = machine.torch_device(device, threads)
        on_cpu = self.device.type == "cpu"
        self._batch_tokens = _CPU_BATCH_TOKENS if on_cpu else _GPU_BATCH_TOKENS
        identity, source, traits = model.encoder.identity, model.source, _checked_traits(model)
        tokenizer = load_tokenizer(source, traits.repairs)
        load = partial(load_layers, model, tokenizer, head, depth, self.device, self.running)
        self.whole, self.layers = load()
        self.aligner = _aligner(model, traits, tokenizer, self.layers.network)
        self.mask: str = identity["mask_token"] or tokenizer.mask_token
        aligned = self._aligned_sample()
        ids = aligned.ids.take(np.argsort(-aligned.ids.sizes))
        # Every other token, ending on the last.
        sample = Batch(ids, np.arange(1 - len(ids.values) % 2, len(ids.values), 2))
        pad = tokenizer.pad_token_id or 0
        pad = pad if has_embedding(self.layers.network, pad) else 0
        self.forward: Pass = (slow := PlainPass(self.layers, pad))
        self.fast: FastPass | None = None
        # A precision that overflows fails now.
        self._checked(self._run(aligned, [[0]], slow.depth))
        if not plain and (kind := passes.fast_pass_for(model, slow.network)):
            onednn = on_cpu and gains_from_onednn(next(slow.network.parameters()).dtype)
            # If the check fails, oneDNN may be the cause, so the second try is without it.
            for tokens in (self._batch_tokens, None) if onednn else (None,):
                with self.running():
                    self.fast = passes.checked(kind, model, slow, sample, tokens)
                if self.fast:  # then the checks below hold too
                    self.forward = self.fast
                    return
                del slow, self.forward, self.whole, self.layers
                self.whole, self.layers = load()
                self.forward = slow = PlainPass(self.layers, pad)
        with self.running():
            if int8.is_int8(model):
                passes.check_int8(model, slow, sample)
            slow.mixes_lengths = passes.ignores_padding(model, slow, sample, self.aligner.mask[-1])
            if self.layers.corrected:
                passes.check_context(model, slow, sample)
            if model.encoder.causal:
                passes.check_causal(model, slow, sample)

    def encode(
        self, requests: Sequence[Request], depth: int | None = None
    ) -> Iterator[tuple[Indices, Tensor]]:
        """Batches of (indices into `requests`, their first `depth` layers on the device)."""
        return self.read(self.aligner.align(Requests.of(requests)), depth)

    def read(
        self, aligned: Alignment, depth: int | None = None
    ) -> Iterator[tuple[Indices, Tensor]]:
        """The same, from ids. A sentence runs once, however many rows it has."""
        sentences = _rows_by_sentence(aligned.ids)
        sizes = aligned.ids.sizes
        if self._model.encoder.causal:  # it stops at the last token that is read
            sizes = aligned.positions + aligned.lengths
            for readers in sentences:
                sizes[readers] = sizes[readers].max()
            aligned = aligned._replace(ids=aligned.ids._replace(sizes=sizes))
        # Where the longest goes first, memory runs out at once if at all. Golden-ratio steps then
        # mix long and short, so that the rate so far predicts the rest.
        batches = self._batches(aligned, sentences, self._batch_tokens)
        order = sorted(range(len(batches)), key=lambda i: i * _GOLDEN_RATIO % 1)
        batches = [batches[i] for i in order]
        run = partial(self._run, aligned, depth=depth or self.layers.depth)
        # The plain pass is a model's own code, which need not be safe for several threads.
        laned = self.device.type == "cpu" and self.fast
        if laned and len(batches) > (lanes := torch.get_num_threads()) > 1:
            small = self._batch_tokens // _LAST_PARTS
            batches[-lanes:] = [
                b for each in batches[-lanes:] for b in self._batches(aligned, each, small)
            ]
        waiting = deque(batches)
        # A GPU has the next batch to work on while the host waits for this one and passes it on.
        ahead = int(self.device.type == "cuda")
        queued: deque[tuple[Indices, _Queued]] = deque()
        while waiting:
            try:
                for new in side_by_side(run, list(waiting)) if laned else map(run, list(waiting)):
                    queued.append((np.concatenate(waiting.popleft()), new))
                    if len(queued) > ahead:
                        indices, oldest = queued.popleft()
                        yield indices, self._checked(oldest)
            except NoRoomError:
                tokens = self._batch_tokens
                while len(self._batches(aligned, waiting[0], tokens)) == 1:
                    if not tokens:
                        raise
                    tokens //= 2
                self._batch_tokens = tokens
                waiting = deque(b for each in waiting for b in self._batches(aligned, each, tokens))
        for indices, last in queued:
            yield indices, self._checked(last)

    @property
    def depth(self) -> int:
        """How many layers it can give."""
        return self.layers.depth

    def report(self, task: str) -> None:
        self.aligner.report(task)

    def _batches(self, aligned: Alignment, sentences: _Readers, tokens: int) -> list[_Readers]:
        first = np.array([readers[0] for readers in sentences])
        ids = Ragged(aligned.ids.values, aligned.ids.starts[first], aligned.ids.sizes[first])
        return [[sentences[n] for n in own.tolist()] for own in self.forward.batches(ids, tokens)]

    def _run(self, aligned: Alignment, batch: _Readers, depth: int) -> _Queued:
        """(rows, depth, dim), in float32. Pieces add up in order, whatever else is in the batch."""
        sentences = aligned.ids.take(np.array([readers[0] for readers in batch]))
        rows = np.concatenate(batch)
        starts = np.repeat(sentences.starts, [len(readers) for readers in batch])
        lengths = aligned.lengths[rows]
        # (piece, row). A row with fewer pieces repeats its last, which the sum then leaves out.
        offsets = np.minimum(np.arange(lengths.max())[:, None], lengths - 1)
        wanted, places = np.unique(starts + aligned.positions[rows] + offsets, return_inverse=True)
        with self.running():
            states = passes.hidden_states(
                self._model, self.forward, Batch(sentences, wanted), depth
            )
            pieces = upload(places.reshape(offsets.shape), self.device)
            counts = upload(lengths, self.device)
            sums = states[pieces[0]]
            for offset in range(1, len(pieces)):
                sums = sums + states[pieces[offset]] * (counts > offset)[:, None, None]
            means = sums / counts[:, None, None]
            return _Queued(means, download(means.isfinite().all()))

    def _checked(self, batch: _Queued) -> Tensor:
        """Its rows. This is a batch's only wait for the device."""
        with self.running():
            (finite,) = batch.finite()
        if not finite:
            raise not_finite(self._model, "activation")
        return batch.rows

    def _aligned_sample(self) -> Alignment:
        """Sentences of two lengths, two that begin alike, and masks."""
        words = tuple(SAMPLE.split())
        sentences = words, words[:3] + words[:2:-1], (None, words[0], None)
        aligned = self.aligner.align(Requests.of([Request(s, 0, "first") for s in sentences]))
        self.aligner.forget()
        return aligned

    def running(self) -> _Running:
        return _Running(self._model.source.name, self.device)


def not_finite(model: Model, what: str) -> ModelError:
    remedy = "Check the weights"
    if model.encoder.identity.get("finetune"):
        remedy = "Try a lower --encoder-lr, or check the weights"
    elif model.precision != "float32":
        remedy = "Try --precision float32, or check the weights"
    return ModelError(
        f"--model: {model.source.name} gave an infinite or undefined {what} in {model.precision}. "
        f"{remedy}."
    )


def _checked_traits(model: Model) -> Traits:
    """Now that its files are needed, what was assumed of a model is checked."""
    traits, name = model.traits, model.source.name
    if traits is None:
        raise ModelError(
            f"--model: stored:{name} stands for what the store has of {model.encoder.name}, and "
            "can encode nothing. Give the flags that its sweep had, or the model's own name."
        )
    if traits.basis == "assumed":
        found = examine(model.source, model.kind)
        if replace(found, bos=None, uneven=traits.uneven, basis=traits.basis) != traits:
            raise ModelError(
                f"--model: the store has {name} from an earlier morphstore, which misread it. Run "
                "the command again, now that its files are here."
            )
    return traits


def _aligner(model: Model, traits: Traits, tokenizer: Any, network: Any) -> Aligner:
    identity, name = model.encoder.identity, model.source.name
    if traits.own_mask and tokenizer.mask_token_id is None:
        raise ModelError(
            f"--model: the tokenizer of {name} has no mask token. "
            "Save it with the one that the model was trained with."
        )
    aligner = Aligner(
        tokenizer,
        checkpoint.token_limit(network, tokenizer),
        identity["mask_token"],
        model.encoder.causal,
        traits.bos if identity.get("bos") else None,
        "spaces" in traits.corrections,
    )
    if not has_embedding(network, last := max(aligner.special)):
        raise ModelError(
            f"--model: {name} has no embedding for {tokenizer.convert_ids_to_tokens(last)}, so it "
            "was not trained with that token. Save the tokenizer that it was trained with."
        )
    return aligner


def _rows_by_sentence(ids: Ragged) -> _Readers:
    readers: dict[bytes, list[int]] = {}
    values, starts, ends = ids.values, ids.starts.tolist(), (ids.starts + ids.sizes).tolist()
    for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
        readers.setdefault(values[start:end].tobytes(), []).append(row)
    return list(readers.values())
