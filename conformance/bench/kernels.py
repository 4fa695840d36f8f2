"""The empty kernels that everyone launches. Of each four arguments, two are pointers."""

# How the real work launches sum_rows.cu.
THREADS, FLOATS_A_BLOCK = 256, 1024
_TYPES = [("float*", "u64"), ("const float*", "u64"), ("float", "f32"), ("int", "u32")]


def name(arguments: int) -> str:
    """The model knows that a kernel with this prefix does nothing."""
    return f"cupact_empty_{arguments}"


def signature(arguments: int) -> str:
    return ", ".join(_TYPES[i % 4][0] for i in range(arguments))


def ptx(arguments: int) -> str:
    parameters = ",\n".join(f".param .{_TYPES[i % 4][1]} p{i}" for i in range(arguments))
    return (
        ".version 8.4\n.target sm_75\n.address_size 64\n.visible .global .u32 variable;\n"
        f".visible .entry {name(arguments)}(\n{parameters}\n)\n{{\nret;\n}}\n"
    )
