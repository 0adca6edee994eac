"""A study's fields. Each is at once a flag, a key of a study file and a Python keyword."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    create_model,
    field_validator,
)

from morphstore.encoders.identity import SUBSTITUTE
from morphstore.encoders.names import Name, parse_name
from morphstore.games import game, sampling
from morphstore.learners.baselines import BASELINES
from morphstore.learners.conditions import SETTINGS, Bounded, Count
from morphstore.learners.probe import SPEC_SETTINGS
from morphstore.machine import user_path
from morphstore.store.bucket import bucket_url
from morphstore.store.medium import Place
from morphstore.store.root import Store
from morphstore.study.output import OUT_FORMATS
from morphstore.study.values import (
    Erased,
    Filter,
    GameName,
    LayerNumbers,
    Many,
    Models,
    OutFile,
    Perturbations,
    Scheduler,
    Shard,
    Size,
    TaskPlace,
    Word,
    Workers,
    size_bytes,
)

Fields = TypeVar("Fields", bound=BaseModel)


def store_path(value: str | os.PathLike[str] | None = None) -> Place:
    return _place(value or os.environ.get("MORPHSTORE_STORE") or "morphstore.zarr")


def _base_path(value: str | os.PathLike[str] | None) -> Place | None:
    place = os.environ.get("MORPHSTORE_BASE") if value is None else value
    return _place(place) if place else None


def _place(value: Any) -> Place:
    if not isinstance(value, str | os.PathLike):
        raise ValueError(f"{value!r} is no path. Give a folder's name, in quotes")
    text = os.fspath(value)
    if text.lower().startswith("s3:/"):  # a Path has folded the two slashes into one
        text = "s3://" + text[4:].lstrip("/")
    return bucket_url(text) if "://" in text else user_path(value)


def _about(description: str, default: Any = None) -> Any:
    return Field(default, description=description)


def _with_lists(names: Iterable[str]) -> Callable[[type[Fields]], type[Fields]]:
    """Add a field for each of these settings that it lacks, which takes a list of values."""

    def extended(base: type[Fields]) -> type[Fields]:
        lists: dict[str, Any] = {}
        for name in (name for name in names if name not in base.model_fields):
            kind, default, about = SETTINGS[name]
            several: Any = Filter if default is None else Many
            lists[name] = several[kind], _about(about, () if default is None else default)
        return create_model(base.__name__, __base__=base, __module__=__name__, **lists)

    return extended


@_with_lists(["layers", *SPEC_SETTINGS])
class ProbeSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    seeds: Bounded | None = _about("Probes for each setting. Default: 10; coalitions get 1 to 10.")
    protocol: Literal["auto", "paper"] = _about(
        "paper trains as the papers did, at any size. auto does so at their sizes, and suits the "
        "training to a smaller task.",
        "auto",
    )
    backend: Literal["auto", "cpu", "cuda", "torch"] = _about("auto, cpu, cuda or torch.", "auto")
    device: str = _about(
        "The torch device for encoding and training, such as cpu or cuda:1.", "auto"
    )
    threads: Annotated[int, Field(ge=1, le=4096)] | None = _about("Default: every core.")

    @property
    def seed_range(self) -> range:
        return range(self.seeds or 10)

    def values(self, setting: str, usual: Mapping[str, Any] | None = None) -> tuple[Any, ...]:
        """Those of one of a condition's settings, or its `usual` one if the user gave none."""
        if usual and setting in usual and not self.names(setting):
            return (usual[setting],)
        return tuple(getattr(self, setting))

    def names(self, field: str) -> bool:
        """Whether the user gave it, and it is not merely at its default."""
        return field in self.model_fields_set and getattr(self, field) not in (None, ())


