"""From sentences to their log-probabilities under a causal or a masked model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from hashlib import blake2b
from weakref import WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray

from morphstore.behaviour.edits import Edit, editing
from morphstore.behaviour.head import Head
from morphstore.behaviour.scorings import Answers, Question, Stimulus, Tokens, questions_of
from morphstore.behaviour.spelling import Speller
from morphstore.encoders.alignment import Alignment
from morphstore.encoders.forward import Encoder, not_finite
from morphstore.encoders.identity import Model
from morphstore.encoders.pieces import SAMPLE
from morphstore.transfers import download, upload
from morphstore.views.sentences import Ragged

# A sentence's questions take the square of its length. So many ids of them are 130 MB.
_IDS_AT_ONCE = 1 << 24
_VECTORS_AT_ONCE = 1 << 15  # 100 MB of GPT-2's, which wait for the head
_LOGITS_AT_ONCE = 1 << 26  # 270 MB. Each call of the head reads all of the model's weights.

_IN_USE: "WeakValueDictionary[object, Scorer]" = WeakValueDictionary()


class Scorer:
    def __init__(self, model: Model, device: str = "auto", threads: int | None = None) -> None:
        self._model = model
        self._encoder = encoder = Encoder(model, device, threads, head=True)
        self._speller = Speller(encoder.aligner)
        self._mask = None if model.encoder.causal else encoder.aligner.mask[0]
        self.pieces = encoder.aligner.pieces
        self.limit = encoder.aligner.limit  # of a sentence's tokens, with the special ones
        (sample,) = self.tokens([Stimulus(tuple(SAMPLE.split()[:3]))])
        self._sample = upload(sample.ids[None], encoder.device)
        with encoder.running():
            self._head = Head(encoder, self._sample, model.source.name)

    @classmethod
    def of(cls, model: Model, device: str, threads: int | None) -> "Scorer":
        """One that a run already holds, so that each of its tasks does not load the model again."""
        key = model.encoder.fingerprint, device
        return _IN_USE.get(key) or _IN_USE.setdefault(key, cls(model, device, threads))

    def tokens(self, stimuli: Sequence[Stimulus]) -> list[Tokens]:
        self._speller.learn(stimuli)
        return list(map(self._speller.tokens, stimuli))

    def scores(
        self,
        sentences: Sequence[Tokens],
        scoring: str,
        edit: Edit | None = None,
        known: Answers | None = None,
    ) -> NDArray[np.float64]:
        """No question is asked twice, so sentences with the same tokens tie exactly.

        Calls with the same `edit` can share their answers through one dictionary, `known`.
        """
        known, name = {} if known is None else known, self._model.source.name
        scores = []
        with (
            self._encoder.running(),
            editing(self._encoder, edit, self._sample, name) if edit else nullcontext(),
        ):
            for some in _portions(sentences):
                asked = [questions_of(tokens, scoring, self._mask) for tokens in some]
                keys = {question: _key(question) for own in asked for question in own}
                if new := [question for question, key in keys.items() if key not in known]:
                    known |= zip(map(keys.__getitem__, new), self._answers(new), strict=True)
                scores += [sum(known[keys[question]] for question in own) for own in asked]
        if not np.isfinite(scores).all():
            raise not_finite(self._model, "log-probability")
        return np.array(scores, np.float64)

    def _answers(self, questions: list[Question]) -> list[float]:
        """The head runs once for each place, whichever tokens are asked for there."""
        by_place: dict[tuple[bytes, int], list[int]] = defaultdict(list)
        for number, (ids, place, _) in enumerate(questions):
            by_place[ids, place].append(number)
        reads = sorted(by_place)
        asking = Ragged.of([by_place[read] for read in reads])
        tokens = np.array([question.token for question in questions])
        # The head waits for the encoder to end, since it then has all the threads.
        batches = self._encoder.read(_aligned(reads, self._mask is None))
        rows, last = zip(*((own, layers[:, -1].clone()) for own, layers in batches), strict=True)
        order, vectors = np.concatenate(rows), torch.cat(last)
        device, most = self._encoder.device, _LOGITS_AT_ONCE // self._head.vocabulary
        queued = []
        for start in range(0, len(order), most):
            own = asking.take(order[start : start + most])
            lines = upload(np.repeat(np.arange(len(own.sizes)), own.sizes), device)
            wanted = upload(tokens[own.values], device)
            queued.append((own.values, self._head(vectors[start : start + most])[lines, wanted]))
        numbers, values = zip(*queued, strict=True)
        answers = np.empty(len(questions))
        answers[np.concatenate(numbers)] = download(torch.cat(values))()[0].numpy()
        return list(answers.tolist())


def _aligned(reads: list[tuple[bytes, int]], causal: bool) -> Alignment:
    """To a causal model, ids that begin others are part of those. Sorted, they come just before."""
    hosts = [ids for ids, _ in reads]
    for n in reversed(range(len(hosts) - 1)) if causal else ():
        if hosts[n + 1].startswith(hosts[n]):
            hosts[n] = hosts[n + 1]
    numbers = {ids: n for n, ids in enumerate(dict.fromkeys(hosts))}
    sizes = np.array([len(ids) // np.intp().itemsize for ids in numbers])
    distinct = Ragged.joined(np.frombuffer(b"".join(numbers), np.intp), sizes)
    own = np.array([numbers[ids] for ids in hosts])
    places = np.array([place for _, place in reads])
    sentences = Ragged(distinct.values, distinct.starts[own], sizes[own])
    return Alignment(sentences, places, np.ones_like(places))


def _portions(sentences: Sequence[Tokens]) -> Iterator[Sequence[Tokens]]:
    start = ids = places = 0
    for end, tokens in enumerate(sentences, 1):
        ids, places = ids + len(tokens.ids) ** 2, places + len(tokens.ids)
        if ids >= _IDS_AT_ONCE or places >= _VECTORS_AT_ONCE or end == len(sentences):
            yield sentences[start:end]
            start, ids, places = end, 0, 0


def _key(question: Question) -> bytes:
    ids, place, token = question
    return blake2b(ids, digest_size=16, salt=b"%d,%d" % (place, token)).digest()
