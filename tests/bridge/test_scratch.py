"""Scratch for a descriptor that a pass has added, through Triton's own launcher on a stand-in GPU."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from types import SimpleNamespace

import pytest
import triton
import triton.language as tl
from triton import knobs
from triton.runtime.jit import MockTensor

import layoutc
from benchmarks.overhead import prefill_source
from layoutc.bridge import scratch, torch_compat
from tests.bridge.kernels import HOPPER
from tests.bridge.stand_ins import Gpu, copy

PASS = "test-adds-descriptor"
FLOATS = MockTensor(tl.float32), MockTensor(tl.float32)


def lent(size, stream=7):
    return [("allocate", size, stream), "launch", ("free", Gpu.ADDRESS)]


def with_allocator(allocator, action):
    return Context().run(lambda: (triton.set_allocator(allocator), action())[1])


@pytest.fixture
def gpu(monkeypatch):
    yield Gpu().install(monkeypatch)
    for kernels, *_ in copy.device_caches.values():
        for kernel in kernels.values():
            kernel.module = None  # Else Triton would unload it through the next driver.
    copy.device_caches.clear()


def test_scratch_for_the_whole_grid_goes_where_triton_puts_it(gpu):
    buffer = object()
    with_allocator(lambda *_: buffer, lambda: copy[1,](*FLOATS, True))
    position = gpu.launches[0].index(buffer)
    with layoutc.jit_hook(PASS):
        copy[2, 3, 5](*FLOATS)
    assert gpu.events[1:] == lent(128 * 30)
    assert gpu.launches[1][position] == Gpu.ADDRESS


def test_another_thread_needs_no_allocator_either(gpu):
    with layoutc.jit_hook(PASS), ThreadPoolExecutor(1) as pool:
        pool.submit(copy[4,], *FLOATS).result()
    assert gpu.events == lent(512)


def test_a_compiled_kernel_outlives_the_hook_and_follows_its_stream(gpu):
    with layoutc.jit_hook(PASS):
        compiled = copy.warmup(*FLOATS, grid=(1,))
    compiled[3, 1, 1](*FLOATS, False, stream=9)
    handles = compiled.function, compiled.packed_metadata, None, None, None
    compiled.run(1, 2, 1, 11, *handles, *FLOATS, False)
    assert gpu.events == lent(384, 9) + lent(256, 11)


def test_a_kernel_from_the_disk_is_lent_scratch(gpu, monkeypatch):
    hits = []
    monkeypatch.setattr(knobs.compilation, "listener", lambda **f: hits.append(f["cache_hit"]))
    with layoutc.jit_hook(PASS):
        copy.warmup(*FLOATS, grid=(1,))
        copy.device_caches.clear()
        copy[1,](*FLOATS)
    assert hits[-1] and gpu.events == lent(128)


@pytest.mark.parametrize("stage", ["ttgir", "llir", "ptx"])
def test_an_override_is_lent_scratch(gpu, stage, tmp_path):
    with layoutc.jit_hook(PASS):
        (path := tmp_path / f"mine.{stage}").write_text(copy.warmup(*FLOATS, grid=(1,)).asm[stage])
        copy[1,](*FLOATS, ir_override=str(path))
    assert gpu.events == lent(128)


def test_the_autotuner_launches_it(gpu):
    configs = [triton.Config({}, num_warps=warps) for warps in (4, 8)]
    tuned = triton.autotune(configs, [], do_bench=lambda run, **_: [run() and 1.0] * 3)(copy)
    with layoutc.jit_hook(PASS):
        tuned[1,](*FLOATS)
    assert gpu.events == lent(128) * 3


def test_the_users_allocator_comes_first(gpu):
    asked, buffer = [], object()
    with layoutc.jit_hook(PASS):
        with_allocator(lambda *given: asked.append(given) or buffer, lambda: copy[6,](*FLOATS))
    assert asked == [(768, 128, 7)]
    assert gpu.events == ["launch"] and buffer in gpu.launches[0]


def test_a_kernel_with_its_own_descriptor_still_needs_an_allocator(gpu):
    with layoutc.jit_hook(PASS):
        copy[1,](*FLOATS)
        with pytest.raises(RuntimeError, match="no allocator was set"):
            copy[1,](*FLOATS, True)


def test_an_empty_grid_takes_none_and_a_huge_one_is_refused(gpu):
    with layoutc.jit_hook(PASS):
        copy[4, 0](*FLOATS)
        assert gpu.events == ["launch"]
        copy[1 << 24,](*FLOATS)
        with pytest.raises(layoutc.Error, match="16777217 programs is too large"):
            copy[(1 << 24) + 1,](*FLOATS)


def test_a_launch_that_fails_gives_its_scratch_back(gpu):
    triton.runtime.driver.active.utils.launch = lambda *_: 1 / 0
    with layoutc.jit_hook(PASS), pytest.raises(ZeroDivisionError):
        copy[1,](*FLOATS)
    assert gpu.events == [("allocate", 128, 7), ("free", Gpu.ADDRESS)]


def left_out(launch):
    """The one remark, once the kernel has proved to be Triton's own."""
    remarks = []
    with layoutc.jit_hook(PASS, on_remark=remarks.append):
        ours = launch()
    assert ours.asm["cubin"] == launch().asm["cubin"]
    (remark,) = remarks
    assert remark.kind == "missed" and f"left out '{PASS}'" in remark.message
    return remark.message


def test_without_torch_the_pass_is_left_out(gpu, monkeypatch):
    with layoutc.jit_hook(PASS):
        copy.warmup(*FLOATS, grid=(1,))  # What is on disk from a process with torch must not serve.
    copy.device_caches.clear()
    monkeypatch.setattr(torch_compat, "has_torch_allocator", lambda: False)
    assert "torch" in left_out(lambda: copy[1,](*FLOATS))


def test_a_launch_that_overlaps_the_one_before_gets_no_descriptor(gpu):
    assert "launch_pdl" in left_out(lambda: copy[1,](*FLOATS, launch_pdl=True))


def test_tritons_c_exporter_gets_no_descriptor(gpu):
    signature = {"x": "*fp32", "out": "*fp32", "OWN": "constexpr"}
    source = triton.compiler.ASTSource(copy, signature, {"OWN": False})
    as_main = {"__spec__": SimpleNamespace(name="triton.tools.compile"), "triton": triton}
    export = eval("lambda source: triton.compile(source)", as_main)
    assert "ahead-of-time" in left_out(lambda: export(source))


def test_a_pointer_kernel_is_specialized_with_scratch_or_not_at_all():
    source, remarks = prefill_source(128, 128, 128), []
    options = {"num_warps": 8, "num_stages": 2}
    with layoutc.jit_hook(loops="auto", on_remark=remarks.append):
        assert getattr(triton.compile(source, HOPPER, options).metadata, scratch.LENT)
        remarks.clear()
        ours = triton.compile(source, HOPPER, options | {"launch_pdl": True})
    assert (ours.metadata.num_warps, ours.metadata.global_scratch_size) == (8, 0)
    assert ["launch_pdl" in remark.message for remark in remarks] == [True]
