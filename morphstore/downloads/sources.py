"""What can be fetched, and from where."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from morphstore.errors import InputError
from morphstore.machine import user_path

GITHUB = "https://github.com"
UD_RELEASE = "r2.17"
PAPERS = {
    "morphology-probes": "12fc28e0bd161bb97204a691823cef8ad1ffb1e5",
    "hubert_eval": "0ea7f521e9e13a36ec512b034d152738a288a7cd",
    "blimp": "3e56b06fcabca9b30822fc66435fca6b1aa40bb1",
}
_OWNERS = {"morphology-probes": "juditacs", "hubert_eval": "juditacs", "blimp": "alexwarstadt"}
COMMIT = re.compile("[0-9a-f]{40}")

_TREEBANK = re.compile(r"UD_[A-Z]\w*-\w+", re.ASCII)
_RELEASE = re.compile(r"[rv]?([0-9]+\.[0-9]+(\.[0-9]+)?)")
_CHOICES = f"Name {', '.join(PAPERS)}, or a treebank such as UD_French-Sequoia"


@dataclass(frozen=True)
class Repository:
    """A git repository at a commit or a release's tag."""

    owner: str
    name: str
    revision: str
    data: str  # a pattern for its tasks', pairs' or treebanks' files
    subfolder: str = ""  # which holds those, and which other commands are given

    @property
    def commit(self) -> str | None:
        return self.revision if COMMIT.fullmatch(self.revision) else None

    def url(self, mirror: str) -> str:
        reference = self.commit or f"refs/tags/{self.revision}"
        return f"{mirror}/{self.owner}/{self.name}/archive/{reference}.tar.gz"

    def folder(self, cache: Path) -> Path:
        """The treebanks of one release lie side by side, as in the release itself."""
        return cache / self.owner / self.revision / self.name

    def is_data(self, path: str) -> bool:
        return re.fullmatch(self.data, path) is not None

    def keeps(self, path: str) -> bool:
        return self.is_data(path) or re.fullmatch(r"(LICEN[CS]E|README)[^/]*", path) is not None


def parse_repository(text: str) -> Repository:
    name, at, revision = text.partition("@")
    for paper, commit in PAPERS.items():
        if name.lower().replace("_", "-") == paper.replace("_", "-"):
            if at and not COMMIT.fullmatch(revision):
                raise InputError(f"{text}: give all 40 digits of a commit after the @, or no @.")
            return Repository(_OWNERS[paper], paper, revision or commit, "data/.+", "data")
    if not _TREEBANK.fullmatch(name):
        raise InputError(f"{text!r} is not something to fetch. {_advice(name)}")
    if not COMMIT.fullmatch(revision):
        release = _RELEASE.fullmatch(revision if at else UD_RELEASE)
        if not release:
            raise InputError(
                f"{text}: {revision!r} is not a fixed revision. "
                f"Give a release such as {name}@{UD_RELEASE}, or all 40 digits of a commit."
            )
        revision = f"r{release[1]}"
    # Subfolders, such as not-to-release/, hold drafts of the same sentences.
    return Repository("UniversalDependencies", name, revision, r"[^/]+\.conllu")


def nothing_named() -> InputError:
    return InputError(f"There is nothing to fetch. {_CHOICES}, or give a model with --model.")


def parse_mirror(text: str) -> str:
    """A URL with no final slash, for a server or a folder."""
    if "://" not in text:
        folder = user_path(text)
        if not folder.is_dir():
            raise InputError(
                f"--mirror: there is no folder {text}. Give one, or a URL that starts https://."
            )
        return folder.absolute().as_uri()
    try:
        url = urlsplit(text)
        served = url.scheme in ("http", "https") and url.hostname and url.port != 0
        plain = "@" not in url.netloc and not url.query and not url.fragment
        valid = (served or url.scheme == "file") and plain
    except ValueError:
        valid = False
    if not valid:  # the message leaves the URL out, since it may hold a password
        raise InputError(
            "--mirror: this is not a plain http or https URL. "
            "Give one such as https://example.org/github, with no password or query, or a folder."
        )
    return text.rstrip("/")


def _advice(name: str) -> str:
    if close := difflib.get_close_matches(name.lower(), PAPERS, n=1):
        return f"Did you mean {close[0]}?"
    if _TREEBANK.fullmatch(f"UD_{name}"):
        return f"Did you mean UD_{name}?"
    return f"{_CHOICES}, with its capitals. A model goes after --model."
