import pytest
from hypothesis import given
from hypothesis import strategies as st

import layoutc
from layoutc.bridge.toolchain import Toolchain
from layoutc.dialects import tt
from layoutc.ir.attributes import String
from tests.cases import CASES, EVERY_TARGET
from tests.cases.model import ttgir, ttir


def as_triton_prints(text):
    return Toolchain.create(100).parse(text).str_nodebug()


@pytest.mark.parametrize(("name", "chip"), EVERY_TARGET)
def test_triton_reads_what_we_print_as_the_same_module(name, chip):
    case = CASES[name]
    toolchain = case.toolchain(chip)
    finished = toolchain.unspecialized(toolchain.parse(ttir(case, chip)), {}).str()
    for text in ttir(case, chip), ttgir(case, chip), finished:
        assert as_triton_prints(str(layoutc.parse(text))) == as_triton_prints(text)


def test_names_aliases_and_locations_are_printed_as_they_were_spelled():
    text = ttgir(CASES["matmul_f16"], 100)
    printed = str(layoutc.parse(text))
    unused = [line for line in text.splitlines() if line not in printed.splitlines()]
    assert all(line.startswith("#loc") and f"{line.split()[0]})" not in text for line in unused)
    assert [line for line in text.splitlines() if line not in unused] == printed.splitlines()


@given(st.text(st.characters(blacklist_categories=["Cs"])))
def test_any_text_survives_in_a_string_attribute(text):
    module = layoutc.parse("tt.func @f() { tt.return }")
    module.find(tt.Func)[0].attributes[text or "note"] = String(text)
    printed = as_triton_prints(str(module))
    assert layoutc.parse(printed).find(tt.Func)[0].attributes[text or "note"] is String(text)


def test_the_version_follows_the_text_where_that_shows_it():
    old = "tt.func private @f(!tt.tensordesc<tensor<8x8xf16>>)"
    new = "tt.func private @f(!tt.tensordesc<8x8xf16>)"
    assert str(layoutc.parse(old).version) == "3.6"
    assert str(layoutc.parse(old, version="3.7").version) == "3.7"
    assert str(layoutc.parse(new, version="3.6").version) == "3.9"
    assert str(layoutc.parse("module {}", version="3.6").version) == "3.6"


def test_an_error_shows_its_line_and_a_caret():
    with pytest.raises(layoutc.Error) as caught:
        layoutc.parse("module {\n  %x = arith.constant 1 ; i32\n}", filename="k.mlir")
    assert str(caught.value) == (
        "k.mlir:2:25: error: expected an operation, found ';'\n"
        "  %x = arith.constant 1 ; i32\n"
        "                        ^"
    )


def test_an_op_knows_the_users_line_behind_a_library_call():
    module = layoutc.parse(
        'tt.func @f() { tt.return loc(#call) }\n#inner = loc("standard.py":5:1)\n'
        '#outer = loc("mine.py":7:3)\n#call = loc(callsite(#inner at #outer))'
    )
    assert str(module.origin(module.find(tt.Return)[0])) == "mine.py:7:3"
