"""Each kind of finding, with a near miss that must not be one, and the cure tried out."""

import json
import re
from subprocess import CompletedProcess

import pytest

import layoutc
from layoutc.bridge.toolchain import Toolchain
from layoutc.cli.main import main
from tests.cli.commands import EXAMPLES, assert_one_error, run

ALIASES = """
#rows = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#same = #ttg.linear<{register = [[0, 1], [0, 2], [0, 4], [16, 0], [32, 0]], lane = [[0, 8], [0, 16], \
[0, 32], [1, 0], [2, 0]], warp = [[4, 0], [8, 0]], block = []}>
#down = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [32, 1], warpsPerCTA = [2, 2], order = [0, 1]}>
#mma = #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 8]}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mma, kWidth = 2}>
#plain = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
#swizzled = #ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0]}>
#nvmma = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
#tmem = #ttng.tensor_memory_encoding<blockM = 128, blockN = 256, colStride = 1>
"""


def tensor(encoding):
    return f"tensor<64x64xf16, {encoding}>"


def buffer(encoding, shape="64x64"):
    return f"!ttg.memdesc<{shape}xf16, {encoding}, #ttg.shared_memory, mutable>"


def kernel(*lines, arguments="", target="cuda:100", more=""):
    attributes = f'"ttg.num-warps" = 4 : i32, ttg.target = "{target}"{more}'
    body = "\n".join(lines)
    function = f"tt.func public @k({arguments}) {{\n{body}\ntt.return\n}}"
    return f"{ALIASES}module attributes {{{attributes}}} {{\n{function}\n}}\n"


def kinds(text):
    return [finding.kind for finding in layoutc.check(text)]


def loading(registers, shared, *lines, **options):
    load = f'%x = ttg.local_load %a : {buffer(shared)} -> {tensor(registers)} loc("k.py":7:9)'
    return kernel(load, *lines, arguments=f"%a: {buffer(shared)}", **options)


def converting(in_loop=False, **options):
    lines = [f"%y = ttg.convert_layout %x : {tensor('#rows')} -> {tensor('#down')}"]
    if in_loop:
        bounds = [f"%c{n} = arith.constant {n} : i32" for n in (0, 3, 20)]
        lines = [*bounds, "scf.for %i = %c0 to %c20 step %c3 : i32 {", *lines, "}"]
    return kernel(*lines, arguments=f"%x: {tensor('#rows')}", **options)


def copy_to(shared):
    return f"%b = ttg.local_alloc %x : ({tensor('#rows')}) -> {buffer(shared)}"


def finished(name):
    """As stock Triton leaves an example, having specialized it itself."""
    from triton._C.libtriton import ir, passes

    toolchain = Toolchain.create(100)
    module = toolchain.parse((EXAMPLES / name).read_text())
    manager = ir.pass_manager(module.context)
    passes.ttgpuir.add_warp_specialize(manager, 3)
    manager.run(module, "specialize")
    return module.str()


def test_stock_triton_sends_scales_through_registers_only_after_two_steps():
    found = layoutc.check(finished("scaled_two_steps.ttgir"))
    assert [finding.kind for finding in found] == ["round-trip"] * 2
    assert all(finding.origin.file.endswith(".py") for finding in found)
    assert kinds(finished("scaled_mxfp8.ttgir")) == []


def test_a_missed_tcgen05_cp_goes_with_its_cure():
    text = (EXAMPLES / "scaled_two_steps.ttgir").read_text()
    assert kinds(text) == ["missed-tcgen05-cp"] * 2
    assert all("--optimize-scales" in finding.cure for finding in layoutc.check(text))
    assert kinds(layoutc.optimize(text, "optimize-scales")) == []
    assert kinds(layoutc.optimize(text)) == []


def test_a_copy_between_equivalent_buffers_is_a_round_trip():
    assert kinds(loading("#rows", "#nvmma", copy_to("#swizzled"))) == ["round-trip"]
    assert kinds(loading("#rows", "#nvmma", copy_to("#plain"))) == []


