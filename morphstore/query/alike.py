"""Keeping a report to results that can be compared, where a study leaves the choice open."""

from collections.abc import Iterator
from dataclasses import replace

from morphstore.probes import small
from morphstore.query.series import Found, Series


def alike(found: list[Found], aside: set[str]) -> list[Found]:
    """Of a task's results by several protocols, say, those of the default, or else of the first.

    The flags that would read the others are added to `aside`.
    """
    ways = [w for own in found for series in own.series if series.is_held for w in _ways(series)]
    chosen = {who: flag for who, flag, _ in reversed(ways)}
    chosen |= {who: flag for who, flag, is_default in ways if is_default}
    aside.update(flag for who, flag, _ in ways if flag != chosen[who])

    def kept(series: Series) -> Series:
        agrees = all(chosen.get(who, flag) == flag for who, flag, _ in _ways(series))
        return series if agrees else replace(series, places=series.places[:0])

    return [own._replace(series=list(map(kept, own.series))) for own in found]


def _ways(series: Series) -> Iterator[tuple[object, str, bool]]:
    """For each choice that a whole study makes: who must agree in it, its flag, and whether that
    is the default. A choice that makes no difference to this series is left out."""
    setting, task, model = series.setting, series.grid.task, series.grid.learner.model
    if setting.is_network and small.applies("auto", setting.train_size, len(task.dev)):
        yield "protocol", f"--protocol {'auto' if setting.small else 'paper'}", setting.small
    if model and setting.standardize is not None:
        flag = "--standardize" if setting.standardize else "--no-standardize"
        yield ("standardize", series.grid.label), flag, setting.standardize == model.encoder.uneven
    if model and setting.keep_layers is not None:
        flag = f"--keep-layers {','.join(map(str, setting.keep_layers))}"
        yield ("keep_layers", series.grid.label), flag, not setting.keep_layers
