import subprocess
import sys

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from tests.cases import CASES
from tests.cases.model import ttgir, ttir
from tests.cli.commands import EXAMPLES, ROOT, assert_one_error, run

CASE = CASES["matmul_m64"]


@pytest.mark.parametrize(("chip", "instruction"), [(90, "wgmma.mma_async"), (100, "tcgen05.mma")])
def test_ttir_compiles_to_specialized_ptx(tmp_path, chip, instruction):
    output = tmp_path / "out.ptx"
    result = run(
        "layoutc", "compile", "-", "--target", f"sm_{chip}", "-o", output, stdin=ttir(CASE, chip)
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert instruction in output.read_text()
    assert ".reqntid 256" in output.read_text()


def test_ttgir_compiles_at_every_stage_of_its_life():
    before = ttgir(CASE, 90)
    specialized = layoutc.optimize(before)
    finished = layoutc.compile(before, "ttgir")
    cubins = [layoutc.compile(text) for text in (before, specialized, finished)]
    assert "ttg.warp_specialize(" in finished
    assert all(cubin.startswith(b"\x7fELF") for cubin in cubins)
    assert layoutc.compile(finished, "ttgir").count("ttng.") == finished.count("ttng.")


def test_the_kernels_num_stages_sets_the_depth():
    assert "memdesc<5x64x32xbf16" in layoutc.compile(ttgir(CASE, 90), "ttgir", num_stages=5)


@pytest.mark.parametrize(
    ("arguments", "status", "phrase"),
    [
        (["--target", "sm_100"], 2, "this TTGIR is for sm_90"),
        (["--target", "gfx942"], 2, "the target is one of"),
        (["--num-warps", "8"], 2, "this TTGIR is for 4 warps"),
        (["-o", "out.exe"], 2, "name the output"),
        (["--pass-pipeline", "nope"], 2, "unknown pass"),
    ],
)
def test_a_bad_request_is_one_error(arguments, status, phrase):
    assert_one_error(
        run("layoutc", "compile", "-", *arguments, stdin=ttgir(CASE, 90)), status, phrase
    )


def test_what_only_triton_refuses_is_one_error():
    text = ttgir(CASE, 90).replace("warpsPerCTA = [4, 1]", "warpsPerCTA = [8, 1]")
    assert_one_error(
        run("layoutc", "compile", "-", stdin=text), 1, "Triton could not compile", "warps"
    )


def test_text_of_another_triton_version_is_named_as_that():
    older = ROOT / "tests/data/scaled_mixed.triton3.6.ttgir"
    other = older if installed_version() > (3, 7) else EXAMPLES / "scaled_mxfp8.ttgir"
    assert_one_error(run("layoutc", "compile", other), 1, "is installed")


def test_without_triton_the_error_says_how_to_get_it(tmp_path):
    (tmp_path / "triton.py").write_text("raise ImportError('No module named triton')")
    example = EXAMPLES / "matmul_hopper.ttgir"
    assert_one_error(
        run("layoutc", "compile", example, PYTHONPATH=str(tmp_path)), 1, "pip install triton"
    )
    assert (
        run("layoutc-opt", example, "--warp-specialize", PYTHONPATH=str(tmp_path)).returncode == 0
    )
    command = [sys.executable, "-c", "import layoutc; layoutc.jit_hook()"]
    assert (
        "pip install triton"
        in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    )
