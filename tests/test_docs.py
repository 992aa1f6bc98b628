"""Runs the examples in the README and the manual."""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.cli.commands import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A folder that has the examples, and that commands may write to."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])


def shell(command):
    return subprocess.run(
        command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_commands_print_what_the_page_shows(page, checkout):
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            printed = shell(command).stdout
            assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.name)
def test_python_gives_what_the_page_shows(page, checkout):
    examples = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page.name, "", 0
    )
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


def test_the_readmes_first_command_specializes_a_kernel(checkout):
    install, _, command = blocks(PAGES[0], "sh")[0].partition(" && ")
    result = shell(command)
    assert (install, result.returncode) == ("pip install .", 0)
    assert "ttg.warp_specialize(" in result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#\s]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_page_on_passes_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "generate.py"))["page"]()
    assert (ROOT / "docs" / "passes.md").read_text() == generated


def test_the_step_that_the_manual_adds_runs(tmp_path):
    shutil.copytree(ROOT / "passes", tmp_path / "layoutc_passes")
    folder = tmp_path / "layoutc_passes" / "warp_specialize"
    (source,) = blocks(ROOT / "docs" / "specialization.md", "python")
    (folder / "distribute" / "simplify_partitions.py").write_text(source)
    for name, old, new in (
        ("step_order.py", '"divide-rows",', '"divide-rows", "simplify-partitions",'),
        ("all_steps.py", "__all__", "from .distribute import simplify_partitions\n__all__"),
    ):
        (folder / name).write_text((folder / name).read_text().replace(old, new))
    command = [sys.executable, "-c", "from layoutc.cli.opt import main; main()"]
    command += [
        ROOT / "examples" / "matmul_hopper.ttgir",
        "--warp-specialize=consumers=2",
        "--remarks",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "repeated op(s)" in result.stderr and "ttg.warp_specialize(" in result.stdout


def test_every_pass_shows_its_ir_before_and_after():
    page = (ROOT / "docs" / "passes.md").read_text().partition("## Older steps")[0]
    sections = re.split(r"^###? `", page, flags=re.M)[1:]
    assert len(sections) > 30
    assert [text.partition("`")[0] for text in sections if text.count("```mlir") < 2] == []
