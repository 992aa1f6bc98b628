"""A tuner on a real GPU: its copies, streams and graphs, and Inductor's kernels."""

import json
import os
import subprocess
import sys

import pytest

import layoutc
from tests.bridge.kernels import new_sum
from tests.bridge.tunable import launch, operands
from tests.cli.commands import ROOT

pytestmark = pytest.mark.gpu


@pytest.fixture
def file(tmp_path):
    return tmp_path / "decisions.json"


@pytest.mark.parametrize("shift", [0, 264 * 64 * 64])
def test_each_launch_happens_once_on_any_stream_and_a_wrong_plan_is_not_used(file, shift):
    import torch

    (a, b, product), size = operands("cuda", 264, 2048), 264 * 64 * 64
    whole, count = torch.ones(2 * size, device="cuda"), torch.zeros(1, dtype=torch.int32).cuda()
    expected = whole.clone()
    for _ in range(3):
        expected[shift : shift + size] = expected[:size] + product.flatten()
    torch.cuda.synchronize()
    with layoutc.tune(file, plans=["test-spoil"]) as hook, torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            launch(a, b, whole[:size], whole[shift : shift + size], count)
    torch.cuda.synchronize()
    assert torch.equal(whole, expected) and int(count) == 3 * 264
    (timed,) = hook.report().timings
    assert list(timed.rejected) == ["test-spoil"] and len(timed.times) > 1 and timed.launches == 3


def test_a_captured_launch_is_not_measured_and_follows_decisions(file):
    import torch

    a, b, product = operands("cuda", 132, 4096)
    out = torch.zeros_like(product)

    def replayed():
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            launch(a, b, out, out)
        out.zero_()
        graph.replay()
        return torch.equal(out, product)

    with layoutc.tune(file) as hook:
        assert replayed() and "capture" in hook.report().timings[0].note
        launch(a, b, out, out)
        launch(a[:64], b, out, out)
        assert replayed()
    whole = json.loads(file.read_text())
    for decision, plan in zip(whole["decisions"], ["triton", "warp-specialize"], strict=True):
        decision["plan"] = plan
    file.write_text(json.dumps(whole))
    with layoutc.jit_hook(loops="auto", decisions=file) as hook:
        assert replayed()
    assert {kernel.outcome for kernel in hook.report().kernels} == {"left", "specialized"}


def test_an_output_with_no_room_for_its_copies_is_not_measured(file):
    import torch

    a, b, product = operands("cuda")
    out = torch.zeros(1 << 28, device="cuda")
    allowed = torch.cuda.memory_reserved() + out.nbytes * 3 // 2
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        with layoutc.tune(file) as hook:
            launch(a, b, None, out)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.equal(out[: 64 * 64], product.flatten())
    assert "no room" in hook.report().timings[0].note


def test_a_long_sum_is_split_when_that_is_allowed(file):
    import torch

    x, out = torch.ones(1 << 22, device="cuda"), torch.zeros(1, device="cuda")
    with layoutc.tune(file, reorder_sums=True):
        new_sum()[(1,)](x, out, len(x))
    with layoutc.jit_hook(decisions=file) as hook:
        new_sum()[(1,)](x, out.zero_(), len(x))
    assert float(out) == len(x) and "split-reduction" in [k.plan for k in hook.report().kernels]


FLEX = """
import sys, torch
from torch._inductor.async_compile import AsyncCompile
from torch.nn.attention.flex_attention import flex_attention

AsyncCompile.wait_pool_ready()
attend = torch.compile(lambda q, k, v: flex_attention(q, k, v).cumsum(-2), dynamic=True, mode=sys.argv[1])
for length in 256, 4096, 4096, 4096:
    q, k, v = torch.randn(3, 2, 16, length, 128, device="cuda", dtype=torch.float16)
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v).float().cumsum(-2)
    assert (attend(q, k, v) - expected).norm() < expected.norm() / 100
"""


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_inductors_kernels_are_tuned_followed_and_reported_from_its_caches(file, tmp_path, mode):
    (program := tmp_path / "program.py").write_text(FLEX)
    caches = {f"{name}_CACHE_DIR": str(tmp_path / name) for name in ("TRITON", "TORCHINDUCTOR")}
    environment = os.environ | caches | {"TORCHINDUCTOR_COMPILE_THREADS": "2"}

    def report(*words):
        main = "import sys; from layoutc.cli.main import main; sys.exit(main())"
        command = [sys.executable, "-c", main, *words, "--report", tmp_path / "report.json"]
        subprocess.run(
            [*command, "--", sys.executable, program, mode], env=environment, cwd=ROOT, check=True
        )
        return json.loads((tmp_path / "report.json").read_text())

    tuned = report("tune", "-o", file)
    assert len([timed for timed in tuned["timings"] if timed["plan"]]) == 2 and not tuned["notes"]
    whole = json.loads(file.read_text())
    for decision, plan in zip(whole["decisions"], ["triton", "warp-specialize"], strict=True):
        decision["plan"] = plan
    file.write_text(json.dumps(whole))
    cold, warm = (report("exec", "--decisions", file)["kernels"] for _ in range(2))
    assert {"triton", "warp-specialize"} <= {kernel["plan"] for kernel in cold}
    assert [(k["name"], k["plan"], 0) for k in cold] == [
        (k["name"], k["plan"], k["compiled"]) for k in warm
    ]