@pytest.mark.parametrize(("name", "shared"), [("%a", "#nvmma"), ("%b", "#swizzled")])
def test_a_copy_is_needed_if_either_buffer_changes(name, shared):
    zeros = f"%z = arith.constant dense<0.0> : {tensor('#rows')}"
    store = f"ttg.local_store %z, {name} : {tensor('#rows')} -> {buffer(shared)}"
    assert kinds(loading("#rows", "#nvmma", copy_to("#swizzled"), zeros, store)) == []


@pytest.mark.parametrize(("first", "expected"), [("[1, 0]", ["round-trip"]), ("[0, 0]", [])])
def test_a_copy_is_needed_if_it_divides_a_tile_among_ctas(first, expected):
    def tile(ctas, shape="128x64"):
        swizzle = "swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16"
        return buffer(f"#ttg.nvmma_shared<{{{swizzle}, CGALayout = [{ctas}]}}>", shape)

    threads = (
        "sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]"
    )
    rows = f"tensor<128x64xf16, #ttg.blocked<{{{threads}, CGALayout = [[1, 0]]}}>>"
    warps = "warpsPerCTA = [4, 1], CGALayout = [[1, 0]], instrShape = [16, 64, 16]"
    sums = f"tensor<128x64xf32, #ttg.nvidia_mma<{{versionMajor = 3, versionMinor = 0, {warps}}}>>"
    left, right = tile("[1, 0]"), tile("[0, 0]", "64x64")
    text = kernel(
        f"%x = ttg.local_load %a : {tile(first)} -> {rows}",
        f"%copy = ttg.local_alloc %x : ({rows}) -> {left}",
        f"%d = ttng.warp_group_dot %copy, %b, %c : {left} * {right} -> {sums}",
        arguments=f"%a: {tile(first)}, %b: {right}, %c: {sums}",
        target="cuda:90",
        more=', "ttg.num-ctas" = 2 : i32',
    )
    assert kinds(text) == expected


def test_a_conversion_between_equivalent_layouts_goes_with_its_cure():
    convert = f"%y = ttg.convert_layout %x : {tensor('#rows')} -> {tensor('%s')}"
    text = loading("#rows", "#nvmma", convert.replace("%s", "#same"))
    assert kinds(text) == ["no-op-conversion"]
    assert "--canonicalize-layouts" in layoutc.check(text)[0].cure
    assert kinds(layoutc.optimize(text, "canonicalize-layouts")) == []
    assert kinds(loading("#rows", "#nvmma", convert.replace("%s", "#down"))) == []


def test_bank_conflicts_go_with_their_cure():
    (finding,) = layoutc.check(loading("#down", "#plain"))
    assert (finding.message, str(finding.origin)) == (
        "this load has 8-way bank conflicts",
        "k.py:7:9",
    )
    assert kinds(loading("#down", re.search("#ttg.*>", finding.cure)[0])) == []


def test_a_transposing_ldmatrix_has_no_conflicts_in_a_swizzled_buffer():
    assert kinds(loading("#right", "#swizzled")) == []
    assert kinds(loading("#right", "#plain")) == ["bank-conflict"]


def test_what_layoutc_has_no_model_of_is_passed_over():
    assert kinds(loading("#down", "#plain", target="hip:gfx942")) == []
    assert kinds(loading("#ttg.amd_mfma<{version = 3}>", "#plain")) == []


@pytest.mark.parametrize(("tiles", "expected"), [(28, []), (29, ["over-budget"])])
def test_shared_memory_has_a_budget(tiles, expected):
    assert (
        kinds(kernel(f"%a = ttg.local_alloc : () -> {buffer('#nvmma', f'{tiles}x64x64')}"))
        == expected
    )


@pytest.mark.parametrize(("tiles", "expected"), [(2, []), (3, ["over-budget"])])
def test_tensor_memory_has_a_budget(tiles, expected):
    type_ = f"!ttg.memdesc<{tiles}x128x256xf32, #tmem, #ttng.tensor_memory, mutable>"
    assert kinds(kernel(f"%a = ttng.tmem_alloc : () -> {type_}")) == expected


