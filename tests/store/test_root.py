from pathlib import Path

import pytest
from support import stores

import morphstore
from morphstore import DamageError, StoreError
from morphstore.store.root import Store


def test_opening_creates_nothing():
    assert not Store(Path("typo")).exists
    assert not Path("typo").exists()


def test_a_newer_format_is_refused():
    marker = stores.new_store().root / "zarr.json"
    marker.write_text(marker.read_text().replace('"format": 3', '"format": 4'))
    with pytest.raises(StoreError, match=r"format 4.*Upgrade morphstore"):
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


def test_zarr_walks_from_the_root_to_every_segment():
    for seed in range(2):
        stores.put(stores.new_store(), *stores.generated(2), stores.SENTENCES + seed)
    assert stores.walked() == stores.segments() != []


@pytest.mark.parametrize("content", [None, "damaged"])
def test_a_repair_restores_the_groups(content):
    stores.put(stores.new_store(), *stores.generated(2))
    before = stores.snapshot()
    for folder in stores.segments()[0].parents[:3]:
        path = folder / "zarr.json"
        path.write_text(content) if content else path.unlink()
    statuses = morphstore.store_verify(repair=True)["status"].tolist()
    assert statuses.count("set aside") == (3 if content else 0)
    assert stores.snapshot().items() >= before.items()
