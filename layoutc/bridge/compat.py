"""The private names of Triton and torch that the bridge leans on, and where their versions differ.

Importing this imports neither.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial, wraps
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

from layoutc.errors import Error
from layoutc.target import TritonVersion

_JIT, _COMPILER = "triton.runtime.jit", "triton.compiler.compiler"
_CUDA = "triton.backends.nvidia.compiler"
_INDUCTOR = "torch._inductor"

loaded: Callable[[str], Any] = cache(import_module)
"""A launch asks for these modules, and an `import` statement would cost it a microsecond each."""


class Name(NamedTuple):
    module: str
    path: str

    def _place(self) -> tuple[Any, str]:
        owner, _, name = self.path.rpartition(".")
        return getattr(loaded(self.module), owner) if owner else loaded(self.module), name

    def is_tritons_own(self) -> bool:
        module = getattr(getattr(*self._place()), "__globals__", {}).get("__name__", "")
        return bool(module.startswith("triton."))

    def wrap(self, wrapper: Callable[..., Any]) -> Callable[[], None]:
        """Calls go to `wrapper(original, ...)`. Returns the function that undoes this."""
        holder, name = self._place()
        original = getattr(holder, name)

        @wraps(original)
        def wrapped(*arguments: Any, **named: Any) -> Any:
            return wrapper(original, *arguments, **named)

        def restore() -> None:
            if getattr(holder, name) is wrapped:  # Else another tool has wrapped ours since.
                setattr(holder, name, original)

        setattr(holder, name, wrapped)
        return restore


DISK_KEY = Name(_COMPILER, "get_cache_key")
MEMORY_KEY = Name(_JIT, "compute_cache_key")
AUTOTUNER_KEY = Name("triton.runtime.autotuner", "triton_key")
AUTOTUNER_MISS = Name("triton.runtime.autotuner", "Autotuner.prune_configs")
COMPILE_ON_MISS = Name(_JIT, "JITFunction._do_compile")

COMPILE_THREADS = Name(f"{_INDUCTOR}.config", "compile_threads")
CPP_WRAPPER = Name(f"{_INDUCTOR}.config", "cpp_wrapper")
CACHE_KEY_TAG = Name("torch.compiler.config", "cache_key_tag")
INDUCTOR_CACHES = (
    Name(f"{_INDUCTOR}.codecache", "PyCodeCache"),
    Name(f"{_INDUCTOR}.async_compile", "CompiledTritonKernels"),
)


def installed_version() -> TritonVersion:
    """Raises an error that says how to install Triton, if it is missing."""
    try:
        import triton
    except ImportError as error:
        raise Error(
            f"this needs Triton 3.6 or later, which cannot be imported ({error}); install it "
            "with `pip install triton`, or `pip install '.[triton]'` in layoutc's checkout"
        ) from None
    return TritonVersion.parse(triton.__version__)


@cache
def asks_hook_for_keys() -> bool:
    """Whether Triton calls its stage hook with no arguments, for additions to its two keys."""
    return installed_version() >= (3, 7)


def stage_hook() -> Any:
    return loaded("triton.knobs").runtime.add_stages_inspection_hook


def set_stage_hook(hook: object) -> None:
    loaded("triton.knobs").runtime.add_stages_inspection_hook = hook


def is_tritons_own(make_ttgir: object) -> bool:
    """`functools.wraps` copies a function's names, and not its globals."""
    return getattr(make_ttgir, "__globals__", None) is vars(loaded(_CUDA))


def is_make_ttgir_patched() -> bool:
    return not is_tritons_own(loaded(_CUDA).CUDABackend.make_ttgir)


def capability_in(backend: Any, options: Any) -> int:
    """What the IR is written for. Under `TRITON_OVERRIDE_ARCH` it is not the chip's own."""
    return int(backend._parse_arch(options.arch))


def ptxas_version(backend: Any) -> str:
    """Such as `12.8`: that of the `ptxas` in use, which the user may have chosen."""
    return str(loaded(_CUDA).get_ptxas(backend.target.arch).version)


