"""The hook against a real torch, which need not have a GPU. Without torch, pytest leaves it out."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from operator import attrgetter
from types import SimpleNamespace

import pytest
import triton

import layoutc
from layoutc.bridge import compat, torch_compat
from tests.bridge.kernels import ATTEND, HALVED, WHOLE, attend, block_rows, compile_attend
from tests.bridge.stand_ins import copy
from tests.cli.commands import ROOT


def in_another_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def as_inductor_sees_it():
    """Its number of workers, and the names of a kernel's and of a graph's cache entries."""
    from torch._inductor.async_compile import get_compile_threads
    from torch._inductor.codecache import FxGraphHashDetails
    from torch._inductor.runtime.autotune_cache import AutotuneCache

    graph = FxGraphHashDetails(None, [], {}, [])
    return get_compile_threads(), AutotuneCache._prepare_key("kernel.py"), graph.cache_key_tag


def tuner_of(monkeypatch, kernel, signature, facts=None):
    """What compiles and launches each of Inductor's kernels."""
    from torch._inductor.runtime import triton_helpers
    from torch._inductor.runtime.hints import DeviceProperties, HeuristicType
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    monkeypatch.setattr(triton_helpers, "set_driver_to_gpu", lambda: None)
    device = DeviceProperties("cuda", 0, 132, 90, major=9, warp_size=32)
    constants = {name: False for name in kernel.arg_names if name not in signature}
    signature = signature | dict.fromkeys(constants, "constexpr")
    meta = {"signature": signature, "device": device, "constants": constants, "configs": [{}]}
    configs, kind = [triton.Config({}, num_warps=8)], HeuristicType.USER_AUTOTUNE
    return CachingAutotuner(kernel, meta, configs, None, [], False, kind, inductor_meta=facts)


def test_torch_has_every_name_that_the_bridge_leans_on():
    names = [n for n in vars(torch_compat).values() if isinstance(n, compat.Name)]
    names = [n for n in (*names, *torch_compat.INDUCTOR_CACHES) if n.module.startswith("torch")]
    found = {name: attrgetter(name.path)(import_module(name.module)) for name in names}
    assert all(callable(found[cache].cache_clear) for cache in torch_compat.INDUCTOR_CACHES)
    assert (found[torch_compat.CPP_WRAPPER], found[torch_compat.CACHE_KEY_TAG]) == (False, "")
    assert found[torch_compat.COMPILE_THREADS] >= 1


def test_every_thread_compiles_under_the_hooks_key():
    before, environment = as_inductor_sees_it(), dict(os.environ)
    hook = in_another_thread(layoutc.jit_hook)
    during = as_inductor_sees_it()
    assert in_another_thread(as_inductor_sees_it) == during
    assert dict(os.environ) == environment
    hook.remove()
    assert during[0] == before[0] and during[1] != before[1] and during[2] != before[2]
    assert as_inductor_sees_it() == in_another_thread(as_inductor_sees_it) == before


def test_the_users_own_settings_outlast_the_hook():
    compiler, inductor = map(import_module, ["torch.compiler.config", "torch._inductor.config"])
    with compiler.patch(cache_key_tag="mine"), inductor.patch(compile_threads=7):
        # No worker could import that pass.
        with layoutc.jit_hook("test-adds-descriptor"), compiler.patch(cache_key_tag="inner"):
            threads, _, tag = as_inductor_sees_it()
            assert threads == 1 and tag.startswith("inner-layoutc-")
        assert (inductor.compile_threads, compiler.cache_key_tag) == (7, "mine")
        with layoutc.jit_hook():
            compiler.cache_key_tag += " too"
        assert compiler.cache_key_tag == "mine too"


def test_a_torch_that_is_imported_later_follows_the_hook():
    script = """if True:
        import sys, layoutc
        with layoutc.jit_hook():
            assert "torch" not in sys.modules
            import torch._inductor.config as inductor, torch.compiler.config as compiler
            print(inductor.compile_threads, "layoutc" in compiler.cache_key_tag)
        print(inductor.compile_threads, "layoutc" in compiler.cache_key_tag)
    """
    environment = os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": "5"}
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stdout == "5 True\n5 False\n", result.stderr


