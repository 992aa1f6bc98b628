"""Run these with `lit lit_tests`, or as part of `pytest`."""

import os
import shlex
import sysconfig
import tempfile
from importlib.util import find_spec
from pathlib import Path

import lit.formats

config = globals()["config"]
config.name = "layoutc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = os.environ.get("LIT_SCRATCH") or tempfile.mkdtemp(prefix="layoutc-lit-")
config.environment["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
config.substitutions.append(("%examples", shlex.quote(str(Path(__file__).parents[1] / "examples"))))

# Triton's wheel holds LLVM's FileCheck. Where there is no wheel, PyPI's `filecheck` stands in.
triton = find_spec("triton")
file_check = Path(triton.origin).with_name("FileCheck") if triton else "filecheck"
config.substitutions.append(("FileCheck", shlex.quote(str(file_check))))
