"""cupact's own Python module, asked to run finalizers on the main thread."""

from .python import Cupact


class CupactOnMainThread(Cupact):
    def __init__(self) -> None:
        self.finalize_on_main_thread()

    def describe(self) -> dict[str, str]:
        return super().describe() | {"finalizers": "main thread"}
