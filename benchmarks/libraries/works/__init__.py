"""The works, with a file for each library."""

from benchmarks.libraries.works import everyday, fla, inductor, liger, sglang, vllm

WORKS = [
    work for library in (inductor, everyday, fla, liger, vllm, sglang) for work in library.WORKS
]
"""Those that take longest to compile come first."""
