"""Ridge on each of mBERT's 13 layers, beside scikit-learn on the same rows."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import morphstore
from benchmarks.timing import MBERT, Options, in_turns, seconds, show
from morphstore import machine
from morphstore.probes.ridge import PENALTIES

Array = NDArray[Any]


def measure(options: Options) -> None:
    stored = morphstore.activations(options.german, model=MBERT, store=options.store, device="cpu")
    rows, split = stored.to_numpy(), stored["split"].to_numpy()
    for name, column in (("Case", "label"), ("Position", "position")):
        _compare(name, rows, stored[column].to_numpy(), split, options.rounds)


def _compare(name: str, rows: Array, labels: Array, split: Array, rounds: int) -> None:
    """Every side standardises, computes in float64, and predicts dev and test."""
    numeric, layers = labels.dtype.kind in "if", range(rows.shape[1])
    oracle = RidgeCV if numeric else RidgeClassifierCV
    found: dict[str, list[Array]] = {}

    def ours() -> None:
        flags = {"head": "ridge", "layers": "each", "device": "cpu"}
        table = morphstore.train_probes(rows, labels, split, numeric=numeric, **flags)
        found["ours"] = list(table["predictions"])

    def one(layer: int) -> Array:
        train, dev, test = (rows[split == s, layer].astype(float) for s in ("train", "dev", "test"))
        scaler = StandardScaler(copy=False)
        fitted = oracle(PENALTIES).fit(scaler.fit_transform(train), labels[split == "train"])
        fitted.predict(scaler.transform(dev))
        return np.asarray(fitted.predict(scaler.transform(test)))

    def loop() -> None:
        with threadpool_limits(machine.cores(), "blas"):
            found["theirs"] = list(map(one, layers))

    def side_by_side() -> None:
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(machine.cores()) as workers:
            list(workers.map(one, layers))

    sides = {"morphstore": ours, oracle.__name__: loop, "  a layer to a core": side_by_side}
    times = in_turns({side: partial(seconds, run) for side, run in sides.items()}, rounds)
    a, b = np.array(found["ours"]), np.array(found["theirs"])
    agreement = (
        f"predictions differ by {np.abs(a - b).max():.0e} at most"
        if numeric
        else f"{(a != b).sum()} of {a.size:,} predictions differ"
    )
    show(f"{name}: morphstore", f"{(own := times.pop('morphstore')):.2f} s", agreement)
    for side, taken in times.items():
        show(f"  {side}", f"{taken:.2f} s", f"{taken / own:.1f} times as long")