def test_max_autotune_times_its_choices_afresh(monkeypatch, tmp_path):
    from torch._inductor.codecache import CacheBase, PersistentCache

    class Choice:
        def hash_key(self):
            return "tile"

    monkeypatch.setattr(CacheBase, "get_local_cache_path", staticmethod(lambda: tmp_path / "times"))
    choice, times = Choice(), [1.0, 2.0]

    def time():
        return PersistentCache().lookup([choice], "mm", "sizes", lambda _: {choice: times.pop(0)})

    for _ in range(2):
        assert time() == {choice: 1.0}
        with layoutc.jit_hook():
            assert time() == {choice: 2.0}


def test_workers_compile_under_the_hook_that_is_on_when_they_get_a_job(tmp_path):
    folders = {f"{name}_CACHE_DIR": str(tmp_path) for name in ("TRITON", "TORCHINDUCTOR")}
    command = [sys.executable, "-m", "tests.bridge.inductor_program"]
    result = subprocess.run(
        command, cwd=ROOT, env=os.environ | folders, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    hooked, cached, skipped, plain = map(json.loads, result.stdout.splitlines())
    assert hooked == {
        "warps": 12,
        "is_persistent": True,
        "heard": True,
        "report": ["specialized", 1, 0],
    }
    assert cached == hooked | {"heard": False, "report": ["specialized", 0, 1]}
    assert plain == {"warps": 8, "is_persistent": False, "heard": False, "report": None}
    assert skipped == plain | {"report": ["skipped", 0, 0]}


def test_inductors_caches_in_memory_are_emptied():
    from torch._inductor.async_compile import CompiledTritonKernels

    CompiledTritonKernels.save("source", SimpleNamespace())
    with layoutc.jit_hook():
        assert CompiledTritonKernels.get("source") is None


@pytest.mark.usefixtures("named_chip")
def test_a_kernel_that_inductor_compiles_keeps_its_descriptors(monkeypatch):
    """As under `cpp_wrapper` with late compilation: nothing in the config says who will launch."""
    tuner = tuner_of(monkeypatch, attend, ATTEND)
    with layoutc.jit_hook(loops="auto"):
        direct = compile_attend(sanitize_overflow=False, debug=True)
        late = in_another_thread(lambda: tuner._precompile_config(tuner.configs[0])).kernel
    assert (block_rows(direct), block_rows(late)) == (HALVED, WHOLE)
    assert "ttg.warp_specialize(" in late.asm["ttgir"]


def test_while_cpp_wrapper_is_set_triton_compile_keeps_descriptors():
    with layoutc.jit_hook(loops="auto"):
        with import_module("torch._inductor.config").patch(cpp_wrapper=True):
            assert block_rows(compile_attend()) == WHOLE
        assert block_rows(compile_attend()) == HALVED


@pytest.mark.parametrize(
    ("torch_version", "facts", "options", "obstacle"),
    [
        ("2.11.0", {}, {}, None),
        ("2.11.0", {"store_cubin": True}, {}, "C++ launcher"),
        ("2.11.0", {}, {"cpp_wrapper": True}, "C++ launcher"),
        ("2.13.0", {"store_cubin": True}, {"cpp_wrapper": True}, None),
        ("2.13.0", {}, {"strict_static_cuda_launcher": True}, "static launcher"),
    ],
)
@pytest.mark.usefixtures("named_chip", "empty_caches")
def test_a_descriptor_is_added_only_if_inductors_launcher_gives_scratch(
    monkeypatch, torch_version, facts, options, obstacle
):
    tuner, remarks = tuner_of(monkeypatch, copy, {"x": "*fp32", "out": "*fp32"}, facts), []
    monkeypatch.setattr("torch.__version__", torch_version)
    with (
        layoutc.jit_hook("test-adds-descriptor", on_remark=remarks.append),
        import_module("torch._inductor.config").patch(
            options | {"use_static_cuda_launcher": False}
        ),
    ):
        kernel = tuner._precompile_config(tuner.configs[0]).kernel
    assert kernel.metadata.global_scratch_size == (0 if obstacle else 128)
    assert (obstacle or "added a descriptor") in remarks[0].message


@pytest.mark.usefixtures("named_chip")
def test_inductors_static_launcher_hands_a_kernel_with_scratch_to_tritons(monkeypatch):
    from torch._inductor.runtime.static_triton_launcher import StaticallyLaunchedCudaKernel

    tuner = tuner_of(monkeypatch, copy, {"x": "*fp32", "out": "*fp32"})
    with layoutc.jit_hook("test-adds-descriptor"):
        kernel = tuner._precompile_config(tuner.configs[0]).kernel
    kernel._cubin_path = None
    with pytest.raises(NotImplementedError, match="scratch"):
        StaticallyLaunchedCudaKernel(kernel)
