"""The contributor's page shows four changes. Applied to a copy of the package, they work."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import models
from support.manual import ROOT, blocks

from morphstore import _core

TRIAL = """
import sys

import morphstore
from matplotlib.figure import Figure
from morphstore.encoders.packed import PackedPass
from support.encoding import encoder_of

Figure.savefig = lambda *_, **__: None  # which is most of a report's time
task, model = sys.argv[1:]
print(isinstance(encoder_of(model).forward, PackedPass))
study = {"model": [model, "length"], "shapley": "neighbours", "seeds": 1, "max_epochs": 1}
probes = morphstore.sweep(task, **study)
print(len(probes.query("model == 'length'")))
print(*morphstore.shapley(task, **study)["player"].unique())
tuned = {"model": f"finetune:{model}", "seeds": 1, "max_epochs": 1}
morphstore.sweep(task, weight_decay="0.01,100", **tuned)
at_default = morphstore.sweep(task, dry_run=True, **tuned)["probes_to_train"].item()
print(*morphstore.results(**tuned)["weight_decay"], at_default)
print("target's length" in morphstore.report(task, **study).with_name("methods.txt").read_text())
"""


def test_the_encoder_the_game_the_baseline_and_the_setting(task):
    shutil.copytree(ROOT / "morphstore", "morphstore")
    for extension in Path(_core.__file__).parent.glob("*.so"):
        shutil.copy(extension, "morphstore")
    for change in blocks("diff"):
        subprocess.run(["git", "apply", "-"], input=change, text=True, check=True)
    # Without `site`, an editable install cannot redirect the import to the checkout.
    command = [sys.executable, "-S", "-c", TRIAL, task, models.save_data2vec(Path("data2vec"))]
    paths = os.pathsep.join([str(Path.cwd()), *sys.path])
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == [
        "True",
        "1",
        "before previous target next after",
        "0.01 100.0 0",
        "True",
    ], done.stderr
