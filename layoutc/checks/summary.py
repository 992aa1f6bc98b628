"""The findings on many kernels, as one list and in a few lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from layoutc.checks.finding import Finding
from layoutc.checks.inspection import Inspection
from layoutc.checks.ranking import fold_variants
from layoutc.errors import counted


@dataclass(frozen=True)
class Summary:
    compilations: int
    kernels: int
    """Those of one name count once."""
    findings: list[Finding]

    @classmethod
    def of(cls, inspections: Sequence[Inspection], ordinary: bool = False) -> Summary:
        """It has the `ordinary` costs only if they are asked for."""
        found = (finding for each in inspections for finding in each.findings)
        wanted = fold_variants(each for each in found if ordinary or not each.is_ordinary)
        names = {name for each in inspections for name in each.kernels}
        return cls(len(inspections), len(names), wanted)

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.is_ordinary]

    @property
    def kernels_with_findings(self) -> int:
        return len({finding.kernel for finding in self.faults})

    def listing(self, most: int | None) -> str:
        lines = [str(finding) for finding in self.findings[:most]]
        if left := len(self.findings) - len(lines):
            lines.append(f"and {left} more, which --top {len(self.findings)} shows")
        return "\n".join(lines or ["no findings"])

    def text(self, most: int | None) -> str:
        checked = (
            f"checked {counted(self.kernels, 'kernel')} in {counted(self.compilations, 'variant')}"
        )
        if not self.findings:
            return f"{checked}: no findings"
        found = f"{counted(len(self.faults), 'finding')} in {counted(self.kernels_with_findings, 'kernel')}"
        lines = [f"{checked}: {found}"]
        for kind, count in self._kinds().items():
            causes = Counter(f.cause for f in self.faults if f.kind == kind and f.cause != kind)
            by_cause = ", ".join(f"{number} {cause}" for cause, number in causes.most_common())
            lines.append(f"{count:6} {kind}" + (f": {by_cause}" if causes else ""))
        return "\n".join([*lines, "", self.listing(most)])

    def _kinds(self) -> Counter[str]:
        """In the order of their costliest findings."""
        return Counter(finding.kind for finding in self.faults)

    def as_json(self, most: int | None) -> dict[str, object]:
        return {
            "kernels": self.kernels,
            "variants": self.compilations,
            "kernels_with_findings": self.kernels_with_findings,
            "kinds": self._kinds(),
            "findings": [finding.as_json() for finding in self.findings[:most]],
        }
