"""Linear layouts, the encodings that name them, and their equivalence."""

from layoutc.layouts.amd import AmdMfma, AmdWmma, AmdWmmaGrid
from layoutc.layouts.encoding import Encoding
from layoutc.layouts.equivalence import Verdict, Witness, can_share, compare, equivalent
from layoutc.layouts.linear import LinearLayout, identity, zeros
from layoutc.layouts.registers import (
    Blocked,
    DotOperand,
    Linear,
    NvidiaMma,
    RegisterEncoding,
    Slice,
)
from layoutc.layouts.shared import (
    AmdRotatingShared,
    NvmmaShared,
    PaddedShared,
    SharedEncoding,
    SharedLinear,
    SwizzledShared,
)
from layoutc.layouts.tensor_memory import TensorMemory, TensorMemoryEncoding, TensorMemoryScales

__all__ = [
    "AmdMfma",
    "AmdRotatingShared",
    "AmdWmma",
    "AmdWmmaGrid",
    "Blocked",
    "DotOperand",
    "Encoding",
    "Linear",
    "LinearLayout",
    "NvidiaMma",
    "NvmmaShared",
    "PaddedShared",
    "RegisterEncoding",
    "SharedEncoding",
    "SharedLinear",
    "Slice",
    "SwizzledShared",
    "TensorMemory",
    "TensorMemoryEncoding",
    "TensorMemoryScales",
    "Verdict",
    "Witness",
    "can_share",
    "compare",
    "equivalent",
    "identity",
    "zeros",
]