def test_tritons_own_figure_counts_where_the_module_has_it():
    (finding,) = layoutc.check(kernel(more=", ttg.shared = 240000 : i32"))
    assert "240000 bytes of shared memory" in finding.message


def test_a_log_is_checked_once_for_each_compilation():
    ttir, bad = "tt.func public @k() {\ntt.return\n}\n", loading("#down", "#plain")
    dumps = [ttir, bad, bad, ttir, bad, loading("#down", "#swizzled"), ttir, bad]
    log = "".join(f"// -----// IR Dump Before X //----- //\n{dump.lstrip()}\n" for dump in dumps)
    (finding,) = layoutc.check(log)
    assert (finding.variants, finding.count) == (2, 2)
    assert all("local_load" in log.splitlines()[place.line - 1] for place in finding.places)


def test_a_log_is_checked_where_it_still_has_loops_with_the_last_count_of_bytes():
    looped, lowered = converting(in_loop=True), converting(more=", ttg.shared = 240000 : i32")
    log = "".join(
        f"// -----// IR Dump Before X //----- //\n{d.lstrip()}\n" for d in (looped, lowered)
    )
    found = [(finding.kind, finding.trips) for finding in layoutc.check(log)]
    assert found == [("over-budget", 1), ("costly-conversion", 7)]


def test_a_conversion_of_unknown_cause_is_for_engineers():
    (finding,) = layoutc.check(converting())
    assert (finding.kind, finding.cause) == ("costly-conversion", "other")
    assert finding.cure.startswith("for Gluon and compiler engineers: ")


def test_a_conversion_that_triton_will_fold_into_a_load_has_that_loads_conflicts():
    convert = f"%y = ttg.convert_layout %x : {tensor('#rows')} -> {tensor('#down')}"
    assert kinds(loading("#rows", "#plain")) == []
    assert kinds(loading("#rows", "#plain", convert)) == ["bank-conflict"]


def test_a_buffers_conflicts_are_one_finding():
    store = f'ttg.local_store %x, %a : {tensor("#down")} -> {buffer("#plain")} loc("k.py":8:9)'
    (alone,), (both,) = (layoutc.check(loading("#down", "#plain", *more)) for more in ([], [store]))
    # Each of a warp's 4 instructions takes 4 passes, and 7 times as many again.
    assert (alone.cost, both.cost, both.count) == (112, 224, 2)


def test_only_a_buffer_that_the_pass_may_change_has_its_flag_for_a_cure():
    alloc = f"%a = ttg.local_alloc : () -> {buffer('#plain')}"
    own = kernel(alloc, f"%x = ttg.local_load %a : {buffer('#plain')} -> {tensor('#down')}")
    for text, helps in (own, True), (loading("#down", "#plain"), False):
        assert ("--optimize-swizzles" in layoutc.check(text)[0].cure) == helps
        assert (kinds(layoutc.optimize(text, "optimize-swizzles")) == []) == helps


def test_json_is_for_scripts_and_strict_fails_on_a_finding():
    text = loading("#down", "#plain")
    result = run("layoutc", "check", "-", "--json", "--strict", stdin=text)
    (finding,) = json.loads(result.stdout)
    assert (result.returncode, finding["kind"]) == (1, "bank-conflict")
    assert finding["origin"] == {"file": "k.py", "line": 7, "column": 9}
    assert "local_load" in text.splitlines()[finding["location"]["line"] - 1]
    assert set(finding) >= {"kind", "message", "cure", "location", "origin"}
    assert (finding["kernel"], finding["places"]) == ("k", [finding["location"]])


@pytest.mark.parametrize(
    ("text", "status", "phrase"),
    [
        (None, 2, "cannot read"),
        ("tt.func @f() { tt.return }", 1, "holds no TTGIR"),
        (kernel("tt.return %nothing : i32"), 1, "%nothing"),
    ],
    ids=["missing", "ttir", "broken"],
)
def test_bad_input_gets_one_error(text, status, phrase, tmp_path, capsys):
    path = tmp_path / "kernel.ttgir"
    if text:
        path.write_text(text)
    result = CompletedProcess([], main(["check", str(path)]), *capsys.readouterr())
    assert_one_error(result, status, phrase)
