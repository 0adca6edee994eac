"""A task's dependency trees: from its folder, or from the copy that a store keeps for results."""

import time
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from morphstore import hashing
from morphstore.errors import InputError
from morphstore.store.statistics import Statistics
from morphstore.tasks.read.syntax import SYNTAX_FILE, Tree, read_syntax, sentence_key
from morphstore.tasks.task import Task

__all__ = ["KEY", "Tree", "has_trees", "keep_trees", "trees_of", "with_kept_trees"]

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
    if isinstance(task.trees, Path):
        trees = read_syntax(task.trees, task.examples)
    else:
        kept = {sentence_key(tree.words): tree for tree in _trees(task.trees)}
        trees = [kept[sentence_key(example.words)] for example in task.examples]
    if all(head is None for tree in trees for head in tree.heads):
        raise InputError(
            f"--shapley syntax: the treebank of {task.name} has no heads. Choose a task from one "
            "that is parsed."
        )
    return trees


def keep_trees(task: Task, statistics: Statistics) -> None:
    """Copy the trees into the store, unless its newest copy equals them."""
    trees = list(dict.fromkeys(trees_of(task)))
    kept = _newest(task, statistics)
    if kept is None or _trees(kept) != trees:
        rows = [tree.model_dump() | {"created": time.time()} for tree in trees]
        statistics.add(task.digest, KEY, pa.Table.from_pylist(rows), {})


def with_kept_trees(task: Task, statistics: Statistics) -> Task:
    kept = _newest(task, statistics)
    return task if kept is None else replace(task, trees=kept)


def _newest(task: Task, statistics: Statistics) -> pa.Table | None:
    tables = statistics.tables(task.digest, KEY)
    return max(tables, key=lambda table: table["created"][0].as_py(), default=None)


def _trees(table: pa.Table) -> list[Tree]:
    return [Tree(**row) for row in table.to_pylist()]
