"""Each check catches its scenes, and lets their twins pass."""

import pytest
from support import DRIVER, PROGRAMS, check_pair, watch

SCENES = {
    "HOST-1": "launch_with_gil copy_with_gil copy_of_rows_with_gil",
    "CALL-8": "call_in_host_function call_in_host_node",
    "CLEAN-1": "call_in_destructor",
    "OBJ-3": "two_threads_in_a_graph two_threads_in_an_executable",
    "OBJ-1": "copy_destroyed_beside_its_source",
    "OBJ-6": "destroyed_executable destroyed_stream",
    "GRAPH-1": "replay_of_an_edited_clone replay_after_an_edit",
    "GRAPH-2": "replay_of_a_copy replay_of_a_clone replay_of_a_child replay_after_an_update "
    "replay_of_an_array_of_addresses replay_of_a_field replay_after_unload "
    "replay_over_pytorchs_pool replay_over_cupys_pool",
    "LAUNCH-5": "reuse_without_a_wait reuse_after_a_chain_of_waits reuse_after_the_host_waited "
    "reuse_after_a_query reuse_after_a_host_function reuse_on_the_legacy_stream "
    "reuse_from_the_drivers_pool",
    "CLEAN-6": "free_during_a_capture",
    "LAUNCH-8": "wait_during_a_capture query_of_a_capturing_stream",
    "EXIT-3": "call_after_fork",
}


@pytest.mark.parametrize(
    ("name", "rule"), [(name, rule) for rule, names in SCENES.items() for name in names.split()]
)
def test_scene(name, rule):
    check_pair(name, rule)


def test_a_replay_names_the_kernel_and_the_argument():
    finding = check_pair("replay_after_free", "GRAPH-2")
    assert finding["stacks"][0]["note"] == "store, argument 1, 4096 bytes"
    assert (finding["library"], finding["count"]) == ("the program", 1)


def test_a_program_without_python_has_native_stacks():
    run = watch(PROGRAMS / "cupact_watch_native", "replay")
    (finding,) = run.findings
    functions = [[frame["function"] for frame in stack["frames"]] for stack in finding["stacks"]]
    assert functions[0][:4] == ["launch", "capture", "replay_over_freed_memory", "main"]
    assert [names[0] for names in functions[1:]] == ["replay_over_freed_memory"] * 2
    assert [check["id"] for check in run.report["checked"] if not check["ran"]] == [
        "gil",
        "deadlock",
    ]
    assert "Not checked (gil, deadlock): no process with Python" in run.errors


@pytest.mark.skipif(DRIVER == "gpu", reason="it would take minutes there")
def test_memory_stays_flat_over_ten_million_calls():
    run = watch(PROGRAMS / "cupact_watch_native", "churn", "10000000")
    assert (run.status, run.findings) == (0, []), run.errors
    assert run.report["calls"] >= 10_000_000
    early, late = map(int, run.output.split())
    assert late - early < 1024
