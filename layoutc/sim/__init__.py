"""Runs Triton IR on the CPU, and finds races, deadlocks and wrong layouts on the way."""

from layoutc.sim.record import Report

__all__ = ["Report"]
