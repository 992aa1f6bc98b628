"""The only place that imports Triton: compiling with it, and hooking into its JIT."""

__all__: list[str] = []
