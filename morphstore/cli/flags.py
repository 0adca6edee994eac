"""Flags that stay text for the API to check. A study command has one for each field of `Study`."""

import inspect
from collections.abc import Callable, Container, Mapping
from typing import Annotated, Any, get_origin

import typer

from morphstore.progress import log
from morphstore.study.loading import flag, load_study
from morphstore.study.settings import ProbeSettings, Study

Value = str | None
Values = list[str] | None

_SELECTING = ("language", "pos", "feature", "sample", "tag_column", "nfc")
_ABOUT = typer.Argument(
    help="Task folders (searched recursively), tables, or a TOML file.", metavar="STUDY"
)
StudyArgument = Annotated[list[str], _ABOUT]
OptionalStudy = Annotated[
    Values, typer.Argument(help=f"{_ABOUT.help} Default: all the store's tasks.", metavar="[STUDY]")
]
_STUDY = inspect.Parameter("study", inspect.Parameter.KEYWORD_ONLY, annotation=StudyArgument)
StoreOption = Annotated[
    str | None, typer.Option(help=Study.model_fields["store"].description, metavar="DIR")
]
_AGAINST = (
    "The models to compare with: labels from the study, or other models. Default: the study's "
    "first, or majority if it has only one."
)
Against = Annotated[Values, typer.Option(help=_AGAINST, metavar="A,B,...")]
AgainstAny = Annotated[
    Values, typer.Option(help=f"{_AGAINST} Or SETTING=VALUE, such as layers=6.", metavar="A,B,...")
]
# These say how to compute, and so filter no results.
_COMPUTING = ("extract", "disk_budget", "shard", "scheduler", "workers", "dry_run", "device")


def text_option(about: str, metavar: str, default: Any = None) -> Any:
    """The default is only shown: the flag's own is None, so that a file may supply the value."""
    shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
    return typer.Option(
        help=about + ("" if shown is None else f" Default: {shown}."), metavar=metavar
    )


def joined(flags: Mapping[str, Any]) -> dict[str, Any]:
    """A list may be given with commas, by repeating its flag, or both."""
    return {
        name: (",".join(value) if value else None) if isinstance(value, list | tuple) else value
        for name, value in flags.items()
    }


def study_command(run: Callable[[Study], None]) -> Callable[..., None]:
    def resumable(study: list[str], **flags: Any) -> None:
        try:
            run(load_study(study, flags))
        except KeyboardInterrupt:
            log.warning(
                "Interrupted. Finished work is in the store: run the command again to resume."
            )
            raise typer.Exit(130) from None

    return _command(resumable, Study.model_fields, [_STUDY])


def inspection_command(run: Callable[[Study], None]) -> Callable[..., None]:
    """For a dry run that only reads tasks. Its help lists the flags that matter to it."""

    def dry(study: list[str], **flags: Any) -> None:
        run(load_study(study, flags | {"dry_run": True}))

    return _command(dry, (*_SELECTING, "out"), [_STUDY])


def with_study_flags(run: Callable[..., None], filters: bool = False) -> Callable[..., None]:
    """For a command with parameters of its own, which takes the study's unread as `**flags`."""
    parameters = inspect.signature(run).parameters.values()
    own = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters if p.kind != p.VAR_KEYWORD]
    shown = [name for name in Study.model_fields if not (filters and name in _COMPUTING)]
    return _command(run, shown, own, filters)


def reading_command(run: Callable[..., None]) -> Callable[..., None]:
    """For one whose flags only filter, and so have no defaults."""
    return with_study_flags(run, filters=True)


def _command(
    run: Callable[..., None],
    shown: Container[str],
    own: list[inspect.Parameter],
    filters: bool = False,
) -> Callable[..., None]:
    def command(study: list[str], **flags: Any) -> None:
        run(study=study, **joined(flags))

    names = sorted(Study.model_fields, key=lambda name: name in ProbeSettings.model_fields)
    taken = {"tasks", *(parameter.name for parameter in own)}
    options = [_option(name, name in shown, filters) for name in names if name not in taken]
    command.__dict__["__signature__"] = inspect.Signature([*own, *options])
    command.__annotations__ = {p.name: p.annotation for p in (*own, *options)}
    return command


def _option(name: str, shown: bool, filters: bool) -> inspect.Parameter:
    """Values stay text and default to None: `Study` checks them, and a file may supply them."""
    field = Study.model_fields[name]
    kind: Any = str
    metavar: str | None = "VALUE"
    if field.annotation in (bool, bool | None):
        kind, metavar = bool, None
    elif get_origin(field.annotation) is tuple:
        kind, metavar = list[str], "A,B,..."
    about = f"{field.description}{f' Default: {field.default}.' if field.default else ''}"
    if filters and name not in ("store", "base", "threads", *_SELECTING):
        about = about.partition(" Default: ")[0]
    names = f"{flag(name)}/{flag(f'no_{name}')}" if kind is bool else flag(name)
    option = typer.Option(names, help=about, metavar=metavar, hidden=not shown)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
