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
_STUDY = inspect.Parameter("study", inspect.Parameter.KEYWORD_ONLY, annotation=StudyArgument)
StoreOption = Annotated[
    str | None, typer.Option(help=Study.model_fields["store"].description, metavar="DIR")
]
Against = Annotated[
    Values,
    typer.Option(
        help="The models to compare with: labels from the study, or other models. Default: the "
        "study's first, or majority if it has only one.",
        metavar="A,B,...",
    ),
]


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


def with_study_flags(run: Callable[..., None]) -> Callable[..., None]:
    """For a command with parameters of its own, which takes the study's unread as `**flags`."""
    parameters = inspect.signature(run).parameters.values()
    own = [p.replace(kind=p.KEYWORD_ONLY) for p in parameters if p.kind != p.VAR_KEYWORD]
    return _command(run, Study.model_fields, own)


def _command(
    run: Callable[..., None], shown: Container[str], own: list[inspect.Parameter]
) -> Callable[..., None]:
    def command(study: list[str], **flags: Any) -> None:
        run(study=study, **joined(flags))

    names = sorted(Study.model_fields, key=lambda name: name in ProbeSettings.model_fields)
    taken = {"tasks", *(parameter.name for parameter in own)}
    options = [_option(name, name in shown) for name in names if name not in taken]
    command.__dict__["__signature__"] = inspect.Signature([*own, *options])
    command.__annotations__ = {p.name: p.annotation for p in (*own, *options)}
    return command


def _option(name: str, shown: bool) -> inspect.Parameter:
    """Values stay text and default to None: `Study` checks them, and a file may supply them."""
    field = Study.model_fields[name]
    kind: Any = str
    metavar: str | None = "VALUE"
    if field.annotation in (bool, bool | None):
        kind, metavar = bool, None
    elif get_origin(field.annotation) is tuple:
        kind, metavar = list[str], "A,B,..."
    default = f" Default: {field.default}." if field.default else ""
    names = f"{flag(name)}/{flag(f'no_{name}')}" if kind is bool else flag(name)
    option = typer.Option(
        names, help=f"{field.description}{default}", metavar=metavar, hidden=not shown
    )
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
