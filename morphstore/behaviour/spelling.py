"""From a sentence's words to the tokens that a model scores."""

from collections.abc import Iterable

import numpy as np

from morphstore.behaviour.scorings import UNSCORED, Stimulus, Tokens
from morphstore.encoders.alignment import Aligner
from morphstore.encoders.pieces import Pieces


class Speller:
    """A task's words get the pieces that its probes read. Text gets those of its own spelling."""

    def __init__(self, aligner: Aligner) -> None:
        self._aligner = aligner
        self._inner = aligner.pieces
        self._opening = Pieces(aligner.tokenizer)
        self._opening.lead = ""  # text has no space before its first word
        self._parts: dict[tuple[str, str], list[int]] = {}

    def learn(self, stimuli: Iterable[Stimulus]) -> None:
        """Tokenise their words in a few calls, and not in one for each sentence."""
        stimuli = list(stimuli)
        self._inner.learn(word for own in stimuli for word in own.words)
        self._opening.learn(own.words[0] for own in stimuli if own.text)

    def tokens(self, stimulus: Stimulus) -> Tokens:
        """Its words must have been learned."""
        aligner, target = self._aligner, range(0)
        ids, words = list(aligner.prefix), [UNSCORED] * len(aligner.prefix)
        for index, word in enumerate(stimulus.words):
            start = len(ids)
            if word is None:
                ids += aligner.mask
                words += [UNSCORED] * len(aligner.mask)
                continue
            pieces = self._opening if stimulus.text and not index else self._inner
            ids += pieces[word]
            parts = self._parts_of(word, pieces) if stimulus.text else [0] * len(pieces[word])
            words += [start + part for part in parts]
            if index == stimulus.target:
                target = range(start, len(ids))
        ids += aligner.suffix
        words += [UNSCORED] * len(aligner.suffix)
        return Tokens(np.array(ids, np.intp), np.array(words, np.intp), target)

    def _parts_of(self, word: str, pieces: Pieces) -> list[int]:
        """For each piece, the first of its part. To most tokenizers, "dogs." is two words."""
        if (key := (pieces.lead, word)) not in self._parts:
            tokenizer, count = self._aligner.tokenizer, len(pieces[word])
            numbers = []
            if count > 1 and hasattr(tokenizer, "backend_tokenizer"):
                numbers = tokenizer(
                    pieces.lead + word,
                    add_special_tokens=False,
                    split_special_tokens=True,
                    verbose=False,
                ).word_ids()
            known = len(numbers) == count
            self._parts[key] = list(map(numbers.index, numbers)) if known else [0] * count
        return self._parts[key]
