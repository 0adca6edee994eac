"""The command that makes tasks from treebanks."""

from typing import Annotated

import typer

from morphstore.api.treebanks import make_tasks
from morphstore.cli import show
from morphstore.cli.flags import Value, Values, text_option
from morphstore.errors import InputError
from morphstore.progress import counted, log
from morphstore.treebanks.making import SKIPPED
from morphstore.treebanks.rules import PAPER_FEATURES, PAPER_POS, Rules

_PAPER = Rules()


def tasks(
    context: typer.Context,
    treebanks: Annotated[
        list[str],
        typer.Argument(
            help="CoNLL-U files, treebank folders or a whole Universal Dependencies release. "
            "LANGUAGE=PATH states a language.",
            metavar="TREEBANK",
        ),
    ],
    out: Annotated[str, text_option("The folder for the tasks.", "DIR")],
    pos: Annotated[Values, text_option("Parts of speech, or all.", "A,B,...", PAPER_POS)] = None,
    feature: Annotated[
        Values, text_option("Features, such as Number[psor], or all.", "A,B,...", PAPER_FEATURES)
    ] = None,
    where: Annotated[
        Values,
        text_option(
            "Conditions on the target, such as deprel=nsubj,obj or PronType!=Prs.", "KEY=VALUE,..."
        ),
    ] = None,
    tagging: Annotated[
        Values,
        text_option(
            "Tagging tasks: upos, xpos, ner. Only these, without --pos or --feature.", "A,B,..."
        ),
    ] = None,
    language: Annotated[
        Values, text_option("Keep these languages. One also names that of loose files.", "A,B,...")
    ] = None,
    family: Annotated[
        Values, text_option("Add languages' families.", "LANGUAGE=FAMILY,...")
    ] = None,
    seed: Annotated[Value, text_option("The seed of the sample.", "N", _PAPER.seed)] = None,
    sizes: Annotated[
        Value, text_option("Examples in each split.", "TRAIN,DEV,TEST", _PAPER.sizes)
    ] = None,
    min_words: Annotated[
        Value, text_option("The shortest sentence.", "N", _PAPER.min_words)
    ] = None,
    max_words: Annotated[Value, text_option("The longest sentence.", "N", _PAPER.max_words)] = None,
    min_sentences: Annotated[
        Value, text_option("Skip a language with fewer sentences.", "N", _PAPER.min_sentences)
    ] = None,
    min_class_count: Annotated[
        Value, text_option("Drop a class that occurs less often.", "N", _PAPER.min_class_count)
    ] = None,
    max_imbalance: Annotated[
        Value,
        text_option("A split's largest class over its smallest.", "RATIO", _PAPER.max_imbalance),
    ] = None,
    disjoint: Annotated[
        Value,
        text_option("What no two splits may share: form, lemma or none.", "WHAT", _PAPER.disjoint),
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="Divide a treebank that lacks train, dev or test.")
    ] = False,
    shares: Annotated[
        Value, text_option("Proportions for --split.", "TRAIN,DEV,TEST", _PAPER.shares)
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace tasks that differ, and keep a copy.")
    ] = False,
) -> None:
    flags = {name: context.params[name] for name in Rules.model_fields}
    outcomes = make_tasks(treebanks, out, **flags)
    skipped = outcomes["status"] == SKIPPED
    made = outcomes[~skipped]
    if len(made):
        show.table(made[["task", "family", "classes", "train", "dev", "test", "status"]])
    if skipped.any():
        names = outcomes["task"].fillna(outcomes["language"])
        if len(made):
            show.console.print()
        show.table(outcomes.assign(skipped=names).loc[skipped, ["skipped", "reason"]])
    if not len(made):
        raise InputError(
            "no task could be made. Add treebanks, or relax the constraints that are listed."
            if skipped.any()
            else "no task could be made: the treebanks have no parts of speech with features."
        )
    log.info(f"{counted(len(made), 'task')} in {out}.")
