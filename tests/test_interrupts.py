import signal

import pytest

from morphstore import interrupts


@pytest.mark.parametrize(("wait", "finishes"), [(1, True), (6, False), (600, True)])
def test_publishing_waits_out_a_signal_and_its_echo_but_not_a_second(monkeypatch, wait, finishes):
    now, done = [0], []
    monkeypatch.setattr(interrupts.time, "monotonic", lambda: now[0])

    def publish():
        with interrupts.handled(), interrupts.deferred():
            signal.raise_signal(signal.SIGTERM)
            now[0] += wait
            signal.raise_signal(signal.SIGTERM)
            done.append(True)

    with pytest.raises(KeyboardInterrupt):
        publish()
    assert bool(done) == finishes


def test_one_signal_waits_out_a_slow_block_within_another(monkeypatch):
    now, done = [10_000], []
    monkeypatch.setattr(interrupts.time, "monotonic", lambda: now[0])

    def close():
        with interrupts.handled(), interrupts.deferred():
            with interrupts.deferred():
                signal.raise_signal(signal.SIGTERM)
                now[0] += 6
            done.append(True)

    with pytest.raises(KeyboardInterrupt):
        close()
    assert done
