"""The judgements and erasures that a query lets through, where its flags only filter."""

from dataclasses import replace

from morphstore.learners.interventions import Intervention
from morphstore.query.series import Found, Series
from morphstore.study.erasing import Erasable
from morphstore.study.settings import ERASING, JUDGING, Study


def narrowed(found: Found, erasable: Erasable, listing: bool) -> Found:
    """Each erasure with the name of its task. The intact model stays beside them.

    In a `listing` with no --scoring, a setting that no judgement has selects probes alone.
    """
    grid, study = found.grid, found.grid.study
    if not grid.task.pairs or not found.is_held:
        return found
    is_incidental = listing and not study.names("scoring")
    if is_incidental and not {*study.named_settings} <= {*JUDGING}:
        return found._replace(series=[])
    names = {task.digest: task.name for task in erasable.tasks(grid)}
    kept: list[Series] = []
    for series in found.series:
        if (own := series.setting.intervention) is None:
            kept.append(series)
        elif (own.task in names or not study.erase) and _agrees(own, study):
            named = replace(own, name=names.get(own.task) or erasable.name(own.task))
            kept.append(replace(series, setting=replace(series.setting, intervention=named)))
    is_wanted = (found.asked and not is_incidental) or not any(map(study.names, ERASING))
    return found._replace(series=kept if is_wanted or any(map(_is_edited, kept)) else [])


def _is_edited(series: Series) -> bool:
    return series.setting.intervention is not None


def _agrees(own: Intervention, study: Study) -> bool:
    values = [("layers", own.layer), ("pooling", own.pooling), ("strength", own.strength)]
    return all({*study.values(n)} & {value, "each"} for n, value in values if study.names(n))
