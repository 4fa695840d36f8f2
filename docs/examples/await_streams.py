"""Awaits three streams from one event loop. Usage: python await_streams.py saxpy.ptx"""

import asyncio
import sys

import cupact

N = 1024
saxpy = cupact.Library(sys.argv[1]).kernel("saxpy", "float* y, const float* x, float a, int n")


async def triple(value: float) -> float:
    stream = cupact.Stream()
    numbers = cupact.Buffer(N, "float32")
    result = cupact.Buffer(N, "float32", pinned=True)  # A copy to other host memory would block.
    cupact.fill(numbers, value, stream)
    saxpy[N // 256, 256, stream](numbers, numbers, 2.0, N)
    cupact.copy(result, numbers, stream)
    await stream.on_completion()  # Other tasks run meanwhile. A GPU fault is raised here.
    return memoryview(result)[-1]


async def main() -> None:
    results = await asyncio.gather(*(triple(value) for value in range(1, 4)))
    assert results == [3, 6, 9]
    print("tripled:", results)


asyncio.run(main())
