"""A study's fields. Each is at once a flag, a key of a study file and a Python keyword."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import pandas as pd
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from morphstore.encoders.identity import SUBSTITUTE
from morphstore.encoders.names import Name, is_one_path, parse_name
from morphstore.encoders.own import as_text
from morphstore.errors import InputError
from morphstore.games import game, sampling
from morphstore.machine import user_path
from morphstore.probes.spec import HEADS, ProbeSpec
from morphstore.store.bucket import bucket_url
from morphstore.store.medium import Place
from morphstore.store.root import Store
from morphstore.tasks import perturbations

T = TypeVar("T")

OUT_FORMATS = (".csv", ".parquet", ".jsonl")


def listed(value: Any) -> Any:
    """One value, several, or several in a comma-separated string."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return list(value) if hasattr(value, "__iter__") else [value]


def listed_models(value: Any) -> Any:
    whole = is_one_path(value) if isinstance(value, str) else hasattr(value, "encode")
    return [as_text(model) for model in ([value] if whole else listed(value))]


def check_labels(models: tuple[str, ...]) -> tuple[str, ...]:
    """Also checks the form of each."""
    seen: dict[str, Name] = {}
    for name in map(parse_name, models):
        if seen.setdefault(name.label, name) != name:
            raise ValueError(f"two models are labelled {name.label!r}. Give each its own label")
    return models


def check_spared(out: Path | None, inputs: Iterable[Path], cause: str) -> None:
    """Refuse an --out that is one of the files that the command reads."""
    if out and out.exists() and any(file.exists() and file.samefile(out) for file in inputs):
        raise InputError(f"--out: {out} {cause}, and would be lost. Choose another.")


def _once(values: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def _layers(value: Any) -> str:
    text = str(value)
    if not re.fullmatch("mix|each|concat|[0-9]+", text):
        raise ValueError(f"{text!r} is not mix, each, concat or a layer's number from 0")
    return str(int(text)) if text.isdecimal() else text


def _layer_numbers(value: Any) -> list[int]:
    numbers: set[int] = set()
    for text in map(str, listed(value)):
        match = re.fullmatch(r"([0-9]{1,4})(?: *- *([0-9]{1,4}))?", text)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"{text!r} is no layer's number and no range. Write them as 0,6,10-12")
        numbers.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return sorted(numbers)


def _word(value: Any) -> str:
    if not isinstance(value, str) or len(value.split()) != 1:
        raise ValueError(f"{value!r} is not one word. Give a word or a special token, in quotes")
    return value.strip()


def _head(name: str) -> str:
    if name not in HEADS:
        raise ValueError(f"{name!r} is no head. Use {', '.join(HEADS)}")
    return name


def _perturbations(names: tuple[str, ...]) -> tuple[str, ...]:
    expanded = (n for name in names for n in (perturbations.PAPER if name == "paper" else [name]))
    return _once(tuple(perturbations.parse(name).name for name in expanded))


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


def _shard(value: Any) -> str:
    match = re.fullmatch(r"\s*([0-9]+)\s*/\s*([0-9]+)\s*", str(value))
    if not match or not int(match[1]) <= int(match[2]) > 0:
        raise ValueError(f"{value!r} is not I/N, with I from 1 to N or from 0 to N - 1. Try 1/8")
    return f"{int(match[1])}/{int(match[2])}"


def _workers(value: Any) -> str:
    text = str(value).strip().lower()
    if not re.fullmatch("gpus|[1-9][0-9]{0,2}", text):
        raise ValueError(f"{value!r} is neither gpus nor a number from 1 to 999. Give one of those")
    return text


def _scheduler(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return os.fspath(value).strip() or None
    if value is not None and not hasattr(value, "subscribe_topic"):
        raise ValueError(f"{value!r} is no scheduler. Give an address or a Client")
    return value


def _task(value: Any) -> Path | pd.DataFrame:
    if isinstance(value, pd.DataFrame):
        return value
    if not isinstance(value, str | os.PathLike):
        raise ValueError(f"{value!r} is no path. Give a folder's or a table's name, in quotes")
    return Path(value)


def _out(path: Path) -> Path:
    path = user_path(path)
    if path.suffix.lower() not in OUT_FORMATS:
        raise ValueError(f"{path} does not end in {', '.join(OUT_FORMATS)}. Choose one of those")
    if not path.parent.is_dir():
        raise ValueError(f"the folder {path.parent} does not exist. Create it first")
    return path


def _size(value: Any) -> str:
    text = str(value).strip()
    with suppress(ValidationError):
        if size_bytes(text) == 0 or not text.replace(".", "").isdecimal():
            return text
    raise ValueError(f"{text!r} is no size. Give a number and its unit, such as 20GB or 1.5TiB")


def size_bytes(size: str) -> int:
    return int(TypeAdapter(ByteSize).validate_python(size))


def _about(description: str, default: Any = None) -> Any:
    return Field(default, description=description)


Filter = Annotated[tuple[T, ...], BeforeValidator(listed), AfterValidator(_once)]
Many = Annotated[Filter[T], Field(min_length=1)]
TaskPlace = Annotated[Path | pd.DataFrame, PlainValidator(_task)]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Bounded = Annotated[int, Field(ge=1, le=100_000)]
Size = Annotated[str, BeforeValidator(_size)]
Rate = Annotated[float, Field(ge=0, le=0.99)]
StepSize = Annotated[float, Field(gt=0, le=10)]


class ProbeSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True)

    layers: Many[Annotated[str, BeforeValidator(_layers)]] = _about(
        "mix, each, concat, or a layer's number (0 is the embeddings).", "mix"
    )
    head: Many[Annotated[str, AfterValidator(_head)]] = _about(
        f"{', '.join(HEADS)}.", ProbeSpec.head
    )
    seeds: Bounded | None = _about("Probes per condition. Default: 10; coalitions get 1 to 10.")
    dropout: Many[Rate] = _about("The dropout rate.", ProbeSpec.dropout)
    lr: Many[StepSize] = _about("Adam's learning rate.", ProbeSpec.lr)
    batch_size: Filter[Count] = _about("Examples per step. Default: 128; 8 for fine-tuning.", ())
    max_epochs: Many[Bounded] = _about("Epochs at most.", ProbeSpec.max_epochs)
    backend: Literal["auto", "cpu", "cuda", "torch"] = _about("auto, cpu, cuda or torch.", "auto")
    device: str = _about(
        "The torch device for encoding and training, such as cpu or cuda:1.", "auto"
    )
    threads: Annotated[int, Field(ge=1, le=4096)] | None = _about("Default: every core.")

    @property
    def seed_range(self) -> range:
        return range(self.seeds or 10)


