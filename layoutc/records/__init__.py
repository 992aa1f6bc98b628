"""What a run leaves behind: the hook's report, tuning decisions, and a virtual GPU's findings."""

from layoutc.records.findings import Finding, Summary
from layoutc.records.journal import Compiled, Timed
from layoutc.records.report import Kernel, Report

__all__ = ["Compiled", "Finding", "Kernel", "Report", "Summary", "Timed"]
