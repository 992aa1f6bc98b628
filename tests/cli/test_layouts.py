"""`layoutc equiv` and `layoutc show`."""

import re
from subprocess import CompletedProcess

import pytest

import layoutc
from layoutc.cli.main import main
from tests.cli.commands import EXAMPLES, assert_one_error, run

NVMMA = "#ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>"
SWIZZLED = "#ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0]}>"
PLAIN = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>"
PADDED = "#ttg.padded_shared<[8:+2] {order = [1, 0], shape = [4, 8]}>"
BLOCKED = (
    "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [8, 4], warpsPerCTA = [2, 1], "
    "order = [1, 0]}>"
)
EXAMPLE = str(EXAMPLES / "scaled_mxfp8.ttgir")


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    return lambda *arguments: CompletedProcess(arguments, main(arguments), *capsys.readouterr())


def grid_of(output):
    """The column numbers, and the labels of each row."""
    heads, *rows = output.partition("Each cell")[2].splitlines()[1:]
    return list(map(int, heads.split())), [row.split()[1:] for row in rows]


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        ((NVMMA, SWIZZLED, "--shape", "128x64"), 0, "alignments are 1024 and 16 bytes"),
        ((NVMMA, SWIZZLED, "--shape", "128x128"), 1, "element (0, 64) is at offset 8192"),
        ((NVMMA, f"!ttg.memdesc<3x8x64xf32, {SWIZZLED}, #smem>"), 0, "16 and 32 bits wide"),
        ((PADDED, PLAIN), 1, "padding is 2 after every 8 against none"),
        ((NVMMA, f"tensor<8x64xf16, {BLOCKED}>"), 1, "the second in registers"),
        (("shared", "#shared", "--in", EXAMPLE, "--shape", "128x128"), 0, "equivalent"),
        ((f"#a = {PLAIN}", PLAIN, "--shape", "8,8"), 0, "equivalent"),
    ],
)
def test_equiv_gives_the_verdict_and_what_else_is_in_the_way(command, arguments, status, phrase):
    result = command("equiv", *arguments)
    assert (result.returncode, result.stderr) == (status, "")
    assert result.stdout.startswith("not equivalent" if status else "equivalent")
    assert phrase in result.stdout


def test_equiv_follows_the_version(command):
    question = "equiv", BLOCKED, BLOCKED.replace("[1, 4]", "[1, 8]"), "--shape", "16x2"
    assert command(*question).returncode == 0
    assert command(*question, "--triton-version", "3.6").returncode == 1


@pytest.mark.parametrize("name", ["equiv", "show"])
@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ((NVMMA, SWIZZLED), "give a --shape"),
        ((NVMMA, SWIZZLED, "--shape", "big"), "such as 128x64"),
        ((NVMMA, SWIZZLED, "--shape", "128x48"), "power of two"),
        ((SWIZZLED, NVMMA, "--shape", "128x32"), "in the second encoding"),
        ((NVMMA.replace("128", "48"), PLAIN, "--shape", "8x64"), "not 48"),
        ((NVMMA, SWIZZLED[:-4], "--shape", "8x64"), "the end of the input"),
        ((NVMMA, "#ttg.amd_mfma<{version = 3}>", "--shape", "8x64"), "no model of #ttg.amd_mfma"),
        ((NVMMA, "#nothing", "--shape", "8x64"), "undefined alias"),
        ((NVMMA, "tensor<8x64xf16>"), "no encoding"),
        ((BLOCKED, f"tensor<2x8x64xf16, {BLOCKED}>"), "has rank 3"),
        ((f"tensor<8x8xi8, {BLOCKED}>", f"tensor<8x4xi8, {BLOCKED}>"), "8x4 and 8x8"),
        ((NVMMA, NVMMA, "--in", "missing.ttgir"), "cannot read"),
        ((PLAIN, PLAIN, PLAIN, "--shape", "8x8"), ""),
    ],
)
def test_bad_arguments_get_one_error(command, name, arguments, phrase):
    assert_one_error(command(name, *arguments), 2, phrase)


def test_show_names_a_shared_linear(command):
    spelled = layoutc.to_gluon(layoutc.layout(NVMMA, (8, 64)))
    output = command("show", str(layoutc.from_gluon(spelled))).stdout
    assert f"This shared_linear has the same map as {NVMMA}\nand as {SWIZZLED}\n" in output


def test_an_alias_takes_its_shape_and_width_from_the_file(command):
    output = command("show", "shared6", "--in", EXAMPLE).stdout
    assert " at 128x4\n" in output
    assert "elements of 8 bits" in output


def test_the_grid_holds_each_elements_offset(command):
    columns, rows = grid_of(command("show", SWIZZLED, "--shape", "16x64", "--whole").stdout)
    assert columns == list(range(64))
    assert rows == [[str(64 * r + (c ^ r % 8 * 8)) for c in columns] for r in range(16)]
    assert grid_of(command("show", PADDED).stdout)[1][3][0] == "30"


