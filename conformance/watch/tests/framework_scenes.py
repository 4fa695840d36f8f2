"""Scenes like those of scenes.py, with the real frameworks: framework_scenes.py NAME wrong|right"""

import sys
import time


def torch_replay(operation, wrong):
    import torch

    x, weights = torch.ones(256, 256, device="cuda"), torch.ones(256, 256, device="cuda")
    operation(x, weights)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = operation(x, weights) + 1  # captured
    if wrong:
        del x  # freed
    else:
        del y
    graph.replay()  # replayed


def torch_replay_of_a_product(wrong):
    torch_replay(lambda x, weights: x * weights, wrong)


def torch_replay_of_a_sum(wrong):
    torch_replay(lambda x, _: x.sum(), wrong)


def torch_replay_of_a_matmul(wrong):
    torch_replay(lambda x, weights: x @ weights, wrong)


def torch_side_stream(wrong):
    import torch

    side, x = torch.cuda.Stream(), torch.ones(1 << 18, device="cuda")
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.mul_(2)  # used
    if not wrong:
        x.record_stream(side)
    del x  # freed
    for _ in range(100):
        torch.zeros(1 << 18, device="cuda")  # reused


def torch_wait_in_a_capture(wrong):
    import torch

    x = torch.ones(4, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):  # began
        x.mul_(2)
        if wrong:
            torch.cuda.synchronize()  # broke


def cupy_replay(wrong):
    import cupy

    with cupy.cuda.Stream(non_blocking=True) as stream:
        x, y = cupy.ones(1024), cupy.ones(1024)
        cupy.add(x, y, out=y)
        stream.begin_capture()
        cupy.add(x, y, out=y)  # captured
        graph = stream.end_capture()
        if wrong:
            del x  # freed
        graph.launch()  # replayed
        stream.synchronize()


def cupy_side_stream(wrong):
    import cupy

    x = cupy.ones(1024)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=wrong):
        x *= 2  # used
    del x  # freed
    cupy.ones(1024)  # reused


def hang_behind_a_host_function(call):
    import cupy

    cupy.cuda.Stream.null.launch_host_func(lambda _: time.sleep(2), None)
    call()


def cupy_deadlock(_):
    import cupy

    cupy.random.RandomState(0).rand(1)
    hang_behind_a_host_function(lambda: cupy.random.RandomState(1).rand(1))


def jax_deadlock(_):
    import jax

    jax.jit(lambda x: jax.numpy.sin(x) + 1)(jax.numpy.ones(4)).block_until_ready()
    hang_behind_a_host_function(jax.clear_caches)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2] == "wrong")
    print("done", flush=True)
