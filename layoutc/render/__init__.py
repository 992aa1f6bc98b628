"""Pictures of layouts and of partitions."""

from layoutc.render.partitions import PartitionGraph, to_dot

__all__ = ["PartitionGraph", "to_dot"]
