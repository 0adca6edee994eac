"""What the replication runs at each scale: shipped studies, and how each is cut down."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

STUDIES = Path(__file__).parents[2] / "studies"
ACCURACY = "multilingual/accuracy.toml"
LAYERS = "multilingual/layers.toml"
PERTURBATIONS = "multilingual/perturbations.toml"
SHAPLEY = "multilingual/shapley.toml"

_BOTH = ("mBERT", "XLM-R")
_GERMAN = "probes/case_noun/German"
_HINDI = tuple(f"probes/case_{pos}/Hindi" for pos in ("noun", "propn", "adj"))


@dataclass(frozen=True)
class Run:
    study: str
    tasks: tuple[str, ...] = ()  # none stands for all of the study's own
    models: tuple[str, ...] = ()  # labels, and likewise
    flags: Mapping[str, Any] = field(default_factory=dict)
    stepwise: bool = False  # a task at a time, with the page and an export written after each


def shipped() -> list[str]:
    return sorted(path.relative_to(STUDIES).as_posix() for path in STUDIES.glob("*/*.toml"))


# The first paper's tasks for which the authors published each layer's score, over three runs.
_BY_LAYER = Run(
    "multilingual/pooling.toml",
    ("probes/case_noun/Arabic", _GERMAN, "probes/gender_adj/German", "probes/gender_noun/German"),
    _BOTH,
    {"layers": "mix,each", "seeds": 3},
)

SCALES = {
    "quick": [
        Run("hungarian/morphology.toml", ("hungarian/morph/case_noun",), ("distil-mBERT",)),
    ],
    "small": [
        Run("hungarian/morphology.toml", models=("distil-mBERT", *_BOTH)),
        _BY_LAYER,
        Run(ACCURACY, (_GERMAN,), _BOTH),
        # A streamed sweep of the embeddings runs no layer above them, so every task is affordable.
        Run(LAYERS, models=_BOTH, flags={"layers": 0, "seeds": 1, "extract": "stream"}),
        Run(SHAPLEY, (_GERMAN, *_HINDI), ("XLM-R",), {"coalitions": 64, "train_size": 300}),
    ],
    "masking": [
        Run(PERTURBATIONS, (), ("mBERT",), {"perturb": "none,targ,l2,r2"}, stepwise=True),
    ],
    "full": [_BY_LAYER, *map(Run, shipped())],
}
