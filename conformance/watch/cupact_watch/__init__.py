"""Checks a CUDA program against cupact's policy as it runs. `cupact-watch` is the command."""

TYPE_CHECKING = False  # Every watched Python imports this package as it starts, so it loads little.
if TYPE_CHECKING:
    from .inside.interleave import RaceFound, Trial, interleave

__all__ = ["RaceFound", "Trial", "interleave"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .inside import interleave as module

    return getattr(module, name)
