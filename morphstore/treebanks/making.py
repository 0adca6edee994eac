"""Making every task of one language that was asked for, and saying what became of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from morphstore.progress import Advance, log
from morphstore.tasks import limits
from morphstore.tasks.metadata import family_of, folded
from morphstore.tasks.read.beside import write_columns
from morphstore.tasks.read.syntax import write_syntax
from morphstore.tasks.read.tagging import UNTAGGED, write_tagging
from morphstore.tasks.read.tsv import cells_of, write_examples
from morphstore.tasks.task import SPLITS
from morphstore.treebanks import tags
from morphstore.treebanks.corpus import InfeasibleError, Part, read_corpus, sources
from morphstore.treebanks.finding import Treebank
from morphstore.treebanks.output import Output
from morphstore.treebanks.provenance import Provenance
from morphstore.treebanks.rules import Constraints, Rules
from morphstore.treebanks.sampler import sample
from morphstore.treebanks.targets import Candidates, find_candidates

SKIPPED = "skipped"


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
            yield _tagging(outcome, parts, layer, rules, output)
        for found in find_candidates(parts, rules) if rules.morphology else ():
            task = f"{found.feature.lower()}_{found.pos.lower()}/{language}"
            outcome = replace(blank, task=task, pos=found.pos, feature=found.feature)
            yield _morphology(outcome, parts, found, rules, output)
    except InfeasibleError as error:
        yield replace(blank, reason=str(error))


def _morphology(
    outcome: Outcome, parts: Sequence[Part], candidates: Candidates, rules: Rules, output: Output
) -> Outcome:
    try:
        splits = sample(candidates, rules)
        targets = [target for split in splits for target in split]
        longest = max(len("\t".join(cells_of(target.example))) for target in targets)
        if longest > limits.LINE_CHARACTERS:
            raise InfeasibleError(
                f"an example has {longest:,} characters, and a line may have "
                f"{limits.LINE_CHARACTERS:,}: lower --max-words"
            )
    except InfeasibleError as error:
        return _skip(outcome, error, output)
    folder = output.draft(str(outcome.task))
    for name, split in zip(SPLITS, splits, strict=True):
        write_examples(folder / f"{name}.tsv", (target.example for target in split))
    write_columns(folder, ((t.example, t.columns(candidates.frequencies)) for t in targets))
    write_syntax(folder, (target.sentence for target in targets))
    classes = {target.label for target in targets}
    sampling = {
        "constraints": rules.model_dump(include=set(Constraints.model_fields)),
        "dropped_classes": sorted(candidates.occurrences.keys() - classes),
        **({"where": list(map(str, rules.where))} if rules.where else {}),
    }
    _provenance(outcome, parts, rules).model_copy(update=sampling).write(folder)
    return _accept(outcome, len(classes), [len(split) for split in splits], output)


def _tagging(
    outcome: Outcome, parts: Sequence[Part], layer: str, rules: Rules, output: Output
) -> Outcome:
    try:
        parts = tags.tagged_parts(parts, layer)
    except InfeasibleError as error:
        return _skip(outcome, error, output)
    folder = output.draft(str(outcome.task))
    sizes = []
    for split in SPLITS:
        sentences = [s for part in parts if part.split == split for s in part.sentences]
        columns = [tags.tags(sentence, layer) for sentence in sentences]
        write_tagging(
            folder / f"{split}.tsv",
            (list(zip(s.words, c, strict=True)) for s, c in zip(sentences, columns, strict=True)),
        )
        sizes.append(sum(len(column) - column.count(UNTAGGED) for column in columns))
    write_syntax(folder, (sentence for part in parts for sentence in part.sentences))
    _provenance(outcome, parts, rules).write(folder)
    return _accept(outcome, len(tags.classes(parts, layer)), sizes, output)


def _provenance(outcome: Outcome, parts: Sequence[Part], rules: Rules) -> Provenance:
    return Provenance(
        language=outcome.language,
        family=outcome.family,
        pos=outcome.pos,
        feature=outcome.feature,
        sources=sources(parts),
        seed=rules.seed,
    )


def _accept(outcome: Outcome, classes: int, sizes: Sequence[int], output: Output) -> Outcome:
    train, dev, test = sizes
    status = output.accept(str(outcome.task))
    return replace(outcome, status=status, classes=classes, train=train, dev=dev, test=test)


def _skip(outcome: Outcome, error: InfeasibleError, output: Output) -> Outcome:
    if (place := output.root / str(outcome.task)).exists():
        log.warning(f"{place} is left as it was, though this run cannot make that task.")
    return replace(outcome, reason=str(error))
