"""An operation of a library, with the torch code that it must agree with."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from benchmarks.libraries.contest import difference


@dataclass(frozen=True)
class Operation:
    path: str
    """Of the function: a module, a colon, and a name in it."""
    inputs: Callable[[], Sequence[Any]]
    reference: Callable[..., Any]
    """It takes the same inputs, with the floats widened to float32."""
    call: Callable[..., Any] | None = None
    """Takes the function and the inputs, where it does not take them as they are."""
    has_backward: bool = True

    def run(self, *inputs: Any) -> Any:
        function = found(self.path)
        return self.call(function, *inputs) if self.call else function(*inputs)

    def error(self) -> float:
        """The worst of the results and of the gradients, each relative to its reference."""
        inputs = self.inputs()
        ours, theirs = _leaves(inputs, self.has_backward), _leaves(inputs, self.has_backward, True)
        results, expected = (
            tensors_in(self.run(*_copies(ours))),
            tensors_in(self.reference(*theirs)),
        )
        compared = [result.detach().clone() for result in results], _detached(expected)
        if not self.has_backward:
            return difference(*compared)
        weights = [torch.randn_like(result) for result in results]
        wanted = _gradients(expected, theirs, weights)
        return max(difference(*compared), difference(_gradients(results, ours, weights), wanted))


def found(path: str) -> Any:
    module, _, names = path.partition(":")
    value = import_module(module)
    for name in names.split("."):
        value = getattr(value, name)
    return value


def _leaves(inputs: Sequence[Any], has_backward: bool, widened: bool = False) -> list[Any]:
    def leaf(value: Any) -> Any:
        if not isinstance(value, Tensor) or not value.is_floating_point():
            return value
        copy = value.detach().to(torch.float32 if widened else value.dtype, copy=True)
        return copy.requires_grad_(has_backward and value.requires_grad)

    return list(map(leaf, inputs))


def _copies(leaves: Sequence[Any]) -> list[Any]:
    """Some operations overwrite their inputs."""
    return [value.clone() if isinstance(value, Tensor) else value for value in leaves]


def tensors_in(result: Any) -> list[Tensor]:
    if isinstance(result, Tensor):
        return [result]
    return [tensor for part in result if part is not None for tensor in tensors_in(part)]


def _detached(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor.detach() for tensor in tensors]


def _gradients(results: list[Tensor], leaves: list[Any], weights: list[Tensor]) -> list[Tensor]:
    given = [
        weight.to(result.dtype, copy=True).reshape(result.shape)
        for result, weight in zip(results, weights, strict=True)
    ]
    learnt = [leaf for leaf in leaves if getattr(leaf, "requires_grad", False)]
    return list(torch.autograd.grad(results, learnt, given))


def learnt(tensor: Tensor) -> Tensor:
    """Marks an input whose gradient is compared."""
    return tensor.detach().requires_grad_()


def fixed(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=dtype)


def normal(*shape: int, dtype: torch.dtype = torch.float32, scale: float = 1.0) -> Tensor:
    return learnt(fixed(*shape, dtype=dtype) * scale)


def labels(count: int, classes: int) -> Tensor:
    """The first is one that losses ignore."""
    drawn = torch.randint(classes, (count,), device="cuda")
    drawn[0] = -100
    return drawn
