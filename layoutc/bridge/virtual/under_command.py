"""Turns the virtual GPU on in one of the processes of `layoutc sanitize`."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial

from layoutc.bridge.virtual.gpu import VirtualGpu, reach
from layoutc.records.findings import Options, append_record


def turn_on(text: str) -> Callable[[str], None]:
    """Returns what is to be called with `triton` and with `torch`, once each is imported."""
    run = json.loads(text)
    VirtualGpu(Options(**run["options"]), partial(append_record, run["records"])).turn_on()
    return reach
