"""The side file that keeps the dependency tree of each of a task's sentences."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from morphstore.errors import InputError
from morphstore.tasks.forms import composed
from morphstore.tasks.graphs import ROOT
from morphstore.tasks.read.conllu import BLANK, UNATTACHED, Sentence
from morphstore.tasks.read.text import filled_lines

SYNTAX_FILE = "syntax.jsonl"
REMAKE = "Make the task again with `morphstore tasks`."
TREE_COLUMNS = ["relation", "distance"]


class Tree(BaseModel, frozen=True):
    """A head is a word's index from 0, or -1 for the root. None means not annotated."""

    words: tuple[str, ...]
    heads: tuple[int | None, ...]
    relations: tuple[str | None, ...]

    def columns(self, word: int) -> tuple[str, str]:
        """Its `TREE_COLUMNS`. The distance is the head's offset from it, as in a game."""
        head = self.heads[word]
        return self.relations[word] or "", "" if head is None or head == ROOT else str(head - word)


def tree_of(sentence: Sentence) -> Tree:
    return Tree(
        words=sentence.words,
        heads=tuple(None if head == UNATTACHED else head for head in sentence.heads),
        relations=tuple(None if name == BLANK else name for name in sentence.relations),
    )


def write_syntax(folder: Path, sentences: Iterable[Sentence]) -> None:
    """A line for each distinct sentence. Its words are the key, so a task may be reordered."""
    first: dict[tuple[str, ...], Sentence] = {}
    for sentence in sentences:
        first.setdefault(sentence.words, sentence)
    with (folder / SYNTAX_FILE).open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{tree_of(sentence).model_dump_json()}\n" for sentence in first.values())


def read_syntax(folder: Path) -> dict[str, Tree]:
    path = folder / SYNTAX_FILE
    if not path.exists():
        raise InputError(f"{path} is missing, so the task has no dependency trees. {REMAKE}")
    return by_sentence(_tree(line, f"{path}:{number}") for number, line in filled_lines(path))


def by_sentence(trees: Iterable[Tree]) -> dict[str, Tree]:
    """Under the keys of `examples.sentence_keys`."""
    return {composed(" ".join(tree.words)): tree for tree in trees}


def _tree(line: str, place: str) -> Tree:
    try:
        tree = Tree.model_validate_json(line)
    except ValidationError as error:
        raise InputError(f"{place}: {error.errors()[0]['msg']}. {REMAKE}") from None
    size = len(tree.words)
    inside = all(head is None or ROOT <= head < size for head in tree.heads)
    if not inside or len(tree.heads) != size or len(tree.relations) != size:
        raise InputError(f"{place}: the tree does not fit its {size} words. {REMAKE}")
    return tree
