"""Changes that any pass may need."""

__all__: list[str] = []
