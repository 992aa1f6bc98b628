"""Code that the user puts in a stage's place is launched as it needs to be."""

from pathlib import Path

import pytest
from triton.runtime.cache import get_override_manager

import layoutc
from tests.bridge.kernels import HALVED, WHOLE, block_rows, compile_attend


@pytest.fixture(scope="module")
def dumps():
    with layoutc.jit_hook(loops="auto"):
        hooked = compile_attend()
    plain = compile_attend()
    assert (block_rows(plain), block_rows(hooked)) == (WHOLE, HALVED)
    return {"plain": plain, "hooked": hooked}


def launch(kernel):
    return kernel.metadata.num_warps, kernel.metadata.shared, kernel.metadata.tensordesc_meta


def write_edited(kernel, stage, path):
    code = kernel.asm[stage]
    path.write_bytes(code if stage == "cubin" else f"\n{code}".encode())


@pytest.mark.parametrize("dumped", ["plain", "hooked"])
@pytest.mark.parametrize("stage", ["ttgir", "llir", "ptx", "cubin"])
def test_ir_override_gets_the_launch_of_the_kernel_that_was_dumped(dumps, dumped, stage, tmp_path):
    write_edited(dumps[dumped], stage, path := tmp_path / f"mine.{stage}")
    with layoutc.jit_hook(loops="auto"):
        assert launch(compile_attend(ir_override=str(path))) == launch(dumps[dumped])


def test_a_dump_from_another_pipeline_brings_its_own_launch(dumps, tmp_path):
    write_edited(dumps["hooked"], "ptx", path := tmp_path / "mine.ptx")
    with layoutc.jit_hook("warp-specialize{num-stages=5 consumers=1}", loops="auto"):
        assert launch(compile_attend(ir_override=str(path))) == launch(dumps["hooked"])


def test_overridden_ttir_goes_through_layoutc(dumps, tmp_path):
    write_edited(dumps["plain"], "ttir", path := tmp_path / "mine.ttir")
    with layoutc.jit_hook(loops="auto"):
        assert launch(compile_attend(ir_override=str(path))) == launch(dumps["hooked"])


@pytest.mark.parametrize("stage", ["ttgir", "ptx"])
def test_the_override_folder_is_followed_too(dumps, stage, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_OVERRIDE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_KERNEL_OVERRIDE", "1")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    folder = Path(get_override_manager(dumps["plain"].src.hash()).cache_dir)
    folder.mkdir()
    write_edited(dumps["plain"], stage, folder / f"attend.{stage}")
    with layoutc.jit_hook(loops="auto"):
        assert launch(compile_attend()) == launch(dumps["plain"])
