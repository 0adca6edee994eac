"""Checks and times the syntax tasks against plain PyTorch, transformers and scikit-learn.

For a tree task it times the structural probe on one layer. For a task of pairs it compares the
accuracy of each layer. --store keeps the rows and no result, so a second run encodes nothing.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from benchmarks.timing import MBERT
from numpy.typing import NDArray
from sklearn.linear_model import RidgeClassifierCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoTokenizer

import morphstore
from morphstore import machine
from morphstore.learners.trees import parsed
from morphstore.probes.ridge import PENALTIES
from morphstore.tasks.read.folders import find_groups
from morphstore.tasks.task import Task

Sentences = list[tuple[Tensor, Tensor]]  # each one's rows, and its distances or depths
Split = tuple[NDArray[np.float32], NDArray[np.int32]]  # inputs and labels

_EPOCHS = 25  # of scikit-learn's network


def plain_loss(weights: Tensor, batch: Sentences) -> Tensor:
    """Distances come from a matrix product, which is far faster than Hewitt's differences."""
    lengths = torch.tensor([len(rows) for rows, _ in batch])
    points = torch.cat([rows for rows, _ in batch]) @ weights
    points = pad_sequence(list(torch.split(points, lengths.tolist())), batch_first=True)
    predicted = points.square().sum(2)
    if batch[0][1].ndim == 2:
        predicted = predicted[:, :, None] + predicted[:, None] - 2 * points @ points.mT
    true, shares = torch.zeros_like(predicted), torch.zeros_like(predicted)
    for number, (rows, own) in enumerate(batch):
        place: tuple[int | slice, ...] = (number, *[slice(len(rows))] * own.ndim)
        true[place], shares[place] = own, 1 / own.numel()
    return ((predicted - true).abs() * shares).sum() / len(batch)


def plain_map(train: Sentences, dev: Sentences) -> NDArray[np.float32]:
    weights = torch.empty(train[0][0].shape[1], 128).uniform_(-0.05, 0.05).requires_grad_()
    optimizer = torch.optim.Adam([weights], 0.001, fused=True)
    best, lowest, stalls = weights.detach().clone(), np.inf, 0
    while stalls < 4:
        for batch in torch.split(torch.randperm(len(train)), 20):
            optimizer.zero_grad()
            torch.autograd.backward(plain_loss(weights, [train[n] for n in batch.tolist()]))
            optimizer.step()
        with torch.no_grad():
            loss = sum(float(plain_loss(weights, dev[n : n + 20])) for n in range(0, len(dev), 20))
        if loss >= lowest * (1 - 1e-4):
            optimizer.param_groups[0]["lr"] /= 10
            stalls += 1
        if loss < lowest:
            best, lowest = weights.detach().clone(), loss
    return best.numpy()


def trees(task: Task, folder: Path, study: dict[str, Any], rows: Path, seeds: int) -> None:
    layer, start = study["keep_layers"], time.perf_counter()
    table = morphstore.sweep(folder, layers=layer, seeds=seeds, base=rows, **study)
    taken, uuas = time.perf_counter() - start, table["test_uuas"].mean()
    print(f"sweep, {len(table)} seeds: {taken:.1f} s, {taken / len(table):.1f} s each; {uuas:.1%}")

    array = morphstore.activations(folder, layers=layer, base=rows, **study)
    values = torch.from_numpy(array.to_numpy()[:, 0])
    splits = [values[own] for own in task.splits()]
    torch.manual_seed(0)
    start, maps = time.perf_counter(), []
    for kind in ("distances", "depths"):
        train, dev = (
            [
                (own[s], torch.from_numpy(t))
                for s, t in zip(f.sentences, getattr(f, kind), strict=True)
            ]
            for own, f in zip(splits[:2], task.forests, strict=False)
        )
        maps.append(plain_map(train, dev))
    taken = time.perf_counter() - start
    heads = parsed(task.forests[2], *(splits[2].numpy() @ own for own in maps))[0]
    uuas = task.metric.scores(heads)["test_uuas"]
    print(f"plain PyTorch, one seed: {taken:.1f} s; {uuas:.1%}")


