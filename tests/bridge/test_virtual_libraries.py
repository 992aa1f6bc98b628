"""A few operations of liger-kernel and fla-core, which are fetched from PyPI, on the virtual GPU."""

import subprocess
import sys

from tests.cli.commands import ROOT

CHOSEN = [
    "liger/rms_norm",
    "liger/fused_linear_cross_entropy",
    "liger/embedding",
    "fla/chunk_linear_attn",
    "fla/causal_conv1d",
]


def test_they_match_torch_forward_and_backward_with_no_finding():
    command = sys.executable, "-m", "benchmarks.sanitizer", f"^({'|'.join(CHOSEN)})$"
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    rows = [line.split() for line in result.stdout.splitlines()]
    assert {row[0] for row in rows if row[1] == "right"} == set(CHOSEN)
