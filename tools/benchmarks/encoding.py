"""Encoding German sentences with mBERT, against a transformers loop and the arithmetic floor."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from workload import USUAL, Shape

from benchmarks import floors
from benchmarks.timing import MBERT, Options, in_turns, seconds, show
from morphstore.encoders.forward import Encoder
from morphstore.encoders.identity import Choices
from morphstore.encoders.names import parse_name
from morphstore.encoders.requests import Request, Requests
from morphstore.encoders.resolution import find_model
from morphstore.store.root import Store
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import read_examples

# A view is encoded whole, so morphstore gets a train set. The slow loop gets the start of it.
_LOOP_SENTENCES = 256
_BATCH = 128


def token_flop(shape: Shape = USUAL) -> int:
    """Each layer after the embeddings has 12 times dim² weights."""
    return 2 * (shape.layers - 1) * 12 * shape.dim**2


def load_encoder(name: str, precision: str, device: str, store: Path) -> Encoder:
    choices, catalog = Choices(precision), Store(store).catalog
    model = find_model(parse_name(name), choices, catalog).new(choices, catalog, lambda: precision)
    return Encoder(model, device)


class PlainLoop:
    """What a researcher would write: padded batches, in the order of the examples."""

    def __init__(
        self, name: str = MBERT, dtype: torch.dtype = torch.float32, device: str = "cpu"
    ) -> None:
        from transformers import AutoModel, AutoTokenizer

        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._network = AutoModel.from_pretrained(name, dtype=dtype).to(device)
        self._device = device

    @torch.inference_mode()
    def encode(self, examples: Sequence[Example], size: int = _BATCH) -> torch.Tensor:
        rows = []
        for start in range(0, len(examples), size):
            batch = examples[start : start + size]
            words = [list(example.words) for example in batch]
            ids = self._tokenizer(
                words, is_split_into_words=True, padding=True, return_tensors="pt"
            )
            last = [
                ids.word_to_tokens(i, example.anchor).end - 1 for i, example in enumerate(batch)
            ]
            lines, places = torch.tensor([list(range(len(batch))), last], device=self._device)
            states = self._network(**ids.to(self._device), output_hidden_states=True).hidden_states
            rows.append(torch.stack([state[lines, places] for state in states], dim=1))
        return torch.cat(rows)


def measure(options: Options) -> None:
    examples = read_examples(options.german / "train.tsv")
    requests = Requests.of([Request(e.words, e.anchor, "last") for e in examples])
    precision = "bfloat16" if floors.has_bfloat16() else "float32"
    encoder, loop = load_encoder(MBERT, precision, "cpu", options.store), PlainLoop()
    sides: dict[str, Callable[[], float]] = {
        "own": lambda: seconds(deque, encoder.encode(requests), 0),
        "matmul": partial(floors.matmul_rate, getattr(torch, precision)),
        "loop": partial(seconds, loop.encode, examples[:_LOOP_SENTENCES]),
    }
    own, matmul, plain = in_turns(sides, options.rounds).values()

    sizes = encoder.aligner.align(requests).ids.sizes
    tokens = int(sizes.sum())
    plain *= tokens / sizes[:_LOOP_SENTENCES].sum()
    floor = tokens * token_flop() / matmul
    for name, taken, note in (
        (f"morphstore in {precision}", own, f"{len(examples) / own:.1f} rows a second"),
        ("transformers in float32", plain, f"morphstore is {plain / own:.1f} times as fast"),
        ("floor", floor, f"morphstore reaches {floor / own:.0%}; {matmul / 1e9:.0f} GFLOP/s"),
    ):
        show(name, f"{tokens / taken:,.0f} tokens/s", note)
