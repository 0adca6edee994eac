"""Errors that a user can put right. Each message gives the place, the cause and the remedy."""


class MorphstoreError(Exception):
    """The command line prints one of these without a traceback, and exits with status 2."""


class InputError(MorphstoreError, ValueError):
    """A task file, a flag or an argument is wrong."""


class ModelError(MorphstoreError):
    """A model cannot be found, loaded or run."""


class UnsuitedError(ModelError):
    """A model cannot do one task. A study goes on without that pair, if the model can do others."""


class NoRoomError(MorphstoreError):
    """A device's memory is full. Whatever can shrink its batch catches this and tries again."""


class StoreError(MorphstoreError):
    """The store cannot be opened or written, or lacks what was asked for."""


class DamageError(StoreError):
    """A file in the store is not what was written."""

    def __init__(self, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"The store is damaged: {self.problem}. {self.remedy}"


def first_line(error: BaseException) -> str:
    """Libraries' errors run to paragraphs."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