def async_mode() -> Any:
    """The context variable that holds the `triton.AsyncCompileMode` in force."""
    return loaded("triton.runtime._async_compile").active_mode


def _callers() -> Iterator[tuple[str, str]]:
    """The module and the name of each function on this thread's stack."""
    frame: FrameType | None = inspect.currentframe()
    while frame:
        yield frame.f_globals.get("__name__") or "", frame.f_code.co_name
        frame = frame.f_back


def is_called_by_jit() -> bool:
    return not {(_JIT, "_do_compile"), (_JIT, "async_compile")}.isdisjoint(_callers())


def is_called_by_inductor() -> bool:
    return any(module.startswith(_INDUCTOR) for module, _ in _callers())


def if_imported(name: Name) -> Any:
    return getattr(sys.modules.get(name.module), name.path, None)


def override_file(source: Any, options: Any, stage: str) -> Path | None:
    """The file that `triton.compile` will take in place of a stage's result."""
    if loaded("triton.knobs").compilation.override:
        folder = loaded(_COMPILER).get_override_manager(source.hash())
        path = folder.get_file(f"{source.name[:150]}.{stage}")
    else:
        path = options.ir_override
    return Path(path) if path and path.endswith(f".{stage}") else None


class Variant(NamedTuple):
    """What Triton's JIT compiles a kernel for, given the arguments of a launch."""

    options: Any
    signature: dict[str, Any]
    constants: dict[Any, Any]
    attributes: dict[Any, Any]


class Call(NamedTuple):
    """A launch's arguments, as Triton's JIT reads them."""

    named: dict[str, Any]
    key: str
    variant: Callable[[], Variant]


def backend_of(kernel: Any, device: int) -> Any:
    return kernel.device_caches[device][3]


def read_call(
    kernel: Any, device: int, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Call:
    """Does what `JITFunction.run` does before it looks in its cache."""
    knobs = loaded("triton.knobs")
    options["debug"] = options.get("debug", kernel.debug) or knobs.runtime.debug
    for knob in "instrumentation_mode", "fpsan_homomorphic_casts":
        if hasattr(knobs.compilation, knob):
            options[knob] = getattr(knobs.compilation, knob)
    for hook in kernel.pre_run_hooks:
        hook(*arguments, **options)
    *_, backend, binder = kernel.device_caches[device]
    named, specialization, settings = binder(*arguments, **options)
    pack = partial(kernel._pack_args, backend, options, named, specialization, settings)
    key = loaded(_JIT).compute_cache_key({}, specialization, settings)
    return Call(named, key, lambda: Variant(*pack()))


def compile_as_jit(
    kernel: Any, key: str, device: int, variant: Variant, warmup: bool, compile: Callable[[], Any]
) -> Any:
    """Compiles between the JIT's two hooks. Gives None if the first says not to compile."""
    runtime = loaded("triton.knobs").runtime
    kernels, _, target, *_ = kernel.device_caches[device]
    place = (target, device) if installed_version() >= (3, 7) else (device,)
    facts = key, variant.signature, *place, variant.constants, variant.options, [variant.attributes]
    if kernel._call_hook(runtime.jit_cache_hook, *facts, warmup):
        return None
    compiled = kernels[key] = compile()  # That is where the second hook finds it.
    kernel._call_hook(runtime.jit_post_compile_hook, *facts, warmup)
    return compiled


def is_interpreted(kernel: object) -> bool:
    interpreter = sys.modules.get("triton.runtime.interpreter")
    return interpreter is not None and isinstance(kernel, interpreter.InterpretedFunction)


def scratch_allocator() -> tuple[Any, bool]:
    """The context variable behind `triton.set_allocator`, and whether the user has set it."""
    allocation = loaded("triton.runtime._allocation")
    variable = allocation._allocator
    return variable, not isinstance(variable.get(), allocation.NullAllocator)
