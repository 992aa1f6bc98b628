"""The passes, a line for each name and alias: `name key=value|value ...`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import get_args

from layoutc.errors import UsageError
from layoutc.passmanager import parse_pipeline, registered_passes
from layoutc.passmanager.options import Option, options_of

_FREE_KEYS = {"bind-args": "N=1024|-1|0.5"}
"""Samples for a pass that reads its own options. It needs one."""
_FAR = 1 << 20


def _samples(option: Option) -> list[object]:
    """Every choice, or both ends of a range."""
    if option.type is bool:
        return ["true", "false"]
    if option.type in (int, float):
        low, high = option.limits
        return [0 if low is None else low, _FAR if high is None else high]
    return list(get_args(option.type)) or ["text"]


def describe() -> Iterator[str]:
    for kind in registered_passes().values():
        options = [f"{k}={'|'.join(map(str, _samples(o)))}" for k, o in options_of(kind).items()]
        for name in kind.name, *kind.aliases:
            yield " ".join([name, *options, *_FREE_KEYS.get(kind.name, "").split()])


def losses(line: str) -> Iterator[str]:
    name, *options = line.split()
    pipelines = [] if name in _FREE_KEYS else [name]
    for option in options:
        key, _, values = option.partition("=")
        pipelines += [f"{name}{{{key}={value}}}" for value in values.split("|")]
    for pipeline in pipelines:
        try:
            parse_pipeline(pipeline)
        except UsageError as error:
            yield f"{pipeline}: {error.message}"
