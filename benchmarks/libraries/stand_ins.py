"""Imports the fetched files as they are, and a stand-in for every other part of their packages."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location, spec_from_loader
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any


class StandIn(ModuleType):
    """A missing module, or anything in one. It is false, and gives itself unless a fact answers."""

    def __init__(self, name: str, facts: Mapping[str, object]) -> None:
        super().__init__(name)
        self.__path__ = []
        self._facts = facts

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._facts.get(name, self)

    def __call__(self, *arguments: object, **named: object) -> StandIn:
        return self

    __or__ = __ror__ = __getitem__ = __call__  # For annotations.

    def __bool__(self) -> bool:
        return False


class Packages(MetaPathFinder, Loader):
    """Each folder holds part of one package, which hides an installed one of that name."""

    def __init__(self, folders: Sequence[Path], facts: Mapping[str, object]) -> None:
        self._folders = {root.name: folder for folder in folders for root in folder.iterdir()}
        self._facts = facts

    def path_of(self, file: str) -> Path:
        return self._folders[file.partition("/")[0]] / file

    def find_spec(self, name: str, *unused: object) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._folders:
            return None
        stem = self.path_of(name.replace(".", "/"))
        for file in stem.with_suffix(".py"), stem / "__init__.py":
            if file.is_file():
                return spec_from_file_location(name, file)
        return spec_from_loader(name, self)

    def create_module(self, spec: ModuleSpec) -> StandIn:
        return StandIn(spec.name, self._facts)

    def exec_module(self, module: ModuleType) -> None:
        pass


def path_of(file: str) -> Path:
    """Where a fetched file lies, once `install` has been called."""
    return next(finder for finder in sys.meta_path if isinstance(finder, Packages)).path_of(file)


def install(folders: Sequence[Path]) -> None:
    sys.meta_path.insert(0, Packages(folders, _facts_of_h200()))


def _facts_of_h200() -> dict[str, object]:
    """What the missing parts would answer on an H200, whose tuned tiles also serve an H100."""
    import torch
    import triton

    def yes(*arguments: object) -> bool:
        return True

    def no(*arguments: object, **named: object) -> bool:
        return False

    def unchanged(function: object) -> object:
        return function

    shared = {"RCP_LN2": 1 / math.log(2), "is_cuda": yes, "is_hip": no}
    vllm = {
        "triton": triton,
        "tl": triton.language,
        "KVQuantMode": SimpleNamespace(
            NONE=0, INT8_PER_TOKEN_HEAD=2, FP8_PER_TOKEN_HEAD=3, INT4_PER_TOKEN_HEAD=4
        ),
        "enable_swap_ab": lambda rows, columns: rows < 64 <= columns,
        "fp8_dtype": lambda: torch.float8_e4m3fn,
        "get_device_capability": lambda: SimpleNamespace(major=9, minor=0),
        "get_device_name_as_file_name": lambda: "NVIDIA_H200",
        "get_max_shared_memory_bytes": lambda: 232448,
        "has_device_capability": lambda capability: capability <= 90,
        "is_cuda_alike": yes,
        "is_device_capability": lambda capability: capability == 90,
        "is_device_capability_family": lambda capability: capability == 90,
        "num_compute_units": lambda device: 132,
        "resolve_moe_use_td": no,
        "use_tensor_descriptor": no,
    }
    sglang = {
        "get_device_name": lambda: "NVIDIA H200",
        "is_arch_support_pdl": yes,
        "is_gfx1250_supported": no,
        "is_sm": lambda *version: version == (9, 0)[: len(version)],
        "is_sm90": True,
        "is_sm90_supported": yes,
        "is_sm_at_least": lambda major: major <= 9,
    }
    fla = {
        "IS_GATHER_SUPPORTED": True,
        "IS_NVIDIA_HOPPER": True,
        "IS_TF32_SUPPORTED": True,
        "autotune_cache_kwargs": {},
        "check_shared_mem": yes,
        "dispatch": unchanged,
    }
    return shared | vllm | sglang | fla | {"ensure_contiguous": unchanged}
