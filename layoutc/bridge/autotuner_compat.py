"""The private names of Triton's autotuner."""

from __future__ import annotations

import copy
from types import FrameType
from typing import Any

from layoutc.bridge.compat import Name, frames, loaded

_AUTOTUNER = "triton.runtime.autotuner"
AUTOTUNER_KEY = Name(_AUTOTUNER, "triton_key")


def around(tuner: Any, kernel: object) -> Any:
    """A copy of an autotuner or a heuristic for another kernel. It shares no choice, also on disk."""
    wrapper = copy.copy(tuner)
    wrapper.fn, wrapper.cache, wrapper.cache_results = kernel, {}, False
    return wrapper


CHOICES = "cache"
"""The attribute in which an autotuner keeps what it has chosen."""


def divert_choices(stand_in: property | None) -> None:
    """For every autotuner. With None, each has its own attribute again."""
    kind = loaded(_AUTOTUNER).Autotuner
    if stand_in:
        setattr(kind, CHOICES, stand_in)
    elif CHOICES in vars(kind):
        delattr(kind, CHOICES)


def name_under(tuner: Any) -> str:
    return str(getattr(getattr(tuner, "base_fn", None), "__name__", ""))


def kernel_being_autotuned() -> str:
    """Its name, or nothing."""
    tuners = (frame.f_locals.get("self") for module, frame in frames() if module == _AUTOTUNER)
    return next(map(name_under, filter(None, tuners)), "")


def is_autotuners_trial(module: str, frame: FrameType) -> bool:
    return module == _AUTOTUNER and frame.f_code.co_name == "_bench"
