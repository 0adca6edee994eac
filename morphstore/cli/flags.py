"""Gives every study command every study flag, from the fields of `Study`."""

import inspect
from collections.abc import Callable, Container
from functools import wraps
from typing import Annotated, Any, get_origin

import typer

from morphstore.progress import log
from morphstore.study.loading import flag, load_study
from morphstore.study.settings import ProbeSettings, Study

_SELECTING = ("language", "pos", "feature", "sample", "nfc")


def study_command(run: Callable[[Study], None]) -> Callable[..., None]:
    def resumable(study: Study) -> None:
        try:
            run(study)
        except KeyboardInterrupt:
            log.warning(
                "Interrupted. Finished work is in the store: run the command again to resume."
            )
            raise typer.Exit(130) from None

    return _command(wraps(run)(resumable), Study.model_fields, {})


def inspection_command(run: Callable[[Study], None]) -> Callable[..., None]:
    """For a dry run that only reads tasks. Its help lists the flags that matter to it."""
    return _command(run, (*_SELECTING, "out"), {"dry_run": True})


def _command(
    run: Callable[[Study], None], shown: Container[str], fixed: dict[str, Any]
) -> Callable[..., None]:
    def command(study: list[str], **flags: Any) -> None:
        # A list may be given with commas, by repeating its flag, or both.
        joined = {k: ",".join(v) if isinstance(v, list) else v for k, v in flags.items()}
        run(load_study(study, joined | fixed))

    about = typer.Argument(
        help="Task folders (searched recursively), CSV or TSV tables, or a TOML file.",
        metavar="STUDY",
    )
    study = inspect.Parameter(
        "study", inspect.Parameter.KEYWORD_ONLY, annotation=Annotated[list[str], about]
    )
    names = sorted(Study.model_fields, key=lambda name: name in ProbeSettings.model_fields)
    options = [_option(name, name in shown) for name in names if name != "tasks"]
    command.__dict__["__signature__"] = inspect.Signature([study, *options])
    command.__annotations__ = {p.name: p.annotation for p in (study, *options)}
    command.__name__, command.__doc__ = run.__name__, run.__doc__
    return command


def _option(name: str, shown: bool) -> inspect.Parameter:
    """Values stay text and default to None: `Study` checks them, and a file may supply them."""
    field = Study.model_fields[name]
    kind: Any = str
    metavar: str | None = "VALUE"
    if field.annotation is bool:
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
