"""Training all of a model's weights with the head. The trained weights are not kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from morphstore import machine
from morphstore.encoders.identity import Model
from morphstore.learners.learner import Condition, Finished, Rowless, Supply
from morphstore.learners.probe import settings_identity, spec_of
from morphstore.probes.spec import expand_layers, layers_read
from morphstore.progress import log
from morphstore.store.catalog import Catalog
from morphstore.tasks.task import Task

BATCH_SIZE = 8


@dataclass(frozen=True)
class FineTuneLearner(Rowless):
    start: Model  # whose weights each run starts from
    device: str = "auto"
    threads: int | None = None

    def resolve(self, condition: Condition) -> list[Condition]:
        choices = expand_layers(str(condition.layers), self.start.layers)
        batch_size = condition.batch_size or BATCH_SIZE
        return [replace(condition, layers=choice, batch_size=batch_size) for choice in choices]

    def identity(self, condition: Condition) -> dict[str, Any]:
        """No row is stored, so the precision and the storage type of rows play no part."""
        start = self.start.encoder.identity
        keys = ["weights", "tokenizer", "alignment"]
        keys += filter(start.get, ("mask_token", "bos", "language", "corrections"))
        return {
            "finetune": {key: start[key] for key in keys},
            "layers": self._layers(condition),
            "concat": condition.layers == "concat",
            "optimizer": condition.optimizer,
            "encoder_lr": condition.encoder_lr,
            **settings_identity(condition),
        }

    def register(self, catalog: Catalog) -> None:
        self.start.register(catalog)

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
            layers = self._layers(condition)
            reader = partial(
                TransformerReader, self.start, task, condition.view, layers, self.device
            )
            spec = spec_of(condition, tuple(range(len(layers))))
            finished(condition, train_with_head(task, condition, spec, reader, device))

    def _layers(self, condition: Condition) -> tuple[int, ...]:
        return layers_read(str(condition.layers), self.start.layers)
