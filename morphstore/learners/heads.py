"""The values of --head: what each predicts, and how its training departs from the papers'."""

from typing import NamedTuple

from morphstore.probes.ridge import RIDGE
from morphstore.probes.spec import HEADS
from morphstore.probes.structural import TREE


class Training(NamedTuple):
    predicts: tuple[str, ...] = ("classes",)  # as a metric calls it
    # Stands in its results' keys, if it follows neither of the networks' protocols. Such a head
    # reads stored rows as they are. Raise the number when the same rows would give another result.
    protocol: str | None = None
    ignores: tuple[str, ...] = ()  # settings, which are then None in its conditions
    seeded: bool = True
    lacks: tuple[tuple[str, str], ...] = ()  # flags that it cannot follow, each with the reason


NETWORK = Training()
_WHOLE = "a tree is read from its whole sentence. Mask the words of an arc or a depth task instead"

TRAININGS = dict.fromkeys(HEADS, NETWORK) | {
    RIDGE: Training(
        ("classes", "numbers"),
        "ridge-1",
        ("dropout", "lr", "batch_size", "max_epochs"),
        seeded=False,
        lacks=(("mdl", "least squares gives no probabilities to make a code from"),),
    ),
    TREE: Training(
        ("trees",),
        "tree-1",
        ("dropout",),
        lacks=(
            ("perturb", _WHOLE),
            ("shapley", _WHOLE),
            ("sample", "that takes single words, and --train-size takes whole sentences"),
            (
                "selectivity",
                "no label of a word form makes a tree. Use --shuffled, or random:MODEL",
            ),
            ("mdl", "distances give no probabilities to make a code from"),
        ),
    ),
}


def training_of(head: str | None) -> Training:
    """A head that only a later release knows has no result that this one would write."""
    return TRAININGS.get(str(head), NETWORK)
