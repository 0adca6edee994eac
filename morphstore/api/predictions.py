"""The verb that lists a probe's errors, exports it, and applies it to new sentences."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import AfterValidator, BaseModel, Field, PlainValidator

from morphstore.encoders.identity import Model
from morphstore.errors import InputError
from morphstore.machine import user_path
from morphstore.prediction import choice, encoder, exported, mistakes
from morphstore.prediction.application import predictions_table
from morphstore.prediction.retraining import retrain
from morphstore.progress import log
from morphstore.run import preflight
from morphstore.run.rows.extraction import Extractor
from morphstore.run.rows.reader import Reader
from morphstore.store.root import Store
from morphstore.study.grid import load_grids
from morphstore.study.loading import StudySource, flag, given_flags, load_study, validate
from morphstore.study.output import check_spared, deliver
from morphstore.study.settings import Study
from morphstore.tasks.read.inputs import Input, read_targets

_FOR_EXPORTED = ("input", "model", "device", "threads", "out")


def _input(value: Any) -> Input:
    if isinstance(value, pd.DataFrame):
        return value
    if isinstance(value, str | os.PathLike):
        if not os.path.exists(path := user_path(value)):  # noqa: PTH110 (a sentence may be too long)
            raise ValueError(f"there is no file {path}. Give one, or in Python a list of sentences")
        return path
    several = isinstance(value, Iterable) and not isinstance(value, Mapping)
    sentences = list(value) if several else [value]
    if others := [type(item).__name__ for item in sentences if not isinstance(item, str)]:
        raise ValueError(
            f"a sentence cannot be of type {others[0]}. Give a path, a list of strings, or a "
            "DataFrame with the columns sentence and index"
        )
    return sentences


class Options(BaseModel, frozen=True):
    """The flags that a study lacks."""

    errors: bool = Field(
        False, description="List the test examples that it gets wrong (the default)."
    )
    export: Annotated[Path, AfterValidator(user_path)] | None = Field(
        None, description="Write probe.safetensors and probe.json to this new folder.", title="DIR"
    )
    input: Annotated[Any, PlainValidator(_input)] = Field(
        None, description="Apply the probe to a table, or to a sentence on each line.", title="FILE"
    )
    seed: int = Field(0, ge=0, le=2**31 - 1, description="Which of a condition's probes.")


def predict(study: StudySource, /, **flags: Any) -> pd.DataFrame:
    """Return the test examples that a study's results get wrong, or use one of its probes.

    The arguments are those of `sweep`, and:

    - `seed=` chooses among a condition's probes, and is 0 by default.
    - `input=` is a file, a DataFrame or a list of sentences. The result has a row per target.
    - `export=` is a new folder for the probe. The result is a row that describes it, unless
      `errors=True` or `input=` asks for another table.

    `study` may also be such a folder, with `input=`. That needs no store and no task.
    """
    given = given_flags(flags)
    options = validate(Options, given)
    settings = load_study(study, {k: v for k, v in given.items() if k not in Options.model_fields})
    out = settings.out if "out" in given else None  # a study file's `out` keeps its results
    if options.errors and options.input is not None:
        raise InputError("--errors and --input each give a table. Ask for one at a time.")
    if isinstance(options.input, Path):
        check_spared(out, [options.input], "is the input")

    if folder := _exported_folder(settings):
        table = _from_folder(folder, settings, options, given)
    else:
        table = _from_study(settings, options)
    return deliver(table, out)


def _exported_folder(study: Study) -> Path | None:
    place, *others = study.tasks
    return exported.exported_folder(place) if isinstance(place, Path) and not others else None


def _from_folder(
    folder: Path, study: Study, options: Options, given: Mapping[str, Any]
) -> pd.DataFrame:
    if unused := [k for k, v in given.items() if k not in _FOR_EXPORTED and v is not False]:
        raise InputError(
            f"{flag(unused[0])}: {folder} is an exported probe, which takes only "
            f"{', '.join(map(flag, _FOR_EXPORTED))}. Drop the flag, or give the probe's study."
        )
    if options.input is None:
        raise InputError(f"{folder} is an exported probe. Give it sentences with --input FILE.")
    if len(study.model) > 1:
        raise InputError("--model: a probe has one model. Give only that model's new place.")
    probe = exported.load(folder)
    examples = read_targets(options.input, probe.about.classes, probe.about.kind)
    place = study.model[0] if "model" in given else None
    with tempfile.TemporaryDirectory(prefix="morphstore-") as scratch:
        store = Store(Path(scratch))  # for the model's records, which resolving and loading keep
        model = encoder.find(probe.about.encoder, place, study.device, store.catalog)
        return predictions_table(probe, examples, _reader(model, store, study))


def _from_study(study: Study, options: Options) -> pd.DataFrame:
    if any(grid.names("scoring") for grid in study.grids):
        raise InputError("--scoring: a judgement has no probe. `results --examples` lists pairs.")
    needs_weights = options.export is not None or options.input is not None
    if needs_weights:
        choice.check_has_probe(study)
    if options.export:
        exported.check_destination(options.export)
    store = study.open_store()
    grids = load_grids(study, store)
    if needs_weights:
        choice.check_single(grids)
    if any(grid.shapley for grid in study.grids):
        log.info("Leaving out the game's coalitions. For one of them, give --perturb keep:DIGITS.")
    # Read first, so that a mistake in it costs no training.
    task = grids[0].task
    classes = () if task.numeric else task.classes
    examples = () if options.input is None else read_targets(options.input, classes, task.kind)
    if study.dry_run:
        work = choice.needed_work(grids, options.seed, store)
        preflight.announce(work, training=True)
        return preflight.plan_table(work, training=True)

    chosen = choice.results(grids, options.seed, study, store)
    if not needs_weights:
        return mistakes.errors_table(chosen)
    model = chosen[0].grid.learner.model
    assert model is not None
    reader = _reader(model, store, study)
    probe = retrain(chosen[0], study, reader)
    if options.export:
        exported.save(probe, options.export)
    if examples:
        return predictions_table(probe, examples, reader)
    if options.errors:
        return mistakes.errors_table(chosen)
    differing = probe.about.ledger["differing_predictions"]
    described = mistakes.results_table(chosen[:1])
    return described.assign(**probe.about.scores, differing_predictions=differing)


def _reader(model: Model, store: Store, study: Study) -> Reader:
    return Reader(model, store, Extractor(store, study.device, study.threads))
