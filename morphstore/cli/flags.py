"""Flags that stay text for the API to check. Most are made from the fields that check them."""

import inspect
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, get_origin

import typer
from pydantic.fields import FieldInfo

from morphstore.progress import log
from morphstore.study.loading import flag, load_study
from morphstore.study.settings import ProbeSettings, Study

Command = Callable[..., None]
Values = list[str] | None

STUDY = dict(sorted(Study.model_fields.items(), key=lambda f: f[0] in ProbeSettings.model_fields))
SELECTING = ("language", "pos", "feature", "sample", "tag_column", "nfc")
_ABOUT = typer.Argument(
    help="Task folders (searched recursively), tables, or a TOML file.", metavar="STUDY"
)
StudyArgument = Annotated[list[str], _ABOUT]
OptionalStudy = Annotated[
    Values, typer.Argument(help=f"{_ABOUT.help} Default: all the store's tasks.", metavar="[STUDY]")
]
StoreOption = Annotated[str | None, typer.Option(help=STUDY["store"].description, metavar="DIR")]
_AGAINST = (
    "The models to compare with: labels from the study, or other models. Default: the study's "
    "first, or if it has only one, majority or a syntax task's trivial baseline."
)
Against = Annotated[Values, typer.Option(help=_AGAINST, metavar="A,B,...")]
AgainstAny = Annotated[
    Values, typer.Option(help=f"{_AGAINST} Or SETTING=VALUE, such as layers=6.", metavar="A,B,...")
]
# These say how to compute, and so filter no results.
_COMPUTING = ("extract", "disk_budget", "shard", "scheduler", "workers", "dry_run", "device")


def with_flags(
    fields: Mapping[str, FieldInfo], hidden: Container[str] = (), filters: bool = False
) -> Callable[[Command], Command]:
    """Give a command a flag for each field that has a description, as its `**flags`.

    Its first parameter is its argument. A field's title stands for its value in the help.
    """

    def decorate(run: Command) -> Command:
        parameters = inspect.signature(run).parameters
        own = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters.values() if p.name != "flags"]
        options = [
            _option(name, field, name in hidden, filters)
            for name, field in fields.items()
            if field.description and name not in parameters
        ]

        def command(**given: Any) -> None:
            argument = given.pop(own[0].name)
            run(argument, **{name: _joined(value) for name, value in given.items()})

        command.__dict__["__signature__"] = inspect.Signature([*own, *options])
        command.__annotations__ = {p.name: p.annotation for p in (*own, *options)}
        return command

    return decorate


with_study_flags = with_flags(STUDY)
# For one whose flags only filter, and so have no defaults.
reading_command = with_flags(STUDY, hidden=_COMPUTING, filters=True)


def study_command(run: Callable[[Study], None]) -> Command:
    @with_study_flags
    def command(study: StudyArgument, **flags: Any) -> None:
        with resumable():
            run(load_study(study, flags))

    return command


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        log.warning("Interrupted. Finished work is in the store: run the command again to resume.")
        raise typer.Exit(130) from None


def _joined(value: Any) -> Any:
    """A list may be given with commas, by repeating its flag, or both."""
    return (",".join(value) if value else None) if isinstance(value, list | tuple) else value


def _option(name: str, field: FieldInfo, hidden: bool, filters: bool) -> inspect.Parameter:
    """Values stay text and default to None: their model checks them, and a file may supply them."""
    usual = "A,B,..." if get_origin(field.annotation) is tuple else "VALUE"
    metavar = field.title or ("N" if field.annotation is int else usual)
    kind: Any = list[str] if metavar.endswith("...") else str
    names, about, default = flag(name), str(field.description), field.default
    if field.annotation in (bool, bool | None):
        kind = bool
        names += f"/{flag(f'no_{name}')}" if field is STUDY.get(name) else ""  # to overrule a file
    if default or (default == 0 and kind is not bool):
        shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
        about += f" Default: {shown}."
    if filters and name not in ("store", "base", "threads", *SELECTING):
        about = about.partition(" Default: ")[0]
    option = typer.Option(
        names, help=about, metavar=None if kind is bool else metavar, hidden=hidden
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )
