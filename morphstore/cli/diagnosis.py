"""The doctor command."""

from morphstore.api import diagnosis
from morphstore.cli import show
from morphstore.cli.flags import StoreOption


def doctor(store: StoreOption = None) -> None:
    show.table(diagnosis.doctor(store))
