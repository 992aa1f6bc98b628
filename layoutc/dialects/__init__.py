"""The ops that layoutc knows. Importing this package registers them with the parser."""

from layoutc.dialects import arith, builtin, cf, lc, loop_schedule, math, scf, tt, ttg, ttng

__all__ = ["arith", "builtin", "cf", "lc", "loop_schedule", "math", "scf", "tt", "ttg", "ttng"]
