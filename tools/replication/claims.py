"""The figures in the first paper's prose, each with the way to compute ours."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from replication.running import Outcome
from replication.scales import ACCURACY, LAYERS, PERTURBATIONS, SHAPLEY

Figure = tuple[str, int]  # as text, and the number of tasks behind it


@dataclass(frozen=True)
class Claim:
    finding: str
    paper: Mapping[str, str]  # by model
    study: str
    measure: Callable[[Outcome], Figure | None]
    tasks: int = 247


def _mean(by_task: "pd.Series[float]", unit: str = "") -> Figure | None:
    return (f"{by_task.mean():.1f}{unit}", by_task.count()) if by_task.count() else None


def _accuracies(probes: pd.DataFrame) -> "pd.Series[float]":
    return 100 * probes.groupby("task")["test_accuracy"].mean()


def _german(outcome: Outcome) -> Figure | None:
    return _mean(_accuracies(outcome.probes.query("task == 'probes/case_noun/German'")))


def _embeddings(outcome: Outcome) -> Figure | None:
    return _mean(_accuracies(outcome.probes[outcome.probes["layers"].astype(str) == "0"]))


def _target_effect(outcome: Outcome) -> Figure | None:
    probes = outcome.probes
    masked, plain = (_accuracies(probes[probes["perturbation"] == p]) for p in ("targ", "none"))
    return _mean(100 * (1 - masked / plain), "%")


def _shares(outcome: Outcome) -> pd.DataFrame:
    """A row for each task that has percentages, and a column for each offset."""
    values = outcome.values.astype({"player": int})
    return values.pivot(index="task", columns="player", values="percent").dropna()


def _target_share(outcome: Outcome) -> Figure | None:
    return _mean(_shares(outcome)[0], "%")


def _left_to_right(outcome: Outcome) -> Figure | None:
    shares = _shares(outcome)
    if shares.empty:
        return None
    profile = shares.mean()
    left = 100 * profile[profile.index < 0].sum() / profile[profile.index != 0].sum()
    return f"{left:.1f} : {100 - left:.1f}", len(shares)


def _fertility(outcome: Outcome) -> Figure:
    means = outcome.tokenizers.groupby("words")["fertility"].last()  # which pools the tasks
    return f"{means['all']:.1f} / {means['targets']:.1f}", outcome.tasks


def _largest(task: str, title: str, player: str) -> Claim:
    def measure(outcome: Outcome) -> Figure | None:
        values = outcome.values[outcome.values["task"] == f"probes/{task}"]
        if values.empty:
            return None
        first, second = map(int, values.nlargest(2, "points")["player"])
        return f"{first:+}" if first else f"the target, then {second:+}", 1

    return Claim(f"Largest Shapley player, {title}", {"XLM-R": player}, SHAPLEY, measure, tasks=1)


CLAIMS = (
    Claim("German noun case", {"mBERT": "72.9", "XLM-R": "80.7"}, ACCURACY, _german, tasks=1),
    Claim("The embeddings alone", {"mBERT": "80.0", "XLM-R": "82.2"}, LAYERS, _embeddings),
    Claim("Effect of `targ`", {"mBERT": "16.1%", "XLM-R": "12.7%"}, PERTURBATIONS, _target_effect),
    Claim("The target's Shapley share", {"XLM-R": "54.9%"}, SHAPLEY, _target_share),
    Claim(
        "Left : right context",
        {"mBERT": "58.4 : 41.6", "XLM-R": "58.4 : 41.6"},
        SHAPLEY,
        _left_to_right,
    ),
    Claim(
        "Fertility, all words / targets",
        {"mBERT": "1.9 / 3.1", "XLM-R": "1.7 / 2.6"},
        LAYERS,
        _fertility,
    ),
    _largest("case_noun/German", "German noun case", "-1"),
    _largest("case_noun/Hindi", "Hindi noun case", "+1"),
    _largest("case_propn/Hindi", "Hindi proper noun case", "+1"),
    _largest("case_adj/Hindi", "Hindi adjective case", "+2"),
)


def claims_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    finished = {(o.run.study, o.model): o for o in outcomes if not o.obstacle}
    rows = []
    for claim in CLAIMS:
        for model, paper in claim.paper.items():
            outcome = finished.get((claim.study, model))
            ours, tasks = (outcome and claim.measure(outcome)) or ("not measured", 0)
            rows.append((claim.finding, model, paper, ours, f"{tasks} of {claim.tasks}"))
    return pd.DataFrame(rows, columns=["Finding", "Model", "Paper", "Ours", "Tasks"])
