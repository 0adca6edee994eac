from pathlib import Path

import pytest
from support import stores

from morphstore import DamageError, StoreError
from morphstore.store.root import Store


def test_opening_creates_nothing():
    assert not Store(Path("typo")).exists
    assert not Path("typo").exists()


def test_a_newer_format_is_refused():
    marker = stores.new_store().root / "zarr.json"
    marker.write_text(marker.read_text().replace('"format": 1', '"format": 2'))
    with pytest.raises(StoreError, match=r"format 2.*Upgrade morphstore"):
        Store(marker.parent)


def test_a_folder_of_other_files_is_not_taken_over():
    Path("thesis.tex").write_text("")
    with pytest.raises(StoreError, match="holds other files and is not a store"):
        Store(Path())
    with pytest.raises(StoreError, match="is a file"):
        Store(Path("thesis.tex"))


def test_the_advice_for_a_lost_marker_works():
    store = stores.new_store()
    stores.put(store, *stores.generated(2))
    (store.root / "zarr.json").unlink()
    with pytest.raises(DamageError) as caught:
        Store(store.root)
    (store.root / "zarr.json").write_text(str(caught.value).partition("that holds ")[2])
    assert Store(store.root).exists
