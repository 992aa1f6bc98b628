"""The findings on layoutc's own output for which the manual gives a reason."""

import re

from tests.cli.commands import ROOT

_ROW = re.compile(r"^\| `(\w+)`[^|]*\| `([a-z-]+)`", re.MULTILINE)
EXPLAINED = _ROW.findall(
    (ROOT / "docs/check.md").read_text().partition("## layoutc's own output")[2]
)


def assert_explained(findings, kernel):
    assert [str(finding) for finding in findings if (kernel, finding.kind) not in EXPLAINED] == []
