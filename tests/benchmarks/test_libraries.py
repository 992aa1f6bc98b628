"""The parts of the libraries' benchmark that need no GPU, no network and no torch."""

import json
import os
import sys
import time
from dataclasses import asdict
from importlib import import_module
from multiprocessing import SimpleQueue
from pathlib import Path
from zipfile import ZipFile

import pytest

from benchmarks.libraries import wheels
from benchmarks.libraries.__main__ import main
from benchmarks.libraries.model import Trial
from benchmarks.libraries.stand_ins import Packages
from benchmarks.libraries.workers import Failure, run_all


def test_only_the_named_files_are_fetched_and_only_once(tmp_path, monkeypatch):
    wheel = tmp_path / "toy_kernels-1.0-py3-none-any.whl"
    with ZipFile(wheel, "w") as archive:
        archive.writestr("toy/kernel.py", "TILE = 64")
        archive.writestr("toy/server.py", "")
        info = "toy_kernels-1.0.dist-info"
        archive.writestr(
            f"{info}/METADATA", "Metadata-Version: 2.1\nName: toy-kernels\nVersion: 1.0"
        )
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    cache, files = tmp_path / "cache", {"toy-kernels==1.0": ["toy/kernel.py"]}
    wheels.fetch(cache, files)
    wheel.unlink()
    wheels.fetch(cache, files)
    assert [file.read_text() for file in cache.rglob("*.py")] == ["TILE = 64"]


def test_a_fetched_file_runs_with_stand_ins_for_the_rest_of_its_package(tmp_path, monkeypatch):
    (tmp_path / "toy" / "ops").mkdir(parents=True)
    (tmp_path / "toy" / "ops" / "kernel.py").write_text(
        "from toy.platforms import Config, platform\n"
        "def tile(config: Config[int] | None = None):\n"
        "    return 16 if platform.is_rocm() else platform.current().warps() * 32\n"
    )
    packages = Packages([tmp_path], {"warps": lambda: 4})
    monkeypatch.setattr(sys, "meta_path", [packages, *sys.meta_path])
    assert import_module("toy.ops.kernel").tile() == 128
    with pytest.raises(ModuleNotFoundError):
        import_module("no_toy")


def test_a_job_that_raises_or_dies_is_reported_and_stops_no_other():
    def dies(line):
        line.begin("compiling")
        os._exit(3)

    jobs = {"raises": lambda line: 1 // 0, "dies": dies, "ends": lambda line: line.take_turn() or 7}
    results = dict(run_all(jobs, at_once=2, seconds=60))
    assert results.pop("raises").reason.startswith("start: ZeroDivisionError")
    assert results == {"dies": Failure("compiling: died with status 3"), "ends": 7}


def test_a_job_that_never_ends_times_out():
    jobs = {"sleeps": lambda line: time.sleep(600)}
    assert dict(run_all(jobs, at_once=1, seconds=0.1)) == {"sleeps": Failure("start: timed out")}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_other_jobs_are_paused_for_a_turn_and_then_go_on():
    processes, release = SimpleQueue(), SimpleQueue()

    def waits(line):
        processes.put(os.getpid())
        return release.get()

    def times(line):
        status = Path(f"/proc/{processes.get()}/status")
        line.take_turn()
        while "(stopped)" not in status.read_text():
            time.sleep(0.01)
        release.put("went on")
        return "saw it paused"

    results = list(run_all({"waits": waits, "times": times}, at_once=2, seconds=30))
    assert results == [("times", "saw it paused"), ("waits", "went on")]


def row(name, group, *trials, failure=None):
    return {"name": name, "group": group, "failure": failure, "trials": list(map(asdict, trials))}


def timed(contender, microseconds, failure=None):
    return Trial(contender, {}, failure, microseconds)


def reported(rows, tmp_path, capsys, pattern=""):
    contenders = ["plain", "layoutc", "vendor"]
    saved = tmp_path / "run.json"
    saved.write_text(json.dumps({"machine": "GPU", "contenders": contenders, "rows": rows}))
    status = main([pattern, "--load", str(saved)])
    return status, capsys.readouterr().out


RIGHT = [
    row("a", "core", timed("plain", 90), timed("plain", 80), timed("layoutc", 10)),
    row("b", "core", timed("plain", 60), timed("layoutc", 30), timed("vendor", 20)),
    row("c", "everyday", timed("plain", 10), timed("layoutc", 20)),
]


def test_means_are_geometric_and_of_each_contenders_best_tile(tmp_path, capsys):
    status, text = reported(RIGHT, tmp_path, capsys)
    assert status == 0
    assert "| **core, geometric mean of 2** |  |  |  | 4.00 | 3.00 (of 1) |" in text
    assert "| **all, geometric mean of 3** |  |  |  | 2.00 | 3.00 (of 1) |" in text


def test_a_pattern_selects_from_a_saved_run(tmp_path, capsys):
    _, text = reported(RIGHT, tmp_path, capsys, "^a|everyday")
    assert "| **all, geometric mean of 2** |  |  |  | 2.00 |  |" in text


@pytest.mark.parametrize(
    ("failed", "message"),
    [
        (row("d", "core", failure="layoutc: hangs"), "FAILED d: layoutc: hangs"),
        (
            row("d", "core", timed("plain", 9), timed("layoutc", 2), timed("layoutc", 1, "wrong")),
            "FAILED d: layoutc: wrong",
        ),
    ],
)
def test_a_failure_fails_the_run_and_counts_in_no_mean(failed, message, tmp_path, capsys):
    status, text = reported([*RIGHT, failed], tmp_path, capsys)
    assert status == 1 and message in text
    assert "| **core, geometric mean of 3** |  |  |  | 4.00 (of 2) |" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--also", "deep"], "expected NAME="),
        (["--also", "deep=auto:no-such-pass"], "no-such-pass"),
        (["--also", "plain=forced"], "the same name"),
        (["--rounds", "0"], "at least 1"),
        (["flex("], "unterminated"),
        (["--load", "no-such-run.json"], "no-such-run.json"),
    ],
)
def test_bad_arguments_get_one_error(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err.partition("error:")[2]