@_with_lists(SETTINGS)
class Study(ProbeSettings):
    tasks: Annotated[tuple[TaskPlace, ...], Field(min_length=1)]
    model: Models = _about(
        "A hub name, NAME@REVISION or a folder, perhaps after random:, random-layers: or "
        f"finetune:; {', '.join(BASELINES)}, fasttext:FILE, stanza, encoder:FILE.py:NAME or "
        "stored:ID; any of them after LABEL=.",
        "google-bert/bert-base-multilingual-cased",
    )
    store: Annotated[Place, BeforeValidator(store_path)] = _about(
        "A folder, or s3://BUCKET/FOLDER. Default: $MORPHSTORE_STORE, else ./morphstore.zarr."
    )
    base: Annotated[Place | None, BeforeValidator(_base_path)] = _about(
        "Another store, whose rows and results are read too. Default: $MORPHSTORE_BASE."
    )
    language: Filter[str] = _about("Only tasks in these languages.", ())
    pos: Filter[str] = _about("Only tasks on these parts of speech.", ())
    feature: Filter[str] = _about("Only tasks on these features.", ())
    perturb: Perturbations = _about(
        "What to mask or reorder: none; targ, the target; lN, rN or bN, N words on its left, its "
        "right or both; keep:DIGITS; permute; shuffle; or paper for the paper's six.",
        "none",
    )
    shapley: Filter[GameName] = _about(
        "Add a game's coalitions: positions, sides, window:N, pair, syntax, or "
        "syntax:PLAYER/PLAYER/... with players such as head, det+nummod, subject=nsubj or @COLUMN.",
        (),
    )
    coalitions: Count | None = _about(
        "Estimate a game's values from this many of its coalitions. Default: all."
    )
    selectivity: bool = _about("Add a control task, with a random label for each word form.", False)
    mdl: bool = _about("Add the labels' minimum description length, and compression.", False)
    shuffled: bool = _about("Add probes that are trained on shuffled labels.", False)
    all_splits: bool = _about(
        "Judge a task's pairs in train and dev too, and not test alone.", False
    )
    erase: Erased = _about(
        "Judge again with these tasks' features erased from each of --layers in turn, and with a "
        "control. own is the task that the pairs come from.",
        (),
    )
    strength: Many[Annotated[float, Field(gt=0, le=10)]] = _about(
        "For --erase: 1 erases the feature, and 2 reverses it.", 1
    )
    sample: Count | None = _about(
        "Use this many train words of a tagging task, and a tenth as many in dev and in test. "
        "Default: all, or 2000 with a perturbation or a game."
    )
    tag_column: Annotated[str, Field(coerce_numbers_to_str=True)] | None = _about(
        "The column of a tagged corpus that holds the tag: its name, or its number from 1. "
        "Default: the last."
    )
    nfc: bool = _about("Normalise the words to Unicode NFC.", True)
    bos: bool = _about("Start a causal model from its beginning-of-text token.", True)
    model_language: str | None = _about(
        "The language to tell a model that must be told one, such as NLLB. Default: each task's."
    )
    substitute: Word = _about(
        "What a masked word becomes in a model that has no mask token.", SUBSTITUTE
    )
    standardize: bool | None = _about(
        "Scale each layer by the train rows. Default: where layers differ widely in scale."
    )
    keep_layers: LayerNumbers = _about(
        "Store and read only these layers, such as 0,6,10-12. The model runs only up to the "
        "highest. Default: all.",
        (),
    )
    precision: Literal["auto", "float32", "bfloat16", "float16", "int8"] = _about(
        "The model's arithmetic: auto, float32, bfloat16, float16, or int8 on a CPU.", "auto"
    )
    storage: Literal["float16", "int8"] = _about(
        "For rows: float16, or int8, which takes half the disk and has results of its own.",
        "float16",
    )
    extract: Literal["keep", "stream", "never"] = _about(
        "Rows that a sweep lacks: keep (encode and store), stream (encode only) or never.", "keep"
    )
    disk_budget: Size | None = _about(
        "Let the store's rows grow to this size, such as 20GB. The most reused are kept, and the "
        "rest streamed."
    )
    shard: Shard | None = _about(
        "I/N: run only the Ith of N shares of the tasks, as one job of an array."
    )
    scheduler: Scheduler = _about(
        "Run on Dask: a scheduler's address or file, or local for a cluster on this machine."
    )
    workers: Workers | None = _about(
        "Run in this many processes, or with gpus in one for each GPU. Default: in this process."
    )
    dry_run: bool = _about("Show the plan, and change nothing.", False)
    out: OutFile | None = _about(f"Write the table to this file: {', '.join(OUT_FORMATS)}.")

    @property
    def disk_bytes(self) -> int | None:
        return None if self.disk_budget is None else size_bytes(self.disk_budget)

    @property
    def missing_rows(self) -> str:
        """What a unit does about them. Under a budget, those that fit are stored beforehand."""
        return "stream" if self.disk_budget and self.extract == "keep" else self.extract

    @property
    def has_workers(self) -> bool:
        return self.workers is not None or self.scheduler is not None

    @property
    def named_models(self) -> list[Name]:
        """The models of all its grids, each once."""
        return list(dict.fromkeys(parse_name(text) for grid in self.grids for text in grid.model))

    @property
    def named_settings(self) -> list[str]:
        return list(filter(self.names, SETTINGS))

    def defaults(self) -> "Study":
        """The same tasks and store, with every other setting at its default."""
        return Study(tasks=self.tasks, store=self.store)

    @property
    def given(self) -> list[str]:
        """The fields that another study must be given to be this one.

        Some tasks have their own default for `nfc` and `pooling`, so any value of those counts.
        """
        defaults, named = self.defaults(), filter(self.names, ("nfc", "pooling"))
        return [*named, *(name for name, value in self if value != getattr(defaults, name))]

    def open_store(self) -> Store:
        return Store(self.store, self.base)

    def for_worker(self, threads: int) -> "Study":
        """Only how to run, for a process that may have another folder and other variables."""
        store, base = (p.absolute() if isinstance(p, Path) else p for p in (self.store, self.base))
        names = ("extract", "disk_budget", "backend", "device")
        own = {name: getattr(self, name) for name in names} | {"threads": self.threads or threads}
        return Study.model_validate({"tasks": ["."], "store": store, "base": base or "", **own})

    @field_validator("workers")
    @classmethod
    def _own_workers(cls, workers: str | None, known: ValidationInfo) -> str | None:
        scheduler = known.data.get("scheduler")
        if workers and scheduler not in (None, "local"):
            raise ValueError("the --scheduler has workers of its own. Leave one of the two out")
        return workers

    @field_validator("coalitions")
    @classmethod
    def _enough_coalitions(cls, budget: int | None, known: ValidationInfo) -> int | None:
        for played in map(game.parse, known.data.get("shapley", ())):
            if budget and budget < (fewest := sampling.fewest(len(played.players))):
                raise ValueError(f"{played.name} needs at least {fewest}, and this is {budget}")
        return budget

    @property
    def grids(self) -> tuple["Study", ...]:
        return (self,)


