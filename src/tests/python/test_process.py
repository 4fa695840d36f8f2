"""Import, exit and fork, each in a process of its own."""

import os
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import output_of, run_python

EXITS = int(os.environ.get("CUPACT_TEST_EXITS", "12"))

BUSY_EXIT = """
    import sys, threading, time, cupact, support
    seed = int(sys.argv[1])
    k = support.kernels()
    cupact.finalize_on_main_thread(seed % 2)
    cupact.listen_to_device(print)
    started = threading.Barrier(4)

    def launch(stream):
        k.add[1, 1, stream](cupact.Buffer(1, "int32"), 1)
        stream.host_function(lambda: None)

    def replay(stream):
        with stream.capture() as graph:
            launch(stream)
        graph.instantiate().launch(stream)

    def complete(stream):
        stream.on_completion(lambda error: k.nothing[1, 1, stream]()).result()

    def forever(work):
        stream = cupact.Stream()
        work(stream)
        started.wait()
        while True:
            try:
                work(stream)
            except cupact.Error as error:
                # The driver itself may be going away too.
                assert not threading.main_thread().is_alive(), error
                time.sleep(0.001)

    for work in (launch, replay, complete):
        threading.Thread(target=forever, args=(work,), daemon=True).start()
    started.wait()
    stream = cupact.Stream()
    graph = cupact.Graph()
    graph.add(lambda: graph)
    graph.instantiate().launch(stream)
    for _ in range(200):
        stream.host_function(time.sleep, 0.001)
    time.sleep(seed % 7 / 500)
    sys.exit(7)
"""


def test_exits_with_everything_live_are_clean():
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = list(pool.map(lambda seed: run_python(BUSY_EXIT, str(seed)), range(EXITS)))
    assert [(run.returncode, run.stderr) for run in runs] == [(7, "")] * EXITS


@pytest.mark.parametrize("start", ["host_function", "on_completion"])
def test_exit_does_not_wait_for_a_callback_that_never_returns(start):
    code = f"""
        import threading, time, cupact
        running = threading.Event()
        def forever(*args):
            running.set()
            while True:
                time.sleep(0.001)
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.05)
        slow = Slow()
        cupact.Stream().{start}(forever)
        running.wait()
        print("leaving")
    """
    assert output_of(code) == "leaving"


def test_callbacks_serve_other_threads_until_those_end():
    code = """
        import threading, cupact
        def late():
            threading.main_thread().join()
            cupact.Stream().on_completion(print).result()
        cupact.Stream()
        threading.Thread(target=late).start()
    """
    assert output_of(code) == "None"


def test_shutdown_fails_pending_futures_and_refuses_callbacks():
    code = """
        import atexit
        @atexit.register
        def after_cupact():
            print(type(pending.exception(0)).__name__)
            held.__exit__()
            support.kernels().nothing[1, 1, stream]()
            stream.synchronize()
            try:
                stream.host_function(print, "ran")
            except cupact.ShutdownError:
                print("refused")
        import cupact, support
        stream = cupact.Stream()
        held = support.Held(stream)
        pending = stream.on_completion(print)
    """
    assert output_of(code).split() == ["ShutdownError", "refused"]


def test_first_use_by_an_atexit_handler():
    code = """
        import atexit, os, threading
        @atexit.register
        def late():
            import cupact, support
            stream = cupact.Stream()
            held = support.Held(stream)
            pending = stream.on_completion()
            pending.add_done_callback(lambda _: os.write(1, repr(pending.exception()).encode()))
            pending.add_done_callback(lambda _: held.__exit__())
    """
    assert output_of(code).startswith("ShutdownError")


FORK = """
    import multiprocessing, os, sys, warnings, cupact
    warnings.simplefilter("ignore", DeprecationWarning)
"""


def test_a_child_forked_before_first_use_works():
    code = """
    child = multiprocessing.get_context("fork").Process(
        target=lambda: cupact.Stream().on_completion(print).result()
    )
    child.start()
    child.join()
    print(child.exitcode)
    """
    assert output_of(FORK + code).split() == ["None", "0"]


def test_a_child_forked_later_is_refused_and_exits():
    code = """
    import support
    stream = cupact.Stream()
    held = support.Held(stream)
    pending = stream.on_completion()
    if not (child := os.fork()):
        for use in (cupact.Stream, stream.synchronize, pending.result):
            try:
                use()
            except cupact.ForkedError:
                print("refused")
        sys.exit(5)
    with held:
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert output_of(FORK + code).split() == ["refused"] * 3 + ["5"]


def test_import_is_light_and_first_use_says_what_is_missing():
    code = """
        import sys
        before = set(sys.modules)
        import cupact
        print(sorted(set(sys.modules) - before - {"atexit"}))
        try:
            cupact.Stream()
        except cupact.NoDriverError as error:
            print(error)
    """
    modules, message = output_of(code, LD_LIBRARY_PATH="", CUDA_VISIBLE_DEVICES="").splitlines()
    assert modules == "['cupact', 'cupact._native']"
    assert "no NVIDIA driver" in message or "no CUDA-capable device" in message


def test_a_second_import_shares_the_first_ones_classes():
    code = """
        import sys, cupact
        del sys.modules["cupact"], sys.modules["cupact._native"]
        import cupact as again
        print(again is not cupact, again.Error is cupact.Error, again.Stream is cupact.Stream)
    """
    assert output_of(code) == "True True True"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="has a GIL")
def test_import_leaves_the_gil_off():
    assert output_of("import sys, cupact; print(sys._is_gil_enabled())") == "False"


def test_a_subinterpreter_gets_an_import_error():
    module = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    code = f'''
        import {module} as interpreters
        other = interpreters.create()
        interpreters.run_string(other, """if True:
            try:
                import cupact
            except ImportError as error:
                print("subinterpreter" in str(error), flush=True)
        """)
        interpreters.destroy(other)
        import cupact
        cupact.Stream().on_completion(print).result()
    '''
    assert output_of(code).split() == ["True", "None"]


def test_the_main_thread_is_known_without_the_threading_module():
    code = """
        import _thread, cupact
        class Owner:
            def __del__(self):
                print(_thread.get_ident() == main)
        main, done = _thread.get_ident(), _thread.allocate_lock()
        done.acquire()
        def ask():
            cupact.finalize_on_main_thread()
            done.release()
        _thread.start_new_thread(ask, ())
        done.acquire()
        cupact.Buffer.from_address(cupact.Buffer(1).address, 1, owner=Owner())
        cupact.drain()
    """
    assert output_of(code) == "True"


@pytest.mark.parametrize("wait", ["stream.synchronize()", "cupact.synchronize()", "pass"])
def test_exit_runs_the_completions_whose_work_has_finished(wait):
    code = f"""
        import time, cupact
        def note(error):
            time.sleep(0.002)
            print(error)
        stream = cupact.Stream()
        for _ in range(200):
            stream.on_completion(note)
        {wait}
    """
    assert output_of(code).split() == ["None"] * 200


def test_exit_runs_finished_completions_beside_unfinished_work_and_an_endless_chain():
    code = """
        import time, cupact, support
        stalled, stream = cupact.Stream(), cupact.Stream()
        def again(error):
            try:
                stream.on_completion(again)
            except cupact.ShutdownError:
                pass
        held = support.Held(stalled)
        stalled.on_completion(lambda error: print("unfinished"))
        again(None)
        stream.on_completion(lambda error: time.sleep(0.4))
        stream.on_completion(lambda error: print("finished"))
        stream.synchronize()
    """
    assert output_of(code) == "finished"
