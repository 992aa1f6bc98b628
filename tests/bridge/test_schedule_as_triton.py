"""A scheduled kernel keeps what its user has with Triton's own launch."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import triton
import triton.language as tl
from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import MockTensor
from triton.tools.tensor_descriptor import TensorDescriptor

import layoutc
from examples.kernels import pointers
from layoutc.bridge import launcher
from tests.bridge.kernels import (
    DRIVER,
    ahead_of_time,
    attend,
    depth,
    fill,
    new_sum,
    product,
    square,
)

pytestmark = pytest.mark.usefixtures("named_chip")
SPLIT = "split-reduction{splits=4}"


def tensor(address=4096):
    mock = MockTensor(tl.float32)
    mock.data_ptr = lambda: address
    return mock


@pytest.fixture
def launches(monkeypatch):
    """What reaches a driver that launches nothing."""
    calls = []

    def launch(x, y, z, stream, function, packed, metadata, enter, leave, *arguments):
        calls.append(SimpleNamespace(grid=(x, y, z), metadata=metadata, arguments=arguments))

    def load(kernel):
        kernel._run = launch

    monkeypatch.setattr(triton.compiler.CompiledKernel, "_init_handles", load)
    monkeypatch.setattr(launcher, "_empty", lambda *_: tensor())
    return calls


def test_launch_metadata_sees_the_callers_launch_and_counts_its_work_once(launches):
    def describe(grid, metadata, named):
        (rows,) = grid
        return {"name": f"sum of {', '.join(named)}", "bytes": rows * named["N"] * 4}

    layoutc.schedule(new_sum(launch_metadata=describe), SPLIT)[3,](tensor(), tensor(), 4096)
    first, second = (launch.metadata.get() for launch in launches)
    assert launches[0].grid == (3, 4, 1)
    assert first["name"] == second["name"] == "sum of x, out, N"
    assert (first["bytes"], second.get("bytes")) == (3 * 4096 * 4, None)


def test_the_compile_hooks_hear_of_each_kernel_once(monkeypatch, launches):
    kernel, heard = new_sum(), []

    def before(fn, is_manual_warmup, **_):
        heard.append(("before", fn.jit_function, is_manual_warmup))

    def after(fn, key, **_):
        heard.append(("after", fn.jit_function.device_caches[0][0][key].name))

    monkeypatch.setattr(knobs.runtime, "jit_cache_hook", before)
    monkeypatch.setattr(knobs.runtime, "jit_post_compile_hook", after)
    monkeypatch.setattr(knobs.compilation, "listener", lambda src, **_: heard.append(src.fn.src))
    for programs in 3, 5:
        layoutc.schedule(kernel, SPLIT)[programs,](tensor(), tensor(), 4096)
    each = [("before", kernel, False), kernel.src]
    assert heard == [*each, ("after", "total"), *each, ("after", "total_combine")]


def test_a_cache_hook_that_forbids_compiling_stops_the_launch(monkeypatch, launches):
    monkeypatch.setattr(knobs.runtime, "jit_cache_hook", lambda **_: True)
    assert layoutc.schedule(new_sum(), SPLIT)[3,](tensor(), tensor(), 4096) is None
    assert launches == []


def test_a_cooperative_grid_is_never_grown(launches):
    kernel = layoutc.schedule(new_sum(), f"{SPLIT},bind-args{{N=4096}}")
    with pytest.warns(layoutc.DeclinedWarning, match=r"grow from 3 to 12 .*\[split-reduction\]"):
        kernel[3,](tensor(), tensor(), 4096, launch_cooperative_grid=True)
    assert [launch.grid for launch in launches] == [(3, 1, 1)]
    with pytest.raises(layoutc.UsageError, match="N = 4096"):
        kernel[3,](tensor(), tensor(), 8192, launch_cooperative_grid=True)


@pytest.mark.parametrize(("sms", "grids"), [(5, [5, 2]), (13, [6])])
def test_stream_k_may_shrink_a_cooperative_grid(launches, sms, grids):
    kernel = layoutc.schedule(
        pointers.matmul, f"stream-k{{sms={sms} dynamic=bounded}}", on_remark=id
    )
    kernel[6, 1](*[tensor()] * 3, 192, 32, 1024, 32, 32, 32, launch_cooperative_grid=True)
    assert [launch.grid[0] for launch in launches] == grids


@pytest.mark.parametrize(
    ("address", "rows", "stride", "times", "on_host"),
    [
        (4096, 30, 16, 2, True),
        (4096, 30, 15, 2, False),
        (4096, 30, -16, 2, False),
        (4096, 30, 1 << 16, 1 << 15, False),
        (4096, 0, 16, 2, False),
        (4100, 30, 16, 2, False),
        (0, 30, 16, 2, False),
    ],
)
def test_the_host_makes_only_a_descriptor_that_tma_takes(
    launches, address, rows, stride, times, on_host
):
    (kernel,) = layoutc.schedule(fill, "")[1,](tensor(address), rows, stride, times)
    assert len(launches[0].arguments) == 4 + on_host
    assert ("tensormap.replace" not in kernel.asm["ptx"]) == on_host


@pytest.mark.usefixtures("empty_caches")
def test_other_threads_see_no_hook(monkeypatch):
    seen = []

    def meanwhile(**_):
        monkeypatch.setattr(knobs.compilation, "listener", None)
        with ThreadPoolExecutor(1) as pool:
            other = pool.submit(ahead_of_time).result()
        seen.append((knobs.runtime.add_stages_inspection_hook, depth(other)))

    monkeypatch.setattr(knobs.compilation, "listener", meanwhile)
    kernel = layoutc.schedule(square, "warp-specialize{num-stages=4}")
    (ours,) = kernel.warmup(MockTensor(tl.float16), tensor(), 256, False, True, grid=(1,))
    assert (depth(ours), seen) == (4, [(None, 0)])


def test_an_override_runs_as_it_was_written(launches, tmp_path):
    kernel, arguments = new_sum(), (tensor(), tensor(), 4096)
    (path := tmp_path / "mine.ptx").write_text(kernel.warmup(*arguments, grid=None).asm["ptx"])
    with pytest.warns(layoutc.DeclinedWarning, match="ir_override is set"):
        layoutc.schedule(kernel, SPLIT)[3,](*arguments, ir_override=str(path))
    assert [(launch.grid, len(launch.arguments)) for launch in launches] == [((3, 1, 1), 3)]


def test_a_cooperative_grid_gets_no_warps_from_the_hook():
    kernel = layoutc.schedule(attend, "bind-args{N=4096}")
    base = SimpleNamespace(data_ptr=lambda: 4096, dtype=tl.float16)
    tile = TensorDescriptor.__new__(TensorDescriptor)  # Its checks want a tensor of torch's.
    vars(tile).update(base=base, shape=[4096, 64], strides=[64, 1], block_shape=[128, 64])

    def warps(**options):
        (compiled,) = kernel.warmup(*[tile] * 3, 4096, grid=None, num_warps=8, **options)
        return compiled.metadata.num_warps

    with layoutc.jit_hook(loops="auto"):
        assert (warps(), warps(launch_cooperative_grid=True)) == (12, 8)


def test_a_kernel_that_no_pass_changed_keeps_tritons_specializer(monkeypatch):
    monkeypatch.setattr(DRIVER, "get_current_target", lambda: GPUTarget("cuda", 120, 32))
    kernel, arguments = triton.jit(product.fn), (*[MockTensor(tl.float16)] * 2, tensor(), 256)
    (ours,) = layoutc.schedule(kernel, "persistent-reduction", on_remark=id).warmup(
        *arguments, grid=(1,)
    )
    plain = kernel.warmup(*arguments, grid=(1,))
    assert ours.metadata.num_warps == plain.metadata.num_warps > 4


@pytest.mark.usefixtures("empty_caches")
def test_a_kernel_left_to_another_tool_is_not_cached_as_ours(monkeypatch):
    def tool(backend=None, stages=None, options=None, language=None, capability=None):
        if stages is None:
            return "tool", "tool"
        stages["ttgir"] = lambda *given: type(backend).make_ttgir(*given, options, capability)
        return None

    def compile():
        kernel = layoutc.schedule(square, "warp-specialize{num-stages=4}")
        return kernel.warmup(MockTensor(tl.float16), tensor(), 256, False, True, grid=(1,))[0]

    with monkeypatch.context() as patch, pytest.warns(layoutc.DeclinedWarning, match="replaced"):
        patch.setattr(knobs.runtime, "add_stages_inspection_hook", tool)
        assert depth(compile()) == 0
    assert depth(compile()) == 4


def test_on_amd_the_plain_kernel_runs(monkeypatch, launches):
    monkeypatch.setattr(DRIVER, "get_current_target", lambda: GPUTarget("hip", "gfx942", 64))
    kernel, arguments = new_sum(), (tensor(), tensor(), 4096)
    with pytest.warns(layoutc.DeclinedWarning, match="gfx942 is no NVIDIA GPU"):
        compiled = layoutc.schedule(kernel, SPLIT)[3,](*arguments)
    assert compiled == [kernel.warmup(*arguments, grid=(3,))]
    assert [launch.grid for launch in launches] == [(3, 1, 1)]


def test_under_the_interpreter_the_plain_kernel_runs(tmp_path):
    (script := tmp_path / "script.py").write_text("""if True:
        import layoutc, triton

        @triton.heuristics({"TWICE": lambda named: 2 * named["n"]})
        @triton.jit
        def kernel(n, TWICE: triton.language.constexpr):
            print(TWICE)

        layoutc.schedule(kernel, "split-reduction")[2,](21)
    """)
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    result = subprocess.run(
        [sys.executable, script], env=environment, capture_output=True, text=True
    )
    assert result.stdout.count("42") == 2, result.stderr
    assert "TRITON_INTERPRET is set" in result.stderr
