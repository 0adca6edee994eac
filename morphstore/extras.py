"""Packages that only some models, stores and clusters need."""

from importlib import import_module
from typing import Any

from morphstore.errors import InputError, ModelError


def require(module: str, extra: str, purpose: str, flag: str = "--model") -> Any:
    """Import a module that an extra of pyproject.toml installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise (ModelError if flag == "--model" else InputError)(
            f"{flag}: {purpose} needs {module.partition('.')[0]}, which cannot be imported "
            f"({error}). Install it with: pip install 'morphstore[{extra}]'"
        ) from error
