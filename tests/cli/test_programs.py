"""`layoutc exec` and `layoutc tune`, as far as they need no GPU."""

import json
import os
import pty
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

from tests.cli.commands import EXAMPLES, ROOT, assert_one_error, run

LAYOUTC = Path(sysconfig.get_path("scripts"), "layoutc")
COMPILE = (
    "from tests.bridge.kernels import compile_attend; print(compile_attend().metadata.num_warps)"
)


def python(code):
    return "--", sys.executable, "-c", code


def test_a_spawned_workers_kernels_are_specialized_and_reported_cold_and_from_the_cache(tmp_path):
    def execute(*options):
        program = (
            "--report",
            tmp_path / "report.json",
            "--",
            sys.executable,
            EXAMPLES / "compile_in_worker.py",
        )
        result = run("layoutc", "exec", *options, *program, TRITON_CACHE_DIR=str(tmp_path))
        assert result.returncode == 0, result.stderr
        return result, json.loads((tmp_path / "report.json").read_text())["kernels"]

    for compiled, cached in (1, 0), (0, 1):
        result, kernels = execute()
        assert result.stdout.startswith("gemm runs on 8 warps\n")
        assert [(k["name"], k["outcome"], k["compiled"], k["cached"]) for k in kernels] == [
            ("gemm", "specialized", compiled, cached),
            ("gemm", "left", compiled, cached),
            ("softmax", "left", compiled, cached),
        ]
        assert "16 rows" in kernels[1]["reason"] and "64 rows" in kernels[1]["advice"]
        lines = Path(kernels[0]["file"]).read_text().splitlines()
        assert lines[kernels[0]["line"] - 1] == "def gemm("
        assert all(
            k["reason"] in row
            for k, row in zip(kernels, result.stderr.splitlines()[-3:], strict=True)
        )
    result, kernels = execute("--skip", "^ge")
    assert result.stdout.startswith("gemm runs on 4 warps\n")
    assert [(k["name"], k["outcome"]) for k in kernels] == [
        ("softmax", "left"),
        ("gemm", "skipped"),
    ]


def test_forks_and_grandchildren_are_reported_even_if_they_are_killed():
    code = f"""if True:
        import os, subprocess, sys, triton
        subprocess.run(["sh", "-c", '"$0" -c "$1"', sys.executable, {COMPILE!r}])
        if not os.fork():
            {COMPILE}; sys.stdout.flush(); os.kill(os.getpid(), 9)
        os.wait()
    """
    result = run("layoutc", "exec", "--report", "-", *python(code), PYTHONPATH=str(ROOT))
    *warps, report = result.stdout.split("\n", 2)
    assert warps == ["12", "12"] and json.loads(report)["kernels"][0]["processes"] == 2


def test_a_python_without_layoutc_gets_it_from_the_command(tmp_path):
    import triton

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "other"], check=True)
    (tmp_path / "triton").symlink_to(Path(triton.__file__).parent)
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    for facts in Path(triton.__file__).parents[1].glob("triton-*.dist-info"):
        (tmp_path / facts.name).symlink_to(facts)
    command = [LAYOUTC, "exec", "--", tmp_path / "other/bin/python", "-c", COMPILE]
    cold = os.environ | {"TRITON_CACHE_DIR": str(tmp_path / "cache")}
    result = subprocess.run(command, cwd=tmp_path, env=cold, capture_output=True, text=True)
    assert result.stdout == "12\n", result.stderr


def test_streams_arguments_open_files_and_the_status_come_through():
    reader, writer = os.pipe()
    code = f"import os, sys; print(input(), sys.argv[1:]); os.write({writer}, b'x'); sys.exit(7)"
    command = [LAYOUTC, "exec", *python(code), "--skip", "--", "$HOME *"]
    result = subprocess.run(command, input="in", capture_output=True, text=True, pass_fds=[writer])
    assert (result.returncode, result.stdout) == (7, "in ['--skip', '--', '$HOME *']\n")
    assert os.read(reader, 1) == b"x"
    assert result.stderr.startswith("layoutc: no Triton kernel was compiled or loaded")


