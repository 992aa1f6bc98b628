"""A kernel's arguments on the GPU."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
import triton
from triton.tools.tensor_descriptor import TensorDescriptor

from tools.generator.program import Array, Tiled, array_of


def give_triton_an_allocator() -> None:
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))


class OnDevice:
    """Fresh copies of the arrays. One that is the last rows of an earlier one stays so."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        arrays = {name: array_of(value) for name, value in arguments.items()}
        self._arrays = {name: v for name, v in arrays.items() if isinstance(v, np.ndarray)}
        self._tensors: dict[str, Any] = {}
        for name in self._arrays:
            self._tensors[name] = self._upload(self._arrays[name])
        self.values = [
            TensorDescriptor.from_tensor(self._tensors[name], list(value.block))
            if isinstance(value, Tiled)
            else self._tensors.get(name, value)
            for name, value in arguments.items()
        ]

    def _upload(self, array: Array) -> Any:
        for name, tensor in self._tensors.items():
            if np.shares_memory(self._arrays[name], array):
                return tensor[-len(array) :]
        raw = torch.from_numpy(np.ascontiguousarray(array).view(np.uint8)).cuda()
        return raw.view(getattr(torch, array.dtype.name))

    def download(self, names: Iterable[str]) -> dict[str, Array]:
        return {
            name: self._tensors[name].view(torch.uint8).cpu().numpy().view(self._arrays[name].dtype)
            for name in names
        }
