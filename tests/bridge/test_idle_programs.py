"""A program with no work ends before its warps part, and no other program does."""

import re

import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge.idle_programs import end_idle_programs
from tests.bridge.sass import disassemble


@triton.jit
def product(a, b, out, table, K, limit, HOW: tl.constexpr):
    me, rows = tl.program_id(0), tl.arange(0, 128)
    if HOW == "stores_first":
        tl.store(table + me, 1)
    if HOW != "all_work" and me >= (tl.load(table) if HOW == "loads_its_limit" else limit):
        if HOW == "stores_last":
            tl.store(table + me, 1)
        return
    acc = tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        acc = tl.dot(a.load([me * 128, k]), b.load([0, k]).T, acc)
    tl.store(out + (me * 128 + rows[:, None]) * 128 + rows, acc)


def ends_at_once(how, options):
    tile = "tensordesc<fp16[128, 64]>"
    types = tile, tile, "*fp32", "*i32", "i32", "i32", "constexpr"
    source = ASTSource(product, dict(zip(product.arg_names, types, strict=True)), {"HOW": how})
    with layoutc.jit_hook(f"warp-specialize{{{options}}}"):
        kernel = triton.compile(source, GPUTarget("cuda", 90, 32))
    assert "ttg.warp_specialize(" in kernel.asm["ttgir"]
    steps = re.findall(r"EXIT|BRA|BAR\.|USETMAXREG", disassemble(kernel.asm["cubin"]))
    return steps[0] == "EXIT"


@pytest.mark.parametrize("deal", ["strided", "halving"])
def test_the_rest_of_a_persistent_grid_ends_at_once(deal):
    assert ends_at_once("all_work", f"multiprocessors=132 num-stages=6 deal={deal}")


def test_so_does_a_program_that_returns_by_its_id_and_arguments():
    assert ends_at_once("returns", "multiprocessors=0")


@pytest.mark.parametrize("how", ["all_work", "stores_first", "stores_last", "loads_its_limit"])
def test_a_program_that_touches_memory_does_not(how):
    assert not ends_at_once(how, "multiprocessors=0")


@triton.jit
def total(table, K):
    sum_ = tl.load(table)
    for index in range(K % 4 + 5):
        sum_ += tl.load(table + index)
    tl.store(table, sum_)


def test_a_function_whose_first_block_has_a_label_is_left_as_it_is():
    source = ASTSource(total, {"table": "*fp32", "K": "i32"})
    llir = triton.compile(source, GPUTarget("cuda", 90, 32)).asm["llir"]
    assert re.search(r"^define .*\n\S+:", llir, re.MULTILINE)
    assert end_idle_programs(llir) == llir
