"""`layoutc sanitize`, on programs that need no torch."""

import io
import json
import os
import sys

import pytest

from layoutc.cli import sanitizing
from layoutc.records.findings import Launched, Progress, append_record
from tests.cli.commands import ROOT, assert_one_error, run

PATH = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
START = "import os, sys, multiprocessing\nfrom tests.bridge.virtual_kernels import *\n"


def sanitize(tmp_path, code, *options, inside=()):
    (tmp_path / "program.py").write_text(START + code)
    report, command = tmp_path / "report.json", (*inside, sys.executable, tmp_path / "program.py")
    result = run(
        "layoutc", "sanitize", "--report", report, *options, "--", *command, PYTHONPATH=PATH
    )
    return result, json.loads(report.read_text())


HIDES_A_FAULT = """
def work():
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    try:
        count_up[(1,)](zeros(31))
    except Exception:
        os._exit(0)

if __name__ == "__main__":
    for method in "fork", "spawn":
        worker = multiprocessing.get_context(method).Process(target=work)
        worker.start()
        worker.join()
"""


def test_a_fault_that_workers_hide_is_shown_once_and_counted(tmp_path):
    result, report = sanitize(tmp_path, HIDES_A_FAULT)
    assert result.returncode == 1
    assert result.stderr.count("tl.store(out + at, at + 1)") == 1
    assert "layoutc: 1 finding in 2 launches of 1 kernel" in result.stderr
    assert [(f["kind"], f["kernel"], f["launches"]) for f in report["findings"]] == [
        ("out-of-bounds", "count_up", 2)
    ]


LEAVES_THINGS_OUT = """
print(count_up[(5,)](zeros(160)).metadata.target.arch)
try:
    average_bytes[(1,)](zeros(1))
finally:
    sys.exit(7)
"""


def test_without_a_finding_the_status_is_the_programs_and_gaps_are_named(tmp_path):
    result, report = sanitize(tmp_path, LEAVES_THINGS_OUT, "--target=sm_100", "--max-programs=2")
    assert (result.returncode, result.stdout, report["findings"]) == (7, "100\n", [])
    assert "not checked: " in result.stderr and "vavrg4" in result.stderr
    assert "error" not in result.stderr and "could NOT be checked" in result.stderr
    assert "3 of 5 programs" in result.stderr


@pytest.mark.parametrize(
    ("options", "inside"),
    [
        (["--hook"], []),
        ([], [sys.executable, "-c", "from layoutc.cli.main import main; main()", "exec"]),
    ],
    ids=["option", "nested"],
)
def test_it_works_together_with_the_hook(tmp_path, options, inside):
    result, report = sanitize(tmp_path, "count_up[(1,)](zeros(32))", *options, inside=inside)
    assert (result.returncode, report["kernels"]["count_up"]["launches"]) == (0, 1)
    assert "1 left to Triton" in result.stderr


def test_a_program_without_kernels_is_not_called_clean():
    result = run("layoutc", "sanitize", "--", "true")
    assert result.returncode == 0 and "nothing was checked" in result.stderr


def test_progress_gets_rarer_in_a_log(tmp_path, monkeypatch):
    path, now, said = tmp_path / "records", [0], []
    monkeypatch.setattr(sanitizing, "monotonic", lambda: now[0])
    monkeypatch.setattr(sanitizing, "_say", said.append)
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    path.touch()
    append_record(str(path), Launched("first", 1, 0, True))
    with path.open("rb") as records:
        follower = sanitizing._Follower(records)
        for now[0] in range(60):
            append_record(str(path), Progress("second", now[0], 99))
            follower.follow()
    assert said == [
        f"layoutc: {n} s, 1 launch done, and {n} of 99 programs of 'second'" for n in (6, 17, 38)
    ]


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "give the command"),
        (["--target", "sm_80", "true"], "sm_80"),
        (["--max-programs", "0", "true"], "from 1 on"),
        (["--report", "/no/such/folder/x", "true"], "/no/such/folder"),
    ],
)
def test_bad_usage_gets_one_error(arguments, phrase):
    assert_one_error(run("layoutc", "sanitize", *arguments), 2, phrase)
