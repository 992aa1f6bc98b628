"""What `schedule()` takes by default, on shapes where a GPU has shown a gain or a loss."""

import re

import pytest
import triton
import triton.language as tl
from triton import cdiv
from triton.runtime.jit import MockTensor

import layoutc
from examples.kernels import pointers, reductions, schedulable

pytestmark = pytest.mark.usefixtures("named_chip")
FLOATS, HALVES = MockTensor(tl.float32), MockTensor(tl.float16)


@triton.jit
def casting(a, b, c, M, N, K):
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    columns = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :]
    acc = tl.zeros((128, 128), tl.float32)
    for k in range(0, K, 64):
        ks = k + tl.arange(0, 64)
        x, y = tl.load(a + rows * K + ks[None, :]), tl.load(b + ks[:, None] * N + columns)
        acc = tl.dot(x.to(tl.float16), y.to(tl.float16), acc)
    tl.store(c + rows * N + columns, acc, (rows < M) & (columns < N))


def decision(kernel, pipeline, grid, arrays, sizes, **constants):
    remarks, bound = [], " ".join(f"{name}={size}" for name, size in sizes.items())
    scheduled = layoutc.schedule(
        kernel, f"bind-args{{{bound}}},{pipeline}", on_remark=remarks.append
    )
    scheduled.warmup(*arrays, grid=grid, **sizes, **constants)
    return remarks[-1].message


@pytest.mark.parametrize(
    ("rows", "n", "block", "said"),
    [
        (1, 26736, 2048, "would not pay"),
        (1, 37520, 8192, "would not pay"),
        (1, 53824, 256, "split 7 ways"),
        (228, 63216, 8192, "already keep memory busy"),
        (106, 104992, 8192, "already keep memory busy"),
        (240, 76745, 1024, "split 3 ways"),
    ],
)
def test_a_row_is_split_where_that_pays(rows, n, block, said):
    kernel, arrays = reductions.row_sum, [FLOATS] * 2
    assert said in decision(kernel, "split-reduction", (rows,), arrays, {"N": n}, BLOCK=block)


@pytest.mark.parametrize(
    ("rows", "said"), [(512, "length 512 <= 8192"), (4096, "split 32 ways"), (65536, "256 ways")]
)
def test_a_tile_of_columns_is_split_by_its_elements(rows, said):
    kernel, arrays, sizes = schedulable.column_sums, [HALVES, FLOATS], {"ROWS": rows, "N": 128}
    assert said in decision(kernel, "split-reduction", (1,), arrays, sizes, BM=32, BN=128)


@pytest.mark.parametrize(("k", "said"), [(1216, "less than it costs"), (4416, "streamed 28")])
def test_a_large_tile_needs_more_steps_to_be_streamed(k, said):
    sizes, tile = {"M": 160, "N": 3504, "K": k}, {"BM": 256, "BN": 128, "BK": 32, "num_warps": 8}
    assert said in decision(pointers.matmul, "stream-k", (1, 28), [HALVES] * 3, sizes, **tile)


@pytest.mark.parametrize(
    ("side", "block", "warps", "result", "said"),
    [
        (4096, 128, 4, tl.float16, "staged"),
        (4096, 128, 8, tl.float16, "an SM holds one program"),
        (512, 64, 4, tl.float16, "with 64 programs on 132 SMs"),
        (512, 64, 4, tl.float8e4nv, "staged"),
        (512, 128, 4, tl.float8e4nv, "8-bit numbers leaves more slowly"),
    ],
)
def test_a_tile_is_staged_where_the_wait_is_hidden_or_the_loads_gain(
    side, block, warps, result, said
):
    arrays, grid = [HALVES, HALVES, MockTensor(result)], (cdiv(side, block),) * 2
    sizes, tile = dict.fromkeys("MNK", side), {"BM": block, "BN": block, "BK": 64}
    assert said in decision(
        pointers.matmul, "smem-epilogue", grid, arrays, sizes, **tile, num_warps=warps
    )


def shared_bytes(pipeline, arrays, **constants):
    remarks, sizes = [], dict.fromkeys("MNK", 4096)
    kernel = layoutc.schedule(casting, f"bind-args{{K=4096}},{pipeline}", on_remark=remarks.append)
    compiled = kernel.warmup(*arrays, grid=(1, 2), **sizes, **constants)
    return compiled[0].metadata.shared, remarks[-1].message


def test_an_accumulator_that_is_stored_as_it_is_reuses_the_operands_space():
    size, said = shared_bytes("smem-epilogue{force}", [HALVES, HALVES, FLOATS])
    assert "reusing the operands' 98304" in said and 98304 <= size < 99328


@pytest.mark.parametrize(
    ("options", "reason"), [("", "bytes > smem 232448"), ("smem=999999", "undone, since")]
)
def test_a_kernel_that_fitted_still_fits(options, reason):
    pipeline = f"stream-k,smem-epilogue{{force {options}}}"
    size, said = shared_bytes(pipeline, [FLOATS, FLOATS, HALVES], num_warps=8, num_stages=4)
    assert reason in said and size <= 232448


@pytest.mark.parametrize(("n", "width"), [(911, 1), (914, 2), (916, 4), (920, 8)])
def test_a_thread_holds_only_the_neighbours_that_a_ragged_row_lets_it_load_at_once(n, width):
    kernel = layoutc.schedule(reductions.layer_norm, f"bind-args{{N={n}}},persistent-reduction")
    (compiled,) = kernel.warmup(*[HALVES] * 4, n, BLOCK=128, grid=(4096,))
    assert re.findall(r"sizePerThread = \[(\d+)\]", compiled.asm["ttgir"]) == [str(width)]
    assert compiled.asm["ttgir"].count("tt.load") == 3
