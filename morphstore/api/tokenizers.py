"""The verb that measures how tokenizers cut words."""

from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import AfterValidator, BaseModel, Field

from morphstore.machine import user_path
from morphstore.progress import log
from morphstore.study.loading import StudySource, load_for_reading, pop_options
from morphstore.study.output import check_spared, deliver
from morphstore.study.values import Many
from morphstore.tasks.read.segmentation import read_segmentation
from morphstore.tokenization.counts import count_inputs
from morphstore.tokenization.measures import AGREEMENTS
from morphstore.tokenization.statistics import tokenizer_sources, tokenizer_table


class Options(BaseModel, frozen=True):
    """The flags that a study lacks."""

    segmentation: Annotated[Path, AfterValidator(user_path)] | None = Field(
        None, description="Morphemes to compare with: word, tab, morphemes on a line.", title="FILE"
    )
    over: Many[Literal["tokens", "types"]] = Field(
        ("tokens",), description="Count tokens, types or both."
    )
    by_rank: bool = Field(False, description="A line for each band of frequency ranks.")
    dry_run: bool = False


def tokenizers(inputs: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Return tokenizer statistics: for each input and model, a row of all words and one of targets.

    `inputs` is what `sweep` takes, and may also name treebanks and files of plain text. Several
    inputs get `overall` rows too. The keywords are those of `sweep`, and:

    - `segmentation=` is a file of words and their morphemes, to compare the subwords with.
    - `over=` is `tokens`, `types` or both.
    - `by_rank=True` gives a row for each band of frequency ranks instead.
    """
    options = pop_options(Options, flags)
    study = load_for_reading(inputs, flags)
    path = options.segmentation
    segmentation = read_segmentation(path) if path else None
    if path:
        check_spared(study.out, [path], "is the segmentation")
    store = study.open_store()
    counts = count_inputs(study)
    sources = tokenizer_sources(study, store)
    table = tokenizer_table(counts, sources, segmentation, None if options.dry_run else store)
    if segmentation and not table["segmented"].any():
        log.warning(f"--segmentation: {path} has none of the words, so agreement is unknown.")
    return deliver(_asked(table, options), study.out)


def _asked(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    rows = table["over"].isin(options.over) & (table["rank_from"].notna() == options.by_rank)
    unused = ["rank_correlation"] if options.by_rank else ["rank_from", "rank_to"]
    if not options.segmentation:
        unused += ["segmented", *AGREEMENTS]
    return table[rows].drop(columns=unused).reset_index(drop=True)
