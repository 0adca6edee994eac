"""Making every task of one language that was asked for, and saying what became of each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from morphstore.progress import Advance, log
from morphstore.tasks import limits
from morphstore.tasks.examples import Example
from morphstore.tasks.metadata import family_of, folded
from morphstore.tasks.read.beside import write_columns
from morphstore.tasks.read.syntax import write_syntax
from morphstore.tasks.read.tagging import UNTAGGED, write_tagging
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS
from morphstore.treebanks import syntactic, tags
from morphstore.treebanks.corpus import InfeasibleError, Part, read_corpus, sources
from morphstore.treebanks.finding import Treebank
from morphstore.treebanks.output import Output
from morphstore.treebanks.provenance import Provenance
from morphstore.treebanks.rules import Constraints, Rules
from morphstore.treebanks.sampler import sample
from morphstore.treebanks.targets import Candidates, find_candidates

SKIPPED = "skipped"


class _Written(NamedTuple):
    sizes: list[int]
    classes: int | None
    more: dict[str, Any]  # for task.json
    alternatives: float | None = None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A line of the table. With no task, it stands for all of a language's sampled tasks."""

    task: str | None = None
    language: str
    family: str | None
    pos: str | None = None
    feature: str | None = None
    status: str = SKIPPED
    classes: int | None = None
    train: int | None = None
    dev: int | None = None
    test: int | None = None
    reason: str | None = None
    alternatives: float | None = None  # the share of the examples that have one


def make_language(
    language: str, treebanks: Sequence[Treebank], rules: Rules, output: Output, advance: Advance
) -> Iterator[Outcome]:
    stated = {folded(name): family for name, family in rules.family.items()}
    family = stated.get(folded(language)) or family_of(language) or stated.get("")
    blank = Outcome(language=language, family=family)
    try:
        parts = read_corpus(treebanks, rules, advance)
        for layer in sorted(set(rules.tagging)):
            outcome = replace(blank, task=f"{layer}/{language}", feature=layer.upper())
            yield _made(outcome, partial(_tagging, parts, layer), rules, output)
        parsed = cache(partial(syntactic.parsed_parts, parts, rules))
        for kind in dict.fromkeys(rules.syntax):
            outcome = replace(blank, task=f"{kind}/{language}", feature=kind)
            yield _made(outcome, partial(_syntax, parsed, kind, rules), rules, output)
        for found in find_candidates(parts, rules) if rules.morphology else ():
            task = f"{found.feature.lower()}_{found.pos.lower()}/{language}"
            outcome = replace(blank, task=task, pos=found.pos, feature=found.feature)
            yield _made(outcome, partial(_morphology, parts, found, rules), rules, output)
    except InfeasibleError as error:
        yield replace(blank, reason=str(error))


def _made(
    outcome: Outcome, write: Callable[[Path], _Written], rules: Rules, output: Output
) -> Outcome:
    task = str(outcome.task)
    try:
        (train, dev, test), classes, more, alternatives = write(folder := output.draft(task))
    except InfeasibleError as error:
        if (place := output.root / task).exists():
            log.warning(f"{place} is left as it was, though this run cannot make that task.")
        return replace(outcome, reason=str(error))
    Provenance(**asdict(outcome), seed=rules.seed, **more).write(folder)
    outcome = replace(outcome, status=output.accept(task), alternatives=alternatives)
    return replace(outcome, classes=classes, train=train, dev=dev, test=test)


def _morphology(
    parts: Sequence[Part], candidates: Candidates, rules: Rules, folder: Path
) -> _Written:
    splits = sample(candidates, rules)
    targets = [target for split in splits for target in split]
    _write_splits(folder, [[target.example for target in split] for split in splits])
    classes = {target.label for target in targets}
    columns = [(target.example, candidates.columns(target, classes)) for target in targets]
    write_columns(folder, columns)
    write_syntax(folder, (target.sentence for target in targets))
    paired = sum(bool(cells["alternative"]) for _, cells in columns) / len(targets)
    more = {
        "sources": sources(parts),
        "constraints": rules.model_dump(include=set(Constraints.model_fields)),
        "dropped_classes": sorted(candidates.occurrences.keys() - classes),
        **_conditions(rules),
    }
    return _Written(list(map(len, splits)), len(classes), more, paired)


def _tagging(parts: Sequence[Part], layer: str, folder: Path) -> _Written:
    parts, sizes = tags.tagged_parts(parts, layer), []
    for split in SPLITS:
        sentences = [s for part in parts if part.split == split for s in part.sentences]
        columns = [tags.tags(sentence, layer) for sentence in sentences]
        write_tagging(folder / f"{split}.tsv", map(zip, (s.words for s in sentences), columns))
        sizes.append(sum(len(column) - column.count(UNTAGGED) for column in columns))
    write_syntax(folder, (sentence for part in parts for sentence in part.sentences))
    return _Written(sizes, len(tags.classes(parts, layer)), {"sources": sources(parts)})


def _syntax(parsed: Callable[[], list[Part]], kind: str, rules: Rules, folder: Path) -> _Written:
    parts, classes = parsed(), None
    if kind == syntactic.TREE:
        splits = syntactic.trees(parts, rules)
        for name, own in zip(SPLITS, splits, strict=True):
            tagged = (zip(s.words, syntactic.head_tags(s), strict=True) for s in own)
            write_tagging(folder / f"{name}.tsv", tagged)
        sizes, sentences = [sum(len(s.words) for s in own) for own in splits], list(chain(*splits))
    else:
        examples, sentences = syntactic.sample(kind, parts, rules)
        if kind != "depth" and (classes := len({e.label for e in examples[0]})) > limits.CLASSES:
            raise InfeasibleError(
                f"there are {classes:,} classes, and a task may have {limits.CLASSES:,}"
            )
        _write_splits(folder, examples, numeric=kind == "depth")
        sizes = list(map(len, examples))
    write_syntax(folder, sentences)
    more = {"sources": sources(parts), "constraints": syntactic.constraints_of(kind, rules)}
    return _Written(sizes, classes, more | _conditions(rules))


def _conditions(rules: Rules) -> dict[str, Any]:
    return {"where": list(map(str, rules.where))} if rules.where else {}


def _write_splits(folder: Path, splits: Sequence[Sequence[Example]], numeric: bool = False) -> None:
    for name, examples in zip(SPLITS, splits, strict=True):
        write_examples(path := folder / f"{name}.tsv", examples, numeric)
        longest = max(map(len, path.read_text(encoding="utf-8").split("\n")))
        if longest > limits.LINE_CHARACTERS:
            raise InfeasibleError(
                f"an example has {longest:,} characters, and a line may have "
                f"{limits.LINE_CHARACTERS:,}: lower --max-words"
            )
