"""Limits on input, well above real use. Past them a file is far likelier a mistake than a task."""

LINE_CHARACTERS = 100_000
SENTENCE_WORDS = 2_000  # masking around each word of a tagged sentence costs its length squared
CLASSES = 10_000
