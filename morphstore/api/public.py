"""The part of the public API that `import morphstore` leaves until its first use."""

from morphstore.api.activations import activations
from morphstore.api.arrays import train_probes
from morphstore.api.audits import audit
from morphstore.api.bundles import store_export, store_import
from morphstore.api.comparisons import compare
from morphstore.api.diagnosis import doctor
from morphstore.api.downloads import fetch
from morphstore.api.predictions import predict
from morphstore.api.reports import figures, report, tables
from morphstore.api.results import results
from morphstore.api.stores import store_ls, store_prune, store_verify
from morphstore.api.studies import extract, shapley, sweep
from morphstore.api.tokenizers import tokenizers
from morphstore.api.transfer import transfer
from morphstore.api.treebanks import make_tasks
from morphstore.encoders.own import Encoder

__all__ = [
    "Encoder",
    "activations",
    "audit",
    "compare",
    "doctor",
    "extract",
    "fetch",
    "figures",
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
