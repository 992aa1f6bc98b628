"""Whole programs that know nothing of layoutc, run under its commands."""
