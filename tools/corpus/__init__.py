"""Holds any IR against the installed Triton's parser, verifier and printer."""
