"""The faulty implementation for LAUNCH-11, which needs Python's protocols for arrays."""

from typing import Any

import cupact

from ._base import Faulty

FAULT = ("LAUNCH-11", "An export forgets its importer's stream, so the memory goes back at once")


class StreamForgotten(Faulty):
    fault = FAULT

    def buffer_export(self, buffer: cupact.Buffer, handle: int) -> Any:
        return buffer.__dlpack__()
