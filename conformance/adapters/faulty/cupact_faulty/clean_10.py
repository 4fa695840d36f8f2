"""The faulty implementation for CLEAN-10, which needs a garbage collector."""

import weakref

import cupact
from cupact_bridge import HostFunction, Payload, Work

from ._base import Faulty

FAULT = ("CLEAN-10", "A node's callback is kept in a global table until the node lets go of it")

_callbacks: dict[object, Payload] = {}


def _registered(payload: Payload) -> Payload:
    key = object()

    def run(cause: object = None, /, *ignored: object) -> None:
        _callbacks[key]()

    _callbacks[key] = payload
    weakref.finalize(run, _callbacks.pop, key).atexit = False
    return run


class GlobalTable(Faulty):
    fault = FAULT

    def graph_add(self, graph: cupact.Graph, work: Work, after: int | None) -> object:
        if isinstance(work, HostFunction):
            work = HostFunction(_registered(work.payload))
        return super().graph_add(graph, work, after)
