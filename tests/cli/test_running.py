import json
from itertools import pairwise

import ml_dtypes
import numpy as np
import pytest

import layoutc
from layoutc.cli.main import main
from tests.cli.commands import EXAMPLES, assert_one_error, run

MATMUL = EXAMPLES / "matmul_hopper.ttgir"
RANDOM = ["a=128x320", "b=256x320", "c=128x256:0", "K=320"]


@pytest.fixture
def specialized(tmp_path):
    path = tmp_path / "specialized.ttgir"
    path.write_text(layoutc.optimize(MATMUL.read_text()))
    return path


def test_run_reads_and_writes_npy_files(tmp_path, specialized):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-3, 4, (200, 320)), rng.integers(-3, 4, (256, 320)).astype(np.float16)
    np.save(tmp_path / "a.npy", np.asfortranarray(a))
    np.save(tmp_path / "b.npy", b)
    arguments = [tmp_path / "a.npy", "--grid", "2x1", f"b={tmp_path}/b.npy", "200x256:0", 320]
    result = run("layoutc", "run", specialized, *arguments, "--save", f"c={tmp_path}/c.npy")
    assert (result.returncode, result.stderr) == (0, "")
    assert "2 program(s), 20 barrier waits" in result.stdout
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), a @ b.T)


def test_a_trace_has_a_track_for_each_partition_and_no_slices_that_overlap(tmp_path, specialized):
    assert (
        run("layoutc", "run", specialized, *RANDOM, "--trace", tmp_path / "t.json").returncode == 0
    )
    trace = json.loads((tmp_path / "t.json").read_text())
    tracks = {e["args"]["name"] for e in trace["traceEvents"] if e["name"] == "thread_name"}
    assert {
        "the default partition",
        "partition0",
        "partition0: TMA load",
        "the default partition: wgmma",
    } <= tracks
    assert "logical" in trace["otherData"]["note"]
    slices = sorted(
        (e["tid"], e["ts"], e["dur"], e["name"]) for e in trace["traceEvents"] if e["ph"] == "X"
    )
    assert any(name.startswith("wait for barrier") for *_, name in slices)
    assert all(a[0] != b[0] or a[1] + a[2] <= b[1] for a, b in pairwise(slices))


def test_compare_tells_the_same_from_the_different(tmp_path, specialized):
    assert "same results in c" in run("layoutc", "compare", MATMUL, specialized, *RANDOM).stdout
    specialized.write_text(
        specialized.read_text().replace("transposed = true", "transposed = false")
    )
    result = run("layoutc", "compare", MATMUL, specialized, *RANDOM)
    assert result.returncode == 1
    assert "different with seed 0: 'c' in" in result.stdout


def test_a_fault_exits_with_1(specialized):
    specialized.write_text(specialized.read_text().replace("49152", "49168"))
    result = run("layoutc", "run", specialized, *RANDOM)
    assert result.returncode == 1
    assert "error: deadlock" in result.stderr
    assert "lacks 16 bytes" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (RANDOM[:2], "also needs c=SHAPE, K=NUMBER"),
        ([*RANDOM, "k=1"], "is not one of a, b, c, K"),
        ([*RANDOM, "7"], "too many arguments"),
        ([*RANDOM[:3], "K=1.5"], "takes numbers of type i32"),
        ([*RANDOM[:3], "K=99999999999"], "takes a number of type i32"),
        (["a=128", *RANDOM[1:]], "a descriptor of 2 dimensions"),
        (["a=128x7", *RANDOM[1:]], "multiples of 16 bytes"),
        ([f"a={MATMUL}", *RANDOM[1:]], "no .npy array"),
        ([*RANDOM, "--grid", "two"], "expected sizes"),
        ([*RANDOM, "--grid", "2000000000"], "too many to simulate"),
        (["a=40000x40000x40000", *RANDOM[1:]], "would have over"),
        ([*RANDOM, "--save", "K=k.npy"], "NAME is one of a, b, c"),
    ],
)
def test_bad_arguments_exit_with_2(arguments, phrase):
    assert_one_error(run("layoutc", "run", MATMUL, *arguments), 2, phrase)


def test_a_file_that_would_lose_digits_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.full((128, 320), 0.1))
    assert_one_error(
        run("layoutc", "run", MATMUL, tmp_path / "a.npy", *RANDOM[1:]), 2, "holds float64"
    )


@pytest.mark.parametrize("tolerance", ["nan", "-1", "inf", "tight"])
def test_a_tolerance_is_finite_and_not_negative(tolerance):
    result = run("layoutc", "compare", MATMUL, MATMUL, *RANDOM, "--tolerance", tolerance)
    assert_one_error(result, 2, "a finite number of 0 or more")


@pytest.mark.parametrize(("a", "warns"), [("128x320:nan", True), ("128x320:1", False)])
def test_compare_warns_when_every_result_is_nan(a, warns):
    result = run("layoutc", "compare", MATMUL, MATMUL, a, "256x320", "200x256:0", 320)
    assert result.returncode == 0
    assert ("warning: every result in 'c' is NaN" in result.stderr) == warns


def test_running_out_of_memory_is_one_clear_error(monkeypatch, capsys):
    def refuse(*arguments):
        raise MemoryError

    monkeypatch.setattr(np, "full", refuse)
    assert main(["run", str(MATMUL), *RANDOM]) == 2
    assert "not enough memory" in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, [("low", "i1"), ("high", "i1")]])
def test_raw_bytes_are_not_taken_for_float16(tmp_path, dtype):
    np.save(tmp_path / "a.npy", np.ones((128, 320), dtype))
    result = run("layoutc", "run", MATMUL, tmp_path / "a.npy", *RANDOM[1:])
    assert_one_error(result, 2, "not numbers for 'a'")


def test_a_file_of_bfloat16_is_read(tmp_path):
    np.save(tmp_path / "a.npy", np.full((128, 320), 0.5, ml_dtypes.bfloat16))
    text = MATMUL.read_text().replace("f16", "bf16")
    result = run("layoutc", "run", "-", tmp_path / "a.npy", "256x320:1", *RANDOM[2:], stdin=text)
    assert "c: 128x256 bfloat16, from 160 to 160" in result.stdout
