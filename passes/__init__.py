"""layoutc's own passes. They are found through the entry point, just as a plug-in's are."""

from .bind_args import BindArgs
from .canonicalize_layouts import CanonicalizeLayouts
from .choose_loops import ChooseLoops
from .cse import Cse
from .dce import Dce
from .mend_loops import MendLoops
from .merge_programs import MergePrograms
from .optimize_scales import OptimizeScales
from .optimize_swizzles import OptimizeSwizzles
from .persistent_reduction import PersistentReduction
from .pointers_to_descriptors import PointersToDescriptors
from .smem_epilogue import SmemEpilogue
from .split_reduction import SplitReduction
from .stream_k import StreamK
from .warp_specialize import WarpSpecialize

__all__ = [
    "BindArgs",
    "CanonicalizeLayouts",
    "ChooseLoops",
    "Cse",
    "Dce",
    "MendLoops",
    "MergePrograms",
    "OptimizeScales",
    "OptimizeSwizzles",
    "PersistentReduction",
    "PointersToDescriptors",
    "SmemEpilogue",
    "SplitReduction",
    "StreamK",
    "WarpSpecialize",
]
