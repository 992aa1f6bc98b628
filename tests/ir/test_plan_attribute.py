"""The dialect verifies `lc.plan` by itself, also where no pass has been imported."""

import subprocess
import sys

TEXT = "module { tt.func public @f() { tt.return {lc.plan = {warps = 3}} } }"


def test_parsing_alone_refuses_a_bad_plan():
    program = "import sys, layoutc; layoutc.parse(sys.argv[1])"
    run = subprocess.run([sys.executable, "-c", program, TEXT], capture_output=True, text=True)
    assert "'warps' of its plan takes 4, 8 or 16" in run.stderr
