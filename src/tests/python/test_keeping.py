"""What work keeps, what counts towards the bound, and when it is let go (CLEAN-11)."""

import copy
import ctypes
import gc
import sys
import weakref

import cupact
import pytest
from stand_ins import CupyArray, DLPackArray, InterfaceArray
from support import Held, eventually, read, words

pytestmark = pytest.mark.usefixtures("cupy_stand_in")


@pytest.mark.parametrize("kind", [CupyArray, DLPackArray, InterfaceArray])
def test_arrays_that_the_caller_holds_make_no_launch_wait(k, stream, kind):
    class Huge(kind):
        def __init__(self):
            super().__init__()
            self.shape = (cupact.MAX_KEPT_BYTES // 4,)

        whole_bytes = cupact.MAX_KEPT_BYTES

    arrays = [Huge() for _ in range(40)]
    with Held(stream):
        for array in arrays * 2:
            k.store[1, 1, stream](array, 6)
    stream.synchronize()
    assert [read(array.memory) for array in arrays] == [[6]] * 40


def wait_for_event(stream):
    event = cupact.Event()
    event.record(stream)
    event.synchronize()


def wait_elsewhere_and_collect(stream):
    """CuPy's pool collects before it gives up."""
    ctypes.CDLL("libcuda.so.1").cuStreamSynchronize(ctypes.c_void_p(stream.handle))
    gc.collect()


@pytest.mark.parametrize("dropped", [False, True])
@pytest.mark.parametrize(
    "wait",
    [
        cupact.Stream.synchronize,
        lambda _: cupact.synchronize(),
        wait_for_event,
        wait_elsewhere_and_collect,
    ],
)
def test_a_wait_releases_what_it_has_seen_finish(k, stream, wait, dropped):
    for _ in range(10):
        array = CupyArray()
        memory, before = weakref.ref(array.data.mem), sys.getrefcount(array.data.mem)
        k.store[1, 1, stream](array, 1)
        if dropped:
            del array
        wait(stream)
        if not getattr(sys, "_is_gil_enabled", lambda: True)():
            gc.collect()
        after = memory() and sys.getrefcount(memory())
        assert after == (None if dropped else before)


def test_keeping_keeps_the_arrays_that_a_value_points_to(k, stream):
    array, other, out = CupyArray(), DLPackArray(), words()
    cupact.fill(array, 8)
    watched = weakref.ref(array.data.mem), weakref.ref(other)
    passed = cupact.keeping(ctypes.c_void_p(array.data.ptr), array, cupact.strided(other), out)
    assert "keeping" in repr(passed)
    with Held(stream):
        k.copy_word[1, 1, stream](InterfaceArray(memory=out), passed)
        del array, other, passed
        cupact.drain()
        assert all(each() for each in watched)
    assert eventually(lambda: not any(each() for each in watched))
    assert memoryview(out)[0] == 8


def test_keeping_refuses_what_it_cannot_keep(k):
    masked = InterfaceArray()
    masked = type(
        "Masked", (), {"__cuda_array_interface__": masked.__cuda_array_interface__ | {"mask": 1}}
    )
    for extra, cause in (5, "keeps arrays, not int"), (masked(), "with a mask"):
        with pytest.raises(TypeError, match=cause):
            k.store[1, 1](cupact.keeping(words(), extra), 1)
    with pytest.raises(TypeError, match="takes a value"):
        cupact.keeping()
    with pytest.raises(TypeError, match="outermost"):
        cupact.borrowed(cupact.keeping(0))


def test_copies_share_what_cannot_change(k, stream):
    for thing in k.library, k.add, k.add[1, 1], stream:
        assert copy.copy(thing) is copy.deepcopy([thing])[0] is thing


def test_a_part_of_a_part_keeps_only_the_whole():
    whole = cupact.Buffer(1 << 20)
    part, address = whole[1:], whole.address
    del whole
    for _ in range(100_000):
        part = part[1:]
    assert part.address == address + 100_001
    cupact.fill(part, 1)
    assert read(part[:1], "B") == [1]
