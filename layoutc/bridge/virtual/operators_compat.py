"""Where torch does something else for a tensor on a GPU: autocasting, and a library's own operators."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch._C import DispatchKey, _dispatch_has_kernel_for_dispatch_key
from torch._ops import OpOverload, OpOverloadPacket
from torch.nn.attention import SDPBackend, sdpa_kernel

from layoutc.bridge.virtual.session import refuse

_BUILT_IN = "aten", "prim", "prims", "profiler", "c10d"
_PRODUCTS = {torch.mm, torch.bmm, torch.addmm, torch.baddbmm}
_ATTENTION_ON_CPU = [SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]
_SCALED_BLOCK = 128
_NOT_ON_CPU = re.compile(r"Could not run '(.+?)' with arguments from the 'CPU' backend")
_NOT_IN_HALVES = re.compile(r"\"(.+?)\" not implemented for '(Half|BFloat16)'")
_AUTOCAST_TO_FLOAT = frozenset(
    "__pow__ __rpow__ __rtruediv__ acos asin cosh cosine_similarity cumprod cumsum erfinv exp expm1 "
    "group_norm layer_norm log log10 log1p log2 log_softmax logsumexp norm normalize pow reciprocal "
    "rsqrt sinh softmax softmin softplus sum tan".split()
)
"""Those that autocasting widens on a GPU, and not on a CPU."""


def call_as_on_gpu(
    function: Any, arguments: Any, named: dict[str, Any], with_mode: Callable[..., Any]
) -> Any:
    if isinstance(function, OpOverloadPacket):
        name = function._qualified_op_name
        if not name.startswith(tuple(f"{space}::" for space in _BUILT_IN)):
            function = getattr(function, torch._C._jit_resolve_packet(name, *arguments, **named))
    if isinstance(function, OpOverload) and function.namespace not in _BUILT_IN:
        return _call_custom(function, arguments, named, with_mode)
    if function in (torch.histc, torch.Tensor.histc):
        return _histogram(*arguments, **named)
    if function is torch._scaled_mm:
        return _scaled_product(*arguments, **named)
    if function is torch.nn.functional.scaled_dot_product_attention:
        with sdpa_kernel(_ATTENTION_ON_CPU):  # The program may have asked for cuDNN's alone.
            return _autocast(function, arguments, named)
    if function in _PRODUCTS and torch.dtype in map(type, [*arguments, *named.values()]):
        return _product_in(function, *arguments, **named)
    try:
        return _autocast(function, arguments, named)
    except RuntimeError as error:
        if missing := _NOT_IN_HALVES.match(str(error)):
            refuse(f"'{missing[1]}' in {missing[2]}, which torch cannot run on a CPU")
        if missing := _NOT_ON_CPU.match(str(error)):
            refuse(f"'{missing[1]}', which torch cannot run on a CPU")
        raise


def _histogram(input: Any, *arguments: Any, out: Any = None, **named: Any) -> Any:
    """On a CPU, torch counts only floats. Routers of experts count integers."""
    wide = input if input.is_floating_point() else input.double()
    result = torch.histc(wide, *arguments, **named).to(input.dtype)
    return result if out is None else out.resize_as_(result).copy_(result)


def _product_in(function: Any, *arguments: Any, out_dtype: Any = None, **named: Any) -> Any:
    """On a CPU, torch has no product whose result is wider than its factors."""
    if out_dtype is None:
        arguments, out_dtype = arguments[:-1], arguments[-1]
    out = named.pop("out", None)
    result = function(*map(_widened, arguments), **named).to(out_dtype)
    return result if out is None else out.copy_(result)


def _scaled_product(
    input: Any,
    mat2: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any = None,
    scale_result: Any = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
) -> Any:
    """A scale serves a whole factor, a row or column, or a block. A CPU has only the first."""
    if not scale_a.dtype == scale_b.dtype == torch.float32:
        refuse(f"torch._scaled_mm with scales of {scale_a.dtype}")
    result = _scaled(input, scale_a) @ _scaled(mat2, scale_b)
    return (result if bias is None else result + bias).to(out_dtype or input.dtype)


def _scaled(factor: Any, scales: Any) -> Any:
    scales = torch.atleast_2d(scales)
    for axis, (size, count) in enumerate(zip(factor.shape, scales.shape, strict=True)):
        if count not in (1, size):
            scales = scales.repeat_interleave(_SCALED_BLOCK, axis).narrow(axis, 0, size)
    return factor.float() * scales


def _autocast(function: Any, arguments: Any, named: dict[str, Any]) -> Any:
    if not torch.is_autocast_enabled("cuda"):
        return function(*arguments, **named)
    if getattr(function, "__name__", "") in _AUTOCAST_TO_FLOAT:
        arguments = [_widened(argument) for argument in arguments]
    with torch.autocast("cpu", torch.get_autocast_dtype("cuda"), cache_enabled=False):
        return function(*arguments, **named)


def _widened(value: Any) -> Any:
    is_narrow = isinstance(value, torch.Tensor) and value.dtype in (torch.half, torch.bfloat16)
    return value.float() if is_narrow else value


def _call_custom(
    operator: Any, arguments: Any, named: dict[str, Any], with_mode: Callable[..., Any]
) -> Any:
    """Its Python is the program's, and may launch kernels: so it runs under the mode.

    For this one call, its code for the GPU is also that for the CPU.
    """
    name, call = operator.name(), torch._C._dispatch_call_boxed
    if not _dispatch_has_kernel_for_dispatch_key(name, "CUDA"):
        return with_mode(call, operator._handle, *arguments, **named)
    if f"{name.replace('::', '/')}/CUDA" not in torch.library._impls:
        refuse(f"'{name}', an operator of a CUDA extension")
    kernel, keys = torch.library.get_kernel(name, "CUDA"), torch._C.DispatchKeySet(DispatchKey.CUDA)

    def on_gpu(*given: Any, **given_named: Any) -> Any:
        return kernel.call_boxed(keys, *given, **given_named)

    with torch.library._scoped_library(operator.namespace, "FRAGMENT") as library:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That it hides the operator's own code for the CPU.
            library.m.impl(name.partition("::")[2], "CPU", on_gpu, False)
        return with_mode(call, operator._handle, *arguments, **named)
