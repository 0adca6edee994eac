"""Limits on input, well above real use. Past them a file is far likelier a mistake than a task."""

LINE_CHARACTERS = 100_000
SENTENCE_WORDS = 2_000  # a tagging task's row keys cost the square of a sentence's length
CLASSES = 10_000
