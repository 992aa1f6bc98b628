"""The devices that a virtual GPU passes for. Clocks and sizes are nominal."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.target import TARGETS, Target

MOST_GRID = (1 << 31) - 1, 65_535, 65_535


@dataclass(frozen=True)
class Chip:
    name: str
    target: Target
    multiprocessors: int
    memory_bytes: int
    l2_bytes: int
    clock_khz: int
    memory_clock_khz: int
    memory_bus_bits: int

    @property
    def capability(self) -> tuple[int, int]:
        return divmod(self.target.capability, 10)


CHIPS = {
    "sm_90": Chip(
        name="NVIDIA H100 (virtual)",
        target=TARGETS[90],
        multiprocessors=132,
        memory_bytes=80 << 30,
        l2_bytes=50 << 20,
        clock_khz=1_980_000,
        memory_clock_khz=2_619_000,
        memory_bus_bits=5120,
    ),
    "sm_100": Chip(
        name="NVIDIA B200 (virtual)",
        target=TARGETS[100],
        multiprocessors=148,
        memory_bytes=180 << 30,
        l2_bytes=126 << 20,
        clock_khz=1_965_000,
        memory_clock_khz=3_996_000,
        memory_bus_bits=7680,
    ),
}
"""Libraries choose their tiles by the name."""
