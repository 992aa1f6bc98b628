"""The thresholds that the passes go by. They are choices, where `target.py` has facts.

After changing one, time `benchmarks.hopper` and `benchmarks.libraries`, or `benchmarks.scheduling`.
None of them decides whether code is right.
"""

PROGRAMS_THAT_FILL_AN_SM = 2
"""With so many programs for each multiprocessor, one hides another's waits."""
PLENTY_OF_WARPS = 32
"""A multiprocessor that keeps so many does not miss a program that a swizzle's registers cost it."""
DEEPEST_PIPELINE = 6
"""The most stages that a product gets, where a pass and not the author chooses them."""
USUAL_TRIPS = 16
"""What a loop counts for, against the ops around it, if the IR does not give its bounds."""

# Warp specialization

FEWEST_SPECIALIZED_TRIPS = 4
"""A shorter loop does not pay for the start of its workers."""
LONGEST_TRIP = 1400
"""A thread's instructions on floats in one trip, beyond which a loop is left to Triton."""
TURNED_SHARE = 0.25
"""If Triton turns so much of a trip's bytes word by word, a loader wins whatever else is resident."""
DEEP_ENOUGH_RING = 3
"""A kernel is not made persistent if that leaves its innermost rings fewer slots.

An unmarked loop with `num_stages=1` gets so many.
"""
COMFORTABLE_RING = 4
"""Two slots are on their way, while this trip's dots read a third and the last trip's a fourth."""
ROOMY_RING = 5
"""A ring of so many slots is no slower with one fewer."""
RING_BYTES = 200 << 10
"""What a loop's rings take, where the planner and not the author chooses their depth."""
ACCUMULATOR_SLOTS = 2
"""With two, an epilogue overlaps the next tile's MMAs."""
BAND_REGISTERS = 64
"""What a thread holds of an accumulator that it rescales. That fits in the 88 that Triton grants."""
MOST_LOADS_IN_A_SLOT = 8
"""Nothing of a slot can be used until all of it has landed."""
REPLANNING_MARGIN = 16 << 10
"""The bytes by which the hook lowers the budget of a kernel that has come out too large."""
MOST_ADDED_SPILL_BYTES = 128
"""An unmarked kernel is left to Triton if, once specialized, a thread spills more than this on top.

So little is mostly spilled around the loops, once a tile. If Triton's spills too, the limit doubles.
"""
CHANNELS_SEARCHED = 4
"""A load looks at so many of the last channels for one to share."""
BULK_LOAD_BYTES = 4096
"""A load through pointers that feeds no MMA is worth a worker from this size on."""
FEWEST_STORE_SLICES, MOST_STORE_SLICES = 4, 8
"""With four, two buffers take turns, and half the tile's room is saved."""
TMA_LOADER_REGISTERS = 40
"""What a loader's thread keeps if it holds only scalars, and the least if it is one warp."""
POINTER_LOADER_REGISTERS = 88
"""The most in a loader of four warps that holds addresses, if the consumers can spare them."""
GATHERING_LOADER_REGISTERS = 56
"""The least in such a loader, and the most in one of a single warp."""
CONSUMER_MARGIN = 16
"""The registers beyond their estimated need that consumers keep before they spare any."""
DISPENSABLE_REGISTERS = 16
"""Of its estimated need, what a consumer that holds no tile's addresses can do without."""
MOST_HELD_ADDRESSES = 8
"""A loader's thread copies so many vectors of a tile at once. A larger tile is copied in pieces."""
ROLLED_VECTORS = 4
"""The vectors that a thread copies of each such piece. Their indices are loaded together."""
FEW_VECTORS = 512
"""One warp copies so many vectors by `cp.async` in about the time of a trip."""
MOST_RESIDENT_PROGRAMS = 4
REGISTERS_BESIDE_A_DOT = 16
"""What a load may hold if it starts early, before one dot."""
REGISTERS_BESIDE_A_LOOP = 2
"""Likewise, before a loop of dots."""
FEWEST_PAIRED = 3 / 4
"""Programs are merged only if this share of them would pair. Each other one takes a pair's time."""
FEWEST_TABULATED_DIVISIONS = 3
"""Fewer take no longer than looking their results up."""
SMALL_GRID = 4
"""Up to so many programs for each multiprocessor, Triton runs nearly all at once, and pairs may lose."""
TILE_BAND = 16
"""In a persistent kernel, the tiles along x that share the cache with those along y."""

