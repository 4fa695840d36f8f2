"""Fails each operation's nth Python allocation and its nth driver call, for every n."""

import gc
import itertools
import sys
import sysconfig

import cupact
import pytest
import world
from support import output_of

UNKNOWN_DRIVER_ERROR = 999
# The interpreter gets over some failed allocations, so one success does not mark the end.
SUCCESSES_AT_THE_END = 6

# Each can be repeated. A host function here is `callable`, which allocates nothing on its thread.
# Rows come as iterators, since Python 3.12 itself leaks a list that it fails to copy.
OPERATIONS = """
    driver_version(), device_count(), current_device(), synchronize(0)
    Library(str(PTX)), Library(NO_KERNELS)
    k.library.kernel_names, repr(k.library)
    k.library.kernel("add", "int*, int").parameters
    repr(k.add), repr(k.library.kernel("add")), repr(add), k.add.name
    k.library.variable("suite_global", "int32")
    Kernel.adopt(core_kernel), Kernel.adopt(raw_kernel)
    Kernel.from_handle(core_kernel.handle, owner=owner)
    k.add.configure([1, 1], (1,), any_stream, cluster=1)(word, 1)
    k.add[1, 1, torch_stream](word, 1), k.add[1, 1, cupy_stream](word, 1)
    k.echo_largest[1, 1](Buffer(32756), bytes(32756))
    k.echo_vectors[1, 1](floats, [1, 2, 3, 4], 5, [6, 7], (8, 9, 10))
    add(interface, 1), k.add[1, 1](interface, 1)
    add(cupy, 1), k.add[1, 1](strided(cupy_view), 1)
    add(relay, 1), add(borrowed(old_relay), 1)
    capture(stream, add, relay, 1)
    Stream(0), Event(0), Graph(0)
    Stream.adopt(side.handle, owner=owner), Stream.adopt(any_stream, device=0)
    stream.query(), stream.is_capturing(), stream.synchronize(), repr(stream)
    stream.wait(side), stream.wait(event), stream.wait(any_stream)
    stream.host_function(callable, owner), repr(event)
    event.record(any_stream), event.query(), event.synchronize(), event.handle
    Buffer(4, np.int32), Buffer(4, pinned=True)[1:]
    Buffer.adopt(interface), Buffer.adopt(relay, "float32")
    Buffer.from_address(word.address, 1, owner=owner)
    floats.__dlpack__(stream=side.handle, max_version=(1, 0)), memoryview(word)
    copy(host, cupy, stream), copy(relay, host), fill(interface, 1, any_stream)
    graph.add(add, cupy, 1, after=[first, second]), graph.add(callable, owner, after=first)
    graph.add(copy, relay, cupy), graph.add(fill, relay, 1)
    graph.edit(first, None, interface, 1), graph.nodes()
    graph.clone().instantiate().launch(any_stream)
    executable.update(graph), executable.edit(first, None, cupy, 1)
    executable.edit_many(iter([[first, None, relay, 1], (second, add, cupy, 2)]))
    executable.set_arguments([first] * 100, iter([(word, 1)] * 100))
    executable.set_arguments([first, second], iter([[cupy, 1], [word, 2]]))
    listen_to_log(callable).remove(), listen_to_device(callable).remove()
"""

needs_allocator_hooks = pytest.mark.skipif(
    bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    reason="without a GIL, the allocator cannot be replaced while other threads run",
)


@pytest.fixture
def objects(k, model, cupy_stand_in, unraisable):
    """Afterwards, no reference has been gained or lost, and the driver holds nothing more."""

    def count_live():
        world.settle()
        kinds = model.ALLOCATIONS, model.LIBRARIES, model.GRAPHS, model.EXECUTABLES
        return [model.live(kind) for kind in (*kinds, model.USER_OBJECTS)]

    def count_references():
        world.settle()
        watched = {name: made[name] for name in made.keys() - {"first", "second"}}
        watched |= {"allocation": made["cupy"].data.mem, "function": callable}
        return {name: sys.getrefcount(value) for name, value in watched.items()}

    world.raw_handles()
    k.nothing[1, 1]()  # It imports the helper for CuPy, and importing raises other errors.
    gc.collect()
    gc.freeze()  # It makes the many collections quick.
    live = count_live()
    made = world.make_objects()
    references = count_references()
    yield made
    made["graph"].close()
    made["executable"].close()
    references_after = count_references()
    made.clear()
    live_after = count_live()
    gc.unfreeze()
    assert (references_after, live_after) == (references, live)
    assert not unraisable and not model.misuse()


def runs_out_of_memory(hooks, operation, skip):
    gc.collect()  # It empties the free lists, which would hide requests.
    hooks.set_nomemory(skip, skip + 1)
    try:
        operation()
    except MemoryError:
        return True
    finally:
        hooks.remove_mem_hooks()
    return False


@needs_allocator_hooks
@pytest.mark.parametrize("text", world.rows(OPERATIONS))
def test_each_allocation_fails_in_turn(objects, text):
    hooks = pytest.importorskip("_testcapi")
    operation = world.as_function(text, objects)
    failed = []
    while len(failed) < SUCCESSES_AT_THE_END or any(failed[-SUCCESSES_AT_THE_END:]):
        failed.append(runs_out_of_memory(hooks, operation, len(failed)))
    assert any(failed)


@needs_allocator_hooks
def test_an_add_that_ran_out_of_memory_leaves_no_node(objects):
    hooks = pytest.importorskip("_testcapi")
    graph, add = objects["graph"], world.as_function("graph.add(add, word, 1)", objects)
    for _ in range(2000):  # Python has small numbers ready, and allocates the others.
        add()
    count = len(graph.nodes())
    failed = [runs_out_of_memory(hooks, add, skip) for skip in range(SUCCESSES_AT_THE_END)]
    assert any(failed) and len(graph.nodes()) == count + failed.count(False)


@pytest.mark.parametrize(
    "text", [*world.rows(OPERATIONS), "stream.on_completion(callable).result()"]
)
def test_each_driver_call_fails_in_turn(model, objects, text):
    operation = world.as_function(text.replace("100", "2"), objects)
    for skip in itertools.count():
        model.fail_here(skip, 1, UNKNOWN_DRIVER_ERROR)
        try:
            operation()
        except cupact.Error as error:
            assert error.driver_code == UNKNOWN_DRIVER_ERROR and "999" in str(error)
        finally:
            failures = model.failures()
            model.fail_here(0, 0, 0)
        if not failures:
            break
    operation()


@needs_allocator_hooks
def test_an_import_that_ran_out_of_memory_can_be_repeated():
    pytest.importorskip("_testcapi")
    code = f"""
        import _imp, _testcapi, atexit, importlib.util, itertools, sys
        spec = importlib.util.spec_from_file_location("cupact._native", {cupact._native.__file__!r})
        for skip in itertools.count():
            module = importlib.util.module_from_spec(spec)
            _testcapi.set_nomemory(skip, skip + 1)
            try:
                _imp.exec_dynamic(module)
                break
            except (MemoryError, SystemError):  # CPython can fail a new type and set no error.
                pass
            finally:
                _testcapi.remove_mem_hooks()
        import cupact
        print(skip > 0, cupact.Stream().on_completion().result())
    """
    assert output_of(code) == "True None"
