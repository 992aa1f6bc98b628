"""`schedule()`, as far as it goes without a GPU."""

from functools import partial

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.runtime.jit import MockTensor

import layoutc
from examples.kernels import pointers, reductions, schedulable
from layoutc.bridge import launcher
from layoutc.bridge.toolchain import installed_version
from tests.cases.model import ttir
from tests.cases.unscheduled import CASES
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("named_chip")
FLOATS = MockTensor(tl.float32), MockTensor(tl.float32)


def test_each_launch_is_compiled_once_for_all_grids_and_sizes():
    kernel = layoutc.schedule(reductions.row_sum, "split-reduction{splits=4}")
    first = kernel.warmup(*FLOATS, 4096, BLOCK=256, grid=(3,))
    assert [compiled.name for compiled in first] == ["row_sum", "row_sum_combine"]
    again = layoutc.schedule(reductions.row_sum, "split-reduction{splits=4}")
    assert again.warmup(*FLOATS, 8192, BLOCK=256, grid=lambda named: (named["BLOCK"],)) == first
    assert kernel.warmup(*FLOATS, 4096, BLOCK=512, grid=(3,))[0] is not first[0]


def test_the_passes_know_the_grid():
    kernel = layoutc.schedule(reductions.row_sum, "bind-args{N=65536},split-reduction")
    assert len(kernel.warmup(*FLOATS, 65536, BLOCK=256, grid=(8,))) == 2
    with pytest.warns(layoutc.DeclinedWarning, match="reductions.py:.* 4096 programs already fill"):
        assert len(kernel.warmup(*FLOATS, 65536, BLOCK=256, grid=(4096,))) == 1


def test_another_value_than_the_bound_one_is_refused():
    kernel = layoutc.schedule(reductions.row_sum, "bind-args{N=512}")
    kernel.warmup(*FLOATS, 512, BLOCK=256, grid=(1,))
    for other in 1024, 1:
        with pytest.raises(layoutc.UsageError, match="compiled for N = 512"):
            kernel.warmup(*FLOATS, other, BLOCK=256, grid=(1,))


def test_an_argument_that_triton_makes_a_constant_can_be_bound():
    remarks = []
    pipeline = "bind-args{ROWS=1 N=65536 RBLOCK=256},split-reduction"
    kernel = layoutc.schedule(schedulable.row_statistics, pipeline, on_remark=remarks.append)
    launch = partial(kernel.warmup, *FLOATS, FLOATS[0], N=65536, XBLOCK=1, grid=(1,))
    assert len(launch(ROWS=1, RBLOCK=256)) == 2
    assert "bound ROWS = 1" in remarks[0].message
    with pytest.raises(layoutc.UsageError, match="compiled for ROWS = 1 alone"):
        launch(ROWS=2, RBLOCK=256)
    with pytest.raises(layoutc.UsageError, match="compiled for RBLOCK = 256 alone"):
        launch(ROWS=1, RBLOCK=512)


def test_launches_get_their_grids_workspaces_and_extents(monkeypatch):
    calls = []
    monkeypatch.setattr(launcher, "_empty", lambda count, element, _: f"{count}x{element}")
    monkeypatch.setattr(
        triton.compiler.CompiledKernel,
        "__getitem__",
        lambda self, grid: lambda *given: calls.append((grid, *given[10:])),
    )
    pipeline = "stream-k{sms=5 dynamic=bounded},warp-specialize"
    kernel = layoutc.schedule(schedulable.grouped_matmul, pipeline)
    arguments = *[MockTensor(tl.float16)] * 3, 256, 256, 1024, 64, 64, 64, True
    assert kernel[0,](*arguments) and calls == []
    first, second = kernel[4, 3](*arguments)
    assert calls == [((5, 1, 1), "20480xf32", 4, 3, 1), ((2, 1, 1), "20480xf32", 4, 3, 1)]
    assert ["warp_specialize(" in k.asm["ttgir"] for k in (first, second)] == [True, False]


def test_bad_usage_says_what_to_do():
    with pytest.raises(layoutc.UsageError, match=r"takes a @triton\.jit kernel"):
        layoutc.schedule(np.sum, "stream-k")
    with pytest.raises(layoutc.UsageError, match=r"give it to layoutc\.schedule"):
        layoutc.jit_hook("stream-k,warp-specialize")
    split = layoutc.optimize(
        ttir(CASES["full_max"], 90), "split-reduction", version=str(installed_version())
    )
    with pytest.raises(layoutc.UsageError, match="function='full_max' or 'full_max_combine'"):
        layoutc.compile(split, "ptx")


def test_the_command_writes_a_cubin_for_each_launch(tmp_path):
    source = tmp_path / "kernel.ttir"
    source.write_text(ttir(CASES["full_max"], 90))
    result = run(
        "layoutc",
        "compile",
        source,
        "--pass-pipeline",
        "split-reduction",
        "-o",
        tmp_path / "k.cubin",
    )
    assert result.returncode == 0
    assert sorted(path.name for path in tmp_path.glob("*.cubin")) == [
        "k.cubin",
        "k.full_max_combine.cubin",
    ]


def test_a_result_descriptor_is_made_on_the_host(monkeypatch):
    calls = []
    monkeypatch.setattr(
        triton.compiler.CompiledKernel, "__getitem__", lambda *_: lambda *given: calls.append(given)
    )
    result = MockTensor(tl.float16)
    result.data_ptr = lambda: 4096
    kernel = layoutc.schedule(pointers.matmul, "smem-epilogue{force}")
    (compiled,) = kernel[2, 3](*[MockTensor(tl.float16)] * 2, result, 200, 336, 64, 128, 128, 64)
    assert "cp.async.bulk.tensor" in compiled.asm["ptx"]
    assert compiled.metadata.global_scratch_size == 0
    descriptor = calls[0][-1]
    assert (descriptor.base.data_ptr(), descriptor.shape, descriptor.strides) == (
        4096,
        [200, 336],
        [336, 1],
    )


def test_a_descriptor_that_each_program_would_make_is_declined():
    kernel = layoutc.schedule(schedulable.batched_residual, "smem-epilogue")
    with pytest.warns(layoutc.DeclinedWarning, match="each program would make its own"):
        kernel.warmup(*[MockTensor(tl.float16)] * 3, 64, 64, 64, 64, 64, 64, grid=(2, 1, 1))