# Modulo scheduling

MOST_SCHEDULED_TASKS = 40
"""A longer trip keeps its order, so that the time to schedule it grows in step with its length."""
SCHEDULING_STEPS = 150
"""The pairs of claims that the search may part, for one interval."""
INTERVAL_TOLERANCE = 0.02
"""The search does not look for an interval that is shorter by less."""
GAIN_OF_A_STAGE = 0.1
"""What one more stage, or unrolling, must save of a trip, to be worth its code."""
SHARED_UNIT_SLACK = 0.25
"""Consumers hold each other up. So each aims at a trip this much shorter than their busiest unit's."""
LARGE_VALUE_REGISTERS = 8
"""The scheduler counts the values from this size on, and leaves spare registers for the rest."""
DEEPEST_SCHEDULE = 3
"""The most stages that the scheduler tries, unless it is told another number."""
SHORTEST_OVERLAP = 48
"""The instructions beside a running dot for which its wait is kept in place, at the cost of a few more."""
SHORTEST_TURN = 512
"""The cycles of dots for which a turn on the tensor core is worth its barrier."""

# Persistent reductions

LONGEST_CONTIGUOUS_ROW = 1024
LONGEST_STRIDED_ROW = 64
ELEMENTS_IN_REGISTERS = 16384
"""A larger tensor may spill."""

# Split reductions

SHORTEST_SHARE = 8192
"""The length below which a split's share is not cut."""
FEWEST_ELEMENTS_IN_A_SHARE = 16384
"""A shorter share will do if it has this many, over all the results of its program."""
FEWEST_ELEMENTS_TO_SPLIT = 4 * FEWEST_ELEMENTS_IN_A_SHARE
ELEMENTS_PER_LAUNCH = 20480
"""The elements that a program reduces in the time that another kernel takes to start."""
UNROLLED_TRIPS, UNROLLED_SPEEDUP = 32, 2
"""LLVM unrolls about this many, whose loads then overlap, so that the loop is twice as fast."""
SPLITS_PER_MULTIPROCESSOR = 4
BYTES_IN_FLIGHT = 32 << 10
"""What each multiprocessor must be loading, to keep memory busy."""
PARTIALS_AT_ONCE = 4096
"""The elements that the second kernel loads in one trip."""
MOST_PREFETCHED_BYTES = 48 << 10
"""The shared memory that the first kernel's pipeline may take."""

# Stream-K

FEWEST_SEGMENT_STEPS = 8
"""A shorter segment costs more to start and to store than it saves."""
MOST_SEGMENTS = 8
"""One program adds up all of a tile's."""
PRODUCTS_PER_LAUNCH = 13 * 128 * 128 * 64
"""The products that a multiprocessor does in the time of another tile's start and a second kernel."""
PRODUCTS_PER_STORED_SUM = 384
"""Likewise, to store one sum of a tile to the workspace and finish it."""
PRODUCTS_PER_ADDED_SUM = 96
"""Likewise, to add one sum of a segment."""
FULL_TILE_AREA = 128 * 128
"""A tile of so many sums keeps a multiprocessor busy on its own."""
COMBINING_WARPS = 16
"""Few programs read all the partial tiles, so each needs many loads in flight. Small tiles get half."""

# The shared-memory epilogue

SHORT_LOOP_TRIPS = 8
"""After so few, a tile that `stmatrix` cannot stage leaves more slowly by TMA."""

LONG_PTX_LINES = 10_000
"""Attention's backward pass has more, and spills. `ptxas` then takes as long as all of plain Triton."""
