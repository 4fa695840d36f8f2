import ctypes
import socket
import threading
import time

import cupact
import pytest
from support import PATIENCE, eventually, run_python


class Sentinel:
    def __init__(self, threads):
        self.threads = threads

    def __del__(self):
        self.threads.append(threading.get_ident())


def drop_sentinels(count, threads):
    for _ in range(count):
        cupact.Buffer.from_address(0, 0, owner=Sentinel(threads))


def while_main_is_blocked(work):
    """Runs `work` on another thread while this one is inside a single call, and so serves none."""
    near, far = socket.socketpair()
    # More than the sockets can hold, so sending lasts until the other side has read it.
    message = bytes(4 * near.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF))

    def run():
        try:
            far.recv(1)
            work()
        finally:
            with far.makefile("rb") as rest:
                rest.read(len(message) - 1)

    thread = threading.Thread(target=run)
    with near, far:
        thread.start()
        near.sendall(message)
        thread.join()


@pytest.fixture
def on_main(k):
    cupact.drain()
    cupact.finalize_on_main_thread()
    yield
    cupact.finalize_on_main_thread(False)


def test_cleanup_goes_on_while_the_main_thread_is_blocked(k):
    threads = []
    graph = cupact.Graph()
    graph.add(print, Sentinel(threads))

    def work():
        graph.close()
        eventually(lambda: threads)

    while_main_is_blocked(work)
    assert len(threads) == 1
    assert threads != [threading.get_ident()]


def test_a_spinning_main_thread_runs_finalizers(on_main):
    threads = []
    drop_sentinels(1, threads)
    deadline = time.monotonic() + PATIENCE
    while not threads and time.monotonic() < deadline:
        pass
    assert threads == [threading.get_ident()]


def test_a_drain_on_the_main_thread_runs_finalizers(on_main):
    threads = []
    drop_sentinels(3, threads)
    cupact.drain()
    assert threads == [threading.get_ident()] * 3


def fill_pending_calls():
    count = 0
    while ctypes.pythonapi.Py_AddPendingCall(ctypes.pythonapi.PyErr_CheckSignals, None) == 0:
        count += 1
    return count


def test_any_number_of_cleanups_takes_one_slot(on_main):
    threads, room = [], []
    while_main_is_blocked(lambda: room.append(fill_pending_calls()))

    def work():
        for _ in range(100):
            drop_sentinels(5, threads)
            time.sleep(0.001)
        room.append(fill_pending_calls())

    while_main_is_blocked(work)
    assert room[1] >= room[0] - 1 > 0
    assert eventually(lambda: threads == [threading.get_ident()] * 500)


def test_a_full_queue_strands_nothing(on_main):
    threads = []

    def work():
        fill_pending_calls()
        drop_sentinels(5, threads)
        time.sleep(0.05)  # For the runtime to meet the full queue.

    while_main_is_blocked(work)
    assert eventually(lambda: threads == [threading.get_ident()] * 5)


def test_a_failure_is_a_warning(model):
    code = """
        import cupact, support
        stream = cupact.Stream()
        support.model().fail(b"cuStreamDestroy", 0, 1, 999)
        stream.close()
        cupact.drain()
    """
    for action in ("default", "error"):
        done = run_python(code, PYTHONWARNINGS=action)
        assert done.returncode == 0
        assert "CleanupWarning: cleanup of a dropped stream failed" in done.stderr
