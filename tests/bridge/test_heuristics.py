"""What `schedule()` takes by default, on shapes where a GPU has shown a gain or a loss."""

import pytest
import triton.language as tl
from triton import cdiv
from triton.runtime.jit import MockTensor

import layoutc
from examples.kernels import pointers, reductions, schedulable

pytestmark = pytest.mark.usefixtures("named_chip")
FLOATS, HALVES = MockTensor(tl.float32), MockTensor(tl.float16)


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
