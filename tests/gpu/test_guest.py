"""Kernels under the hook that are launched with other code, or by another launcher."""

import pytest
from triton import knobs
from triton.tools.tensor_descriptor import TensorDescriptor

import layoutc
from tests.bridge.kernels import HALVED, WHOLE, attend, block_rows, fill, new_sum

pytestmark = pytest.mark.gpu


def attention(q, k, **options):
    out = q.new_empty(q.shape)
    descriptors = [TensorDescriptor.from_tensor(x, [128, 64]) for x in (q, k, out)]
    return out, attend[(2,)](*descriptors, 512, num_warps=8, **options)


@pytest.fixture
def inputs():
    import torch

    torch.manual_seed(0)
    return [torch.randn(rows, 64, device="cuda", dtype=torch.float16) / 4 for rows in (256, 512)]


def check(out, q, k):
    import torch

    expected = (q.double() @ k.double().T).exp2() @ k.double()
    torch.testing.assert_close(out.double(), expected, rtol=1e-2, atol=5e-2)


@pytest.mark.parametrize("stage", ["ttgir", "llir", "ptx", "cubin"])
@pytest.mark.parametrize(("dumped_under", "rows"), [("marked", WHOLE), ("auto", HALVED)])
def test_an_override_runs_right(inputs, stage, dumped_under, rows, tmp_path):
    with layoutc.jit_hook(loops=dumped_under):
        code = attention(*inputs)[1].asm[stage]
    (path := tmp_path / f"mine.{stage}").write_bytes(code if stage == "cubin" else code.encode())
    with layoutc.jit_hook(loops="auto"):
        out, kernel = attention(*inputs, ir_override=str(path))
    assert block_rows(kernel) == rows
    check(out, *inputs)


@pytest.mark.parametrize("cpp_wrapper", [False, True])
def test_inductors_launchers_run_a_specialized_kernel(inputs, cpp_wrapper, tmp_path, monkeypatch):
    import torch

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    compiled = []
    monkeypatch.setattr(knobs.compilation, "listener", lambda **facts: compiled.append(facts))
    monkeypatch.setattr("torch._inductor.config.compile_threads", 1)  # For the listener to hear.
    torch.compiler.reset()
    options = {"cpp_wrapper": cpp_wrapper}
    layer = torch.compile(lambda q, k: attention(q, k)[0], fullgraph=True, options=options)
    with layoutc.jit_hook(loops="auto"):
        check(layer(*inputs), *inputs)
    launch = next(facts["metadata"] for facts in compiled if "attend" in facts["src"].name)
    assert launch["num_warps"] > 8
    assert [entry["block_size"][0] for entry in launch["tensordesc_meta"]] == WHOLE


@pytest.mark.parametrize(("stride", "is_stored"), [(32, True), (33, False), (-32, False)])
def test_a_scheduled_kernel_may_guard_its_descriptor(stride, is_stored):
    import torch

    out = torch.zeros(32, 32, device="cuda")
    layoutc.schedule(fill, "")[1,](out, 30, stride, 1)
    assert out.sum().item() == 30 * 32 * is_stored


def test_a_profiler_sees_a_scheduled_kernels_metadata(monkeypatch):
    import torch

    seen, x = [], torch.ones(3, 4096, device="cuda")
    hooks = knobs.runtime.launch_enter_hook
    monkeypatch.setattr(hooks, "calls", [lambda lazy: seen.append(lazy.get())])
    kernel = new_sum(launch_metadata=lambda grid, _, named: {"bytes": grid[0] * named["N"] * 4})
    out = torch.empty(3, device="cuda")
    layoutc.schedule(kernel, "split-reduction{splits=4}")[3,](x, out, 4096)
    assert [entries.get("bytes") for entries in seen] == [x.numel() * 4, None]
    assert out.tolist() == [4096] * 3
