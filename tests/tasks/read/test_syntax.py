from pathlib import Path

import pytest
from support.treebanks import NOUN_CASE, line, write, write_treebank

from morphstore.api.treebanks import make_tasks
from morphstore.errors import InputError
from morphstore.tasks.examples import Example
from morphstore.tasks.read.conllu import read_conllu
from morphstore.tasks.read.syntax import read_syntax, write_syntax
from morphstore.tasks.read.tsv import read_examples
from morphstore.tasks.task import Task
from morphstore.tasks.trees import trees_of

EXAMPLE = Example(("a",), 0, "X")


def test_each_example_gets_its_tree_in_any_order():
    make_tasks(write_treebank(), "out", **NOUN_CASE)
    folder = Path("out/case_noun/German")
    examples = sorted(read_examples(folder / "test.tsv"))
    trees = trees_of(Task("", examples, (), (), trees=folder))
    assert [tree.words for tree in trees] == [example.words for example in examples]
    assert {(t.heads, t.relations) for t in trees} == {((1, -1, 1), ("nsubj", "root", "obj"))}


def test_a_treebank_without_syntax_gives_no_heads():
    write_syntax(Path(), read_conllu(write("a.conllu", line(1, "a", head="_", relation="_"))))
    (tree,) = read_syntax(Path()).values()
    assert tree.heads == tree.relations == (None,)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "is missing"),
        ("\n{", ":2: Invalid JSON"),
        ('{"words":["a"],"heads":[1],"relations":["x"]}', ":1: the tree does not fit"),
        ('{"words":["b"],"heads":[-1],"relations":["x"]}', "no tree for 'a'"),
    ],
)
def test_mistakes(content, message):
    if content:
        write("syntax.jsonl", content)
    with pytest.raises(InputError, match=message):
        trees_of(Task("", [EXAMPLE], (), (), trees=Path()))
