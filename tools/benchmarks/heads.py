"""Ridge's accuracy beside the paper's probe, on mBERT's layers 8 to 12."""

import morphstore
from benchmarks.timing import MBERT, Options, show

_TASKS = ("case_noun/German", "case_noun/Russian")


def measure(options: Options) -> None:
    flags = {"model": MBERT, "store": options.store, "device": "cpu", "layers": [*range(8, 13)]}
    for name in _TASKS:
        probes = morphstore.sweep(options.tasks / name, head="ridge,mlp50", **flags)
        means = probes.astype({"layers": int}).pivot_table("test_accuracy", "head", "layers") * 100
        show(name, f"{(means.loc['ridge'] - means.loc['mlp50']).mean():+z.1f}", "points for ridge")
        for head, own in means.iterrows():
            show(f"  {head}", f"{own.mean():.1f}", " ".join(f"{score:.1f}" for score in own))
