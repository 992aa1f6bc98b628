"""Fuzzers and generators, for those who work on layoutc."""
