"""Many threads use everything at once, while the GPU is never idle.

CUPACT_TEST_SOAK_SECONDS sets its length. Pass -s to see the rounds and the memory of each phase.
"""

import ctypes
import gc
import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cupact
from support import Held, driver_output, eventually, host_bytes, primary_context, words

SECONDS = float(os.environ.get("CUPACT_TEST_SOAK_SECONDS", "4"))
THREADS, PHASES = 16, 4
MIB = 1 << 20
HOST_SLACK = 32 * MIB
DEVICE_SLACK = (256 + 64) * MIB  # A pool may cache 256, and the driver allocates too.


class Kept:
    """Something for cupact to keep, and a callback that counts its runs."""

    def __init__(self, worker):
        self.worker = worker
        worker.alive.add(id(self))

    def __call__(self, *args):
        self.worker.runs.append(args)

    def __del__(self):
        self.worker.alive.remove(id(self))


class Worker:
    def __init__(self, k):
        self.k, self.stream, self.total = k, cupact.Stream(), words()
        self.alive, self.runs, self.rounds = set(), [], 0

    def enqueue(self, value):
        """Adds the value to the total, and drops all that it uses."""
        memory, kept = cupact.Buffer(MIB // 4, "int32"), Kept(self)
        kept.memory = memory
        scratch = cupact.Buffer.from_address(memory.address, 1, "int32", owner=kept)
        self.k.copy_word[1, 1, self.stream](scratch, self.total)
        self.k.add[1, 1, self.stream](scratch, value)
        cupact.copy(self.total, scratch, self.stream)
        self.stream.host_function(Kept(self), value)

    def capture(self, value):
        with self.stream.capture() as graph:
            self.enqueue(value)
        return graph

    def run_round(self):
        value = self.rounds % 1000
        with cupact.listen_to_device(Kept(self)):
            self.k.store[1, 1, self.stream](self.total, 0)
            self.enqueue(value)
            executable = self.capture(value + 1).instantiate()
            executable.launch(self.stream)
            executable.update(self.capture(value + 2))
            executable.launch(self.stream)
            del executable
        self.stream.on_completion(Kept(self)).result(60)
        assert memoryview(self.total)[0] == 3 * value + 3
        assert self.runs == [(value,), (value + 1,), (value + 2,), (None,)]
        self.runs.clear()
        self.rounds += 1

    def run_for(self, seconds):
        deadline = time.monotonic() + seconds
        self.run_round()
        while time.monotonic() < deadline:
            self.run_round()


def keep_busy(streams, held, done):
    """Each spinning kernel has begun before the one before it ends."""
    for stream in itertools.cycle(streams):
        if done.wait(0.2):
            break
        held, previous = Held(stream).__enter__(), held
        previous.__exit__()
    held.__exit__()


def memory_in_use():
    total = ctypes.c_size_t()
    with primary_context():
        free = driver_output("cuMemGetInfo_v2", ctypes.byref(total)).value
    return host_bytes(), total.value - free


def run_phase(pool, workers, seconds=SECONDS / PHASES):
    list(pool.map(Worker.run_for, workers, itertools.repeat(seconds)))
    assert eventually(lambda: not any(worker.alive for worker in workers))
    gc.collect()  # Without the GIL, what an idle worker made waits for it, or for this.
    cupact.drain()
    host, device = memory_in_use()
    rounds = sum(worker.rounds for worker in workers)
    print(f"{rounds} rounds, host {host / MIB:.1f} MiB, device {device / MIB:.1f} MiB")
    return host, device


def test_results_stay_right_and_memory_flat(k, unraisable):
    workers = [Worker(k) for _ in range(THREADS)]
    streams, done = [cupact.Stream(), cupact.Stream()], threading.Event()
    with ThreadPoolExecutor(THREADS + 1) as pool:
        # Instantiating waits for the whole device when the driver first needs so many executables.
        executables = [worker.capture(0).instantiate() for worker in workers * 32]
        del executables
        run_phase(pool, workers, 1)
        busy = pool.submit(keep_busy, streams, Held(streams[1]).__enter__(), done)
        try:
            host, device = zip(*(run_phase(pool, workers) for _ in range(PHASES)), strict=True)
        finally:
            done.set()
        busy.result()
    assert max(host) - host[0] <= HOST_SLACK
    assert max(device) - device[0] <= DEVICE_SLACK
    assert not unraisable
