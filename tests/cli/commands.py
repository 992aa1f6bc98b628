"""Runs the installed commands, as a user would."""

import os
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def run(program, *arguments, stdin="", **environment):
    command = [Path(sysconfig.get_path("scripts"), program), *map(str, arguments)]
    return subprocess.run(
        command,
        input=stdin,
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=120,
    )


def assert_one_error(result, status, *phrases):
    assert (result.returncode, result.stdout) == (status, "")
    assert "Traceback" not in result.stderr
    assert "internal fault" not in result.stderr
    assert "error: " in result.stderr.partition("\n")[0]
    assert len(result.stderr.splitlines()) <= 3
    assert all(phrase in result.stderr for phrase in phrases), result.stderr
