"""The steps that reorder each partition's loops, so that the tensor core waits less."""
