"""Turns the hook on in one of the processes of `layoutc exec` or `layoutc tune`."""

from __future__ import annotations

from collections.abc import Callable

from layoutc.bridge.hook import Hook, reach_inductor
from layoutc.bridge.routes import ignore
from layoutc.bridge.torch_compat import WATCHED_MODULES
from layoutc.records.settings import Run


def turn_on(text: str) -> Callable[[str], None]:
    """Returns what is to be called with the name of each module that is whole from now on."""
    run = Run.from_json(text)
    Hook(run.settings, ignore, run.folder)
    return lambda name: reach_inductor() if name in WATCHED_MODULES else None
