"""The grammar of one value of --model: `[LABEL=][KIND:]PLACE`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from morphstore.machine import user_path

PRETRAINED = "pretrained"
STORED = "stored"
RANDOM = ("random", "random-layers")

# The kinds that need no place.
_ALONE = ("majority", "distance", "position", "chain", "chlstm", "stanza")
_PREFIX = re.compile(
    r"(?:(?P<random>random|random-layers)(?::(?P<seed>[0-9]{1,9}))?"
    r"|(?P<other>finetune|fasttext|stanza|encoder|stored)):(?!\Z)",
    re.IGNORECASE,
)
_ABSOLUTE = r"/.*|[\w./-]+@[0-9a-f]{40}"
_BEFORE_ABSOLUTE = re.compile(
    rf"(.+?)=(?P<model>(?:{_PREFIX.pattern})?(?:{_ABSOLUTE}))", re.IGNORECASE
)
_FORMS = (
    f"Use {', '.join(_ALONE)}, stanza:LANGUAGE, stanza:FILE, fasttext:FILE, "
    "encoder:FILE.py:NAME, stored:ID, a model, or a model after one of random:, random-layers: "
    "and finetune:"
)


@dataclass(frozen=True)
class Name:
    label: str
    kind: str
    place: str = ""  # a hub name, a folder, a file or a language
    seed: int = 0  # of a random model's weights

    @property
    def text(self) -> str:
        """Without the label."""
        kind = None if self.kind == PRETRAINED else self.kind
        return ":".join(str(part) for part in (kind, self.seed, self.place) if part)

    @property
    def is_transformer(self) -> bool:
        return self.kind in (PRETRAINED, *RANDOM, "finetune")


def parse_name(text: str, folder: Path = Path()) -> Name:
    """A relative path starts at `folder`."""
    label, model = split_label(text, folder)
    if model.lower() in _ALONE:
        return Name(label, model.lower())
    name = Name(label, PRETRAINED, model)
    if match := _PREFIX.match(model):
        kind = (match["random"] or match["other"]).lower()
        name = Name(label, kind, model[match.end() :], int(match["seed"] or 0))
    # An unknown kind, a second kind, or a kind with no place after it.
    malformed = re.match(r"[\w-]+:(?!//)|(random|random-layers|finetune|fasttext)\Z", name.place)
    if malformed and name.kind != "encoder" and not _exists(folder / name.place):
        raise ValueError(f"{model!r} is no model. {_FORMS}")
    return name


def is_one_path(text: str, folder: Path = Path()) -> bool:
    """Whether the commas of what looks like a list are all in one model's path."""
    model = split_label(text, folder)[1]
    place = model[match.end() :] if (match := _PREFIX.match(model)) else model
    before = text.removesuffix(place)
    return "," in place and "," not in before and _exists(folder / user_path(place))


def split_label(text: str, folder: Path = Path()) -> tuple[str, str]:
    """The label and the model of `LABEL=MODEL`. A folder such as runs/lr=0.1 has no label.

    Only before an absolute path or NAME@COMMIT can a label hold a slash or an equals sign.
    """
    match = _BEFORE_ABSOLUTE.fullmatch(text) or re.fullmatch("([^=/]+)=(?P<model>.+)", text)
    if match is None or _exists(folder / _PREFIX.sub("", text, 1)):
        return text, text
    return match[1], match["model"]


def is_hub_name(text: str) -> bool:
    """A revision becomes a path in the cache, so it must stay inside."""
    match = re.fullmatch(r"\w[\w.-]*(?:/\w[\w.-]*)?(?:@(\S+))?", text)
    return match is not None and not {"", ".", ".."} & set((match[1] or "main").split("/"))


def is_language(name: Name) -> bool:
    """Whether what follows `stanza:` is a language, as opposed to a file."""
    return name.kind == "stanza" and re.fullmatch(r"[\w -]+", name.place) is not None


def _exists(path: str | Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path raises on a name as long as a list can be)
