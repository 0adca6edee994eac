"""A tagged corpus from the lists in a table, and which of any corpus's columns holds the tags."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from morphstore.errors import InputError
from morphstore.progress import log
from morphstore.tasks.forms import form_key
from morphstore.tasks.read.cells import Cell
from morphstore.tasks.read.conll import Block, Corpus
from morphstore.tasks.read.header import SECOND, names_tags, recognised, token_columns
from morphstore.tasks.read.labels import OUTSIDE, is_entity_tag, spellings
from morphstore.tasks.read.tables import Table, items_of
from morphstore.tasks.read.text import most

# In fewer words, any tag may occur only once, and tags may outnumber forms.
TELLING_WORDS = 100

_BLANKS = {"_", "-", "*", ""}
_NO_TAGS = re.compile(r"(.*:)?(id|lemmas?|head|deps|misc)", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


def corpus_of(table: Table, labelled: bool = True) -> Corpus | None:
    """If a row holds a sentence and a tag for each of its words. Else its rows are examples."""
    named = recognised(table.header)
    if "sentence" not in named or named.keys() & {*SECOND}:
        return None
    if "value" in named and named.keys() & {"index", "target"}:
        return None
    if named.keys() & {"index", "target"}:
        labels = table.lists(named["label"][0]) if "label" in named else None
        if not labelled or (labels and not most(isinstance(cell, tuple) for cell in labels)):
            return None
    word, texts = table.sentence_column(), {*named["sentence"], *token_columns(table.header)}
    cells = [_lists(table, n, needed=n == word) for n in range(len(table.header))]
    parallel = [n for n, own in enumerate(cells) if n not in texts and _match(own, cells[word])]
    tags = [number for number in parallel if names_tags(table.header[number])]
    if not tags and not (labelled and parallel):
        return None
    sentences = []
    for place, *row in zip(table.places, *cells, strict=True):
        columns = list(map(items_of, row))
        sentences.append(Block([place] * len(columns[word]) or [place], columns))
    return Corpus(table.place, table.header, word, tags, sentences)


def tag_columns(corpora: Sequence[Corpus], wanted: str | None) -> list[int]:
    """For each split. The first decides, since a small one may show too little."""
    first = corpora[0]
    number = tag_column(first, wanted)
    name = first.names[number]

    def same(corpus: Corpus) -> int:
        if name and name in corpus.names:
            return list(corpus.names).index(name)
        alike = len(corpus.names) == len(first.names) and not (name and any(corpus.names))
        return (
            number if alike else tag_column(corpus, wanted or (name if any(corpus.names) else None))
        )

    return list(map(same, corpora))


def tag_column(corpus: Corpus, wanted: str | None, classes: Collection[str] = ()) -> int:
    """The one that is `wanted`, or else has the most of a probe's `classes`, or else the last."""
    if wanted:
        return _named(corpus, wanted)
    if len(corpus.names) == 2 and corpus.tags:
        return corpus.tags[-1]
    if classes:
        known = {number: _known(_values(corpus, number), classes) for number in word_level(corpus)}
        if any(map(any, known.values())):
            return max(reversed(known), key=known.__getitem__)
    filled = [number for number in corpus.tags if _values(corpus, number).keys() - _BLANKS]
    if not filled:
        raise _question(corpus, "it is not plain which column holds the tags")
    if doubt := _doubt(corpus, filled[-1]):
        raise _question(corpus, f"the tags are not in column {_title(corpus, filled[-1])}: {doubt}")
    for number in filled[:-1]:
        if _is_second_layer(corpus, filled[-1], number):
            pair = f"{number + 1} and {filled[-1] + 1}"
            raise _question(corpus, f"columns {pair} hold the same kind of tags")
    if len(filled) > 1:
        log.info(
            f"{corpus.place}: the tags are read from column {_described(corpus, filled[-1])}. "
            "--tag-column names another."
        )
    return filled[-1]


