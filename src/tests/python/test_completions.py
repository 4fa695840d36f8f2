"""A completion among the standard library's futures, and under interrupts."""

import asyncio
import concurrent.futures as futures
import queue
import threading

import pytest
from support import PATIENCE, Held, output_of

ASYNCIO_WAITS = {
    "await": lambda completion: completion,
    "wait": lambda completion: asyncio.wait([completion]),
    "wait for the first fault": lambda completion: asyncio.wait(
        [completion, asyncio.ensure_future(asyncio.sleep(0))], return_when=asyncio.FIRST_EXCEPTION
    ),
    "gather": lambda completion: asyncio.gather(completion, completion),
    "wait_for": lambda completion: asyncio.wait_for(completion, PATIENCE),
    "as_completed": lambda completion: next(iter(asyncio.as_completed([completion]))),
    "shield": asyncio.shield,
    "wrap_future": asyncio.wrap_future,
}


@pytest.mark.parametrize("name", ASYNCIO_WAITS)
def test_asyncio_waits_for_a_completion_and_goes_on_meanwhile(stream, name):
    async def main():
        held = Held(stream)
        completion = stream.on_completion()
        asyncio.get_running_loop().call_later(0.02, held.__exit__)
        for _ in ("pending", "done"):
            async with asyncio.timeout(PATIENCE):
                await ASYNCIO_WAITS[name](completion)
            assert completion.done()

    # In debug mode, the loop refuses a call from another thread.
    asyncio.run(main(), debug=True)


def test_an_asyncio_wait_that_times_out_leaves_nothing_behind(stream, unraisable):
    async def main(completion):
        assert await asyncio.wait([completion], timeout=0.01) == (set(), {completion})

    with Held(stream):
        completion = stream.on_completion()
        asyncio.run(main(completion))
        assert not completion._callbacks
    assert (completion.result(PATIENCE), unraisable) == (None, [])


def test_concurrent_futures_waits_for_completions_beside_its_own(stream):
    with futures.ThreadPoolExecutor() as pool:
        with Held(stream):
            late, early = stream.on_completion(), pool.submit(int)
            both = [late, early]
            assert futures.wait(both, PATIENCE, futures.FIRST_COMPLETED) == ({early}, {late})
            assert futures.wait(both, 0.01) == ({early}, {late})
            assert late.running() and not late.cancelled() and "pending" in repr(late)
            in_order = futures.as_completed(both, PATIENCE)
            assert next(in_order) is early
        assert list(in_order) == [late]
    assert futures.wait(both, 0, futures.FIRST_EXCEPTION).done == set(both)


def test_no_waiter_or_callback_misses_a_completion_or_hears_twice(stream):
    heard = queue.SimpleQueue()
    for _ in range(300):
        batch = [stream.on_completion() for _ in range(3)]
        batch[0].add_done_callback(heard.put)
        assert sorted(futures.as_completed(batch[:2], PATIENCE), key=batch.index) == batch[:2]
        assert not futures.wait(batch, PATIENCE).not_done
        assert heard.get(timeout=PATIENCE) is batch[0]
    assert heard.empty()


def test_done_callbacks_run_in_order_off_the_event_loop_whatever_one_raises(stream, caplog):
    heard, ended = [], threading.Event()

    async def main():
        with Held(stream):
            completion = stream.on_completion()
            completion.add_done_callback(heard.append)
            completion.add_done_callback(lambda _: heard.append(1))
            completion.add_done_callback(lambda _: 1 / 0)
            completion.add_done_callback(lambda _: heard.append(2))
            completion.add_done_callback(lambda _: ended.set())
            assert completion.remove_done_callback(heard.append) == 1
        assert ended.wait(PATIENCE)

    asyncio.run(main())
    assert heard == [1, 2]
    assert "ZeroDivisionError" in caplog.text


def test_a_gpu_fault_reaches_every_kind_of_wait():
    code = """
        import asyncio, concurrent.futures as futures, warnings, cupact, support
        warnings.simplefilter("ignore", cupact.CleanupWarning)
        stream = cupact.Stream()
        fault = support.kernels().fault[1, 1, stream]
        async def main():
            held = support.Held(stream)
            fault()
            failed = stream.on_completion()
            in_order = futures.as_completed([failed])
            waits = asyncio.gather(failed, asyncio.wrap_future(failed), return_exceptions=True)
            held.__exit__()
            never = futures.Future()
            print(futures.wait([failed, never], None, futures.FIRST_EXCEPTION).done == {failed})
            print(*(type(error).__name__ for error in await waits), "failed" in repr(*in_order))
        asyncio.run(main())
    """
    assert output_of(code, CUDA_MODULE_LOADING="EAGER").split() == [
        "True",
        "DriverError",
        "DriverError",
        "True",
    ]


def test_an_interrupt_at_any_point_of_any_call_stops_no_completion():
    """A trace function raises at the nth instruction, for each n, as a signal's handler could."""
    code = """
        import concurrent.futures as futures, contextlib, itertools, sys, threading, cupact, support
        stream = cupact.Stream()
        stream.on_completion().result()
        calls = [
            lambda c: (c.done(), c.running(), c.cancel(), c.cancelled(), repr(c)),
            lambda c: c.result(0),
            lambda c: (c.add_done_callback(id), c.remove_done_callback(id)),
            lambda c: futures.wait([c], 0),
            lambda c: list(futures.as_completed([c], 0.0001)),
            lambda c: stream.on_completion(),
        ]
        def is_interrupted(call, completion, n):
            steps = itertools.count()
            def trace(frame, event, argument):
                frame.f_trace_opcodes = True
                if next(steps) == n:
                    raise KeyboardInterrupt
                return trace
            sys._getframe().f_trace_opcodes = True
            try:
                sys.settrace(trace)
                call(completion)
            except (KeyboardInterrupt, TimeoutError):
                pass
            finally:
                sys.settrace(None)
            return next(steps) > n

        sys.unraisablehook = id  # An interrupt may land in a generator that is being closed.
        support.kernels()
        made = []
        for call in calls:
            with support.Held(stream):
                for n in itertools.count():
                    made.append(completion := stream.on_completion() if n % 20 == 0 else made[-1])
                    if not is_interrupted(call, completion, n):
                        break
        stream.on_completion().result(support.PATIENCE)
        other = threading.Thread(target=lambda: print(len(futures.wait(made, 0).not_done)))
        other.start()
        other.join()
        print(len(made) > 100)
    """
    assert output_of(code).split() == ["0", "True"]


def test_a_storm_of_caught_signals_stops_no_completion():
    code = """
        import signal, cupact, support
        stream, caught, armed = cupact.Stream(), 0, False
        def interrupt(*args):
            global armed
            if armed:
                armed = False
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        with support.Held(stream):
            completion = stream.on_completion()
            signal.setitimer(signal.ITIMER_REAL, 0.001, 0.0002)
            while caught < 300:
                try:
                    armed = True
                    while not completion.done():
                        pass
                except KeyboardInterrupt:
                    caught += 1
            signal.setitimer(signal.ITIMER_REAL, 0)
        print(stream.on_completion().result(support.PATIENCE), completion.done())
    """
    assert output_of(code) == "None True"
