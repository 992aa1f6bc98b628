"""`layoutc exec` and `sanitize` put this folder on `PYTHONPATH`, so it loads before layoutc does."""

__all__: list[str] = []

VARIABLE, SANITIZER_VARIABLE = "LAYOUTC_RUN", "LAYOUTC_SANITIZE"
"""`sitecustomize` spells them again, since it must not import layoutc."""
