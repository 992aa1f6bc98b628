"""Files as users have them: saved on Windows, dumped by Triton, or found in its cache."""

import os
import subprocess
import sys

import pytest

import layoutc
from layoutc.dialects import tt, ttng
from layoutc.errors import Source
from layoutc.ir import Effects
from tests.cases import CASES
from tests.cases.model import ttgir
from tests.cli.commands import EXAMPLES, assert_one_error, run
from tools.corpus.trial import as_triton_prints, faults, in_generic_form

TEXT = (EXAMPLES / "scaled_mxfp8.ttgir").read_text()
KERNEL = """
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def halved(x):
    if x > 0:
        return x
    return x / 2

@triton.jit
def kernel(data, n):
    tl.extra.cuda.gdc_wait()
    if n < 0:
        return
    größe = data + tl.arange(0, 128)
    tl.store(größe, tl.map_elementwise(halved, tl.load(größe)))
    tl.extra.cuda.gdc_launch_dependents()

source = triton.compiler.ASTSource(kernel, {"data": "*fp32", "n": "i32"})
triton.compile(source, target=GPUTarget("cuda", 90, 32))
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_how_a_file_was_saved_makes_no_difference(encoding, mark, newline):
    text = f"{mark}// Größe 大小 🙂\n" + TEXT.replace("  ", "\t")
    data = text.replace("\n", newline).encode(encoding)
    assert str(layoutc.parse(data)) == str(layoutc.parse(TEXT))


def test_another_encoding_is_named_at_its_first_bad_byte():
    with pytest.raises(layoutc.Error, match="2:6: error: this is not UTF-8"):
        layoutc.parse("module {}\n// Größe".encode("latin-1"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_cut_inside_a_character_is_refused_there(encoding):
    with pytest.raises(layoutc.Error, match=r"2:4: error: this is not UTF-(8|16|32) text"):
        layoutc.parse("module {}\n// 大".encode(encoding)[:-1])


def test_names_and_paths_may_be_any_text(tmp_path):
    path = tmp_path / "größe 大.mlir"
    path.write_text('tt.func @"größe"() { tt.return loc("/大/k.py":3:4) }', encoding="utf-8")
    module = layoutc.parse(run("layoutc-opt", path, LC_ALL="C").stdout)
    assert module.find(tt.Func)[0].function_name == "größe"
    assert str(module.origin(module.find(tt.Return)[0])) == "/大/k.py:3:4"


@pytest.mark.parametrize("chip", [90, 100])
def test_custom_and_generic_forms_both_go_through_the_pipeline(chip):
    assert faults(Source("matmul", ttgir(CASES["matmul_f16"], chip))) == {}


@pytest.mark.parametrize("rank", [2, 5])
def test_a_tma_load_in_the_generic_form_of_3_6_has_indices_and_no_offsets(rank):
    tile, memory = "2x" * (rank - 1) + "64xf16", "#ttg.shared_memory, mutable"
    flat = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>"
    fields = f"swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16, rank = {rank}"
    shared = f"#ttg.nvmma_shared<{{{fields}}}>"
    types = {
        "%from": f"!tt.tensordesc<tensor<{tile}, {shared}>>",
        **{f"%at{axis}": "i32" for axis in range(rank)},
        "%barrier": f"!ttg.memdesc<1xi64, {flat}, {memory}>",
        "%to": f"!ttg.memdesc<{tile}, {shared}, {memory}>",
        "%runs": "i1",
    }
    text = f"""tt.func @load({", ".join(map(": ".join, types.items()))}) {{
      "ttng.async_tma_copy_global_to_local"({", ".join(types)}) : ({", ".join(types.values())}) -> ()
      tt.return
    }}"""
    (load,) = layoutc.parse(text, version="3.6").find(ttng.TmaLoad)
    assert (len(load.indices), len(load.offsets)) == (rank, 0)


def test_generic_form_does_not_count_a_token_that_a_pass_dropped():
    module = layoutc.parse(in_generic_form(ttgir(CASES["matmul_f16"], 100)))
    load = module.find(ttng.TmemLoad)[-1]
    load.results.remove(load.token)
    assert as_triton_prints(str(module))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A folder with the dump log and the cache of one real compilation."""
    folder = tmp_path_factory.mktemp("größe")
    (folder / "kernel.py").write_text(KERNEL, encoding="utf-8")
    settings = {"MLIR_ENABLE_DUMP": "1", "TRITON_CACHE_DIR": str(folder / "cache")}
    with open(folder / "dump.log", "wb") as log:
        command = [sys.executable, folder / "kernel.py"]
        subprocess.run(command, stderr=log, env=os.environ | settings, check=True)
    return folder


def cached(folder, suffix):
    return next(folder.glob(f"cache/*/kernel.{suffix}"))


def test_every_module_of_a_real_log_is_read_as_triton_reads_it(compiled):
    log = (compiled / "dump.log").read_text(encoding="utf-8")
    modules = layoutc.parse_all(log)
    assert len(modules) == log.count("IR Dump") > 20
    for module in modules[::10] + modules[-1:]:
        assert as_triton_prints(str(module)) == as_triton_prints(module.source.text)


def test_a_log_may_come_from_a_windows_shell_with_other_output_in_it(compiled):
    log = (compiled / "dump.log").read_text(encoding="utf-8")
    log = log[: log.index("// -----// IR Dump", 20_000)]
    noisy = f"Starting\n{log}Traceback (most recent call last):\n".replace("\n", "\r\n")
    plain, other = (layoutc.parse_all(data) for data in (log, noisy.encode("utf-16")))
    assert list(map(str, other)) == list(map(str, plain))


def test_one_module_is_selected_by_number_or_by_pass(compiled):
    log = compiled / "dump.log"
    assert "llvm.func" in run("layoutc-opt", log, "--select=-1").stdout
    assert "#blocked" in run("layoutc-opt", log, "--select", "coalesce").stdout
    assert_one_error(run("layoutc-opt", log, "--select", "9999"), 2, "9999")
    with pytest.raises(layoutc.Error, match="--select"):
        layoutc.parse(log.read_bytes())


@pytest.mark.parametrize("suffix", ["source", "ttir", "ttgir"])
def test_ir_from_the_cache_round_trips(compiled, suffix):
    assert faults(Source(suffix, cached(compiled, suffix).read_text(encoding="utf-8"))) == {}


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [("llir", "LLVM IR"), ("ptx", "PTX"), ("cubin", "a cubin"), ("json", "JSON")],
)
def test_other_files_from_the_cache_are_named_for_what_they_are(compiled, suffix, kind):
    with pytest.raises(layoutc.Error, match=f"is {kind}; "):
        layoutc.parse(cached(compiled, suffix).read_bytes())


def test_a_map_is_pure_if_its_region_is(compiled):
    text = cached(compiled, "ttir").read_text(encoding="utf-8")
    loud = text.replace("tt.map_elementwise.return", 'tt.print "x"\ntt.map_elementwise.return')
    effects = [layoutc.parse(each).find(tt.MapElementwise)[0].effects for each in (text, loud)]
    assert effects == [Effects.NONE, Effects.UNKNOWN]
