"""Holds the synthesis of swizzles against Triton's count and against brute force."""
