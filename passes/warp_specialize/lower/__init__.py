"""The steps that finish a `ttg.warp_specialize` for Triton."""
