"""Encoding German sentences with mBERT, against a transformers loop and the arithmetic floor."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import torch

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
_TOKEN_FLOP = 2 * 12 * 12 * 768**2  # 12 layers, each with 12 times 768² weights


class PlainLoop:
    """What a researcher would write: float32, and padded batches in the order of the file."""

    def __init__(self) -> None:
        from transformers import AutoModel, AutoTokenizer

        self._tokenizer = AutoTokenizer.from_pretrained(MBERT)
        self._network = AutoModel.from_pretrained(MBERT, dtype=torch.float32)

    @torch.inference_mode()
    def encode(self, examples: Sequence[Example]) -> torch.Tensor:
        rows = []
        for start in range(0, len(examples), _BATCH):
            batch = examples[start : start + _BATCH]
            words = [list(example.words) for example in batch]
            ids = self._tokenizer(
                words, is_split_into_words=True, padding=True, return_tensors="pt"
            )
            last = [
                ids.word_to_tokens(i, example.anchor).end - 1 for i, example in enumerate(batch)
            ]
            states = self._network(**ids, output_hidden_states=True).hidden_states
            rows.append(torch.stack([state[range(len(batch)), last] for state in states], dim=1))
        return torch.cat(rows)


def measure(options: Options) -> None:
    examples = read_examples(options.german / "train.tsv")
    requests = Requests.of([Request(e.words, e.anchor, "last") for e in examples])
    precision = "bfloat16" if floors.has_bfloat16() else "float32"
    choices, catalog = Choices(precision), Store(options.store).catalog
    model = find_model(parse_name(MBERT), choices, catalog).new(choices, catalog, lambda: precision)
    encoder, loop = Encoder(model, "cpu"), PlainLoop()
    sides: dict[str, Callable[[], float]] = {
        "own": lambda: seconds(deque, encoder.encode(requests), 0),
        "matmul": partial(floors.matmul_rate, getattr(torch, precision)),
        "loop": partial(seconds, loop.encode, examples[:_LOOP_SENTENCES]),
    }
    own, matmul, plain = in_turns(sides, options.rounds).values()

    sizes = encoder.aligner.align(requests).ids.sizes
    tokens = int(sizes.sum())
    plain *= tokens / sizes[:_LOOP_SENTENCES].sum()
    floor = tokens * _TOKEN_FLOP / matmul
    for name, taken, note in (
        (f"morphstore in {precision}", own, f"{len(examples) / own:.1f} rows a second"),
        ("transformers in float32", plain, f"morphstore is {plain / own:.1f} times as fast"),
        ("floor", floor, f"morphstore reaches {floor / own:.0%}; {matmul / 1e9:.0f} GFLOP/s"),
    ):
        show(name, f"{tokens / taken:,.0f} tokens/s", note)