@torch.inference_mode()
def plain_rows(task: Task, name: str) -> NDArray[np.float16]:
    """(examples, layers, both words' last subwords), from padded batches of sentences."""
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    sentences, words = sorted({example.words for example in task.examples}, key=len), {}
    for start in range(0, len(sentences), 32):
        batch = sentences[start : start + 32]
        tokens = tokenizer(
            list(map(list, batch)), is_split_into_words=True, padding=True, return_tensors="pt"
        )
        states = torch.stack(model(**tokens, output_hidden_states=True).hidden_states, 2)
        for number, sentence in enumerate(batch):
            last = {word: place for place, word in enumerate(tokens.word_ids(number))}
            words[sentence] = states[number, [last[n] for n in range(len(sentence))]].half().numpy()
    return np.stack([np.hstack([words[e.words][s[0]] for s in e.spans]) for e in task.examples])


def network(train: Split, dev: Split, test: Split) -> float:
    """The test accuracy of the epoch with the best dev accuracy."""
    model, scores = MLPClassifier((50,), batch_size=128, random_state=0), []
    for _ in range(_EPOCHS):
        model.partial_fit(*train, classes=np.unique(train[1]))
        scores.append((model.score(*dev), model.score(*test)))
    return float(max(scores, key=lambda both: both[0])[1])


def ridge(train: Split, _dev: Split, test: Split) -> float:
    model = make_pipeline(StandardScaler(), RidgeClassifierCV(PENALTIES))
    return float(model.fit(*train).score(*test))


def pairs(task: Task, folder: Path, study: dict[str, Any], rows: Path, seeds: int) -> None:
    asked = {"layers": "each", "head": "mlp50,ridge", "seeds": seeds}
    table = morphstore.sweep(folder, base=rows, **asked, **study)
    ours = table.groupby(["head", "layers"])["test_accuracy"].mean()
    plain = plain_rows(task, study["model"])
    print(f"{'layer':5}{'mlp50':>9}{'MLPClassifier':>19}{'ridge':>9}{'RidgeClassifierCV':>19}")
    for layer in range(plain.shape[1]):
        splits = [(plain[own, layer].astype(np.float32), task.labels[own]) for own in task.splits()]
        peers = {"mlp50": network(*splits), "ridge": ridge(*splits)}
        cells = (f"{ours[head, str(layer)]:9.1%}{theirs:19.1%}" for head, theirs in peers.items())
        print(f"{layer:5}{''.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "task", type=Path, help="such as tasks/tree/Turkish or tasks/relation/French"
    )
    parser.add_argument("--model", default=MBERT)
    parser.add_argument("--layer", type=int, default=7, help="for a tree task")
    parser.add_argument("--seeds", type=int, help="default: 10 for trees, and 3 for pairs")
    parser.add_argument("--store", type=Path)
    parser.add_argument("--threads", type=int, default=machine.cores())
    arguments = parser.parse_args()
    logging.getLogger("morphstore").setLevel(logging.WARNING)
    torch.set_num_threads(arguments.threads)
    task = find_groups([[arguments.task]])[0][0].read()
    with tempfile.TemporaryDirectory() as name:
        rows = arguments.store or Path(name, "rows.zarr")
        study = {"model": arguments.model, "device": "cpu", "threads": arguments.threads}
        study |= {"keep_layers": arguments.layer} if task.is_tree else {}
        morphstore.extract(arguments.task, store=rows, **study)
        study["store"] = Path(name, "results.zarr")
        if task.is_tree:
            trees(task, arguments.task, study, rows, arguments.seeds or 10)
        else:
            pairs(task, arguments.task, study, rows, arguments.seeds or 3)


if __name__ == "__main__":
    main()
