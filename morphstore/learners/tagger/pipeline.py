"""Running a tagger on sentences that are already cut into words."""

import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from morphstore import machine
from morphstore.errors import ModelError, NoRoomError, first_line
from morphstore.learners.tagger.defaults import download
from morphstore.learners.tagger.files import Tagger
from morphstore.learners.tagger.quiet import quiet_stanza
from morphstore.views.perturbations import Sentence

Tags = dict[str, str]  # a word's upos, xpos and features, under their names in lower case

_UNKNOWN = "<UNK>"  # Stanza's stand-in for a word
# Stanza pads all 5,000 words of a batch to the longest, which at this length takes 400 MB.
_LONGEST_WORD = 200


def tag(
    tagger: Tagger, sentences: Sequence[Sentence], device: str, threads: int | None
) -> tuple[list[list[Tags]], float]:
    """The tags of each word, and the seconds that tagging took, without loading."""
    with quiet_stanza() as stanza, _state_kept():
        place = machine.torch_device(device, threads)
        if tagger.url:
            download(tagger)
        with _using(tagger), machine.DeviceMemory("Stanza's tagger"):
            pipeline = _load(stanza, tagger, str(place))
            start = time.perf_counter()
            document = pipeline([[_form(word) for word in words] for words in sentences])
            seconds = time.perf_counter() - start
    return [[_tags(word) for word in sentence.words] for sentence in document.sentences], seconds


def _load(stanza: Any, tagger: Tagger, device: str) -> Any:
    """Under an empty index, so that Stanza adds no file or processor of its own choice."""
    paths = {
        f"pos_{'model' if role == 'pos' else role}_path": source.name
        for role, source in tagger.files.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "resources.json").write_text("{}")
        return stanza.Pipeline(
            lang="und",
            dir=folder,
            processors="tokenize,pos",
            tokenize_pretokenized=True,
            allow_unknown_language=True,
            download_method=None,
            device=device,
            **paths,
        )


def _form(word: str | None) -> str:
    if not word:
        return _UNKNOWN
    half = _LONGEST_WORD // 2
    return word if len(word) <= _LONGEST_WORD else word[:half] + word[-half:]


def _tags(word: Any) -> Tags:
    features = (feature.partition("=") for feature in (word.feats or "").split("|"))
    tags = {name.casefold(): value for name, _, value in features}
    tags |= {"upos": word.upos, "xpos": word.xpos}
    return {name: value for name, value in tags.items() if value}


@contextmanager
def _using(tagger: Tagger) -> Iterator[None]:
    for source in tagger.files.values():
        source.check_unchanged()
    try:
        yield
    except NoRoomError:
        raise
    except Exception as error:  # files that do not fit each other fail in many ways
        names = ", ".join(source.name for source in tagger.files.values())
        raise ModelError(
            f"--model: Stanza cannot run {names} ({first_line(error)}). Check that each file is "
            "complete, is the one that the tagger was trained with, and suits this Stanza."
        ) from error
    for source in tagger.files.values():
        source.check_unchanged()


@contextmanager
def _state_kept() -> Iterator[None]:
    """Stanza draws random numbers even to tag, and --threads is for this work alone."""
    import torch

    with ExitStack() as undo:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        undo.callback(random.setstate, random.getstate())
        yield
