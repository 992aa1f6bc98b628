"""Has Triton's autotuner choose afresh under each route: the best tile need not be plain Triton's."""

from __future__ import annotations

from typing import Any

from layoutc.bridge import autotuner_compat
from layoutc.bridge.routes import Route, takes


class _Choices(dict[Any, Any]):
    """An autotuner's own, with those that it has made under each route."""

    def __init__(self, own: Any = ()) -> None:
        super().__init__(own)
        self.by_route: dict[str, dict[Any, Any]] = {}

    def clear(self) -> None:
        super().clear()
        self.by_route.clear()


def keep_choices_apart(route: Route | None) -> None:
    """With None, every autotuner has its own choices again."""
    if route is None:
        return autotuner_compat.divert_choices(None)
    key, name = route.key, autotuner_compat.CHOICES

    def read(tuner: Any) -> Any:
        try:  # Each launch comes here twice.
            return tuner.__dict__[name].by_route[key]
        except (KeyError, AttributeError):
            return _first_reading(tuner, route)

    def write(tuner: Any, choices: Any) -> None:
        vars(tuner)[name] = choices
        if choices:
            read(tuner).update(choices)

    return autotuner_compat.divert_choices(property(read, write))


def _first_reading(tuner: Any, route: Route) -> Any:
    """A user who has put something other than a dictionary there keeps it."""
    if autotuner_compat.CHOICES not in vars(tuner):
        raise AttributeError(autotuner_compat.CHOICES)
    own = vars(tuner)[autotuner_compat.CHOICES]
    if type(own) is dict:
        own = vars(tuner)[autotuner_compat.CHOICES] = _Choices(own)
    if not isinstance(own, _Choices):
        return own
    is_taken = takes(route, autotuner_compat.name_under(tuner))
    return own.by_route.setdefault(route.key, {} if is_taken else own)