@pytest.mark.parametrize("encoding", [NVMMA, BLOCKED])
def test_a_large_grid_is_cut_to_the_terminal(command, encoding):
    output = command("show", encoding, "--shape", "4096x4096").stdout
    assert "Shown: 32 of 4096 rows" in output
    assert max(map(len, output.splitlines()[-33:])) <= 80


def test_a_terminal_gets_one_colour_for_each_bank():
    arguments = "show", PLAIN, "--shape", "2x32", "--bits", "32", "--whole"
    output = run("layoutc", *arguments, FORCE_COLOR="1", COLORTERM="truecolor", NO_COLOR="").stdout
    colours = re.findall(r"48;2;(\d+;\d+;\d+)m", output)
    assert len(set(colours)) == 32
    assert colours[:32] == colours[32:]


def test_html_is_one_file_that_names_no_other(command, tmp_path):
    page = tmp_path / "page.html"
    assert command("show", NVMMA, PLAIN, "--shape", "8x64", "--html", str(page)).returncode == 0
    assert page.read_text() == layoutc.show(NVMMA, (8, 64), PLAIN).html
    assert not re.search(r"https?:|src=|@import", page.read_text())
    too_large = command("show", PLAIN, "--shape", "4096x4096", "--html", str(page))
    assert_one_error(too_large, 2, "smaller shape")


ACROSS = BLOCKED.replace("[8, 4]", "[32, 1]")
WAVES = BLOCKED.replace("[8, 4]", "[64, 1]")


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        ((BLOCKED, BLOCKED), 0, "16-bit elements on sm_90: nothing"),
        ((BLOCKED, ACROSS, "--bits", "32"), 1, "32-bit elements on sm_90: a trip through 1024"),
        ((BLOCKED, ACROSS, "--in", EXAMPLE), 1, "on sm_100: a trip"),
        ((BLOCKED, ACROSS, "--in", EXAMPLE, "--target", "sm_90"), 1, "on sm_90: a trip"),
        ((WAVES, WAVES), 0, "on gfx942: nothing"),
        ((WAVES, WAVES, "--target", "sm_90"), 0, "no conversion on sm_90: a warp of this chip"),
        ((BLOCKED, BLOCKED.replace("[2, 1]", "[4, 1]")), 1, "no conversion on sm_90: "),
    ],
)
def test_equiv_adds_the_cost_of_a_conversion(command, arguments, status, phrase):
    result = command("equiv", *arguments, "--shape", "64x16")
    verdict, cost = result.stdout.splitlines()
    assert (result.returncode, verdict.startswith("not")) == (status, bool(status))
    assert phrase in cost


@pytest.mark.parametrize("name", ["equiv", "show"])
def test_an_unknown_target_is_bad_usage(command, name):
    result = command(name, PLAIN, PLAIN, "--shape", "8x8", "--target", "gfx1\n")
    assert_one_error(result, 2, "unknown target 'gfx1\\n'")


def test_show_gives_the_best_buffer_also_between_other_warps(command):
    reader = ACROSS.replace("[2, 1]", "[4, 1]")
    output = command("show", BLOCKED, reader, "--shape", "128x16", "--bits", "32").stdout
    encoding, code, store, load = output.partition("the second reads:\n")[2].splitlines()
    assert encoding.strip() == str(layoutc.best_swizzle(BLOCKED, reader, (128, 16), 32))
    assert code.startswith("  gl.S")
    assert all("16-byte vectors with no bank conflicts" in line for line in (store, load))


@pytest.mark.parametrize("pair", [(ACROSS, PLAIN), (PLAIN, ACROSS)])
def test_show_gives_the_cost_of_a_copy(command, pair):
    """The eight lanes of a pass each have a row of 128 bytes, and all take its first 16."""
    output = command("show", *pair, "--shape", "64x32", "--bits", "32").stdout
    assert "store: 16-byte vectors with 8-way bank conflicts" in output
    assert "load: 16-byte vectors with 8-way bank conflicts" in output


CLUSTERED = BLOCKED.replace("}>", ", CGALayout = [[1, 0]]}>")


@pytest.mark.parametrize(
    ("first", "second", "last_line"),
    [
        (BLOCKED, CLUSTERED, "no conversion on sm_90: a conversion keeps its threads"),
        (CLUSTERED, PLAIN, "no copy on sm_90: the layouts are for clusters of 1 and of 2 CTAs"),
        (f"tensor<128x16xi24, {BLOCKED}>", ACROSS, "no cost: layoutc has no model of elements"),
        (f"tensor<128x16xi24, {BLOCKED}>", PLAIN, "no cost: layoutc has no model of elements"),
    ],
)
def test_show_gives_no_figures_for_what_no_kernel_can_do(command, first, second, last_line):
    result = command("show", first, second, "--shape", "128x16")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines()[-1].startswith(last_line)


def test_only_features_may_follow_an_amd_chips_name(command):
    arguments = "equiv", WAVES, WAVES, "--shape", "64x16", "--target"
    assert "on gfx942:sramecc+:xnack-: " in command(*arguments, "gfx942:sramecc+:xnack-").stdout
    assert_one_error(command(*arguments, "gfx942:\x1b[2J"), 2, "unknown target")
