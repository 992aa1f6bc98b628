"""The commands, a line each: `command: --switch --flag= --flag=choice|choice`."""

from __future__ import annotations

from argparse import Action, ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from unittest.mock import patch

from layoutc.cli import main, opt


def _parser_of(command: Callable[[list[str]], int]) -> ArgumentParser:
    """Stops the command as it is about to read its arguments."""
    stop = patch.object(ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit)
    with stop as reading, suppress(SystemExit):
        command([])
    parser: ArgumentParser = reading.call_args.args[0]
    return parser


@cache
def _flags() -> dict[str, dict[str, Action]]:
    parsers = {opt.PROGRAM: _parser_of(opt.main), main.PROGRAM: _parser_of(main.main)}
    for action in parsers[main.PROGRAM]._actions:
        if isinstance(action.choices, dict):
            parsers |= {f"{main.PROGRAM} {name}": inner for name, inner in action.choices.items()}
    return {name: parser._option_string_actions for name, parser in parsers.items()}


def _spell(flag: str, action: Action) -> str:
    return flag if action.nargs == 0 else f"{flag}={'|'.join(map(str, action.choices or ()))}"


def describe() -> Iterator[str]:
    for command, flags in _flags().items():
        yield f"{command}: {' '.join(_spell(*item) for item in flags.items())}"


def _takes(action: Action, has_value: bool, choices: str) -> bool:
    if not has_value:
        return action.nargs in (0, "?", "*")
    if action.choices is None:
        return action.nargs != 0
    return {*choices.split("|")} <= {*map(str, action.choices)}


def losses(line: str) -> Iterator[str]:
    command, _, words = line.partition(": ")
    for word in words.split():
        flag, equals, choices = word.partition("=")
        action = _flags().get(command, {}).get(flag)
        if action is None or not _takes(action, bool(equals), choices):
            yield f"{command} does not take {word}"
