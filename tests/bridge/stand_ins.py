"""A pass that adds a descriptor, and a GPU that is there only as far as Triton's launcher can tell."""

from dataclasses import dataclass, field
from types import SimpleNamespace

import triton
import triton.language as tl
from triton.backends.nvidia import driver as cuda

from layoutc.bridge import scratch, torch_compat
from layoutc.dialects import arith, tt
from layoutc.ir import Builder, DescriptorType
from layoutc.ir.types import I64
from layoutc.layouts.shared import NvmmaShared
from layoutc.passmanager import Pass
from tests.bridge.kernels import DRIVER


@triton.jit
def copy(x, out, OWN: tl.constexpr = False):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)
    if OWN:
        tl.make_tensor_descriptor(out, [32, 32], [32, 1], [32, 32]).store([0, 0], tl.load(x + at))
    else:
        tl.store(out + at, tl.load(x + at))


@dataclass(frozen=True)
class AddsDescriptor(Pass, name="test-adds-descriptor"):
    """For `copy` alone."""

    def run(self, module, remarks):
        load, base = module.find(tt.Load)[0], module.find(tt.Func)[0].arguments[0]
        builder, tile = Builder.before(load), load.result.type
        zero, side = (arith.constant(builder, number) for number in (0, 32))
        strides = [arith.constant(builder, number, I64) for number in (32, 1)]
        layout = NvmmaShared(swizzle=128, transposed=False, element_bits=32)
        type_ = DescriptorType(tile.shape, tile.element, layout, module.version < (3, 8))
        made = builder.value(tt.MakeDescriptor, type_, base=base, shape=[side] * 2, strides=strides)
        remarks.applied(load, "added a descriptor")
        load.replace_with(
            builder.value(tt.DescriptorLoad, tile, descriptor=made, indices=[zero, zero])
        )


@dataclass
class Gpu:
    """It notes what reaches Triton's native launcher and torch's allocator."""

    launches: list = field(default_factory=list)
    events: list = field(default_factory=list)
    stream: int = 7
    ADDRESS = 0xABC00

    def launch(self, *arguments):
        self.launches.append(arguments)
        self.events.append("launch")

    def allocate(self, size, stream):
        self.events.append(("allocate", size, stream))
        return self.ADDRESS

    def free(self, address):
        self.events.append(("free", address))

    def install(self, monkeypatch):
        utils = SimpleNamespace(
            launch=self.launch,
            load_binary=lambda *_: (1, 2, 32, 0, 1024),
            get_device_properties=lambda _: {"max_shared_mem": 232_448},
            unload_module=lambda _: None,
        )
        driver = SimpleNamespace(**vars(DRIVER), utils=utils, launcher_cls=cuda.CudaLauncher)
        driver.get_current_stream = lambda _: self.stream
        monkeypatch.setattr(triton.runtime.driver, "_active", driver)
        # These would need the CUDA driver's library.
        monkeypatch.setattr(cuda, "compile_module_from_src", lambda **_: utils, raising=False)
        for name in "library_dirs", "annotate_arguments", "make_kernel_signature":
            monkeypatch.setattr(cuda, name, lambda *_: [], raising=False)
        monkeypatch.setattr(scratch, "multiprocessors", lambda: 132)
        monkeypatch.setattr(torch_compat, "has_torch_allocator", lambda: True)
        monkeypatch.setattr(torch_compat, "torch_allocator", lambda: (self.allocate, self.free))
        return self
