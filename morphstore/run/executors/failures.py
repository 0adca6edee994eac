"""Tasks that failed while the others went on."""

import traceback
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from morphstore.errors import DamageError, InputError, ModelError, MorphstoreError, StoreError
from morphstore.progress import counted


@dataclass(frozen=True)
class Failure:
    task: str
    label: str
    error: Exception

    @property
    def cause(self) -> str:
        return str(explained(self.error))


def explained(error: Exception) -> MorphstoreError:
    """An error that nobody foresaw keeps its traceback, as text that can cross to any process."""
    if isinstance(error, MorphstoreError):
        return error
    return MorphstoreError("".join(traceback.format_exception(error)).strip())


def raise_any(failures: Sequence[Failure], tried: int) -> None:
    """`tried` counts the pairs of a task and a model that had work to do."""
    if not failures:
        return
    by_cause: dict[str, dict[str, None]] = defaultdict(dict)
    for failure in failures:
        by_cause[failure.cause][f"{failure.task} with {failure.label}"] = None
    failed = len({(failure.task, failure.label) for failure in failures})
    if len(by_cause) == 1 and failed >= tried:
        raise failures[0].error

    lines = [f"{failed:,} of {counted(tried, 'run')} of a model on a task failed:"]
    for cause, pairs in by_cause.items():
        lines += [*(f"  {pair}" for pair in pairs), *(f"    {s}" for s in cause.splitlines())]
    rest = "The others' work is in the store, and the same command tries only these again."
    errors = [failure.error for failure in failures]
    if all(isinstance(error, DamageError) for error in errors):
        raise DamageError("\n".join(lines).removesuffix("."), rest)
    kinds = (InputError, ModelError, StoreError)
    shared = (kind for kind in kinds if all(isinstance(error, kind) for error in errors))
    raise next(shared, MorphstoreError)("\n".join([*lines, rest])) from errors[0]
