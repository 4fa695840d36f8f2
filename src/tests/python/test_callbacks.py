import asyncio
import concurrent.futures
import ctypes
import gc
import queue
import threading
import weakref

import cupact
import pytest
from support import PATIENCE, Held, eventually, output_of


def fail(*args):
    raise KeyError


def test_host_functions_run_in_order_with_one_thread_state(stream):
    local, seen = threading.local(), []

    def count(label):
        local.runs = getattr(local, "runs", 0) + 1
        seen.append((label, local.runs))

    stream.host_function(count, "a")
    stream.host_function(count, "b")
    stream.synchronize()
    assert seen == [("a", 1), ("b", 2)]


def test_exceptions_go_to_the_unraisable_hook(stream, unraisable):
    stream.host_function(fail)
    stream.host_function(stream.synchronize)
    assert stream.on_completion(fail).result(PATIENCE) is None
    assert unraisable == [KeyError, cupact.HostFunctionError, KeyError]


def test_what_cannot_be_called_is_refused(stream):
    for start in (stream.host_function, stream.on_completion, cupact.listen_to_log):
        with pytest.raises(TypeError, match="must be callable"):
            start(5)


def test_a_completion_is_a_future(stream):
    errors = []
    with Held(stream):
        completion = stream.on_completion(errors.append)
        assert isinstance(completion, cupact.Completion)
        assert not completion.cancel()
        with pytest.raises(TimeoutError):
            completion.result(0)
    assert concurrent.futures.wait([completion], PATIENCE).done == {completion}
    assert (errors, completion.exception()) == ([None], None)
    reference = weakref.ref(completion)
    del completion
    assert eventually(lambda: reference() is None)


def test_a_completion_can_be_awaited(stream):
    async def main():
        with Held(stream):
            completion = stream.on_completion()
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(completion, 0.01)
        await completion
        return completion.done()

    assert asyncio.run(main())


def test_a_callback_cannot_wait_for_another(stream, unraisable):
    stream.on_completion(lambda error: stream.on_completion().result()).result(PATIENCE)
    assert unraisable == [cupact.DeadlockError]


def test_a_collection_finishes_during_a_driver_wait(stream):
    collected = threading.Event()

    def collect():
        gc.collect()
        collected.set()

    results = []
    stream.host_function(threading.Thread(target=collect).start)
    stream.host_function(lambda: results.append(collected.wait(PATIENCE)))
    stream.synchronize()
    assert results == [True]


def test_a_signal_interrupts_the_wait_for_a_completion():
    code = """
        import signal, cupact, support
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        stream = cupact.Stream()
        with support.Held(stream):
            completion = stream.on_completion()
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                completion.result()
            except KeyboardInterrupt:
                print(completion.done())
    """
    assert output_of(code) == "False"


def test_a_gpu_fault_reaches_the_callback_and_the_future():
    code = """
        import warnings, cupact, support
        warnings.simplefilter("ignore", cupact.CleanupWarning)
        stream, errors = cupact.Stream(), []
        fault = support.kernels().fault[1, 1, stream]
        with support.Held(stream):
            fault()
            completion = stream.on_completion(errors.append)
        error = completion.exception()
        print(type(error).__name__, errors == [error], error.driver_code > 0)
    """
    assert output_of(code, CUDA_MODULE_LOADING="EAGER") == "DriverError True True"


def test_a_listener_outlives_its_handle_until_removed(k):
    if cupact.driver_version() < 12090:
        pytest.skip("needs driver 12.9")

    def log_an_error():
        ctypes.CDLL("libcuda.so.1").cuDeviceGet(ctypes.byref(ctypes.c_int()), 999)

    kept, removed = queue.SimpleQueue(), []
    with cupact.listen_to_log(removed.append) as listener:
        pass
    listener.remove()
    cupact.listen_to_log(kept.put)
    log_an_error()
    notice = kept.get(timeout=PATIENCE)
    assert (notice.kind, bool(notice.message), removed) == ("error", True, [])


def test_a_device_listener_is_released_on_removal():
    def listener(notice):
        pass

    reference = weakref.ref(listener)
    with cupact.listen_to_device(listener):
        del listener
        assert reference() is not None
    assert eventually(lambda: reference() is None)
