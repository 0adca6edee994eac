"""What sweeps and `fetch` both need of the Hugging Face hub and its cache."""

import os
import re
from pathlib import Path

from morphstore.errors import ModelError, first_line
from morphstore.progress import log
from morphstore.store.folder import Folder

_COMMIT = re.compile("[0-9a-f]{40}")
_PATIENCE = 30  # seconds, when there is nothing to fall back on
_GLANCE = 3  # when there is


def endpoint() -> str | None:
    """huggingface_hub reads this once, on import, which in a notebook is too early."""
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or None


def default_cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE).absolute()


def folder(name: str, cache: Path) -> Path:
    """Of NAME or NAME@REVISION, in huggingface_hub's layout."""
    return cache / "--".join(["models", *repository(name).split("/")])


def snapshot(name: str, cache: Path, commit: str) -> Path:
    return folder(name, cache) / "snapshots" / commit


def repository(name: str) -> str:
    return name.partition("@")[0]


def revision(name: str) -> str:
    return name.partition("@")[2] or "main"


def _reference(name: str, cache: Path) -> Path:
    """The file in which a cache keeps the commit of a branch or tag."""
    return folder(name, cache) / "refs" / revision(name)


def is_pinned(name: str) -> bool:
    return _COMMIT.fullmatch(revision(name)) is not None


def is_moving(name: str) -> bool:
    """A branch or a tag asks for today's commit. A bare name keeps to the first that it meant."""
    return "@" in name and not is_pinned(name)


def cached_commit(name: str, cache: Path) -> str | None:
    commit = revision(name)
    if (path := _reference(name, cache)).is_file():
        commit = path.read_text("ascii", "replace").strip()
    return commit if _COMMIT.fullmatch(commit) else None


def point(name: str, cache: Path, commit: str) -> None:
    """Have the cache's name mean this commit. Offline jobs follow it, so its files go first."""
    if cached_commit(name, cache) != commit:
        Folder(cache).write(_reference(name, cache), commit.encode())


def current_commit(name: str, hurried: bool = False) -> str:
    """Unlike huggingface_hub's `resolve_revision`, this has a time limit and writes nothing."""
    from huggingface_hub.hf_api import HfApi

    about = HfApi(endpoint=endpoint()).model_info(
        repository(name), revision=revision(name), timeout=_GLANCE if hurried else _PATIENCE
    )
    commit = about.sha or ""
    if not _COMMIT.fullmatch(commit) or (is_pinned(name) and commit != revision(name)):
        raise ValueError(f"it gave the commit as {commit!r}")
    return commit


def resolve(name: str, last: str | None) -> tuple[str, bool]:
    """Today's commit, or with a notice the `last` that was seen; and whether the hub answered."""
    try:
        return current_commit(name, hurried=last is not None), True
    except Exception as error:  # its own errors, and those of whichever HTTP client it uses
        if not last:
            problem = f"there is no folder {name}, and the hub did not supply a model of that name"
            raise refusal(name, problem, error) from error
        log.warning(
            f"The hub did not say what {name} is today ({first_line(error)}). "
            f"Using commit {last[:8]}, which it was when last seen."
        )
        return last, False


def refusal(name: str, problem: str, error: Exception) -> ModelError:
    return ModelError(
        gate_message(name, error)
        or f"--model: {problem} ({first_line(error)}). "
        "Check the spelling and the network; a private model needs `hf auth login`."
    )


def gate_message(name: str, error: BaseException | None) -> str | None:
    """If the error, or one behind it, says that the model is gated."""
    from huggingface_hub.errors import GatedRepoError

    while error and not isinstance(error, GatedRepoError):
        error = error.__cause__
    page = f"{endpoint() or 'https://huggingface.co'}/{repository(name)}"
    message = (
        f"--model: {name} is a gated model. Accept its terms at {page}, and log in with "
        "`hf auth login` or set HF_TOKEN."
    )
    return message if error else None
