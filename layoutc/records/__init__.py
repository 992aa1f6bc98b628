"""What a run under the hook leaves behind: the report on its kernels, and tuning decisions."""

from layoutc.records.journal import Compiled, Timed
from layoutc.records.report import Kernel, Report

__all__ = ["Compiled", "Kernel", "Report", "Timed"]
