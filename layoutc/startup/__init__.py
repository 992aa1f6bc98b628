"""`layoutc exec` puts this folder on `PYTHONPATH`, so its files load before layoutc itself does."""

__all__: list[str] = []

VARIABLE = "LAYOUTC_RUN"
"""`sitecustomize` spells it again, since it must not import layoutc."""
