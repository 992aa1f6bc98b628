"""Products and sums are fused as in plain Triton. Only the PTX shows it: the simulator never fuses."""

import inspect
import re
from collections import Counter

import pytest
import triton
import triton.language as tl

import layoutc
from layoutc.bridge.toolchain import installed_version
from tests.cases import hazards
from tests.cases.model import Case, Problem, Tiled, finish, normal, ttgir, ttir


def both_ptx(case, options="multiprocessors=1"):
    toolchain, remarks = case.toolchain(90), []
    ours = layoutc.optimize(
        ttgir(case, 90),
        f"warp-specialize{{{options}}}",
        version=str(installed_version()),
        on_remark=remarks.append,
    )
    plain = toolchain.unspecialized(toolchain.parse(ttir(case, 90)), {}).str()
    texts = [toolchain.assemble(text, {}, "ptx")["ptx"] for text in (plain, finish(case, 90, ours))]
    return *texts, "\n".join(remark.message for remark in remarks)


def share_of_fused_exponents(ptx):
    makers = {name: op for op, name in re.findall(r"^\s*(\w+)[.\w]*\s+(%\w+),", ptx, re.M)}
    feeds = Counter(makers[name] for name in re.findall(r"ex2\.\S+\s+%\w+, (%\w+);", ptx))
    return feeds["fma"] / feeds.total()


@pytest.mark.parametrize("kind", ["full", "causal"])
def test_scores_are_fused_with_their_scale_only_where_triton_fuses_them(kind):
    plain, ours, said = both_ptx(hazards.attention_case(kind, width=128))
    assert "overlaps the last trip's dots" in said
    assert ("before the scale" in said) == (kind != "causal")
    expected = share_of_fused_exponents(plain)
    assert share_of_fused_exponents(ours) == pytest.approx(expected, abs=0.02)
    assert (expected == 0) == (kind == "causal")


@pytest.mark.parametrize(("width", "total"), hazards.RUNNING_TOTALS, ids=str)
def test_the_running_total_is_rescaled_and_added_in_one_step_after_a_loop_too(width, total):
    case = hazards.attention_case("two_loops", width, total=total)
    plain, ours, said = both_ptx(case, "multiprocessors=1 consumers=2 exact-floats=true")
    assert "overlaps the last trip's dots" in said
    source, first = inspect.getsourcelines(hazards.softmax_step.fn)
    at_total = rf"\.loc\s+1 {first + len(source) - 1} .*\n((?:(?!\s*\.loc).*\n)*)"
    for ptx in plain, ours:
        steps = re.findall(r"\b(fma|mul|add)[.\w]*\.b?f\d+", "".join(re.findall(at_total, ptx)))
        assert set(steps) == {"fma"}


def test_ptxas_cannot_fuse_a_masked_product_either():
    _, ours, _ = both_ptx(hazards.attention_case("causal"))
    assert ours.count("mul.rn.f32") >= ours.count("ex2.") * 0.9


@triton.jit
def spans_a_mask(a, b, out, K, scale):
    query, total = a.load([0, 0]), tl.zeros((128, 64), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        scores = tl.dot(query, b.load([k, 0]))
        scaled = scores * scale
        hidden = tl.where((k + tl.arange(0, 64))[None, :] < K - 5, scores, 0.0)
        total = tl.maximum(total, tl.exp2(scaled - tl.max(hidden, 1)[:, None]))
    out.store([0, 0], total.to(tl.float16))


@triton.jit
def masks_and_constants(a, b, out, K, scale, HOW: tl.constexpr):
    query, total = a.load([0, 0]), tl.zeros((128, 64), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        scores, live = tl.dot(query, b.load([k, 0])), (k + tl.arange(0, 64))[None, :] < K - 5
        if HOW == "constant_scale":
            scores = tl.where(live, scores, float("-inf")) * 0.3
        if HOW == "run_time_scale":
            scores = tl.where(live, scores, float("-inf")) * scale
        if HOW == "run_time_filler":
            scores = tl.where(live, scores, scale) * 0.3
        if HOW == "constant_shift":
            exponent = tl.where(live, scores * scale, -9.0) - 3.0
        else:
            exponent = scores - tl.max(scores, 1)[:, None].to(tl.float16)
        total = tl.maximum(total, tl.exp2(exponent))
    out.store([0, 0], total.to(tl.float16))


def small_case(kernel, **constants):
    def build(rng, **_):
        blocks = {"a": (128, 64), "b": (64, 64), "out": (128, 64)}
        tiles = {name: Tiled(normal(rng, (256, 256)), block) for name, block in blocks.items()}
        return Problem((1,), tiles | {"K": 256, "scale": 0.3}, {})

    return Case(kernel, build, constants)


@pytest.mark.parametrize(
    ("how", "is_fused"),
    [
        ("constant_scale", False),
        ("run_time_scale", True),
        ("run_time_filler", True),
        ("constant_shift", True),
    ],
)
def test_llvm_moves_arithmetic_with_a_constant_past_a_mask_and_so_do_we(how, is_fused):
    plain, ours, said = both_ptx(small_case(masks_and_constants, HOW=how))
    assert "the mask is applied only" in said
    assert ("fma.rn.f32" in plain, "fma.rn.f32" in ours) == (is_fused, is_fused)
    assert ("mul.rn.f32" in ours) != is_fused


@triton.jit
def shares_a_product(a, b, out, K, scale):
    acc = tl.zeros((128, 64), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        scaled = b.load([k, 0]).to(tl.float32) * scale
        weights = tl.maximum(tl.exp2(scaled - 3.0), scaled)
        acc = tl.dot(a.load([0, k]), weights.to(tl.float16), acc)
    out.store([0, 0], acc.to(tl.float16))


@pytest.mark.parametrize(
    ("kernel", "rewrite"),
    [(spans_a_mask, "the mask is applied only"), (shares_a_product, "product is transposed")],
)
def test_no_new_branch_or_conversion_comes_between_a_product_and_its_sum(kernel, rewrite):
    plain, ours, said = both_ptx(small_case(kernel))
    assert rewrite in said
    assert share_of_fused_exponents(plain) == share_of_fused_exponents(ours) == 1


@triton.jit
def branches_after_the_maximum(a, b, out, K, scale):
    query, total = a.load([0, 0]), tl.zeros((128, 64), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        scores = tl.dot(query, b.load([k, 0])) * scale
        peak = tl.max(scores, 1)
        if k > 0:
            peak = tl.maximum(peak, tl.max(total, 1))
        total = tl.maximum(total, tl.exp2(scores - peak[:, None]))
    out.store([0, 0], total.to(tl.float16))


def test_the_scale_is_not_moved_past_a_branch_that_keeps_it_from_the_subtraction():
    plain, ours, said = both_ptx(small_case(branches_after_the_maximum))
    assert "specialized the loop" in said
    assert share_of_fused_exponents(plain) == share_of_fused_exponents(ours) == 0
