"""A small MLIR-style IR. It knows no particular op: `layoutc.dialects` declares those."""

from layoutc.ir.builder import Builder
from layoutc.ir.fields import (
    Access,
    Like,
    boolean,
    flag,
    integer,
    integers,
    keyword,
    operand,
    operand_list,
    optional_operand,
    optional_result,
    result_list,
    single_result,
    string,
    symbol,
)
from layoutc.ir.graph import AnyValue, Block, Region, Value
from layoutc.ir.module import Module
from layoutc.ir.op import Effects, MemoryOp, Op, PureOp, Terminator, UnknownOp, require
from layoutc.ir.types import (
    BufferType,
    DescriptorType,
    FloatType,
    IntegerType,
    PointerType,
    TensorType,
    Type,
)
from layoutc.ir.verifier import verify

__all__ = [
    "Access",
    "AnyValue",
    "Block",
    "BufferType",
    "Builder",
    "DescriptorType",
    "Effects",
    "FloatType",
    "IntegerType",
    "Like",
    "MemoryOp",
    "Module",
    "Op",
    "PointerType",
    "PureOp",
    "Region",
    "TensorType",
    "Terminator",
    "Type",
    "UnknownOp",
    "Value",
    "boolean",
    "flag",
    "integer",
    "integers",
    "keyword",
    "operand",
    "operand_list",
    "optional_operand",
    "optional_result",
    "require",
    "result_list",
    "single_result",
    "string",
    "symbol",
    "verify",
]
