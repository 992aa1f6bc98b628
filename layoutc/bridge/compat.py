"""The private names of Triton that the bridge leans on, and where its versions differ.

Importing this does not import Triton. The other `compat` files have the names of its JIT, its
autotuner and its compiled kernels, and torch's.
"""

from __future__ import annotations

import inspect
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial, wraps
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from threading import Lock
from types import FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from layoutc.errors import Error
from layoutc.target import TritonVersion

JIT, _COMPILER = "triton.runtime.jit", "triton.compiler.compiler"
_CUDA, _DRIVER = "triton.backends.nvidia.compiler", "triton.backends.nvidia.driver"
_ALLOCATION = "triton.runtime._allocation"
_NATIVE = "triton._C.libtriton"

TritonModule = Any
Metadata = dict[str, Any]

loaded: Callable[[str], Any] = cache(import_module)
"""A launch asks for these modules, and an `import` statement would cost it a microsecond each."""


class Name(NamedTuple):
    module: str
    path: str

    def _place(self) -> tuple[Any, str]:
        owner, _, name = self.path.rpartition(".")
        return getattr(loaded(self.module), owner) if owner else loaded(self.module), name

    def _is_unwrapped(self) -> bool:
        """Whether the function there now is Triton's or torch's, with no tool's wrapper around it."""
        module = getattr(getattr(*self._place()), "__globals__", {}).get("__name__", "")
        return bool(module.startswith(("triton.", "torch.")))

    def _wrap(self, wrapper: Callable[..., Any]) -> Callable[[], None]:
        """Calls go to `wrapper(original, ...)`. Returns the function that undoes this."""
        holder, name = self._place()
        original = getattr(holder, name)

        @wraps(original)
        def wrapped(*arguments: Any, **named: Any) -> Any:
            return wrapper(original, *arguments, **named)

        def restore() -> None:
            if getattr(holder, name) is wrapped:  # Else another tool has wrapped ours since.
                setattr(holder, name, original)

        is_static = isinstance(inspect.getattr_static(holder, name), staticmethod)
        setattr(holder, name, staticmethod(wrapped) if is_static else wrapped)
        return restore

    def wrap_once(self, wrapper: Callable[..., Any]) -> None:
        """Again only if a tool that was there before us has since put the original back."""
        with _wrapping:
            if self not in _restorers or self._is_unwrapped():
                _restorers[self] = self._wrap(wrapper)

    def unwrap(self) -> None:
        with _wrapping:
            _restorers.pop(self, lambda: None)()


_restorers: dict[Name, Callable[[], None]] = {}
_wrapping = Lock()

DISK_KEY = Name(_COMPILER, "get_cache_key")
MEMORY_KEY = Name(JIT, "compute_cache_key")
COMPILE_ON_MISS = Name(JIT, "JITFunction._do_compile")
NEW_LAUNCHER = Name(_DRIVER, "CudaLauncher.__init__")
NEW_KERNEL = Name(_COMPILER, "CompiledKernel.__init__")

SPECIALIZERS = ("warp_specialize", "hopper_warpspec")
SIZES_WORKERS = "optimize_partition_warps"
FIRST_PIPELINING_STEP = "assign_latencies"
"""Steps of `make_ttgir`, each of which it calls as `add_<step>`."""
_TO_LLVM, _STEP_MODULES = "to_llvmir", ("passes", "nvidia")
LAUNCH_METADATA = re.compile(r"num_warps|shared|tmem_size|tensordesc_meta|\w+_scratch_(size|align)")
"""The entries of a kernel's metadata that the stages fill in for Triton's launcher."""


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


def is_installed(version: TritonVersion) -> bool:
    return find_spec("triton") is not None and installed_version() == version


@cache
def asks_hook_for_keys() -> bool:
    """Whether Triton calls its stage hook with no arguments, for additions to its two keys."""
    return installed_version() >= (3, 7)


def stage_hook() -> Any:
    return loaded("triton.knobs").runtime.add_stages_inspection_hook


def stage_hook_and_stage() -> tuple[Any, Any]:
    """The two places in which another tool may change the TTGIR stage."""
    hook = loaded("triton.knobs").runtime.add_stages_inspection_hook
    return hook, loaded(_CUDA).CUDABackend.make_ttgir


def set_stage_hook(hook: object) -> None:
    loaded("triton.knobs").runtime.add_stages_inspection_hook = hook