class Study(ProbeSettings):
    tasks: Annotated[tuple[TaskPlace, ...], Field(min_length=1)]
    model: Annotated[Many[str], BeforeValidator(listed_models), AfterValidator(check_labels)] = (
        _about(
            "A hub name, NAME@REVISION or a folder, perhaps after random:, random-layers: or "
            "finetune:; majority, chlstm, fasttext:FILE, stanza or encoder:FILE.py:NAME; any of "
            "them after LABEL=.",
            "google-bert/bert-base-multilingual-cased",
        )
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
    perturb: Annotated[Many[str], AfterValidator(_perturbations)] = _about(
        "none, targ, lN, rN, bN, permute, shuffle, or paper for the paper's six.", "none"
    )
    shapley: Filter[Annotated[str, AfterValidator(lambda name: game.parse(name).name)]] = _about(
        "Add a game's coalitions: positions, sides, window:N, syntax, or syntax:PLAYER/PLAYER/... "
        "with players such as head, det+nummod or subject=nsubj.",
        (),
    )
    coalitions: Count | None = _about(
        "Estimate a game's values from this many of its coalitions. Default: all."
    )
    pooling: Many[Literal["first", "last", "mean", "best"]] = _about(
        "Of the target's subwords: first, last, mean, or best (first or last, by dev accuracy).",
        "last",
    )
    train_size: Filter[Count] = _about("Train on nested subsets of these sizes.", ())
    selectivity: bool = _about("Add a control task, with a random label for each word form.", False)
    mdl: bool = _about("Add the labels' minimum description length, and compression.", False)
    shuffled: bool = _about("Add probes that are trained on shuffled labels.", False)
    optimizer: Many[Literal["adam", "adamw"]] = _about("For fine-tuning: adam, adamw.", "adamw")
    encoder_lr: Many[StepSize] = _about("For fine-tuning: the encoder's learning rate.", 2e-5)
    sample: Count | None = _about(
        "Use this many train words of a tagging task, and a tenth as many in dev and in test. "
        "Default: all, or 2000 with a perturbation or a game."
    )
    nfc: bool = _about("Normalise the words to Unicode NFC.", False)
    substitute: Annotated[str, BeforeValidator(_word)] = _about(
        "What a masked word becomes in a model that has no mask token.", SUBSTITUTE
    )
    standardize: bool | None = _about(
        "Scale each layer by the train rows. Default: where layers differ widely in scale."
    )
    keep_layers: Annotated[tuple[int, ...], BeforeValidator(_layer_numbers)] = _about(
        "Store and read only these layers, such as 0,6,10-12. Default: all.", ()
    )
    precision: Literal["auto", "float32", "bfloat16", "float16"] = _about(
        "For encoding: auto, float32, bfloat16 or float16.", "auto"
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
    shard: Annotated[str, BeforeValidator(_shard)] | None = _about(
        "I/N: run only the Ith of N shares of the tasks, as one job of an array."
    )
    scheduler: Annotated[Any, BeforeValidator(_scheduler)] = _about(
        "Run on Dask: a scheduler's address or file, or local for a cluster on this machine."
    )
    workers: Annotated[str, BeforeValidator(_workers)] | None = _about(
        "Run in this many processes, or with gpus in one for each GPU. Default: in this process."
    )
    dry_run: bool = _about("Show the plan, and change nothing.", False)
    out: Annotated[Path, AfterValidator(_out)] | None = _about(
        f"Write the table to this file: {', '.join(OUT_FORMATS)}."
    )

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
        if workers and scheduler is not None and (scheduler != "local" or workers == "gpus"):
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

# How and where a study runs, as opposed to what it asks for. All of a file's grids share these.
SHARED = (
    "store",
    "base",
    "sample",
    "nfc",
    "substitute",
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