def _lists(table: Table, number: int, needed: bool) -> list[Cell]:
    try:
        return table.lists(number)
    except InputError:
        if needed or names_tags(table.header[number]):
            raise
        return [""] * len(table.rows)  # such as a list of spans


def _match(cells: Iterable[Cell], sentences: Iterable[Cell]) -> bool:
    """Whether a column has an item for each word. One label for one word does not show that."""
    return most(
        len(items_of(cell)) == len(words) and (len(words) > 1 or isinstance(cell, tuple))
        for cell, words in zip(cells, map(items_of, sentences), strict=True)
        if words
    )


def word_level(corpus: Corpus) -> list[int]:
    """The columns that could hold tags. A table has others too, with one value for a sentence."""
    blocks = [block.columns for block in corpus.sentences if block.columns[corpus.word]]
    return [
        number
        for number in range(len(corpus.names))
        if number != corpus.word and most(len(b[number]) == len(b[corpus.word]) for b in blocks)
    ]


def _values(corpus: Corpus, number: int) -> Counter[str]:
    return Counter(chain.from_iterable(block.columns[number] for block in corpus.sentences))


def _known(values: Counter[str], classes: Collection[str]) -> tuple[int, int]:
    """How many of the classes a column has, and on how many words. A column of `O` has one."""
    spelled = spellings(values, nfc=True, tagging=True)
    counts = [n for tag, n in values.items() if tag in classes or spelled[tag] in classes]
    return len(counts), sum(counts)


def _named(corpus: Corpus, wanted: str) -> int:
    """`NER` names `CONLL:NER` too."""
    others = word_level(corpus)
    for names in (corpus.names, [name.rpartition(":")[2] for name in corpus.names]):
        for number in others:
            if wanted.strip().casefold() in (names[number].casefold(), str(number + 1)):
                return number
    raise _question(corpus, f"no column of tags is {wanted!r}")


def _doubt(corpus: Corpus, number: int) -> str | None:
    """Why a column is plainly none of tags."""
    values, name = _values(corpus, number), corpus.names[number]
    if names_tags(name):
        return None
    words = chain.from_iterable(block.columns[corpus.word] for block in corpus.sentences)
    cells = chain.from_iterable(block.columns[number] for block in corpus.sentences)
    forms = len(_values(corpus, corpus.word))
    named = _NO_TAGS.fullmatch(name) or "label" in recognised(corpus.names)
    if named or any("SpaceAfter=" in value for value in values):
        return "it holds something else"
    if len(values) == 1:
        return "it is the same for every word"
    if all(map(_NUMBER.fullmatch, values.keys() - _BLANKS)):
        return "it holds numbers"
    if (values.total() >= TELLING_WORDS and 2 * len(values) > forms) or most(
        form_key(word)[:3] == form_key(cell)[:3] for word, cell in zip(words, cells, strict=True)
    ):
        return "it holds words"
    return None


def _is_second_layer(corpus: Corpus, number: int, first: int) -> bool:
    """Such as GermEval's nested entities, which few words have, or a system's predictions."""
    if corpus.names[first] and corpus.names[number].endswith(f"_{corpus.names[first]}"):
        return True
    shared = set(filter(is_entity_tag, _values(corpus, first)))
    return most(tag in shared for tag in _values(corpus, number).elements() if tag != OUTSIDE)


def _question(corpus: Corpus, cause: str) -> InputError:
    choices = "; ".join(_described(corpus, number) for number in word_level(corpus)[:20])
    return InputError(f"{corpus.place}: {cause}. Choose one with --tag-column: {choices}.")


def _title(corpus: Corpus, number: int) -> str:
    return ", ".join(filter(None, [str(number + 1), corpus.names[number]]))


def _described(corpus: Corpus, number: int) -> str:
    commonest = (value[:20] for value, _ in _values(corpus, number).most_common(3))
    return f"{_title(corpus, number)} ({' '.join(commonest)})"
