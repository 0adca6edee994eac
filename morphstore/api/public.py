"""The part of the public API that `import morphstore` leaves until its first use."""

from morphstore.api.activations import activations as activations
from morphstore.api.arrays import train_probes as train_probes
from morphstore.api.audits import audit as audit
from morphstore.api.bundles import store_export as store_export
from morphstore.api.bundles import store_import as store_import
from morphstore.api.comparisons import compare as compare
from morphstore.api.diagnosis import doctor as doctor
from morphstore.api.downloads import fetch as fetch
from morphstore.api.erasers import eraser as eraser
from morphstore.api.judgements import judge as judge
from morphstore.api.predictions import predict as predict
from morphstore.api.reports import figures as figures
from morphstore.api.reports import report as report
from morphstore.api.reports import tables as tables
from morphstore.api.results import results as results
from morphstore.api.stores import store_ls as store_ls
from morphstore.api.stores import store_prune as store_prune
from morphstore.api.stores import store_verify as store_verify
from morphstore.api.studies import extract as extract
from morphstore.api.studies import shapley as shapley
from morphstore.api.studies import sweep as sweep
from morphstore.api.tokenizers import tokenizers as tokenizers
from morphstore.api.transfer import transfer as transfer
from morphstore.api.treebanks import make_tasks as make_tasks
from morphstore.encoders.own import Encoder as Encoder
