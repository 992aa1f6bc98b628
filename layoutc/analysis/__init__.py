"""Questions about IR that change nothing."""

__all__: list[str] = []
