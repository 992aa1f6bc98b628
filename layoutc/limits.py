"""How much input layoutc takes. Each limit is far above what Triton writes."""

MAX_FILE_BYTES = 256 << 20
"""A log of dumps holds hundreds of modules."""
MAX_MODULES = 50_000
MAX_MODULE_CHARACTERS = 32 << 20
"""Also for one alias, with the aliases in it written out."""
MAX_OPS = 300_000
"""Labelled blocks count as ops."""
MAX_VALUES = 1_000_000
MAX_ATTRIBUTES = 500_000
"""With types and aliases. A type or a dictionary that is written again does not count again."""
MAX_LIST = 100_000
"""Items of a list, comments in a row, escapes in a string, or tokens of an unknown op."""
MAX_NESTING = 64
MAX_RANK = 32
MAX_LAYOUT_BITS = 48
