import numpy as np
import pytest
from support import stores

from morphstore import DamageError
from morphstore.store.ledger import Entry, Result


def entry(key, score, backend="cpu", created=0.0):
    result = Result(
        {"test_accuracy": score}, np.int32([len(key), 7]), backend=backend, created=created
    )
    return Entry(key, "{}", {"learner": "{}"}, result)


@pytest.fixture
def store():
    store = stores.new_store()
    store.ledger.add("t", [entry("a", 0.1, created=2), entry("bb", 0.2)])
    store.ledger.add("t", [entry("a", 0.3, "torch", created=1)])
    store.ledger.add("t", [entry("a", 0.4, created=3)])
    return store


def scores(store, backend=None):
    results = store.ledger.results("t").of(backend)
    assert all(result.predictions.tolist() == [len(key), 7] for key, result in results.items())
    return {key: result.metrics["test_accuracy"] for key, result in results.items()}


def test_the_oldest_result_wins_before_and_after_compacting(store):
    for parts in (3, 1):
        assert len(list(store.root.glob("ledger/t/*"))) == 2 * parts
        assert scores(store) == {"a": 0.3, "bb": 0.2}
        assert scores(store, "cpu") == {"a": 0.1, "bb": 0.2}
        assert scores(store, "torch") == {"a": 0.3}
        store.ledger.compact("t")
    assert store.ledger.results("another task") == {}


def test_a_reader_survives_compaction_by_another_process(store, monkeypatch):
    records = type(store.files).records

    def list_then_compact(files, folder):
        listed = records(files, folder)
        monkeypatch.setattr(type(store.files), "records", records)
        store.ledger.compact("t")
        return listed

    monkeypatch.setattr(type(store.files), "records", list_then_compact)
    assert scores(store) == {"a": 0.3, "bb": 0.2}


def test_any_flipped_bit_is_loud(store):
    path = next(store.root.glob("ledger/t/*.parquet"))
    for at in range(0, path.stat().st_size, 97):
        stores.flip(path, at)
        with pytest.raises(DamageError, match="fails its checksum"):
            scores(store)
        stores.flip(path, at)


def test_outcomes_of_any_shape_lie_beside_classes(store):
    shapes = {"one": np.array([0.1, np.nan, 1e9 + 0.5]), "lines": np.float32([[1, 2], [3, 4.5]])}
    shapes["column"] = np.array([[7.0], [8.0]])
    store.ledger.add(
        "t", [Entry(key, "{}", {"learner": key}, Result({}, own)) for key, own in shapes.items()]
    )
    for _ in range(2):
        results = store.ledger.results("t")
        assert results["bb"].predictions.tolist() == [2, 7]
        for key, own in shapes.items():
            np.testing.assert_array_equal(results[key].predictions, own.astype(float), strict=True)
        assert [cells for cells, _ in results.groups(())][1:] == [{"learner": k} for k in shapes]
        store.ledger.compact("t")