def frames() -> Iterator[tuple[str, FrameType]]:
    """Those on this thread's stack, each with the name of its module."""
    frame: FrameType | None = inspect.currentframe()
    while frame:
        yield frame.f_globals.get("__name__") or "", frame
        frame = frame.f_back


# The backend and its stages.


def cuda_backend(capability: int, options: Mapping[str, object]) -> tuple[Any, Any]:
    """A backend for a chip that need not be present, and the options as it reads them."""
    target = loaded("triton.backends.compiler").GPUTarget("cuda", capability, 32)
    backend = loaded(_CUDA).CUDABackend(target)
    return backend, backend.parse_options({"arch": f"sm{capability}", **options})


def stage_of(backend: Any, name: str) -> Callable[..., Any]:
    """It takes the result of the stage before, the metadata, the options and the capability."""
    stage: Callable[..., Any] = getattr(backend, f"make_{name}")
    return stage


def replace_stage(backend: Any, name: str, stage: Callable[..., Any]) -> None:
    """On this one object, which Triton has made for a single compilation."""
    setattr(backend, f"make_{name}", wraps(stage_of(backend, name))(partial(stage)))


def _is_stock(stage: object) -> bool:
    """`functools.wraps` copies a function's names, and not its globals."""
    return getattr(stage, "__globals__", None) is vars(loaded(_CUDA))


def is_ttgir_stage_patched(backend: Any = None) -> bool:
    """On that backend, or else on any that Triton would make now."""
    return not _is_stock((backend or loaded(_CUDA).CUDABackend).make_ttgir)


class _Filtered:
    """Stands in for a module of `add_<step>` functions, and passes on only the wanted calls."""

    def __init__(self, module: ModuleType, wanted: Callable[[str], bool]) -> None:
        self._module, self._wanted = module, wanted

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._module, name)
        if isinstance(member, ModuleType):
            return _Filtered(member, self._wanted)
        if name.startswith("add_") and not self._wanted(name.removeprefix("add_")):
            return lambda *arguments: None
        return member


def filtered_ttgir_stage(backend: Any, wanted: Callable[[str], bool]) -> Callable[..., Any]:
    """A copy of Triton's `make_ttgir` that takes only the wanted steps. Nothing is patched."""
    original = inspect.unwrap(backend.make_ttgir)
    if not _is_stock(original):
        raise Error("another tool has replaced Triton's make_ttgir")
    namespace = dict(original.__globals__)
    for name in _STEP_MODULES:
        namespace[name] = _Filtered(namespace[name], wanted)
    return FunctionType(original.__code__, namespace, closure=original.__closure__)


class _ReachedLlvm(Exception):
    pass


class _NoLlvm:
    def __getattr__(self, name: str) -> Any:
        raise _ReachedLlvm


def lower_to_llvm_dialect(backend: Any, options: Any, capability: int, ttgir: str) -> list[str]:
    """The module as Triton's `make_llir` has it before and after the conversion to that dialect."""
    stage, module = inspect.unwrap(backend.make_llir), parse_module(backend, ttgir)
    if not _is_stock(stage):
        raise Error("another tool has replaced Triton's make_llir")

    def text_after(is_wanted: Callable[[str, set[str]], bool]) -> str:
        seen: set[str] = set()

        def wanted(step: str) -> bool:
            seen.add(step)
            return is_wanted(step, seen)

        stand_ins = {name: _Filtered(stage.__globals__[name], wanted) for name in _STEP_MODULES}
        namespace = stage.__globals__ | stand_ins | {"llvm": _NoLlvm()}
        with suppress(_ReachedLlvm):
            FunctionType(stage.__code__, namespace)(backend, module, {}, options, capability)
        return text_of(module)

    placed = text_after(lambda step, seen: _TO_LLVM not in seen)
    return [placed, text_after(lambda step, seen: step == _TO_LLVM)]


