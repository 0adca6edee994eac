"""The verbs that move results between stores."""

import shlex
from pathlib import Path
from typing import Any

import pandas as pd

from morphstore.api.stores import existing_store, store_at
from morphstore.errors import InputError
from morphstore.machine import user_path
from morphstore.progress import log
from morphstore.query.tables import dataclass_table
from morphstore.store import bundles, merging
from morphstore.store.medium import Place
from morphstore.study.loading import Location, StudySource, flag, given_flags, load_for_reading
from morphstore.study.settings import store_path
from morphstore.upkeep.exporting import export_study


def store_export(
    study: StudySource | None = None, /, *, out: Location, **flags: Any
) -> pd.DataFrame:
    """Write results, without vectors, to the zip file `out`, and return a row for each task.

    With a study, as for `sweep`, these are all the results of its tasks and models. Without one,
    they are the whole store's, and `store=` is the only other keyword.
    """
    path, given = user_path(out), set(given_flags(flags))
    if flags.get("dry_run"):
        raise InputError("--dry-run: an export changes nothing in the store. Leave the flag out.")
    if study is None and (unused := sorted(given - {"store"})):
        raise InputError(
            f"{flag(unused[0])}: this needs a study. Give its tasks or its file, or stored: for "
            "every task in the store."
        )
    settings = None if study is None else load_for_reading(study, flags)
    if settings and settings.base:
        source = settings.open_store()
    else:
        source = existing_store(settings.store if settings else flags.get("store"))
    with bundles.packing(path) as bundle:
        if settings:
            merged = export_study(settings, source, bundle, path.stem)
        else:
            merged = merging.merge(source, bundle)
            merging.merge_studies(source, bundle)
    return dataclass_table(merging.Merged, merged).drop(columns="added")


def store_import(source: Location, /, *, store: Location | None = None) -> pd.DataFrame:
    """Merge an export, or another store, into a store, and return a row for each task.

    Vectors are not copied, and nothing is added unless all of the source passes its checksums.
    """
    target = store_at(store)
    with bundles.unpacked(_source(source)) as bundle:
        merged = merging.merge(bundle, target)
        studies = merging.merge_studies(bundle, target)
    for study in studies:
        if isinstance(study, Path):
            log.info(f"For the study's report, run:\n  morphstore report {shlex.quote(str(study))}")
        else:
            log.info(
                f"For the study's report, download {target.files.medium.show(study)} and run:\n  "
                + shlex.join(["morphstore", "report", study.name, "--store", target.files.name])
            )
    return dataclass_table(merging.Merged, merged)


def _source(location: Location) -> Place:
    try:
        return store_path(location or ".")
    except ValueError as error:
        raise InputError(f"The source: {error}.") from error
