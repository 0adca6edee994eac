"""Reading a model's files with transformers, which must neither chatter nor send anything."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from transformers.utils import logging
from transformers.utils.hub import cached_file

from morphstore import hub
from morphstore.encoders.sources import Source
from morphstore.errors import ModelError, first_line


def load_config(source: Source) -> Any:
    """Of an adapter, that of its base."""
    source = source.base or source
    settings = read_json(source, "config.json")
    if settings and "model_type" not in settings:
        raise ModelError(
            f"--model: the config.json of {source.name} does not say what kind of model it is. "
            'Add a line such as "model_type": "bert", to it.'
        )
    with loading(source) as (name, options):
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False, **options)


def find_file(source: Source, file: str) -> Path | None:
    with loading(source) as (name, options):
        found = cached_file(
            name,
            file,
            _raise_exceptions_for_missing_entries=False,
            _raise_exceptions_for_connection_errors=source.answered is True,
            **options,
        )
    return Path(found) if found else None


def read_json(source: Source, file: str) -> dict[str, Any]:
    """Empty if there is no such file."""
    path = find_file(source, file)
    try:
        return dict(json.loads(path.read_bytes())) if path else {}
    except (OSError, TypeError, ValueError) as error:
        raise ModelError(
            f"--model: cannot load {source.name}, whose {file} is unreadable "
            f"({first_line(error)}). Correct it, or save the model again."
        ) from error


@contextmanager
def loading(source: Source) -> Iterator[tuple[str, dict[str, Any]]]:
    """Silence the report of unused weights, and turn any failure into one message."""
    source.check_unchanged()
    name, revision = source.location
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    # Given only .bin weights, transformers would send the model's name to a conversion service.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "true"
    where = {"cache_dir": source.cache, "local_files_only": source.answered is False}
    try:
        yield name, {"revision": revision, **where}
    except ModelError:
        raise
    except Exception as error:  # each file format and architecture has errors of its own
        raise ModelError(
            hub.gate_message(source.name, error)
            or f"--model: cannot load {source.name} ({first_line(error)}). "
            "Check that it is a complete transformers model."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
    source.check_unchanged()
