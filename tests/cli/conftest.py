import sys
from types import SimpleNamespace

import pytest

from morphstore.cli.main import main


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command line. Any exception but an exit fails the test, as a traceback should."""

    def run(*words):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["morphstore", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def study(task, quick):
    return [task, *(f"--{name.replace('_', '-')}={value}" for name, value in quick.items())]
