"""Random kernels as libraries write them: with pointers, strides and masks, and no descriptor."""