def logging_cubin_stage(
    backend: Any, on_log: Callable[[str], object], meanwhile: Callable[[], object]
) -> Callable[..., Any]:
    """A copy of Triton's `make_cubin` that hands over the log of `ptxas`, which it would delete.

    It calls `meanwhile` as `ptxas` runs. A stage that another tool has put there comes back as it
    is, and does neither.
    """

    def run(command: Sequence[str], *, stderr: Any, check: bool, **named: Any) -> None:
        with subprocess.Popen(command, stderr=stderr, **named) as ptxas:
            meanwhile()
        if ptxas.returncode:
            raise subprocess.CalledProcessError(ptxas.returncode, command)
        on_log(Path(stderr.name).read_text(errors="replace"))

    original = stage_of(backend, "cubin")
    if not _is_stock(original):
        return original
    stand_in = SimpleNamespace(**vars(subprocess) | {"run": run})
    namespace = original.__globals__ | {"subprocess": stand_in}
    return partial(FunctionType(original.__code__, namespace), backend)


def capability_in(backend: Any, options: Any) -> int:
    """What the IR is written for. Under `TRITON_OVERRIDE_ARCH` it is not the chip's own."""
    return int(backend._parse_arch(options.arch))


def ptxas_version(backend: Any) -> str:
    """Such as `12.8`: that of the `ptxas` in use, which the user may have chosen."""
    return str(loaded(_CUDA).get_ptxas(backend.target.arch).version)


def override_file(source: Any, options: Any, stage: str) -> Path | None:
    """The file that `triton.compile` will take in place of a stage's result."""
    if loaded("triton.knobs").compilation.override:
        folder = loaded(_COMPILER).get_override_manager(source.hash())
        path = folder.get_file(f"{source.name[:150]}.{stage}")
    else:
        path = options.ir_override
    return Path(path) if path and path.endswith(f".{stage}") else None


# Sources, and modules in Triton's C++.


def _new_context(backend: Any) -> Any:
    ir = loaded(_NATIVE).ir
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    return context


def parse_module(backend: Any, text: str, context: Any = None) -> TritonModule:
    context = context or _new_context(backend)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.mlir")
        path.write_text(text, encoding="utf-8")
        module = loaded(_NATIVE).ir.parse_mlir_module(str(path), context)
    module.context = context
    return module


def text_of(module: TritonModule) -> str:
    return str(module.str())


def kernel_name(module: TritonModule) -> str:
    return str(module.get_entry_func_name())


def note_descriptors(module: TritonModule, metadata: Metadata) -> None:
    """Tells Triton's launcher how to fill in each descriptor, as `make_ttgir` does."""
    metadata["tensordesc_meta"] = module.get_tensordesc_metadata()


def module_of(source: Any, backend: Any, options: Any) -> TritonModule:
    """What Triton's front end makes of an `ASTSource`."""
    functions, modules = backend.get_codegen_implementation(options), backend.get_module_map()
    return source.make_ir(backend.target, options, functions, modules, _new_context(backend))


def first_stage(source: Any) -> str:
    return str(source.ext)


def give_ttir(source: Any, backend: Any, text: str, digest: str) -> None:
    """Triton then takes the code from this text, and only the launcher from the source."""
    source.hash = lambda: digest
    source.make_ir = lambda *arguments: parse_module(backend, text, context=arguments[-1])


# Global scratch.


def allocator_variable() -> Any:
    """The context variable behind `triton.set_allocator`."""
    return loaded(_ALLOCATION)._allocator


def users_allocator() -> Any:
    """What was given to `triton.set_allocator` in this thread, or None."""
    allocation = loaded(_ALLOCATION)
    allocator = allocation._allocator.get()
    return None if isinstance(allocator, allocation.NullAllocator) else allocator


def launches_on_cuda() -> bool:
    """A driver that stands in for a GPU may launch in a way of its own."""
    driver = loaded("triton.runtime").driver.active
    return getattr(driver, "launcher_cls", None) is loaded(_DRIVER).CudaLauncher


def build_launcher_ahead(source: Any, metadata: Metadata) -> None:
    """Triton 3.6 has a C compiler build one for each signature at the first launch, and caches it."""
    if installed_version() < (3, 7) and launches_on_cuda():
        loaded(_DRIVER).CudaLauncher(source, SimpleNamespace(**metadata))


def take_over_scratch(launcher: Any, supply: Callable[..., Callable[..., None]]) -> None:
    """The launcher then allocates none, and calls what `supply` makes of its native function.

    That function's first arguments are the grid's three extents and the stream.
    """
    position = 11 if installed_version() >= (3, 7) else 7
    share, launcher.global_scratch_size = launcher.global_scratch_size * launcher.num_ctas, 0
    launcher.launch = supply(launcher.launch, position, share, launcher.global_scratch_align)
