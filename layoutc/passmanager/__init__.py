"""Passes, their options and pipelines, and the manager that runs them."""

from layoutc.passmanager.base import CompositePass, Pass
from layoutc.passmanager.manager import PassManager
from layoutc.passmanager.options import option
from layoutc.passmanager.pipeline import parse_pipeline
from layoutc.passmanager.registry import registered_passes
from layoutc.passmanager.remarks import Remark, Remarks
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.relayout import retype

__all__ = [
    "CompositePass",
    "Pass",
    "PassManager",
    "Remark",
    "Remarks",
    "erase_unused",
    "option",
    "parse_pipeline",
    "registered_passes",
    "retype",
]
