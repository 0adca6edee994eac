"""What a study can ask of each kind of task."""

from collections.abc import Sequence

from morphstore.errors import InputError
from morphstore.games import game as games
from morphstore.games import sampling
from morphstore.progress import log
from morphstore.study.settings import Study
from morphstore.tasks.task import Task
from morphstore.views import perturbations

_OF_SENTENCES = ("none", "shuffle", "targ")  # all of a sentence is its target


def games_of(study: Study, task: Task) -> list[games.Game]:
    """The study's games that suit the task, as they are played on it."""
    played = dict.fromkeys(games.parse(name).on(task.kind) for name in study.shapley)
    return [game for game in played if not _game_refusal(game, study, task)]


def suited(study: Study, tasks: Sequence[Task]) -> list[Task]:
    """Those on which all that the study asks for can be run, which must be at least one."""
    causes = {task: cause for task in tasks if (cause := _refusal(study, task))}
    if causes and causes.keys() >= {*tasks} and not study.shard:
        raise InputError(next(iter(causes.values())))
    for cause in causes.values():
        log.warning(f"Skipping a task: {cause}")
    return [task for task in tasks if task not in causes]


def _refusal(study: Study, task: Task) -> str | None:
    for name in study.shapley:
        if cause := _game_refusal(games.parse(name).on(task.kind), study, task):
            return f"--shapley {name}: {cause}"
    if task.kind != "sentence":
        return None
    for name in study.perturb:
        if perturbations.parse(name).name not in _OF_SENTENCES:
            return (
                f"--perturb {name}: {task.name} labels whole sentences, which have no words around "
                "a target. Use none, shuffle, or targ to mask every word."
            )
    if study.selectivity:
        return (
            f"--selectivity gives each word form a label, and {task.name} labels whole sentences. "
            "Use --shuffled or --mdl."
        )
    return None


def _game_refusal(game: games.Game, study: Study, task: Task) -> str | None:
    if task.kind == "sentence":
        return (
            f"{task.name} labels whole sentences, and players are words around a target. To see "
            "what word order is worth, use --perturb none,shuffle."
        )
    if game.name == games.PAIR and task.kind != "pair":
        return f"{task.name} labels {task.kind}s, and not pairs. Use sides, which suits both."
    if task.kind == "pair" and not game.has_roles:
        return f"{task.name} labels pairs, so a word has no one offset from the target. Use sides."
    if study.coalitions and study.coalitions < (fewest := sampling.fewest(len(game.players))):
        return f"on the pairs of {task.name}, it needs --coalitions of at least {fewest}."
    return None
