"""Keeps what Triton's autotuner chose under a route to that route, since it may not fit under another."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Choices(dict[Any, Any]):
    """Stands in for an autotuner's `cache`. What was chosen for plain Triton holds everywhere."""

    def __init__(self, plain: dict[Any, Any], route_key: Callable[[], str]) -> None:
        super().__init__(plain)
        self._route_key = route_key
        self._by_route = {(key, ""): config for key, config in plain.items()}

    def __setitem__(self, key: Any, config: Any) -> None:
        self._by_route[key, self._route_key()] = config
        super().__setitem__(key, config)

    def __contains__(self, key: object) -> bool:
        """The autotuner asks this before every reading."""
        config = self._by_route.get((key, self._route_key())) or self._by_route.get((key, ""))
        if config is None or not super().__contains__(key):
            return False
        super().__setitem__(key, config)
        return True
