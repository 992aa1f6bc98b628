"""Makes each lit file one pytest item.

Starting Python costs many times what a pass does, so `layoutc-opt` is called in this process. The
files in driver/ test the command itself, and go through lit.
"""

import io
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from lit.ShUtil import Pipeline, ShParser

from layoutc.cli import opt

HERE = Path(__file__).parent
STREAMS = "stdin", "stdout", "stderr"
REDIRECTS = {("<",): ("stdin", "rb"), (">",): ("stdout", "wb"), (">", 2): ("stderr", "wb")}


def pytest_collect_file(file_path, parent):
    return LitFile.from_parent(parent, path=file_path) if file_path.suffix == ".mlir" else None


class LitFile(pytest.File):
    def collect(self):
        yield LitItem.from_parent(self, name=self.path.stem)


class LitItem(pytest.Item):
    def runtest(self):
        run = run_by_lit if self.path.parent.name == "driver" else run_in_process
        with TemporaryDirectory() as scratch:
            run(self.path, scratch)

    def reportinfo(self):
        return self.path, 0, self.name


def run_by_lit(path, scratch):
    command = [sys.executable, "-c", "import lit.main; lit.main.main()", "-v", path]
    environment = os.environ | {"LIT_SCRATCH": scratch}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    if run.returncode or "PASS:" not in run.stdout:
        pytest.fail(run.stdout + run.stderr, pytrace=False)


def run_in_process(path, scratch):
    lines = run_lines(path, scratch)
    assert lines, "the file has no RUN line"
    for line in lines:
        with TemporaryFile(buffering=0) as log:
            if not succeeds(ShParser(line).parse(), log):
                log.seek(0)
                pytest.fail(f"RUN: {line}\n{log.read().decode()}", pytrace=False)


def run_lines(path, scratch):
    config = SimpleNamespace(environment={}, substitutions=[])
    with patch.dict(os.environ, LIT_SCRATCH=scratch):
        runpy.run_path(str(HERE / "lit.cfg.py"), {"config": config})
    paths = {"%s": str(path), "%t": os.path.join(scratch, "t")}
    words = dict(config.substitutions) | {word: shlex.quote(to) for word, to in paths.items()}
    script = "\n".join(re.findall(r"RUN:(.*)", path.read_text())).replace("\\\n", "")
    return re.sub("|".join(words), lambda word: words[word[0]], script).splitlines()


def succeeds(parsed, log):
    """As under lit, every command of a pipeline must."""
    if not isinstance(parsed, Pipeline):
        assert parsed.op == "&&"
        return succeeds(parsed.lhs, log) and succeeds(parsed.rhs, log)
    with ExitStack() as files:
        pipe = files.enter_context(TemporaryFile(buffering=0))
        for command in parsed.commands:
            pipe.seek(0)
            source, is_last = pipe, command is parsed.commands[-1]
            pipe = log if is_last else files.enter_context(TemporaryFile(buffering=0))
            streams = dict(zip(STREAMS, (source, pipe, log), strict=True))
            for operator, target in command.redirects:
                if (operator, target) == ((">&", 2), "1"):
                    streams["stderr"] = streams["stdout"]
                else:
                    name, mode = REDIRECTS[operator]
                    streams[name] = files.enter_context(open(target, mode, buffering=0))
            if exit_status(command.args, streams):
                return False
    return True


def exit_status(words, streams):
    program, *arguments = words
    if program == "not":
        return int(exit_status(arguments, streams) <= 0)
    if program != "layoutc-opt":
        return subprocess.run(words, **streams).returncode
    texts = {
        name: io.TextIOWrapper(file, "utf-8", write_through=True) for name, file in streams.items()
    }
    try:
        with patch.multiple(sys, **texts):
            return opt.main(arguments)
    finally:
        for text in texts.values():
            text.detach()  # Else it would close its file.
