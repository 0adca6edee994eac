from types import SimpleNamespace

from morphstore import progress


def test_the_estimate_leaves_out_the_wait_before_the_first_count(monkeypatch, notices):
    clock = iter([1000, 1010, 1040])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress.bar("Working", 10) as advance:
        for amount in (2, 1, 3):
            advance(amount)
    assert notices.messages == ["Working: 6 of 10, about 0:00:40 left"]
