"""A pointer kernel that has gained descriptors, launched in every way with no allocator set."""

from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from functools import wraps

import pytest
import triton
from triton import knobs

import layoutc
from examples.kernels.everyday import prefill
from layoutc.bridge.scratch import LENT
from tests.bridge.stand_ins import copy

pytestmark = pytest.mark.gpu
HEADS, LENGTH, D, TILE = 40, 1000, 128, 128
GRID = triton.cdiv(LENGTH, TILE), HEADS, 1
SCALARS = 2, LENGTH, LENGTH * D, D, TILE, TILE, D
"""The scale is an integer, since Inductor would pass a float as `fp64`."""


def without_allocator(test):
    """Other tests, and Inductor, leave one set."""
    return wraps(test)(lambda **fixtures: Context().run(test, **fixtures))


def results_like(q):
    import torch

    return torch.empty_like(q), torch.empty(HEADS, LENGTH, device=q.device)


def launch(q, k, v, kernel=prefill):
    out, lse = results_like(q)
    return out, kernel[GRID](q, k, v, out, lse, *SCALARS, num_warps=8, num_stages=2)


def attend(q, k, v, kernel=prefill):
    out, compiled = launch(q, k, v, kernel)
    first = compiled[0] if isinstance(compiled, list) else compiled
    assert first.metadata.global_scratch_size and getattr(first.metadata, LENT)
    return out


def new_problem(seed, device="cuda"):
    """Inputs, and a check of a result against plain Triton's."""
    import torch

    torch.manual_seed(seed)
    inputs = [torch.randn(HEADS, LENGTH, D, device=device, dtype=torch.float16) for _ in "qkv"]
    inputs[0] /= 16
    expected = launch(*inputs)[0]
    return inputs, lambda out: torch.testing.assert_close(out, expected, rtol=2e-3, atol=2e-3)


@pytest.fixture
def compilations(monkeypatch):
    monkeypatch.setattr("torch._inductor.config.compile_threads", 1)  # For the listener to hear.
    seen = []
    monkeypatch.setattr(knobs.compilation, "listener", lambda **facts: seen.append(facts))
    return seen


@without_allocator
def test_any_thread_launches_it_and_no_memory_stays_taken():
    import torch

    problems = [new_problem(seed) for seed in range(4)]
    with layoutc.jit_hook(loops="auto"), ThreadPoolExecutor(4) as pool:
        problems[0][1](attend(*problems[0][0]))
        taken = torch.cuda.memory_allocated()
        list(pool.map(lambda problem: problem[1](attend(*problem[0])), problems * 5))
    assert torch.cuda.memory_allocated() == taken


@without_allocator
def test_a_graph_replays_it_beside_other_launches():
    import torch

    (first, check_first), (second, check_second) = new_problem(0), new_problem(1)
    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    with layoutc.jit_hook(loops="auto"):
        attend(*first)
        with torch.cuda.graph(graph):
            outs = attend(*first), attend(*second)
        for _ in range(5):
            for out in outs:
                out.zero_()
            torch.cuda.empty_cache()
            graph.replay()
            with torch.cuda.stream(side):
                beside = attend(*second)
            torch.cuda.synchronize()
            check_first(outs[0]), check_second(outs[1]), check_second(beside)


@without_allocator
def test_streams_share_no_scratch_after_the_hook_is_gone():
    import torch

    problems = [new_problem(seed) for seed in range(4)]
    with layoutc.jit_hook(loops="auto"):
        compiled = launch(*problems[0][0])[1]
    assert compiled.metadata.global_scratch_size
    streams = [torch.cuda.Stream() for _ in problems]
    work = list(zip(problems, streams, strict=True)) * 8
    results = [results_like(problems[0][0][0]) for _ in work]
    torch.cuda.synchronize()
    for ((inputs, _), stream), outputs in zip(work, results, strict=True):
        compiled[GRID](*inputs, *outputs, *SCALARS, stream=stream.cuda_stream)
    torch.cuda.synchronize()
    for ((_, check), _), (out, _) in zip(work, results, strict=True):
        check(out)


