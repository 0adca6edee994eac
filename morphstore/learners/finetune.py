"""Training all of a model's weights with the head. The trained weights are not kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from morphstore import machine
from morphstore.encoders.identity import Model
from morphstore.learners.conditions import Condition
from morphstore.learners.learner import Finished, Learner, Supply
from morphstore.learners.probe import ProbeLearner, spec_of
from morphstore.probes.spec import layers_read
from morphstore.progress import log
from morphstore.tasks.task import Task


@dataclass(frozen=True, kw_only=True, eq=False)
class FineTuneLearner(Learner):
    about = "fine-tuned"
    settings = (*ProbeLearner.settings, "optimizer", "encoder_lr")
    defaults: ClassVar[Mapping[str, Any]] = {"batch_size": 8}
    seeded = True
    mask = ProbeLearner.mask

    start: Model  # whose weights each run starts from

    @property
    def identity(self) -> dict[str, Any]:
        """No row is stored, so the precision and the storage type of rows play no part."""
        start = self.start.encoder.identity
        keys = ["weights", "tokenizer", "alignment"]
        keys += filter(start.get, ("mask_token", "bos", "language", "corrections"))
        return {"finetune": {key: start[key] for key in keys}}

    @property
    def origin(self) -> Model:
        return self.start

    def run(
        self, task: Task, conditions: Sequence[Condition], supply: Supply | None, finished: Finished
    ) -> None:
        from morphstore.learners.endtoend.training import train_with_head
        from morphstore.learners.endtoend.transformer import TransformerReader

        device = machine.torch_device(self.device, self.threads)
        for condition in conditions:
            log.info(
                f"Fine-tuning {self.start.source.name} on {task.name} with {condition.optimizer}, "
                f"seed {condition.seed}."
            )
            layers = layers_read(condition.layers, self.start.layers)
            reader = partial(
                TransformerReader, self.start, task, condition.view, layers, self.device
            )
            spec = spec_of(condition, tuple(range(len(layers))))
            finished(condition, train_with_head(task, condition, spec, reader, device))
