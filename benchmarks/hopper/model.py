"""A kernel at a realistic size, and the ways in which it can be compiled."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.tools.tensor_descriptor import TensorDescriptor

import layoutc

Config = Mapping[str, Any]
"""The kernel's constants, with `num_warps` and `num_stages`."""
Data = SimpleNamespace
"""The kernel's other arguments, by name."""

_TYPES = {
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
    torch.float32: "fp32",
    torch.float8_e4m3fn: "fp8e4nv",
    torch.int8: "i8",
    torch.int32: "i32",
}


@dataclass(frozen=True)
class Maker:
    """Makes tensors on the GPU, or on `meta`, where they have only a shape and a type."""

    device: str

    def normal(self, *shape: int, dtype: Any = torch.float16, scale: float = 1.0) -> Any:
        return torch.empty(shape, device=self.device, dtype=dtype).normal_(0, scale)

    def integers(self, low: int, high: int, *shape: int, dtype: Any = torch.int32) -> Any:
        return torch.empty(shape, device=self.device, dtype=dtype).random_(low, high)

    def blank(self, *shape: int, dtype: Any = torch.float16) -> Any:
        return torch.empty(shape, device=self.device, dtype=dtype)

    def listed(self, numbers: Sequence[Any]) -> Any:
        return torch.tensor(numbers, dtype=torch.int32).to(self.device)


@dataclass(frozen=True)
class Contender:
    name: str
    marked: bool = False
    context: Callable[[], AbstractContextManager[object]] = nullcontext


PLAIN = Contender("plain Triton")
STOCK = Contender("stock specialized", marked=True)
LAYOUTC = Contender("layoutc", context=lambda: layoutc.jit_hook(loops="auto", on_remark=id))


@dataclass(frozen=True)
class Workload:
    suite: str
    name: str
    kernel: Any
    data: Callable[[Maker], Data]
    blocks: Callable[[Any], Mapping[str, Sequence[int]]]
    """From a configuration to the block of each argument that is a descriptor."""
    grid: Callable[[Any], Sequence[int]]
    configs: Sequence[Config]
    expected: Callable[[Data], Mapping[str, Any]]
    """Computed by torch."""
    flops: float = 0.0
    rivals: Mapping[str, Callable[[Data], Callable[[], object]]] = field(default_factory=dict)

    def compile(self, contender: Contender, config: Config) -> Any:
        """It needs no GPU, and specializes the arguments as a launch would."""
        values = vars(self.data(Maker("meta")))
        blocks, names = self.blocks(SimpleNamespace(**config)), self.kernel.arg_names
        constants = {k: v for k, v in {**config, "WS": contender.marked}.items() if k in names}
        signature = {
            name: "constexpr" if name in constants else _type_name(values[name], blocks.get(name))
            for name in names
        }
        aligned = {
            (index,): [["tt.divisibility", 16]]
            for index, name in enumerate(names)
            if signature[name][0] == "*" or (signature[name] == "i32" and values[name] % 16 == 0)
        }
        options = {key: config[key] for key in ("num_warps", "num_stages")}
        with contender.context():
            source = ASTSource(self.kernel, signature, constants, aligned)
            return triton.compile(source, GPUTarget("cuda", 90, 32), options)

    def launcher(self, compiled: Any, config: Config, data: Data) -> Callable[[], object]:
        settings = SimpleNamespace(**config)
        values = {"WS": None, **vars(data), **config}
        for name, block in self.blocks(settings).items():
            values[name] = TensorDescriptor.from_tensor(values[name], list(block))
        run = compiled[(*self.grid(settings), 1, 1)[:3]]
        arguments = [values[name] for name in self.kernel.arg_names]
        return lambda: run(*arguments)


def _type_name(value: Any, block: Sequence[int] | None) -> str:
    if block is not None:
        return f"tensordesc<{_TYPES[value.dtype]}{list(block)}>"
    if isinstance(value, torch.Tensor):
        return f"*{_TYPES[value.dtype]}"
    return "fp32" if isinstance(value, float) else "i32"


def configs(names: str, *rows: Sequence[int], **fixed: Any) -> list[Config]:
    """Each row has a number for each name, then the warps, then the stages."""
    keys = [*names.split(), "num_warps", "num_stages"]
    return [dict(zip(keys, row, strict=True)) | fixed for row in rows]
