"""Probing mBERT's rows in int8 and in float32, on ten whole tasks. It reuses what --store has."""

import morphstore
from benchmarks.timing import MBERT, Options, show

_TASKS = (
    *("case_noun/Russian", "case_noun/Estonian", "case_noun/Arabic", "case_noun/Basque"),
    *("case_adj/Polish", "gender_noun/Swedish", "gender_noun/Spanish", "gender_adj/Polish"),
    *("number_noun/English", "number_verb/Belarusian"),
)
_PAPER = {"protocol": "paper", "nfc": False, "pooling": "best", "device": "cpu"}


def measure(options: Options) -> None:
    def accuracy(task: str, precision: str) -> float:
        probes = morphstore.sweep(
            options.tasks / task, model=MBERT, precision=precision, store=options.store, **_PAPER
        )
        return 100 * float(probes["test_accuracy"].mean())

    moves = []
    for task in _TASKS:
        true, rounded = accuracy(task, "float32"), accuracy(task, "int8")
        moves.append(rounded - true)
        show(task, f"{moves[-1]:+.2f} points", f"from {true:.2f} to {rounded:.2f}")
    note = f"tasks from {min(moves):+.2f} to {max(moves):+.2f}"
    show("mean", f"{sum(moves) / len(moves):+.2f} points", note)
