"""The program. It imports only the command that runs, so `--help` need not wait for pandas."""

import gc
import io
import sys
from collections.abc import Iterable
from functools import cache
from pkgutil import resolve_name
from typing import Annotated

import typer

import morphstore
from morphstore import interrupts
from morphstore.cli.commands import COMMANDS, STORE_COMMANDS, Command
from morphstore.errors import MorphstoreError

# Tasks are millions of tuples without cycles, which Python would otherwise search again and again.
_YOUNG_OBJECTS = 1_000_000
# Once it has freed a block this large, glibc reuses smaller ones, and no longer maps fresh pages.
_REUSED_BYTES = 16 << 20


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(_YOUNG_OBJECTS)
    bytes(_REUSED_BYTES)
    verb = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    try:
        with interrupts.handled():
            build_app(verb)(prog_name="morphstore")
    except MorphstoreError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


@cache
def build_app(verb: str | None) -> typer.Typer:
    """Lists every command, and can run `verb`."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog=_examples("morphstore", ["demo", "sweep tasks --layers each", "sweep --help"]),
    )
    app.callback(invoke_without_command=True)(_root)
    for command in COMMANDS:
        _add(app, "morphstore", command, runs=command.name == verb)
    store = typer.Typer(
        no_args_is_help=True,
        help="Look after a store, and move results between stores.",
        epilog=_examples("morphstore store", ["ls", "prune --help"]),
    )
    for command in STORE_COMMANDS:
        _add(store, "morphstore store", command, runs=verb == "store")
    app.add_typer(store, name="store")
    gc.freeze()  # what the imports made lives to the end, so no collection need search it
    return app


def _root(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """What morphosyntax a language model encodes, and where in the sentence it comes from."""
    if version:
        print(f"morphstore {morphstore.__version__}")
        raise typer.Exit


def _add(group: typer.Typer, prefix: str, command: Command, runs: bool) -> None:
    function = resolve_name(f"morphstore.cli.{command.function}") if runs else lambda: None
    epilog = _examples(f"{prefix} {command.name}", command.examples)
    group.command(command.name, help=command.summary, epilog=epilog)(function)


def _examples(prefix: str, arguments: Iterable[str]) -> str:
    """A backspace on a line of its own keeps click from wrapping the paragraph."""
    return "\b\nExamples:\n" + "\n".join(f"  {prefix} {words}" for words in arguments)
