"""What morphosyntax a language model encodes, and where in the sentence it comes from.

The names here are the public API. The packages below are internal.
"""

from importlib.metadata import version as _version
from importlib.util import find_spec as _find_spec

if _find_spec("morphstore._core") is None:
    raise ImportError(
        f"The morphstore at {__path__[0]} lacks its compiled extension. In a checkout, run `make` "
        "and use .venv/bin/python, or install with `pip install .` and work from another folder."
    )

from morphstore.api.arrays import train_probes
from morphstore.api.audits import audit
from morphstore.api.bundles import store_export, store_import
from morphstore.api.comparisons import compare
from morphstore.api.diagnosis import doctor
from morphstore.api.downloads import fetch
from morphstore.api.predictions import predict
from morphstore.api.reports import figures, report, tables
from morphstore.api.stores import store_ls, store_prune, store_verify
from morphstore.api.studies import extract, shapley, sweep
from morphstore.api.tokenizers import tokenizers
from morphstore.api.transfer import transfer
from morphstore.api.treebanks import make_tasks
from morphstore.encoders.own import Encoder
from morphstore.errors import DamageError, InputError, ModelError, MorphstoreError, StoreError

__version__ = _version("morphstore")

__all__ = [
    "DamageError",
    "Encoder",
    "InputError",
    "ModelError",
    "MorphstoreError",
    "StoreError",
    "audit",
    "compare",
    "doctor",
    "extract",
    "fetch",
    "figures",
    "make_tasks",
    "predict",
    "report",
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
