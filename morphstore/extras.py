"""Packages that only some models need."""

from importlib import import_module
from typing import Any

from morphstore.errors import ModelError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a module that an extra of pyproject.toml installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ModelError(
            f"--model: {purpose} needs {module.partition('.')[0]}, which cannot be imported "
            f"({error}). Install it with: pip install 'morphstore[{extra}]'"
        ) from error
