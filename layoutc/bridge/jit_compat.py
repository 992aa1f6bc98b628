"""The private names by which Triton's JIT reads a launch, and compiles a kernel for it."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from layoutc.bridge.compat import JIT, Metadata, frames, installed_version, loaded


def async_mode() -> Any:
    """The context variable that holds the `triton.AsyncCompileMode` in force."""
    return loaded("triton.runtime._async_compile").active_mode


def is_called_by_jit() -> bool:
    names = "_do_compile", "async_compile"
    return any(module == JIT and frame.f_code.co_name in names for module, frame in frames())


def is_called_by_c_exporter() -> bool:
    """Whether `triton.tools.compile` is at work, which may be the main program."""
    specs = (frame.f_globals.get("__spec__") for _, frame in frames())
    return any(spec and spec.name == "triton.tools.compile" for spec in specs)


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
    key = loaded(JIT).compute_cache_key({}, specialization, settings)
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


def is_compiled_to_ttir(kernel: object) -> bool:
    """Gluon's kernels are `JITFunction`s too."""
    return isinstance(kernel, loaded(JIT).JITFunction) and not kernel.is_gluon()


def source_key(kernel: Any) -> Any:
    """Changes with the text of the kernel and of all that it calls."""
    return kernel.cache_key


def changed_global(kernel: Any) -> str | None:
    """The name of one that the kernel was compiled with, and that has another value by now."""
    for (name, _), (value, scope) in kernel.used_global_vals.items():
        if name not in scope or scope[name] != value:
            return str(name)
    return None


def renamed(kernel: Any, name: str, parameters: Sequence[str], launch_metadata: object) -> Any:
    """A copy from which Triton builds a launcher with these parameters."""
    function = copy.copy(kernel)
    function.__name__, function.arg_names = name, list(parameters)
    function.launch_metadata = launch_metadata
    return function


def metadata_of(compiled: Any) -> Metadata:
    return dict(compiled.metadata._asdict())


def mock_tensor(argument: object) -> Any:
    """For a warm-up, in which a dtype stands for a tensor. Anything else stays as it is."""
    return loaded(JIT).MockTensor.wrap_dtype(argument)


DESCRIPTOR_TYPE = "tensordesc"
"""How the type of a descriptor begins in a signature."""


def descriptor_type(bits: int, block: Sequence[int]) -> str:
    """Triton takes the element type from the compiled kernel, and only the rank from this."""
    return f"{DESCRIPTOR_TYPE}<i{bits}{list(block)}>"
