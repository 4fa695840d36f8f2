"""HOST-7: Ctrl-C ends each wait while the GPU is still busy, and all goes on afterwards."""

import signal
import threading

import cupact
import pytest
import stand_ins
from support import Held, read, words


def wait_for_event(k, stream):
    event = cupact.Event()
    event.record(stream)
    event.synchronize()


def launch_past_the_bound(k, stream):
    class Huge(stand_ins.CupyArray):
        whole_bytes = cupact.MAX_KEPT_BYTES

    for _ in range(4):
        k.store[1, 1, stream](Huge(), 1)


WAITS = {
    "device": lambda k, stream: cupact.synchronize(),
    "trim": lambda k, stream: cupact.trim(),
    "stream": lambda k, stream: stream.synchronize(),
    "event": wait_for_event,
    "completion": lambda k, stream: stream.on_completion().result(),
    "copy_to_host": lambda k, stream: cupact.copy(bytearray(4), cupact.Buffer(4), stream),
    "copy_from_host": lambda k, stream: cupact.copy(cupact.Buffer(4), bytes(4), stream),
    "launch": launch_past_the_bound,
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_an_interrupt_ends_the_wait(k, stream, cupy_stand_in, wait):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    wait(k, stream)
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    with Held(stream), pytest.raises(KeyboardInterrupt):
        timer.start()
        wait(k, stream)
    word = words()
    k.store[1, 1, stream](word, 3)
    wait(k, stream)
    stream.synchronize()
    assert read(word) == [3]


def test_a_handler_that_returns_leaves_the_wait_going(k, stream):
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("signals reach only the main thread")
    held = Held(stream).__enter__()
    before = signal.signal(signal.SIGUSR1, lambda *arguments: held.__exit__())
    try:
        threading.Timer(0.05, signal.raise_signal, [signal.SIGUSR1]).start()
        stream.synchronize()
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert stream.query() and not held.fields[2]
