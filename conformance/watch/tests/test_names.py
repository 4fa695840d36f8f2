"""Whom a finding blames, and how it names functions."""

import pytest
from cupact_watch import report, symbols
from cupact_watch.findings import Finding, Stack
from cupact_watch.frames import Namer
from cupact_watch.suppressions import Suppression

THROUGH_TORCH = [
    ["/env/site-packages/torch/cuda/__init__.py", 7, "synchronize"],
    ["<shim>", 1, "<interpreter trampoline>"],
    ["<string>", 5, "launcher"],
    *[["/env/site-packages/torch/nn/module.py", 9, "Module.forward"]] * 50,
    ["/home/train.py", 3, "step"],
]


def finding_of(rule, summary="", note="", check="capture"):
    frames = Namer([THROUGH_TORCH]).frames(THROUGH_TORCH)
    return Finding(check, rule, summary, [Stack("called", note, frames)], count=1)


@pytest.mark.parametrize(
    ("rule", "summary", "library"),
    [
        ("LAUNCH-8", "cuMemAlloc broke another thread's capture", "PyTorch"),
        ("LAUNCH-8", "cuCtxSynchronize broke another thread's capture", "the program"),
        ("LAUNCH-8", "cuStreamQuery broke its own thread's capture", "the program"),
        ("CLEAN-6", "cuMemFree broke its own thread's capture", "PyTorch"),
        ("CALL-8", "", "the program"),
        ("OBJ-3", "", "the program"),
    ],
)
def test_a_library_is_not_blamed_for_what_its_caller_asked(rule, summary, library):
    assert finding_of(rule, summary).library == library


@pytest.mark.parametrize(
    ("file", "library"),
    [("/home/train.py", "the program"), ("/env/site-packages/cupy/a.py", "CuPy")],
)
def test_memory_that_is_used_again_too_early_is_blamed_on_who_freed_it(file, library):
    finding, freed = finding_of("LAUNCH-5", check="streams"), [[file, 1, "drop"]]
    finding.stacks.append(Stack("freed", "", Namer([freed]).frames(freed)))
    assert finding.library == library


def test_a_deep_stack_shows_the_programs_line_and_a_short_kernel():
    finding = finding_of(
        "GRAPH-2", note="at::fill<4, Of<float>, a<b> >, argument 3", check="replay"
    )
    assert list(report.brief(finding))[1].split(maxsplit=1) == [
        "called",
        "train.py:3 in step     at::fill<...>, argument 3",
    ]
    assert len(finding.stacks[0].frames) < 20


def test_a_suppression_may_name_the_package():
    assert Suppression("HOST-1", "Torch").covers(finding_of("HOST-1"))
    assert not Suppression("HOST-1", "cupy").covers(finding_of("HOST-1"))


def test_cythons_functions_get_their_python_names():
    names = "__pyx_pw_13cupy_backends_4libs_6curand_23generate", "__pyx_f_4cupy_4Pool__free", "main"
    assert symbols.demangle(names) == [
        "cupy_backends.libs.curand.generate",
        "cupy.Pool._free",
        "main",
    ]
