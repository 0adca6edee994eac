"""What morphosyntax a language model encodes, and where in the sentence it comes from.

The names here are the public API. The packages below are internal.
"""

from importlib import import_module as _import_module
from importlib.metadata import version as _version
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING as _TYPE_CHECKING

from morphstore.errors import DamageError, InputError, ModelError, MorphstoreError, StoreError

if _find_spec("morphstore._core") is None:
    raise ImportError(
        f"The morphstore at {__path__[0]} lacks its compiled extension. In a checkout, run `make` "
        "and use .venv/bin/python, or install with `pip install .` and work from another folder."
    )

if _TYPE_CHECKING:
    from morphstore.api.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """The verbs need pandas, which takes longer to import than `--help` may."""
        if name not in __all__:
            raise AttributeError(f"module 'morphstore' has no attribute {name!r}")
        return getattr(_import_module("morphstore.api.public"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]


__version__ = _version("morphstore")

__all__ = [
    "DamageError",
    "Encoder",
    "InputError",
    "ModelError",
    "MorphstoreError",
    "StoreError",
    "activations",
    "audit",
    "compare",
    "doctor",
    "eraser",
    "extract",
    "fetch",
    "figures",
    "judge",
    "make_tasks",
    "predict",
    "report",
    "results",
    "shapley",
    "store_export",
    "store_import",
    "store_ls",
    "store_prune",
    "store_verify",
    "sweep",
    "tables",
    "tokenizers",
    "train_probes",
    "transfer",
]
