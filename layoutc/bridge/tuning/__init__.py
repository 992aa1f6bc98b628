"""Lets measurement choose each kernel's plan, and follows what it has chosen."""

__all__: list[str] = []
