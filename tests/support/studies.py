"""Generated studies whose results are known, for the analyses and the report."""

from pathlib import Path

import ledgers

FAMILIES = {
    "Germanic": ["Danish", "Dutch", "German"],
    "Romance": ["French", "Italian", "Spanish"],
    "Slavic": ["Czech", "Polish", "Russian"],
}
# What each family loses when the word before the target, the target or the word after is masked.
LOSSES = {"Germanic": (0.3, 0.1, 0.0), "Romance": (0.1, 0.4, 0.0), "Slavic": (0.1, 0.1, 0.3)}
SIZES = (240, 20, 200)


def accuracy(grid, condition):
    """`large` is 5 points ahead. Layer 2 and the last subword are best, and more examples help."""
    score = 0.9 + 0.05 * (grid.label == "large") + 0.04 * bool(condition.optimizer)
    losses = LOSSES.get(grid.task.family, LOSSES["Germanic"])
    for offset, loss in zip((-1, 0, 1), losses, strict=True):
        score -= 0 if condition.perturbation.keeps(offset) else loss
    if isinstance(condition.layers, int):
        score -= 0.04 * abs(condition.layers - 2)
    score -= 0.1 * (condition.pooling == "first") + 0.06 * (condition.head == "linear")
    return score - 0.1 * (1 - condition.train_size / len(grid.task.train))


def write_models(folder=Path()):
    depths = {"base": 3, "large": 6}
    return [f"{name}={ledgers.write_model(folder / name, n)}" for name, n in depths.items()]


def write_tasks(folder=Path("tasks"), kinds=("case_noun",), languages=None):
    for kind in kinds:
        for language in languages or [name for own in FAMILIES.values() for name in own]:
            ledgers.write_task(folder / kind / language, SIZES)
    return folder


def fill(tasks, **flags):
    ledgers.fill(tasks, accuracy, **flags)


def write_everything(folder):
    """A study that supports every analysis but the tokenizers'. Returns its tasks and its flags."""
    tasks = write_tasks(folder / "tasks", ("case_noun", "tense_verb"))
    models = write_models(folder)
    flags = {"model": models, "store": folder / "store.zarr", "seeds": 2}
    fill(tasks, **flags, perturb="paper", shapley="sides")
    fill(tasks, **flags, layers="mix,each,concat", pooling="first,last")
    fill(tasks, **flags, head="linear,mlp100")
    fill(tasks, **flags, train_size="60,120")
    flags["model"] = [*models, f"tuned=finetune:{folder / 'base'}"]
    fill(tasks, **flags | {"model": flags["model"][-1:]})
    return tasks, flags
