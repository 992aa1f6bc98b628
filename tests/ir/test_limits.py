"""Bad and oversized input gets one located error."""

import resource
import subprocess
import sys

import pytest

import layoutc
from layoutc import limits
from layoutc.errors import Source
from tests.cli.commands import assert_one_error
from tools.fuzz import growth
from tools.fuzz.growth import function, repeated

SWIZZLE = "#ttg.nvmma_shared<{swizzlingByteWidth = 48, transposed = false, elementBitWidth = 16}>"
MANY = limits.MAX_MODULE_CHARACTERS // 4


def attribute(text):
    return f"module attributes {{my.a = {text}}} {{}}"


@pytest.mark.parametrize(
    ("text", "culprit", "message"),
    [
        (function("%a = arith.addi %v0, %b : i32"), "%b", "undefined value '%b'"),
        (function("%a = ub.poison : tensor<4xf32, #b>"), "#b", "undefined alias '#b'"),
        (function("%a = ub.poison : !t"), "!t", "undefined alias '!t'"),
        (function("my.op loc(#place)"), "#place", "undefined alias '#place'"),
        (function("cf.br ^away"), "^away", "undefined block"),
        (function("%a = arith.addi %v0, %v0 : i64"), "i64", "has type i32, but is used as i64"),
        (f"\n#shared = {SWIZZLE}", "#ttg", "not 48"),
        ("#p = mma<1>\n#s = #ttg.slice<{dim = 0, parent = #p}>", "#p}", "expected an encoding"),
        ("#a\xa0= 1", "\xa0", "no-break space"),
        ("\x1b[1mmodule {}", "\x1b", "colour code"),
        (function("%größe = ub.poison : i32"), "öße", "not ASCII"),
        (attribute('"open'), '"open', "never closed"),
        (attribute('"\ud800"'), "\ud800", "not Unicode"),
        (
            '"tt.func"() <{function_type = () -> (), sym_name = "f", sym_visibility = "open"}> '
            "({}) : () -> ()",
            '"tt.func',
            "one of public",
        ),
    ],
    ids=lambda given: ascii(given[:20]),
)
def test_an_error_points_at_its_cause(text, culprit, message):
    with pytest.raises(layoutc.Error, match=message) as caught:
        layoutc.parse(text)
    place = caught.value.location
    assert text.split("\n")[place.line - 1][place.column - 1 :].startswith(culprit)


def test_places_are_right_all_through_a_long_text():
    text = "".join(f"{'x' * (line * 37 % 5000)}\n" for line in range(200))
    source = Source("long", text)
    for offset in [*range(0, len(text), 1024), len(text)]:
        place, before = source.locate(offset), text[:offset].split("\n")
        assert (place.line, place.column) == (len(before), len(before[-1]) + 1)


OVERSIZED = {
    "32 Mi characters": lambda: "\n" * (limits.MAX_MODULE_CHARACTERS + 1),
    "50,000 modules": lambda: growth.dumps(limits.MAX_MODULES + 1),
    "1,000,000 values": lambda: "%a:900000, %b:900000 = my.op",
    "64 levels": lambda: "module {" * 100_000,
    "comments in a row": lambda: "//\n" * MANY,
    "escapes": lambda: attribute('"' + "\\n" * MANY + '"'),
    "100,000 items": lambda: "module {} loc" + "(" * MANY,
    "written out": lambda: "#a0 = [1]\n" + repeated("#a$j = [#a$i, #a$i]", 60),
}


def with_2_gb(path):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    command = [sys.executable, "-c", "from layoutc.cli.opt import main; exit(main())", path]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=120)


@pytest.mark.parametrize("limit", OVERSIZED)
def test_oversized_input_is_refused_under_a_memory_cap(limit, tmp_path):
    path = tmp_path / "large.mlir"
    path.write_text(OVERSIZED[limit]())
    assert_one_error(with_2_gb(path), 1, limit, "large.mlir:")
    path.unlink()


def test_a_huge_file_is_not_read_to_its_end(tmp_path):
    with open(tmp_path / "huge.mlir", "wb") as file:
        file.truncate(4 << 30)
    assert_one_error(with_2_gb(file.name), 1, "256 MiB")


@pytest.mark.parametrize(
    ("limit", "shape"),
    [
        ("parser.MAX_OPS", growth.ops),
        ("parser.MAX_OPS", lambda count: f"my.op {{{repeated('^b$i:', count)}}}"),
        ("parser.MAX_VALUES", growth.arguments),
        ("attribute_parser.MAX_ATTRIBUTES", growth.aliases),
        ("attribute_parser.MAX_ATTRIBUTES", growth.locations),
        ("scanner.MAX_LIST", growth.forward_uses),
        ("scanner.MAX_LIST", growth.unknown_regions),
    ],
)
def test_each_count_has_a_limit(limit, shape, monkeypatch):
    monkeypatch.setattr(f"layoutc.ir.{limit}", 100)
    layoutc.parse(shape(5))
    with pytest.raises(layoutc.Error, match="the limit of"):
        layoutc.parse(shape(101))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (attribute("[" * 65 + "]" * 65), "64 levels"),
        ("#a0 = 1\n" + repeated("#a$j = [#a$i]", 65), "64 levels"),
        (attribute(f"tensor<{'1x' * 33}f32>"), "32 dimensions"),
        (
            attribute(
                f"#ttg.linear<{{register = {[[0]] * 49}, lane = [], warp = [], block = []}}>"
            ),
            "48 bases",
        ),
    ],
    ids=["arrays", "aliases", "rank", "bits"],
)
def test_depth_rank_and_bits_have_limits(text, message):
    with pytest.raises(layoutc.Error, match=message):
        layoutc.parse(text)


def test_the_deepest_nesting_allowed_can_be_read_and_printed():
    depth = limits.MAX_NESTING - 4
    text = function("%c = arith.constant true\n" + "scf.if %c {" * depth + "}" * depth)
    assert layoutc.optimize(text).count("scf.if") == depth


def test_a_row_of_slashes_in_an_operand_list_is_one_comment():
    text = function(f'tt.print "x" : %v0, {"/" * 200} %v0\n : i32')
    with pytest.raises(layoutc.Error, match="found ','"):
        layoutc.parse(text)


def test_a_long_alias_is_not_written_out_at_each_use():
    text = f"#a = array<i32: {repeated('$i', 1000, ', ')}>\n" + attribute("#a") * 100
    assert len(str(layoutc.parse(text))) < 2 * len(text)


def calls(text):
    """A measure of work that does not depend on the machine's load."""
    count = 0

    def profile(*_):
        nonlocal count
        count += 1

    sys.setprofile(profile)
    try:
        [str(module) for module in layoutc.parse_all(text)]
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("shape", growth.SHAPES)
def test_ten_times_the_input_is_ten_times_the_work(shape):
    calls(shape(2))
    assert calls(shape(300)) < 11 * calls(shape(30))
