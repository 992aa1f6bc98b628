"""Changes to other packages' names, all of which are undone together."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any

from layoutc.startup.layoutc_imports import ImportWatcher

_ABSENT = object()


class Patches(ExitStack):
    def set(self, holder: object, name: str, value: object) -> None:
        before = vars(holder).get(name, _ABSENT)
        setattr(holder, name, value)
        if before is _ABSENT:
            self.callback(delattr, holder, name)
        else:
            self.callback(setattr, holder, name, before)

    def wrap(self, holder: object, name: str, wrapper: Callable[..., Any]) -> None:
        """Calls go to `wrapper(original, ...)`."""
        original = getattr(holder, name)

        @wraps(original)
        def wrapped(*arguments: Any, **named: Any) -> Any:
            return wrapper(original, *arguments, **named)

        self.set(holder, name, wrapped)

    def once_imported(self, name: str, change: Callable[[Any], object]) -> None:
        """Calls `change` with the module, now or as soon as there is one."""
        if name in sys.modules:
            change(sys.modules[name])
        else:
            watcher = ImportWatcher(name.__eq__, lambda _: self.once_imported(name, change))
            watcher.watch(True)
            self.callback(watcher.watch, False)

    def set_items(self, entries: dict[str, Any], **changes: object) -> None:
        before = {name: entries[name] for name in changes if name in entries}
        entries.update(changes)
        self.callback(entries.update, before)
        for name in changes.keys() - before.keys():
            self.callback(entries.pop, name, None)
