"""CALL-3: a host function that waits for its own stream hangs.

Argument: cuda-bindings or cuda-core.
Expected: "answer:" and an error. Seen: no answer, and a traceback after 5 seconds.
"""

import ctypes
import faulthandler
import sys

from cuda.bindings import driver
from cuda.core import Device
from cuda.core.graph import GraphDefinition

device = Device(0)
device.set_current()
stream = device.create_stream()


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def wait_through_bindings(_):
    print("answer:", driver.cuStreamSynchronize(stream.handle))


def wait_through_core():
    try:
        stream.sync()
    except Exception as error:
        print("answer:", error)


if sys.argv[1:] == ["cuda-bindings"]:
    address = ctypes.cast(wait_through_bindings, ctypes.c_void_p).value
    driver.cuLaunchHostFunc(stream.handle, address, 0)
elif sys.argv[1:] == ["cuda-core"]:
    graph = GraphDefinition()
    graph.callback(wait_through_core)
    graph.instantiate().launch(stream)
else:
    sys.exit(__doc__)
faulthandler.dump_traceback_later(5, exit=True)
stream.sync()