# Flags that take away a study's games and controls.
PLAIN: dict[str, Any] = {"shapley": (), "selectivity": False, "mdl": False, "shuffled": False}

# Flags that take away all that masks words.
UNPERTURBED: dict[str, Any] = {"perturb": "none", "shapley": []}

# The fields that say what is erased while a model judges.
ERASING = ("erase", "layers", "strength", "pooling")

# The fields that apply to minimal pairs.
JUDGING = (
    *("model", "scoring", "perturb", "shapley", "coalitions", "all_splits"),
    *(*ERASING, "keep_layers", "tag_column"),
    *("language", "pos", "feature", "nfc", "bos", "model_language", "substitute"),
    *("store", "base", "precision", "storage", "device", "threads"),
    *("shard", "scheduler", "workers", "dry_run", "out"),
)

# How and where a study runs, as opposed to what it asks for. All of a file's grids share these.
SHARED = (
    "store",
    "base",
    "sample",
    "tag_column",
    "nfc",
    "bos",
    "model_language",
    "substitute",
    "protocol",
    "standardize",
    "keep_layers",
    "precision",
    "storage",
    "extract",
    "disk_budget",
    "backend",
    "device",
    "threads",
    "shard",
    "scheduler",
    "workers",
    "dry_run",
    "out",
)


class FileStudy(Study):
    """A file with several grids. Of its own fields, only those in `SHARED` have a meaning."""

    path: Path
    arguments: dict[str, Any]  # the flags and tasks that override the file's
    members: tuple[Study, ...]

    @property
    def grids(self) -> tuple[Study, ...]:
        return self.members
