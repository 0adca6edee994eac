import pytest


@pytest.fixture
def study(task, quick):
    return [task, *(f"--{name.replace('_', '-')}={value}" for name, value in quick.items())]
