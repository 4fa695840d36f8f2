"""Launch, argument packing, callbacks and graphs for CUDA, under a written policy."""

from ._native import *  # noqa: F403
from ._native import __version__ as __version__

TYPE_CHECKING = False  # Importing typing would take longer than importing cupact.
if TYPE_CHECKING:
    from ._completion import Completion as Completion
else:

    def __getattr__(name: str) -> object:
        if name != "Completion":
            raise AttributeError(f"module 'cupact' has no attribute {name!r}")
        from ._completion import Completion

        return Completion
