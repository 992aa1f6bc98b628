from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import layoutc
from layoutc.dialects import arith, scf, tt
from layoutc.ir import Builder, verify
from layoutc.passmanager import erase_unused

TEXT = """tt.func @f(%x: i32, %y: i32) -> i32 {
  %sum = arith.addi %x, %y : i32
  %result = scf.for %i = %x to %y step %x iter_args(%a = %sum) -> (i32)  : i32 {
    %square = arith.muli %a, %a : i32
    scf.yield %square : i32
  }
  tt.return %result : i32
}
"""


def test_operands_have_names():
    (loop,) = layoutc.parse(TEXT).find(scf.For)
    assert [value.name for value in (loop.lower, loop.upper, *loop.initial)] == ["x", "y", "sum"]
    assert loop.initial[0].op.rhs is loop.upper


def test_a_built_op_gets_its_type_and_a_free_name():
    module = layoutc.parse(TEXT)
    (add,) = module.find(arith.AddI)
    less = Builder.after(add).value(
        arith.CmpI, predicate="slt", lhs=add.result, rhs=add.lhs, name="sum"
    )
    verify(module)
    assert str(less.type) == "i1"
    assert "%sum_1 = arith.cmpi slt, %sum, %x : i32" in str(module)


def test_a_clone_shares_nothing_with_its_original():
    module = layoutc.parse(TEXT)
    (function,) = module.find(tt.Func)
    function.clone().move_before(function)
    function.erase()
    verify(module)
    assert str(module) == TEXT


def test_the_verifier_sees_a_use_of_an_erased_op():
    module = layoutc.parse(TEXT)
    module.find(arith.AddI)[0].erase()
    with pytest.raises(layoutc.Error, match="'%sum' is not defined"):
        verify(module)


@given(
    st.lists(
        st.tuples(st.sampled_from(["add", "replace", "clean"]), st.integers(0, 99)), max_size=30
    )
)
def test_use_lists_match_a_recount_after_any_edits(edits):
    module = layoutc.parse(TEXT)
    for edit, choice in edits:
        binaries = module.find(arith.Binary)
        if not binaries:
            break
        op = binaries[choice % len(binaries)]
        if edit == "add":
            op.rhs = Builder.before(op).value(arith.SubI, lhs=op.lhs, rhs=op.rhs)
        elif edit == "replace":
            op.replace_with(op.lhs)
        else:
            erase_unused(binaries)
    verify(module)
    counted = Counter((value, op) for op in module.walk() for value in op.operands)
    values = {value for op in module.walk() for value in (*op.operands, *op.results)}
    assert counted == {(value, op): n for value in values for op, n in value.uses.items()}