COUNTS_SIGNALS = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [{0}])
print(flush=True)
signal.sigwait([{0}])
sys.exit(41 + bool(signal.sigtimedwait([{0}], 0.2)))
"""


@pytest.mark.parametrize(
    ("number", "send"),
    [
        (signal.SIGTERM, os.kill),
        (signal.SIGRTMIN, os.kill),
        (signal.SIGINT, os.kill),
        (signal.SIGRTMIN, os.killpg),
    ],
)
def test_a_signal_reaches_the_program_once(number, send):
    command = [LAYOUTC, "exec", *python(COUNTS_SIGNALS.format(int(number)))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, number)
    assert process.returncode == 41


def test_a_stopped_command_stops_its_program_and_both_go_on():
    code = "import os; print(os.getpid(), flush=True); exit(len(input()))"
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [LAYOUTC, "exec", *python(code)], preexec_fn=os.setpgrp, **streams
    ) as process:
        state = Path(f"/proc/{int(process.stdout.readline())}/stat")
        process.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        time.sleep(1.1)
        assert state.read_text().rpartition(")")[2].split()[0] == "T"
        process.send_signal(signal.SIGCONT)
        process.communicate(b"seven..")
    assert process.returncode == 7


def test_the_status_comes_through_when_nobody_reads_the_report():
    reader, writer = os.pipe()
    os.close(reader)
    command = [LAYOUTC, "exec", "--report", "-", "--", "sh", "-c", "exit 7"]
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    assert subprocess.run(command, stdout=writer, stderr=writer, env=environment).returncode == 7


def test_a_process_that_the_hook_fails_in_and_a_hook_of_the_programs_own_are_noted(tmp_path):
    file = tmp_path / "decisions.json"
    code = f"""if True:
        import subprocess, sys, triton, layoutc
        layoutc.jit_hook(loops="auto")
        {COMPILE}
        open({str(file)!r}, "w").write("damaged")
        subprocess.run([sys.executable, "-c", "import triton"], check=True)
    """
    result = run("layoutc", "tune", "-o", file, *python(code), PYTHONPATH=str(ROOT))
    phrases = "1 specialized", "a hook of its own", "the hook was not on in"
    assert result.returncode == 0 and all(phrase in result.stderr for phrase in phrases), (
        result.stderr
    )


def test_the_terminals_interrupt_reaches_the_program_once():
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", LAYOUTC, "exec", *python(COUNTS_SIGNALS.format(2))]
    with subprocess.Popen(command, stdin=theirs, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        os.write(ours, b"\x03")
    assert process.returncode == 41


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV])
def test_death_by_a_signal_comes_through_after_the_report(number):
    result = run("layoutc", "exec", "--", "sh", "-c", f"ulimit -c 0; kill -{number:d} $$")
    assert result.returncode == -number and "layoutc: no Triton kernel" in result.stderr


def test_the_program_does_not_outlive_a_killed_command(tmp_path):
    command = [LAYOUTC, "exec", *python("import time; print(flush=True); time.sleep(600)")]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(tmp_path)}
    ) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=60)[0] == b""


def test_the_users_sitecustomize_runs_and_nothing_else_is_loaded(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine', flush=True); MINE = True")
    code = "import sitecustomize, sys; assert sitecustomize.MINE; print(*sys.modules)"
    environment = {"PYTHONPATH": str(tmp_path)}
    plain = subprocess.run(
        python(code)[1:], env=os.environ | environment, capture_output=True, text=True
    )
    nested = run("layoutc", "exec", "--", LAYOUTC, "exec", *python(code), **environment)
    *greetings, modules = nested.stdout.splitlines()
    assert greetings == ["mine"] * 3
    assert set(modules.split()) - set(plain.stdout.split()) == {"layoutc_imports"}


@pytest.mark.parametrize(
    ("words", "status", "phrase"),
    [
        (["exec"], 2, "give the command"),
        (["exec", "--", "no-such-program"], 127, "cannot run 'no-such-program'"),
        (["exec", "--", "/"], 126, "cannot run '/'"),
        (["exec", "--only", "(", "--", "echo"], 2, "no regular expression"),
        (["exec", "--skip", "", "--", "echo"], 2, "an empty pattern"),
        (["exec", "--report", "/no/such/folder/file", "--", "echo"], 2, "cannot write"),
        (["exec", "--decisions", "/no/such/file", "--", "echo"], 2, "cannot read"),
        (["exec", "--pass-pipeline", "stream-k", "--", "echo"], 2, "may change a launch"),
        (["tune", "--", "echo"], 2, "-o"),
        (["tune", "-o", "/no/such/folder/file", "--", "echo"], 2, "cannot write"),
        (["tune", "-o", "same", "--report", "same", "--", "echo"], 2, "two outputs"),
        (["tune", "-o", "unused", "--plan", "stream-k", "--", "echo"], 2, "--reorder-sums"),
    ],
)
def test_bad_usage_is_one_error_before_the_program_starts(words, status, phrase):
    assert_one_error(run("layoutc", *words), status, phrase)


@pytest.mark.parametrize("words", [["exec", "--decisions"], ["tune", "-o"]])
def test_a_damaged_file_of_decisions_stops_the_command_and_is_left_whole(tmp_path, words):
    file = tmp_path / "decisions.json"
    assert run("layoutc", "tune", "-o", file, "--", "true").returncode == 0
    assert run("layoutc", *words, file, "--", "echo").stdout == "\n"
    file.write_text(damaged := file.read_text().replace("\n]", "\n<<<<<<< HEAD\n]"))
    assert_one_error(
        run("layoutc", *words, file, "--", "echo"), 2, f"{file}:2:1: error:", "damaged"
    )
    assert file.read_text() == damaged
