"""A kernel of either front end with NumPy arguments, to run in the simulator or on a GPU."""

from dataclasses import dataclass, field, fields

import numpy as np
import pytest
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.nvidia import hopper
from triton.tools.tensor_descriptor import TensorDescriptor

import layoutc

VERSION = ".".join(triton.__version__.split(".")[:2])
_TYPES = {"float": "fp", "bfloat": "bf", "int": "i", "uint": "u"}
_TEXTS = {}


def _spell(dtype):
    name = dtype.name.rstrip("0123456789")
    return f"{_TYPES[name]}{8 * dtype.itemsize}"


@dataclass
class Described:
    """The fields of Triton's host descriptors."""

    base: np.ndarray
    block_shape: list
    layout: object = None
    shape: list = None
    strides: list = None
    padding: str = "zero"
    round_f32_to_tf32: bool = False
    element_strides: list = None
    pixel_box_lower_corner: list = None
    pixel_box_upper_corner: list = None

    def __post_init__(self):
        self.shape = self.shape or list(self.base.shape)
        self.strides = self.strides or [s // self.base.itemsize for s in self.base.strides]

    def spell(self):
        block = f"{_spell(self.base.dtype)}{self.block_shape}"
        if self.pixel_box_lower_corner is not None:
            return f"tensordesc_im2col<{block},input_rank={len(self.shape)},{self.layout!r}>"
        return f"tensordesc<{block},{self.layout!r}>" if self.layout else f"tensordesc<{block}>"

    def around(self, tensor):
        kind = hopper.TensorDescriptor if self.layout else TensorDescriptor
        if self.pixel_box_lower_corner is not None:
            kind = hopper.TensorDescriptorIm2Col
        return kind(tensor, **{f.name: getattr(self, f.name) for f in fields(kind)[1:]})


def _type_of(argument):
    if isinstance(argument, Described):
        return argument.spell()
    return f"*{_spell(argument.dtype)}" if isinstance(argument, np.ndarray) else "i32"


class _Finished(Exception):
    pass


def _stop_after_ttgir(backend=None, stages=None, *_):
    def stop(module, metadata):
        raise _Finished(str(module))

    if stages:
        stages["llir"] = stop
    return "stopped", "stopped"


@dataclass
class Launch:
    kernel: object
    arguments: list
    grid: tuple = (1,)
    chip: int = 90
    options: dict = field(default_factory=dict)

    def _split(self):
        given = list(zip(self.kernel.params, self.arguments, strict=True))
        constants = {p.name: value for p, value in given if p.is_constexpr}
        return constants, {p.name: value for p, value in given if not p.is_constexpr}

    def _source(self):
        constants, values = self._split()
        types = {
            name: _type_of(values[name]) if name in values else "constexpr"
            for name in self.kernel.arg_names
        }
        pointers = [i for i, type_ in enumerate(types.values()) if type_[0] == "*"]
        aligned = {(i,): [["tt.divisibility", 16]] for i in pointers}
        front_end = GluonASTSource if self.kernel.is_gluon() else ASTSource
        return front_end(self.kernel, types, constants, aligned)

    def compile(self):
        return triton.compile(self._source(), GPUTarget("cuda", self.chip, 32), self.options)

    def ttgir(self):
        """Without the time that LLVM and ptxas take."""
        key = self._source().hash(), self.chip, str(self.options)
        if key not in _TEXTS:
            with triton.knobs.runtime.scope(), pytest.raises(_Finished) as finished:
                triton.knobs.runtime.add_stages_inspection_hook = _stop_after_ttgir
                self.compile()
            _TEXTS[key] = str(finished.value)
        return _TEXTS[key]

    def simulate(self, text=None, seed=0):
        text, values = text or self.ttgir(), self._split()[1].values()
        return layoutc.simulate(text, self.grid, *values, version=VERSION, seed=seed)

    def arrays(self):
        arrays = [a.base if isinstance(a, Described) else a for a in self.arguments]
        return [array for array in arrays if isinstance(array, np.ndarray)]

    def on_gpu(self):
        """What each of the arrays holds after the launch. They stay as they are."""
        import torch

        triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
        tensors = [torch.from_numpy(array).cuda() for array in self.arrays()]
        left, given = iter(tensors), []
        for argument in self.arguments:
            if isinstance(argument, Described):
                given.append(argument.around(next(left)))
            else:
                given.append(next(left) if isinstance(argument, np.ndarray) else argument)
        self.kernel[self.grid](*given, **self.options)
        return [tensor.cpu().numpy() for tensor in tensors]


def fault_of(launch, text=None):
    with pytest.raises(layoutc.SimulationError) as caught:
        launch.simulate(text)
    return caught.value
