"""What the adapters of several libraries share."""

from dataclasses import dataclass

from cupact_bridge import Config, ForeignArray, Lacking, load_framework

# For Adapter.lacks.
NO_CLOSE = {"close": "an object ends only with its last reference"}
NO_COMPLETIONS = dict.fromkeys(
    ("on_completion", "completion_wait"), "no callback runs off the driver's threads"
)
NO_LISTENERS = dict.fromkeys(("listen", "unlisten"), "it has no log or device listeners")
NO_GRAPH_EDITS = dict.fromkeys(
    (
        "graph_create",
        "graph_add",
        "graph_edit",
        "graph_remove",
        "graph_clone",
        "executable_update",
        "executable_edit",
    ),
    "no graph is built, edited or copied by hand",
)
NO_DEFERRED_FINALIZERS = dict.fromkeys(
    ("drain", "finalizer_thread", "finalize_on_main_thread"),
    "a finalizer runs at once, on the thread that drops its object",
)


def require_default_shared_memory(config: Config) -> None:
    if config.shared_bytes > 48 << 10:
        raise Lacking("the caller raises a kernel's ceiling on shared memory, not its launch")


def require_no_attributes(config: Config) -> None:
    """For a library that launches with cuLaunchKernel's parameters alone."""
    require_default_shared_memory(config)
    if config.cluster or config.priority or config.dependent:
        raise Lacking("a launch has no cluster, priority or dependent launch")


@dataclass(frozen=True)
class ArrayAt:
    """A bare address, for a library whose kernels take only arrays."""

    address: int
    typestr: str

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        return {"version": 3, "data": (self.address, False), "shape": (1,), "typestr": self.typestr}


def negated(array: ForeignArray) -> object:
    """One element of the array, as a PyTorch tensor whose negation is pending."""
    torch = load_framework("torch")
    return torch.from_dlpack(array).view(torch.complex64)[:1].conj().imag
