"""Standard streams, and files that cannot be read or written."""

import io
import json
import os
import subprocess
import sysconfig

import numpy as np
import pytest

from tests.cli.commands import assert_one_error

KERNEL = """tt.func public @k(%x: !tt.ptr<f32>) {
  %c = arith.constant 1.0 : f32
  tt.store %x, %c : !tt.ptr<f32>
  tt.return
}"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # A failed write stays in the buffer.
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"])
    (tmp_path / "k.ttir").write_text(KERNEL)
    (tmp_path / "loop").symlink_to("loop")
    np.save("x.npy", np.zeros(4, np.float32))
    whole = (tmp_path / "x.npy").read_bytes()
    (tmp_path / "unclosed.npy").write_bytes(whole.replace(b"}", b" ", 1))
    (tmp_path / "short.npy").write_bytes(whole[:-3])


def shell(command, text=True):
    return subprocess.run(command, shell=True, capture_output=True, text=text, timeout=120)


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/proc/self/fd/1", "/dev/fd/3 3>&1"])
def test_an_output_has_standard_output_to_itself(name):
    saved = shell(f"layoutc run k.ttir x=4:0 --save x={name}", text=False)
    assert np.load(io.BytesIO(saved.stdout)).tolist() == [1, 0, 0, 0]
    traced = shell(f"layoutc run k.ttir x=4:0 --trace {name}")
    assert "traceEvents" in json.loads(traced.stdout)
    assert "1 program(s)" in traced.stderr


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("layoutc run k.ttir x=4:0 --save x=- --trace -", "only one output"),
        ("layoutc-opt k.ttir --partition-graph -", "only one output"),
        ("layoutc run k.ttir x=4:0 --save x=out --trace ./out", "would both go to"),
        ("layoutc-opt k.ttir > /dev/full", "cannot write standard output: No space"),
        ("layoutc-opt --help > /dev/full", "cannot write standard output"),
        ("layoutc run k.ttir x=4:0 > /dev/full", "cannot write standard output"),
        ("layoutc compare k.ttir k.ttir x=4:0 >&-", "cannot write standard output: it is closed"),
        ("layoutc compile k.ttir >&-", "cannot write standard output: it is closed"),
        (
            "layoutc show '#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, "
            "order = [0]}>' --shape 4 > /dev/full",
            "cannot write standard output",
        ),
        ("layoutc-opt k.ttir -o loop", "cannot write 'loop': Too many levels"),
        ("layoutc-opt k.ttir -o k.ttir/out", "cannot write 'k.ttir/out': Not a directory"),
        ("layoutc-opt k.ttir -o .", "cannot write '.': Is a directory"),
        ("layoutc-opt k.ttir -o new/", "cannot write 'new/': No such file"),
        ("mkfifo p; layoutc run k.ttir x=4:0 --save x=p --trace p", "would both go to"),
        ("ulimit -f 1; PYTHONUNBUFFERED=1 layoutc-opt --help > out", "File too large"),
        ("layoutc-opt <&-", "cannot read standard input: it is closed"),
        ("layoutc check loop", "cannot read 'loop'"),
        ("layoutc run k.ttir x=unclosed.npy", "it is no .npy array"),
        ("layoutc run k.ttir x=short.npy", "it is no .npy array"),
    ],
)
def test_what_cannot_be_read_or_written_is_one_plain_error(command, phrase):
    assert_one_error(shell(command), 2, phrase)


@pytest.mark.parametrize(
    "command",
    [
        "layoutc-opt k.ttir --partition-graph old -o absent/out",
        "layoutc run k.ttir x=4:0 --save x=old --trace /dev/full",
    ],
)
def test_no_file_is_replaced_if_another_output_fails(command, tmp_path):
    (tmp_path / "old").write_text("as it was")
    assert shell(command).returncode == 2
    assert (tmp_path / "old").read_text() == "as it was"
    assert not list(tmp_path.glob(".layoutc-*"))


def test_with_standard_error_closed_the_output_stays_clean():
    assert shell("layoutc-opt k.ttir --timing 2>&-").stdout == shell("layoutc-opt k.ttir").stdout


def test_a_file_that_the_shell_has_opened_is_not_replaced(tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    shell("layoutc-opt k.ttir -o /dev/fd/3 3>> log")
    assert (tmp_path / "log").read_text() == "earlier\n" + shell("layoutc-opt k.ttir").stdout
