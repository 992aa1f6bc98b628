"""A GPU whose launches the simulator runs on CPU tensors, and whose times a test dictates."""

import ctypes
from contextlib import nullcontext
from itertools import count
from types import SimpleNamespace

import numpy as np
import triton
from triton.runtime.cache import get_cache_manager

import layoutc
from layoutc.bridge.arguments import arguments_in_ir
from layoutc.bridge.tuning import measuring, stopwatch, trial
from tests.bridge.kernels import DRIVER

_HANDLES = count(1)


def _array(tensor):
    """`tensor.numpy()` would make torch's storage a shared one."""
    data = (ctypes.c_char * (tensor.numel() * tensor.element_size())).from_address(
        tensor.data_ptr()
    )
    return np.frombuffer(data, str(tensor.dtype).removeprefix("torch."))


class SimulatedGpu:
    def __init__(self, monkeypatch):
        self.launches, self.timings, self.is_capturing = [], 0, False
        self.time_of = lambda launch: 50.0 if launch.is_specialized else 100.0
        self._unloaded = set()
        utils = SimpleNamespace(
            load_binary=lambda *_: (handle := next(_HANDLES), handle, 32, 0, 1024),
            get_device_properties=lambda _: {"max_shared_mem": 232_448},
            unload_module=self._unloaded.add,
        )
        driver = SimpleNamespace(**vars(DRIVER), utils=utils, launcher_cls=self._launcher)
        monkeypatch.setattr(triton.runtime.driver, "_active", driver)
        monkeypatch.setattr(trial, "ROUNDS", 2)
        monkeypatch.setattr(measuring, "SPECIALIZING", ("warp-specialize{num-stages=4}",))
        for name, stand_in in {
            "on_stream": lambda stream: nullcontext(),
            "is_capturing": lambda: self.is_capturing,
            "is_on_this_gpu": lambda tensor: True,
            "gpu_id": lambda: "one",
            "drains_within": lambda seconds: True,
            "microseconds": self._microseconds,
        }.items():
            monkeypatch.setattr(stopwatch, name, stand_in)

    def _launcher(self, source, metadata):
        with open(get_cache_manager(metadata.hash).get_file(f"{source.name}.ttgir")) as file:
            text = file.read()
        facts = {"name": source.name, "shared": metadata.shared, "warps": metadata.num_warps}
        facts["is_specialized"] = "ttg.warp_specialize(" in text

        def run(x, y, z, stream, function, packed, described, enter, leave, *values):
            assert function not in self._unloaded
            given = [argument.among(values) for argument in arguments_in_ir(source.signature)]
            arrays = [_array(value) if hasattr(value, "data_ptr") else value for value in given]
            layoutc.simulate(text, (x, y, z), *arrays, version=triton.__version__[:3])
            self.launches.append(SimpleNamespace(**facts, grid=x))

        return run

    def _microseconds(self, launch, patience, count=1, before=None, expected=0):
        self.timings += 1
        if before:
            before()
        launch()
        return [self.time_of(self.launches[-1])]
