"""Puts a virtual GPU in place, and takes it away again."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from threading import RLock

from layoutc.bridge import device
from layoutc.bridge.compat import installed_version
from layoutc.bridge.virtual.patches import Patches
from layoutc.bridge.virtual.session import Session, active
from layoutc.errors import UsageError
from layoutc.records.findings import Options, Record, Summary

_STAND_INS = {
    "triton": ("driver_compat", "autotuner_compat"),
    "torch": ("tensors_compat", "cuda_compat", "torch_compat"),
}
"""The modules of this package that `install` something in each, and that import it."""
_lock, _patches = RLock(), Patches()
_reached: set[str] = set()


class VirtualGpu:
    """On within its `with` block, for every thread. Blocks may nest, and the innermost decides."""

    def __init__(
        self, options: Options, on_record: Callable[[Record], object] | None = None
    ) -> None:
        self._session = Session(options, on_record)

    def __enter__(self) -> VirtualGpu:
        installed_version()
        self.turn_on()
        try:
            for package in filter(find_spec, _STAND_INS):
                reach(package)
        except BaseException:
            self.__exit__()
            raise
        return self

    def turn_on(self) -> None:
        """For good, and only in the packages that `reach` is then given."""
        with _lock:
            if self._session in active:
                raise UsageError("this virtual GPU is already on")
            active.append(self._session)
            device.forget()

    def __exit__(self, *exception: object) -> None:
        with _lock:
            self._session.patches.close()
            self._session.tuners.clear()
            if active == [self._session]:
                _patches.close()
                _reached.clear()
            active.remove(self._session)
            device.forget()

    def report(self) -> Summary:
        """What was launched, found and left out so far."""
        return self._session.summary


def reach(package: str) -> None:
    """Stands in for the GPU in Triton or torch. Any other name is passed over."""
    with _lock:
        if package in _STAND_INS and package not in _reached:
            _reached.add(package)
            for name in _STAND_INS[package]:
                import_module(f"{__package__}.{name}").install(_patches)
