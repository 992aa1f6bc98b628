"""Libraries on the virtual GPU: whether their results are right, and what the simulator finds."""
