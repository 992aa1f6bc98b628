"""A GPU that is not there: Triton compiles for it, and the simulator runs each launch."""

__all__: list[str] = []
