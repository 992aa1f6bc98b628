"""Runs a case on a GPU."""

import numpy as np
import torch
import triton
from triton.tools.tensor_descriptor import TensorDescriptor

from tests.cases.model import Tiled


def to_device(array):
    raw = torch.from_numpy(np.ascontiguousarray(array).view(np.uint8)).cuda()
    return raw.view(getattr(torch, array.dtype.name))


def to_host(tensor, like):
    return tensor.view(torch.uint8).cpu().numpy().view(like.dtype)


class Launch:
    """A problem's arrays on the GPU. Calling it runs the kernel on fresh copies of them."""

    def __init__(self, case, problem, kernel=None):
        """A `kernel` that stands in for the case's own must see to its own scratch memory."""
        if kernel is None:
            triton.set_allocator(
                lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda")
            )
        self.case, self.problem, self._kernel = case, problem, kernel or case.kernel
        values = dict(zip(problem.arguments, problem.values(), strict=True))
        self._arrays = {name: v for name, v in values.items() if isinstance(v, np.ndarray)}
        self._initial = {name: to_device(array) for name, array in self._arrays.items()}
        self.tensors, self.compiled = {}, None

    def arguments(self):
        self.tensors = {name: tensor.clone() for name, tensor in self._initial.items()}
        return [
            TensorDescriptor.from_tensor(self.tensors[name], list(value.block))
            if isinstance(value, Tiled)
            else self.tensors.get(name, value)
            for name, value in self.problem.arguments.items()
        ]

    def __call__(self, **overrides):
        case = self.case
        options = {"num_warps": case.num_warps, "num_stages": case.num_stages}
        launch = self._kernel[self.problem.grid]
        self.compiled = launch(*self.arguments(), **case.kernel_constants | options | overrides)
        return self.results()

    def results(self):
        return {
            name: to_host(self.tensors[name], self._arrays[name]) for name in self.problem.expected
        }
