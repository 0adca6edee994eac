"""Rendering is most of a report's time, so the quick run builds figures and saves blanks."""

from unittest import mock

from matplotlib.figure import Figure

from support.suite import FULL

_BLANK = b'<svg xmlns="http://www.w3.org/2000/svg"/>'
_SAVE = Figure.savefig


def rendering(*formats):
    """A context in which only these formats are real."""

    def save(figure, file, **options):
        if FULL or options.get("format") in formats:
            _SAVE(figure, file, **options)
        else:
            file.write(_BLANK)

    return mock.patch.object(Figure, "savefig", save)
