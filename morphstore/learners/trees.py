"""The structural probe on a tree task's rows."""

import threading
from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from morphstore import rng
from morphstore.learners.conditions import Condition
from morphstore.learners.learner import Need, Supply, scored
from morphstore.probes import structural
from morphstore.probes.scaling import layer_scales
from morphstore.probes.structural import Fitted, Floats, Schedule, Sentence
from morphstore.store.ledger import Result
from morphstore.tasks.heads import Attachment, Forest
from morphstore.tasks.task import Task

Problem = tuple[list[Sentence], list[Sentence]]  # one map's train and dev


class Trained(NamedTuple):
    condition: Condition
    result: Result
    factors: Floats  # of the layers
    maps: list[Floats]  # for distance and for depth


def train_trees(
    task: Task, needs: Mapping[Condition, Need], supply: Supply, threads: int
) -> Generator[Trained, None, None]:
    """A thread trains one map at a time, so a result does not depend on their number."""
    alike: dict[tuple[Need, int, bool], list[Condition]] = defaultdict(list)
    for condition, need in needs.items():
        alike[need, condition.train_size, condition.layers == "concat"].append(condition)
    stop = threading.Event()
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as workers:
        try:
            for (need, size, concat), conditions in alike.items():
                splits, layers = task.splits(size), list(map(supply.layers.index, need.layers))
                rows = supply.rows[need.view][np.concatenate(splits)]
                factors = layer_scales(supply.pool, rows[:size].astype(np.int32), layers)
                inputs = structural.inputs_of(supply.pool, rows, layers, factors, concat)
                problems = _problems(task, splits[0])
                jobs = [
                    [
                        workers.submit(structural.fit, inputs, *own, _schedule(condition), stop)
                        for own in (_controlled(condition, problem) for problem in problems)
                    ]
                    for condition in conditions
                ]
                for condition, own in zip(conditions, jobs, strict=True):
                    fits = [job.result() for job in own]
                    result = _result(task, inputs[size:], fits)
                    yield Trained(condition, result, factors, [fit.weights for fit in fits])
        finally:
            stop.set()


def parsed(
    forest: Forest, apart: Floats, down: Floats
) -> tuple[NDArray[np.int32], list[Floats], Floats]:
    """From the words under both maps: their heads, each sentence's distances, and their depths."""
    distances = [structural.distances(apart[words]) for words in forest.sentences]
    depths = structural.depths(down)
    return forest.parsed(distances, depths), distances, depths


def tree_result(
    task: Task,
    dev: NDArray[np.int32],
    test: NDArray[np.int32],
    distances: Iterable[Floats],
    **facts: Any,
) -> Result:
    """From the predicted heads in dev and in test, and the distances in test."""
    on_dev = Attachment(task.forests[1]).scores(dev)[Attachment.column]
    correlation = {"test_spearman": task.forests[2].correlation(distances)}
    return Result({**scored(task.metric, on_dev, test).metrics, **correlation}, test, **facts)


def _problems(task: Task, known: NDArray[np.intp]) -> list[Problem]:
    """For distance and for depth. The inputs have the `known` words of train, and then dev's."""
    places = np.full(len(task.train), -1)
    places[known] = np.arange(len(known))
    both = zip(task.forests, (places, len(known) + np.arange(len(task.dev))), strict=False)
    (train, train_depths), (dev, dev_depths) = (_sentences(*own) for own in both)
    return [(train, dev), (train_depths, dev_depths)]


def _sentences(forest: Forest, places: NDArray[np.intp]) -> tuple[list[Sentence], list[Sentence]]:
    """A train size may end in the middle of one."""
    apart, down = [], []
    for words, distances, depths in zip(
        forest.sentences, forest.distances, forest.depths, strict=True
    ):
        if count := int((places[words] >= 0).sum()):
            apart.append(Sentence(places[words][:count], distances[:count, :count]))
            down.append(Sentence(places[words][:count], depths[:count]))
    return apart, down


def _controlled(condition: Condition, problem: Problem) -> Problem:
    """Shuffled labels are each sentence's own tree, with the words at random places in it."""
    if condition.control is None:
        return problem
    key = rng.stream_key(condition.seed or 0, rng.Stream.CONTROL)

    def shuffled(sentence: Sentence) -> Sentence:
        order = np.argsort(rng.draw(key, sentence.rows), kind="stable")
        return sentence._replace(rows=sentence.rows[order])

    return list(map(shuffled, problem[0])), list(map(shuffled, problem[1]))


def _schedule(condition: Condition) -> Schedule:
    return Schedule(*(getattr(condition, name) for name in Schedule._fields))


def _result(task: Task, inputs: Floats, fits: list[Fitted]) -> Result:
    """The inputs are dev's and test's. The epochs are those of the map for distance."""
    on_dev, on_test = np.split(inputs, [len(task.dev)])
    dev = parsed(task.forests[1], *(on_dev @ fit.weights for fit in fits))[0]
    test, distances, _ = parsed(task.forests[2], *(on_test @ fit.weights for fit in fits))
    return tree_result(
        task,
        dev,
        test,
        distances,
        epochs=fits[0].epochs,
        best_epoch=fits[0].best_epoch,
        backend="cpu",
        build="numpy",
        seconds=sum(fit.seconds for fit in fits),
    )
