"""LEACE (Belrose and others, 2023): the least affine change that blinds every linear probe.

With covariance S and the rows' covariance M with the labels, it takes M (M' S^-1 M)^+ M' S^-1 of
each row's offset from the mean away. That leaves no covariance with the labels whatever S is, so
regularising S changes only how much else is lost.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from morphstore import rng
from morphstore.errors import InputError

Floats = NDArray[np.float64]

# Raise it when the same rows and labels would give another eraser, or another control.
VERSION = 1

_BLOCK_ROWS = 8192  # at a time in float64, since a tagging task has many
_LEAST_SHRINKAGE = 1e-9
_ROUNDING = 1e-12  # of the labels' variance that a direction explains


@dataclass(frozen=True, eq=False)
class Eraser:
    """Called with rows (..., dim), it returns `rows - strength * (rows - mean) @ read @ write`."""

    mean: Floats  # (dim,)
    read: Floats  # (dim, rank)
    write: Floats  # (rank, dim)

    def __post_init__(self) -> None:
        for array in (self.mean, self.read, self.write):
            array.flags.writeable = False

    @property
    def rank(self) -> int:
        return len(self.write)

    def __call__(self, rows: Any, strength: float = 1.0) -> Any:
        """A strength of 1 erases the feature, and 2 reverses it. A torch tensor stays one."""
        is_tensor = hasattr(rows, "new_tensor")
        given: Any = rows if is_tensor else np.asarray(rows)
        if tuple(given.shape[-1:]) != self.mean.shape:
            raise InputError(
                f"The eraser takes rows of width {len(self.mean)}, and these have the shape "
                f"{tuple(given.shape)}. Give it rows of the model and layer that it was fitted to."
            )
        if not is_tensor:
            erased = erase(given, self.mean, self.read, strength * self.write)
            return erased.astype(np.result_type(given, np.float32))
        from morphstore.transfers import upload

        wide = given if given.dtype.itemsize >= 4 else given.float()
        parts = (self.mean, self.read, strength * self.write)
        sent = (upload(part.astype(f"f{wide.dtype.itemsize}"), wide.device) for part in parts)
        return erase(wide, *sent).to(given.dtype)


def erase(rows: Any, mean: Any, read: Any, write: Any) -> Any:
    """With arrays, or with tensors."""
    return rows - (rows - mean) @ read @ write


def fit(rows: NDArray[np.floating], labels: NDArray[np.number]) -> tuple[Eraser, Eraser]:
    """The eraser, and its control: one of the same rank, fitted to the labels in a shuffled order.

    Whole numbers are classes, and others are amounts.
    """
    targets = _targets(labels)
    order = rng.permutation(rng.stream_key(0, rng.Stream.CONTROL), len(rows))
    mean = rows.mean(axis=0, dtype=np.float64)
    covariance = np.zeros((len(mean), len(mean)))
    crossed = np.zeros((len(mean), 2 * targets.shape[1]))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        centred = rows[block] - mean
        covariance += centred.T @ centred / len(rows)
        crossed += centred.T @ np.hstack([targets[block], targets[order[block]]]) / len(rows)
    weights = np.linalg.solve(_shrunk(covariance, len(rows)), crossed)
    true, shuffled = zip(np.hsplit(crossed, 2), np.hsplit(weights, 2), strict=True)
    eraser = _eraser(mean, *true, most=len(mean))
    return eraser, _eraser(mean, *shuffled, most=eraser.rank)


def _targets(labels: NDArray[np.number]) -> Floats:
    """Centred, with a column for each class or one for an amount."""
    if np.issubdtype(labels.dtype, np.integer):
        columns = (labels[:, None] == np.unique(labels)).astype(np.float64)
    else:
        columns = labels[:, None].astype(np.float64) / (labels.std() or 1)
    return np.asarray(columns - columns.mean(axis=0))


def _shrunk(covariance: Floats, rows: int) -> Floats:
    """Towards a sphere, by the share that Bodnar, Gupta and Parolya (2014) show to be best.

    With fewer rows than dimensions, the plain estimate has no inverse.
    """
    dim, trace = len(covariance), np.trace(covariance)
    noise, spread = trace**2 / rows, np.square(covariance).sum() - trace**2 / dim
    share = max(noise / spread, _LEAST_SHRINKAGE) if spread > noise else 1.0
    return np.asarray((1 - share) * covariance + share * (trace / dim or 1) * np.eye(dim))


def _eraser(mean: Floats, crossed: Floats, weights: Floats, most: int) -> Eraser:
    explained, directions = np.linalg.eigh(crossed.T @ weights)
    kept = np.flatnonzero(explained > _ROUNDING)[::-1][:most]
    scaled = directions[:, kept] / np.sqrt(explained[kept])
    return Eraser(mean, weights @ scaled, (crossed @ scaled).T)
