"""`layoutc check` on a cache that Triton has filled."""

import json
import os
import shutil
from subprocess import CompletedProcess

import pytest
import triton
from triton.compiler import ASTSource

from layoutc.cli.main import main
from tests.bridge.kernels import HOPPER
from tests.checks import kernels
from tests.cli.commands import EXAMPLES, assert_one_error


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Two variants of a kernel with one fault, and a kernel with none."""
    folder = tmp_path_factory.mktemp("cache")
    signature = {"x": "*fp32", "y": "*fp32", "n": "i32", "CURED": "constexpr"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in (0, 1)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_CACHE_DIR", str(folder))
        for name, cured, warps in (
            ("unaligned", False, 4),
            ("unaligned", False, 8),
            ("strided", True, 4),
        ):
            source = ASTSource(getattr(kernels, name), signature, {"CURED": cured}, aligned)
            triton.compile(source, HOPPER, {"num_warps": warps})
    return folder


@pytest.fixture
def cache(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "triton" / "0")


@pytest.fixture
def check(capsys):
    def run(*arguments):
        return CompletedProcess([], main(["check", *map(str, arguments)]), *capsys.readouterr())

    return run


def edit_metadata(cache, name, **changes):
    (path,) = cache.glob(f"*/{name}.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_variants_of_a_kernel_have_one_finding(cache, check):
    result = check(cache.parent)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines()[:2] == [
        "checked 2 kernels in 3 variants: 1 finding in 1 kernel",
        "     1 costly-conversion: 1 alignment",
    ]
    assert "2 places in 2 variants of unaligned" in result.stdout
    assert check(cache, "--strict").returncode == 1


def test_the_cost_is_that_of_the_costliest_variant(cache, check):
    paths = cache.glob("*/unaligned.ttgir")
    costs = {json.loads(check(path, "--json").stdout)[0]["cost"] for path in paths}
    summary = json.loads(check(cache, "--json").stdout)
    assert len(costs) == 2
    assert [finding["cost"] for finding in summary["findings"]] == [max(costs)]
    assert (summary["kernels"], summary["variants"]) == (2, 3)
    assert summary["kinds"] == {"costly-conversion": 1}


def test_what_tritons_count_of_bytes_keeps_from_launching_comes_first(cache, check):
    edit_metadata(cache, "strided", shared=232_449)
    result = check(cache, "--top", 1)
    assert "232449 bytes of shared memory" in result.stdout
    assert "cost: the kernel will not launch\nand 1 more" in result.stdout


def test_what_else_lies_in_a_cache_is_passed_over(cache, check):
    before = check(cache).stdout
    entry = next(cache.glob("*/unaligned.ttgir")).parent
    for name in (
        "tmp.pid_7_5f0c/unaligned.ttgir",
        "../LAUNCHER/__triton_launcher.so",
        "../FAILED/k.ttir",
    ):
        (entry / name).parent.mkdir()
        (entry / name).write_text("#blocked = #ttg.blo")
    (cache / "EMPTY").mkdir()
    (cache / "loop").symlink_to(cache)
    os.mkfifo(cache / "pipe.ttgir")
    result = check(cache, cache.parent, entry / "unaligned.ttgir")
    assert (result.returncode, result.stdout, result.stderr) == (0, before, "")


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"triton_version": "3.',
        "[]",
        '{"triton_version": null, "shared": 0}',
        '{"triton_version": "3.9.0", "shared": -1}',
        None,
    ],
)
def test_a_kernel_is_checked_without_its_metadata(text, cache, check):
    for path in cache.glob("*/unaligned.json"):
        path.unlink() if text is None else path.write_text(text)
    result = check(cache)
    assert (result.returncode, "2 variants of unaligned" in result.stdout) == (0, True)
    assert ("unaligned.json' and 1 more" in result.stderr) == (text is not None)


def test_a_damaged_file_gets_one_line_and_the_rest_is_checked(cache, check):
    (path,) = cache.glob("*/strided.ttgir")
    path.write_text(path.read_text().partition("tt.store")[0])
    (cache / "gone.ttgir").symlink_to(cache / "nowhere")
    result = check(cache)
    assert result.returncode == 1
    assert result.stdout.startswith("checked 1 kernel in 2 variants: 1 finding")
    gone, damaged = result.stderr.splitlines()
    assert "cannot read" in gone and damaged.startswith(f"{path}:")
    assert json.loads(check(cache, "--json").stdout)["errors"] == [gone, damaged]


def test_a_fault_of_ours_on_one_file_names_it_and_spares_the_rest(cache, check, monkeypatch):
    def failing(module, op):
        return [1 / 0] if "strided" in module.source.name else []

    monkeypatch.setattr("layoutc.checks.inspection.staged", failing)
    monkeypatch.delenv("LAYOUTC_TRACEBACK")
    result = check(cache)
    assert (result.returncode, "checked 1 kernel " in result.stdout) == (1, True)
    assert "internal fault on " in result.stderr and "strided.ttgir" in result.stderr


def test_an_older_tritons_kernels_are_counted_and_left_out(cache, check):
    edit_metadata(cache, "strided", triton_version="3.2.0")
    result = check(cache)
    assert (result.returncode, "checked 1 kernel " in result.stdout) == (0, True)
    assert "passed over 1 of the files, as Triton 3.2.0" in result.stderr


def test_an_older_tritons_file_is_checked_if_it_is_named(cache, check):
    edit_metadata(cache, "strided", triton_version="3.5.0")
    result = check(*cache.glob("*/strided.ttgir"))
    assert (result.returncode, result.stdout, result.stderr) == (0, "no findings\n", "")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("cuda:90", "hip:gfx90a", "layoutc does not know the banks of hip:gfx90a"),
        ("cuda:90", "hip:gfx942", "a warp of this chip has 64 lanes"),
        ("warpsPerCTA = [4]", "warpsPerCTA = [2]", "a conversion keeps its threads"),
    ],
)
def test_a_conversion_without_a_price_is_not_passed_over_in_silence(old, new, reason, cache, check):
    for path in cache.glob("*/unaligned.ttgir"):
        if "warpsPerCTA = [4]" in (text := path.read_text()):
            (cache / "edited.ttgir").write_text(text.replace(old, new, 1))
    result = check(cache / "edited.ttgir")
    assert (result.returncode, result.stdout) == (0, "no findings\n")
    assert result.stderr.startswith(f"layoutc: note: 1 conversion was not priced: {reason}")


def test_files_and_folders_make_one_summary(cache, check):
    assert "checked 3 kernels" in check(cache, EXAMPLES / "copy_rows.ttgir").stdout
    assert_one_error(check(cache, cache / "missing.ttgir"), 2, "cannot read")


def test_an_empty_folder_is_an_error(tmp_path, check):
    assert_one_error(check(tmp_path), 1, "found no TTGIR")
