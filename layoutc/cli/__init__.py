"""The commands `layoutc-opt` and `layoutc`."""

__all__: list[str] = []
