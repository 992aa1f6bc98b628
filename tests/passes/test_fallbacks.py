"""What the planner gives up in kernels of several loops, and that it comes to an end."""

import re

import triton
import triton.language as tl
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge.compat import installed_version
from layoutc.bridge.toolchain import Toolchain


@triton.jit
def marked_twice(a, b, c, out, K, T):
    """The outer mark goes inward, and the inner loop's scope grows back over the outer loop."""
    total = tl.zeros((128, 128), tl.float32)
    for t in tl.range(0, T, warp_specialize=True):
        for k in tl.range(0, K, 64, warp_specialize=True):
            scores = tl.dot(a.load([0, k]), a.load([t, k]).T)
            total = tl.dot(tl.exp2(scores).to(tl.float16), c.load([0, k]), total * 0.5)
        again = 0
        while again < t:
            for k in range(0, K, 64):
                total = tl.dot(a.load([again, k]), b.load([0, k]).T, total)
            again += 1
    out.store([0, 0], total.to(tl.float16))


@triton.jit
def two_in_a_nest(a, b, c, out, K, T):
    for t in tl.range(tl.program_id(0), T, tl.num_programs(0), warp_specialize=True):
        total = tl.zeros((128, 128), tl.float32)
        for k in range(0, K, 64):
            total = tl.dot(a.load([t, k]), b.load([0, k]).T, total)
        for k in range(0, K, 64):
            square = c.load([k, t])  # Of another size, so that it needs a ring of its own.
            total = tl.dot(square, square.T, total)
        out.store([t, 0], total.to(tl.float16))


def specialize(kernel, chip, options=""):
    blocks = {"a": [128, 64], "b": [128, 64], "c": [128, 128], "out": [128, 128]}
    signature = {name: f"tensordesc<fp16{block}>" for name, block in blocks.items()}
    toolchain, remarks = Toolchain.create(chip), []
    ttir = toolchain.ttir_of(ASTSource(kernel, signature | {"K": "i32", "T": "i32"}))
    text = layoutc.optimize(
        toolchain.front_half(toolchain.parse(ttir)).str(),
        f"warp-specialize{{{options}}}",
        version=str(installed_version()),
        on_remark=remarks.append,
    )
    return text, "\n".join(remark.message for remark in remarks)


def test_what_an_inner_loop_has_given_up_is_not_handed_to_it_again():
    text, said = specialize(marked_twice, 90, "consumers=2")
    assert "ttg.warp_specialize(" in text and "the rows are not divided" in said


def test_inner_loops_get_scopes_of_their_own_where_a_nest_would_starve_them():
    text, said = specialize(two_in_a_nest, 100, "shared-bytes=110000")
    assert text.count("ttg.warp_specialize(") == 2 and "would have one slot" in said
    assert re.findall(r"from load to mma: (\d)", said) == ["3", "3"]
