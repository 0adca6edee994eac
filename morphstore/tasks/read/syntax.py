"""The side file that keeps the dependency tree of each of a task's sentences."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from morphstore.errors import InputError
from morphstore.tasks.examples import Example
from morphstore.tasks.forms import composed
from morphstore.tasks.read.conllu import BLANK, ROOT, UNATTACHED, Sentence
from morphstore.tasks.read.text import read_lines

SYNTAX_FILE = "syntax.jsonl"


class Tree(BaseModel, frozen=True):
    """A head is a word's index from 0, or -1 for the root. None means not annotated."""

    words: tuple[str, ...]
    heads: tuple[int | None, ...]
    relations: tuple[str | None, ...]


def write_syntax(folder: Path, sentences: Iterable[Sentence]) -> None:
    """A line for each distinct sentence. Its words are the key, so a task may be reordered."""
    first: dict[tuple[str, ...], Sentence] = {}
    for sentence in sentences:
        first.setdefault(sentence.words, sentence)
    with (folder / SYNTAX_FILE).open("w", encoding="utf-8", newline="\n") as file:
        for sentence in first.values():
            tree = Tree(
                words=sentence.words,
                heads=tuple(None if head == UNATTACHED else head for head in sentence.heads),
                relations=tuple(None if name == BLANK else name for name in sentence.relations),
            )
            file.write(f"{tree.model_dump_json()}\n")


def sentence_key(words: Iterable[str]) -> str:
    """The same with --nfc as without."""
    return composed(" ".join(words))


def read_syntax(folder: Path, examples: Iterable[Example]) -> list[Tree]:
    """Each example's tree."""
    path = folder / SYNTAX_FILE
    remedy = "Make the task again with `morphstore tasks`."
    if not path.exists():
        raise InputError(f"{path} is missing, so the task has no dependency trees. {remedy}")
    trees = {}
    for number, line in read_lines(path):
        if not line.strip():
            continue
        try:
            tree = Tree.model_validate_json(line)
        except ValidationError as error:
            raise InputError(f"{path}:{number}: {error.errors()[0]['msg']}. {remedy}") from None
        size = len(tree.words)
        inside = all(head is None or ROOT <= head < size for head in tree.heads)
        if not inside or len(tree.heads) != size or len(tree.relations) != size:
            raise InputError(f"{path}:{number}: the tree does not fit its {size} words. {remedy}")
        trees[sentence_key(tree.words)] = tree
    try:
        return [trees[sentence_key(example.words)] for example in examples]
    except KeyError as error:
        text = error.args[0]
        raise InputError(f"{path}: there is no tree for {text!r}. {remedy}") from None
