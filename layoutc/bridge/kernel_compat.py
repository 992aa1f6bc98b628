"""The private names of Triton's sources and compiled kernels that reports and tuning lean on."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Callable
from threading import Lock, RLock
from typing import Any, NamedTuple

from layoutc.bridge.compat import JIT, Name, loaded
from layoutc.bridge.jit_compat import Variant, backend_of

_PARSE = Name(JIT, "JITCallable.parse")
_reloading, _parsing = Lock(), RLock()
_OPTIONS = (
    *("arch", "num_warps", "num_stages", "num_ctas", "maxnreg", "debug", "enable_fp_fusion"),
    *("launch_pdl", "launch_cooperative_grid"),
)


class Launch(NamedTuple):
    """One of Triton's launchers, with the code that it starts.

    `run` takes the grid's three extents, the stream, `function`, `packed`, the `PROFILING`
    arguments, and then the kernel's own.
    """

    run: Callable[..., None]
    function: Any = None
    packed: Any = None
    kernel: Any = None
    """Keeps the code on the GPU. Triton 3.7 and later unload a kernel that nobody holds."""


PROFILING = 3
"""The launch's metadata and two hooks. Each may be None."""


def launch_of(compiled: Any) -> Launch:
    """Loads the kernel onto the current GPU, and raises if it does not fit."""
    compiled._init_handles()
    return Launch(compiled.run, compiled.function, compiled.packed_metadata, compiled)


def launch_through(compiled: Any, switch: Callable[[Launch], Callable[..., None]]) -> None:
    """Once the kernel is loaded, what `switch` makes of its launch takes its launcher's place."""

    loading = Lock()

    def load() -> None:
        with loading:
            if vars(compiled).pop("_init_handles", None):
                compiled._run = switch(launch_of(compiled))

    compiled._init_handles = load


def triton_release() -> str:
    return str(loaded("triton").__version__)


def is_from_python(source: Any) -> bool:
    """Else it is a file of IR."""
    return hasattr(source, "fn")


def place_of(source: Any) -> tuple[str, int]:
    """The file, and the line of the `def`."""
    if not is_from_python(source):
        return str(source.path), 1
    kernel = source.fn
    lines = (number for number, line in enumerate(kernel.raw_src) if line.split()[:1] == ["def"])
    return kernel.fn.__code__.co_filename, kernel.starting_line_number + next(lines, 0)


def reload_with(source: Any, reload: Callable[[], Any]) -> None:
    """Inductor takes the Python function out of a kernel to pickle it."""
    source.layoutc_reload = reload


def live(source: Any) -> Any:
    """The source, fit to be compiled."""
    with _reloading:
        if source.fn.fn is None:
            source.fn = source.layoutc_reload()
    return source


def parse_one_at_a_time() -> None:
    """Lets several threads compile: in some Pythons, such as 3.11.7, `ast.parse` is not thread-safe.

    They count its depth for the whole interpreter, and raise `SystemError` if the count is off.
    """
    _PARSE.wrap_once(_parse_alone)


def _parse_alone(parse: Callable[[Any], Any], kernel: Any) -> Any:
    with _parsing:
        return parse(kernel)


def variant_of(compiled: Any, device: int, options: dict[str, Any]) -> Variant:
    source = compiled.src
    parsed = backend_of(source.fn, device).parse_options(options)
    return Variant(parsed, source.signature, source.constants, source.attrs)


def source_digest(kernel: Any, digests: dict[int, str] | None = None) -> str:
    """As Triton's `cache_key`, but the same wherever in their files the functions stand."""
    digests = {} if digests is None else digests
    if id(kernel) in digests:
        return digests[id(kernel)]
    digests[id(kernel)] = ""  # It may call itself.
    scope = kernel.__globals__, inspect.getclosurevars(kernel.fn).nonlocals
    finder = loaded(JIT).DependenciesFinder(kernel.__name__, *scope, kernel.src)

    def add_callee(callee: Any) -> None:
        finder.hasher.update(source_digest(callee, digests).encode())

    finder._update_hash = add_callee
    finder.visit(kernel.parse())
    used = finder.used_global_vals.items()
    constants = sorted((name, _spelled(value, digests)) for (name, _), (value, _) in used)
    digests[id(kernel)] = _digest(finder.ret, constants, getattr(kernel, "noinline", None))
    return digests[id(kernel)]


def variant_digest(source: Any, options: Any) -> str:
    constants = sorted((path, _spelled(value, {})) for path, value in source.constants.items())
    given = [getattr(options, name) for name in _OPTIONS]
    return _digest(list(source.signature.items()), constants, sorted(source.attrs.items()), given)


def _spelled(value: Any, digests: dict[int, str]) -> str:
    """The same in every process, so with no address."""
    if isinstance(value, loaded("triton.language").constexpr):
        return _spelled(value.value, digests)
    if isinstance(value, loaded(JIT).JITCallable):
        return source_digest(value, digests)
    if isinstance(value, tuple | list):
        return str([_spelled(item, digests) for item in value])
    text = str(value)
    return type(value).__qualname__ if " at 0x" in text else text


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def kernels_in_memory(kernel: Any, device: int) -> dict[str, Any]:
    """Indexing caches that have been cleared would make them anew, and ask the driver."""
    kernels: dict[str, Any] = kernel.device_caches.get(device, [{}])[0]
    return kernels
