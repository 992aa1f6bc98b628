"""Looks through TTGIR for what costs time or will not launch."""

from layoutc.checks.finding import Finding

__all__ = ["Finding"]
