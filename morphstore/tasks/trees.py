"""A task's dependency trees: from its folder, or from the copy that a store keeps for results."""

from pathlib import Path

import pyarrow as pa

from morphstore import hashing
from morphstore.errors import InputError
from morphstore.store.statistics import Statistics
from morphstore.tasks import kept
from morphstore.tasks.examples import sentence_keys
from morphstore.tasks.read.syntax import REMAKE, SYNTAX_FILE, Tree, by_sentence, read_syntax
from morphstore.tasks.task import Task

KEY = hashing.digest("trees")


def has_trees(task: Task) -> bool:
    place = task.trees
    return (place / SYNTAX_FILE).exists() if isinstance(place, Path) else place is not None


def trees_of(task: Task) -> list[Tree]:
    """Each example's tree."""
    if task.trees is None:
        raise InputError(
            f"--shapley syntax: {task.name} has no dependency trees. Give a folder that "
            "`morphstore tasks` has made from a treebank."
        )
    known = _known(task.trees)
    try:
        trees = [known[key] for key in sentence_keys(task.examples)]
    except KeyError as error:
        place = task.trees / SYNTAX_FILE if isinstance(task.trees, Path) else task.name
        raise InputError(f"{place}: there is no tree for {error.args[0]!r}. {REMAKE}") from None
    if all(head is None for tree in trees for head in tree.heads):
        raise InputError(
            f"--shapley syntax: the treebank of {task.name} has no heads. Choose a task from one "
            "that is parsed."
        )
    return trees


def keep_trees(task: Task, statistics: Statistics) -> None:
    """Copy the trees into the store, unless it has them as they are."""
    rows = [tree.model_dump() for tree in dict.fromkeys(trees_of(task))]
    kept.keep(task.digest, KEY, pa.Table.from_pylist(rows), statistics)


def trees_in(table: pa.Table) -> dict[str, Tree]:
    """Of a store's copy, by their sentences' keys."""
    return by_sentence(Tree(**row) for row in table.to_pylist())


def _known(place: Path | pa.Table) -> dict[str, Tree]:
    return read_syntax(place) if isinstance(place, Path) else trees_in(place)