@without_allocator
def test_each_device_launches_it():
    import torch

    for device in range(torch.cuda.device_count()):
        with torch.cuda.device(device):
            inputs, check = new_problem(device)
            with layoutc.jit_hook(loops="auto"):
                check(attend(*inputs))


@without_allocator
def test_an_allocator_is_never_set_and_always_respected():
    import torch

    (inputs, check), asked = new_problem(0), []
    with layoutc.jit_hook(loops="auto"):
        check(attend(*inputs))
        with pytest.raises(RuntimeError, match="no allocator was set"):
            copy[1,](*torch.zeros(2, 32, 32, device="cuda"), True)
        triton.set_allocator(
            lambda size, *_: asked.append(size) or torch.empty(size, dtype=torch.int8).cuda()
        )
        out, compiled = launch(*inputs)
    check(out)
    assert asked == [compiled.metadata.global_scratch_size * GRID[0] * GRID[1]]


@without_allocator
def test_it_comes_from_the_disk_cache(compilations):
    inputs, check = new_problem(0)
    with layoutc.jit_hook(loops="auto"):
        attend(*inputs)
        prefill.device_caches.clear()
        check(attend(*inputs))
    assert compilations[-1]["cache_hit"]


@without_allocator
def test_the_autotuner_and_schedule_launch_it():
    inputs, check = new_problem(0)
    configs = [triton.Config({}, num_warps=8, num_stages=stages) for stages in (2, 3)]
    out, lse = results_like(inputs[0])
    with layoutc.jit_hook(loops="auto"):
        check(attend(*inputs, kernel=layoutc.schedule(prefill, "")))
        compiled = triton.autotune(configs, [])(prefill)[GRID](*inputs, out, lse, *SCALARS)
    check(out)
    assert compiled.metadata.global_scratch_size


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"triton.cudagraphs": True},
        {"static_launch_user_defined_triton_kernels": True},
        {"cpp_wrapper": True},
    ],
    ids=lambda options: next(iter(options), "default"),
)
@without_allocator
def test_inductor_launches_it_also_from_its_cache(options, compilations, tmp_path, monkeypatch):
    import torch
    from torch._dynamo.utils import counters

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    (inputs, check), remarks = new_problem(0), []
    counters.clear()
    for _ in range(2):
        torch.compiler.reset()
        layer = torch.compile(lambda *given: launch(*given)[0], fullgraph=True, options=options)
        with layoutc.jit_hook(loops="auto", on_remark=remarks.append), torch.no_grad():
            for _ in range(4):
                check(layer(*inputs))
    assert counters["inductor"]["fxgraph_cache_hit"] == 1
    metadata = [facts["metadata"] for facts in compilations if "prefill" in facts["src"].name][-1]
    is_left_out = "cpp_wrapper" in options and torch.__version__ < "2.13"
    assert any("C++ launcher" in remark.message for remark in remarks) == is_left_out
    assert bool(metadata["global_scratch_size"]) != is_left_out


@without_allocator
def test_flex_attention_gains_descriptors_and_keeps_its_results(
    compilations, tmp_path, monkeypatch
):
    import torch
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    inputs = [torch.randn(2, 16, 2048, D, device="cuda", dtype=torch.float16) for _ in "qkv"]
    mask = create_block_mask(lambda b, h, row, column: row >= column, None, None, 2048, 2048)
    torch.compiler.reset()
    with layoutc.jit_hook(loops="auto"):
        out = torch.compile(flex_attention)(*inputs, block_mask=mask)
    expected = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
    torch.testing.assert_close(out, expected, rtol=2e-3, atol=2e-3)
    assert any(facts["metadata"].get(LENT) for facts in compilations)
