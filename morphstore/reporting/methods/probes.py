"""What the probes read, and how they were trained."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import pandas as pd

from morphstore.probes import small
from morphstore.probes.ridge import PENALTIES, RIDGE
from morphstore.probes.spec import HEADS
from morphstore.probes.structural import RANK, TREE
from morphstore.reporting.phrases import series, span
from morphstore.study.grid import Grid

_POOLINGS = {
    "first": "first subword",
    "last": "last subword",
    "mean": "mean subword",
    "best": "first or last subword (chosen for each task and model by unperturbed dev accuracy)",
}
_OF_SENTENCES = {
    "first": "its leading token (in a causal model, its first subword)",
    "last": "its last subword",
    "mean": "the mean over its subwords, without special tokens",
    "best": "the mean over its subwords, its leading token or its last subword, by dev score",
    "": "the mean of its words' vectors",
}
_RIDGE = (
    "Ridge regression was fitted in closed form to one-hot labels or to the number, with an "
    "intercept, after each feature of each layer was standardised on the train split. Its penalty "
    f"was the one of {len(PENALTIES)}, from {PENALTIES[0]:g} to {PENALTIES[-1]:,.0f} in equal "
    "ratios, with the least leave-one-out squared error there."
)
_TREE = (
    f"The structural probe (Hewitt and Manning, 2019) learnt two linear maps of rank {RANK} at "
    "most, for distance and for depth, with an L1 loss, after each layer was scaled on the train "
    "split. The learning rate fell tenfold whenever dev loss failed to fall, training stopped at "
    "the fourth time, and the epoch with the lowest dev loss was kept. UUAS is the share of the "
    "true edges in the minimum spanning tree of the predicted distances, without punctuation."
)
_LAYERS = {
    "mix": "a learned softmax-weighted mix of all layers, the embeddings included",
    "concat": "the concatenation of all layers",
    "best": "the best layer (chosen for each task and model by unperturbed dev score)",
}
_UNMIXED = _LAYERS | {"mix": "the mean of all layers, the embeddings included"}


def about_probes(scores: pd.DataFrame, crossings: pd.DataFrame) -> list[str]:
    trained = scores[scores["reference"] & (scores["head"] != "")]
    groups = defaultdict(list)
    kind = trained["head"].mask(trained["head"].isin(HEADS), "")
    for (model, head), own in trained.groupby(["model", kind], sort=False):
        groups[{RIDGE: _ridge, TREE: _tree}.get(str(head), _protocol)(own)].append(model)
    if not groups:
        return []
    networks = scores[scores["head"].isin(HEADS)]
    metric = " or ".join(sorted(networks["metric"].unique()))
    backends = series(sorted(set().union(*trained["backends"])))
    sentences = [f"For {series(models, None)}, {text}" for text, models in groups.items()]
    sentences += [t for head, t in ((RIDGE, _RIDGE), (TREE, _TREE)) if head in set(scores["head"])]
    kinds = set(networks["small"])
    kinds |= {True} if any(crossings.get("small", [])) else set()  # a pair may be cut that far
    if True in kinds:
        sentences.append(
            f"With fewer than {small.PAPER_TRAIN:,} train or {small.PAPER_DEV} dev examples, each "
            "feature of a frozen model was standardised on the train split, and training ran for "
            "the epochs that make 320 steps (at least 20, and at most the epoch limit) "
            f"with no early stopping; we report the last step's test {metric}. A train split "
            "that fits into a batch several times was repeated that often in each epoch."
        )
    if False in kinds:
        sentences.append(
            f"{'Otherwise, from' if True in kinds else 'From'} epoch 10, training stopped when "
            "neither dev loss nor dev accuracy, summed over the last 5 epochs, was better than "
            f"over the 5 before. We report the test {metric} of the earliest epoch with the best "
            "dev accuracy."
        )
    return [*sentences, *([f"The backend was {backends}."] if backends else [])]


def about_targets(grids: list[Grid], scores: pd.DataFrame) -> Iterable[str]:
    """Of the tasks whose targets are not single words."""
    trained = scores[scores["reference"] & (scores["head"] != "")]
    kinds = trained["task"].map({grid.task.name: grid.task.kind for grid in grids})
    if (kinds == "span").any():
        yield "For a span, the input was the mean of its words' vectors."
    if (kinds == "pair").any():
        yield (
            "For a pair, the input was the concatenation of its two words' vectors, or of the "
            "means over its two spans' words."
        )
    if len(own := trained[kinds == "sentence"]):
        yield f"For a sentence, the input was {_either(own, 'pooling', _OF_SENTENCES)}."


def _either(
    rows: pd.DataFrame, name: str, phrases: dict[str, str] | None = None, other: str = "{}"
) -> str:
    return " or ".join((phrases or {}).get(v, other.format(v)) for v in rows[name].unique())


def _vector(rows: pd.DataFrame, layers: dict[str, str]) -> str:
    first = rows.iloc[0]
    if first["layers"]:
        return (
            f"the target's {_either(rows, 'pooling', _POOLINGS | {'': 'vector'})} in "
            f"{_either(rows, 'layers', layers, 'layer {}')}"
        )
    if first["pooling"]:
        state = _either(rows, "pooling", _POOLINGS).replace("subword", "character")
        return f"the state at the target's {state}"
    return "the target's vector"


def _examples(rows: pd.DataFrame) -> str:
    whole = set(rows["size"]) == {"all"}
    return "the whole train split" if whole else f"{span(rows['train_size'])} train examples"


def _ridge(rows: pd.DataFrame) -> str:
    return (
        f"ridge regression read {_vector(rows, _UNMIXED)}. It was fitted to {_examples(rows)}, and "
        f"we report its test {_either(rows, 'metric')}."
    )


def _tree(rows: pd.DataFrame) -> str:
    vector = _vector(rows, _UNMIXED).replace("the target's", "each word's")
    vector = vector.replace("first or last", "mean, first or last")
    optimizer = f"Adam (learning rate {_either(rows, 'lr')}"
    return f"a structural probe read {vector}. {_trained(rows, optimizer, ' sentences')}"


def _protocol(rows: pd.DataFrame) -> str:
    """Of one model's reference rows."""
    either, first, vector = partial(_either, rows), rows.iloc[0], _vector(rows, _LAYERS)
    optimizer = f"Adam (learning rate {either('lr')}"
    if first["optimizer"]:
        names = either("optimizer", {"adam": "Adam", "adamw": "AdamW"})
        optimizer = (
            f"{names} (learning rate {either('lr')}, and {either('encoder_lr')} for the encoder"
        )
    return (
        f"{either('head', {name: _head(name) for name in HEADS})} and dropout {either('dropout')} "
        f"read {vector}. {_trained(rows, optimizer)}"
    )


def _trained(rows: pd.DataFrame, optimizer: str, unit: str = "") -> str:
    epochs = _either(rows, "max_epochs", {"1": "one epoch"}, "{} epochs")
    seeds = rows["seed_scores"].map(len)
    runs = "from one seed" if seeds.max() == 1 else f"averaged over {span(seeds)} seeds"
    return (
        f"It was trained on {_examples(rows)} with {optimizer}, batches of "
        f"{_either(rows, 'batch_size')}{unit}) for at most {epochs}, and scores are {runs}."
    )


def _head(name: str) -> str:
    head = HEADS[name]
    if not head.hidden:
        return "a classifier with no hidden layer"
    layers = "two hidden layers" if head.deep else "one hidden layer"
    return f"a classifier with {layers} of {head.hidden} {'ReLU' if head.relu else 'linear'} units"
