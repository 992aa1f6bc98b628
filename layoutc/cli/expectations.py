"""`--verify-diagnostics`: checks messages against `// expected-error {{...}}` comments."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from layoutc.errors import Error, Location, Source
from layoutc.passmanager import Remark

_EXPECTATION = re.compile(r"expected-(error|remark)\s*(?:@([+-]\d+|above|below))?\s*\{\{(.*)\}\}")


@dataclass(frozen=True)
class _Message:
    kind: str
    line: int
    text: str
    location: Location | None


def mismatches(source: Source, error: Error | None, remarks: Sequence[Remark]) -> list[Error]:
    """What was said but not expected, and what was expected but not said.

    Errors and declines must be expected. Other remarks may be.
    """
    said = [(r.kind == "declined", _message("remark", r.message, r.location)) for r in remarks]
    if error is not None:
        said.append((True, _message("error", error.message, error.location)))
    faults = []
    for wanted in _expectations(source):
        for entry in said:
            message = entry[1]
            if (message.kind, message.line) == (
                wanted.kind,
                wanted.line,
            ) and wanted.text in message.text:
                said.remove(entry)
                break
        else:
            faults.append(
                Error(f'expected {wanted.kind} "{wanted.text}" was not produced', wanted.location)
            )
    return faults + [
        Error(f"unexpected {m.kind}: {m.text}", m.location) for must, m in said if must
    ]


def _message(kind: str, text: str, location: Location | None) -> _Message:
    return _Message(kind, location.line if location else 0, text, location)


def _expectations(source: Source) -> list[_Message]:
    lines = source.text.split("\n")
    matches = {index: m for index, line in enumerate(lines) if (m := _EXPECTATION.search(line))}
    found = []
    for index, match in matches.items():
        target = index
        if match[2] in ("above", "below"):
            while target in matches:
                target += 1 if match[2] == "below" else -1
        elif match[2]:
            target += int(match[2])
        location = Location(source.name, source.first_line + index, match.start() + 1, lines[index])
        found.append(_Message(match[1], source.first_line + target, match[3], location))
    return found
