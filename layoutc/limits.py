"""How much input layoutc takes. Each limit is far above what Triton writes."""

MAX_FILE_BYTES = 256 << 20
"""A log of dumps holds hundreds of modules."""
MAX_MODULE_CHARACTERS = 32 << 20
"""Also for one alias, with the aliases in it written out."""
MAX_OPS = 300_000
MAX_VALUES = 1_000_000
MAX_NESTING = 64
MAX_RANK = 32
MAX_LAYOUT_BITS = 48
