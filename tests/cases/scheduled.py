"""Kernels with the pipelines that are to rewrite them, on sizes that no block divides."""

from dataclasses import dataclass, field

from tests.cases import CASES
from tests.cases.unscheduled import CASES as UNSCHEDULED


@dataclass(frozen=True, eq=False)
class Scheduling:
    name: str
    pipeline: str
    said: str
    """A part of the remarks."""
    sizes: dict = field(default_factory=dict)

    @property
    def case(self):
        return (UNSCHEDULED | CASES)[self.name]

    def problem(self):
        return self.case.problem(**self.sizes)

    def __str__(self):
        return f"{self.name}-{self.pipeline}"


PERSISTENT, BOUNDED = "persistent-reduction", "stream-k{sms=5 dynamic=bounded}"
SCHEDULINGS = [
    Scheduling("softmax", PERSISTENT, "made 3 loops persistent: length 1000 <= threshold 1024"),
    Scheduling("layer_norm", PERSISTENT, "made 3 loops"),
    Scheduling(
        "softmax_dynamic",
        "bind-args{N=1296},persistent-reduction{threshold=2048}",
        "made 3 loops",
        {"n": 1296},
    ),
    Scheduling("row_sum", f"bind-args{{N=528}},{PERSISTENT}", "made 1 loop", {"n": 528}),
    Scheduling("rms_norm", f"bind-args{{N=592}},{PERSISTENT}", "made 2 loops", {"n": 592}),
    Scheduling("row_statistics", f"bind-args{{N=304}},{PERSISTENT}", "made 1 loop", {"n": 304}),
    Scheduling("count_and_least", PERSISTENT, "made 1 loop persistent: length 640"),
    Scheduling("column_sums", f"bind-args{{ROWS=61}},{PERSISTENT}", "threshold 64", {"rows": 61}),
    Scheduling(
        "broadcast_sum_dynamic",
        "bind-args{R=5008},persistent-reduction{threshold=8192}",
        "made 1 loop",
        {"n": 5008},
    ),
    Scheduling("broadcast_sum", "split-reduction", "split 25 ways: length 200000, 1 program"),
    Scheduling("broadcast_sum_dynamic", "split-reduction{splits=7}", "the float sum is reordered"),
    Scheduling("full_max", "split-reduction{reorder-floats=false}", "split 13 ways"),
    Scheduling("row_sum", "split-reduction{splits=9}", "split 9 ways"),
    Scheduling(
        "row_statistics", "bind-args{ROWS=7 N=40000},split-reduction", "2 programs", {"n": 40000}
    ),
    Scheduling(
        "column_sums",
        "bind-args{ROWS=4001},split-reduction{programs=4}",
        "split 8 ways: length 4001",
        {"rows": 4001},
    ),
    Scheduling("column_sums", "split-reduction{splits=130}", "split 130 ways"),
    Scheduling("count_and_least", "split-reduction{splits=2}", "split 2 ways"),
    Scheduling(
        "matmul_static", "stream-k{sms=5}", "streamed 1 of 6 tiles, in 2 segments each, over 5 SMs"
    ),
    Scheduling("matmul_dynamic", BOUNDED, "streamed", {"k": 1040}),
    Scheduling("epilogue_f32", f"{BOUNDED},smem-epilogue{{force}}", "beside the", {"k": 720}),
    Scheduling("grouped_matmul", "bind-args{M=208 N=336 K=464},stream-k{sms=5}", "2 of 12 tiles"),
    Scheduling("batched_residual", "stream-k{sms=8 per-sm=1 dynamic=bounded}", "over 8 SMs"),
    Scheduling("gated", BOUNDED, "streamed", {"k": 720}),
    Scheduling(
        "epilogue_f32", "smem-epilogue{force}", "f32 tile: 65536 bytes, reusing the operands' 98304"
    ),
    Scheduling("epilogue_bf16", "smem-epilogue{force}", "staged the 128x128 bf16"),
    Scheduling("epilogue_fp8", "smem-epilogue{force}", "staged the 128x128 f8"),
    Scheduling("grouped_matmul", "smem-epilogue{force}", "staged the 64x128 f16"),
    Scheduling("batched_residual", "smem-epilogue{force}", "staged the 64x64 f16"),
]
SPECIALIZED = [
    Scheduling(
        "matmul_f16", f"{BOUNDED},warp-specialize", "streamed", {"m": 328, "n": 264, "k": 720}
    ),
    Scheduling(
        "device_descriptors",
        f"{BOUNDED},warp-specialize",
        "streamed",
        {"k": 720},
    ),
    Scheduling("grouped_matmul", f"{BOUNDED},smem-epilogue{{force}},warp-specialize", "staged"),
]
