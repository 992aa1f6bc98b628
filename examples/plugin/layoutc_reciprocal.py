"""A pass in a package of its own."""

from dataclasses import dataclass

from layoutc.dialects import arith, tt
from layoutc.ir import Builder, Module
from layoutc.passmanager import Pass, Remarks, erase_unused, option


@dataclass(frozen=True)
class Reciprocal(Pass, name="reciprocal"):
    """Divides once instead of for each element: x / s becomes x * (1 / s), which rounds twice."""

    least: int = option(64, "leave tensors with fewer elements alone", minimum=1)

    def run(self, module: Module, remarks: Remarks) -> None:
        for division in module.find(arith.DivF):
            splat = division.rhs.op
            if not isinstance(splat, tt.Splat):
                continue
            if splat.result.type.size < self.least:
                remarks.missed(division, f"kept the division: under {self.least} elements")
                continue
            builder = Builder.before(division)
            one = arith.constant(builder, 1.0, splat.source.type)
            inverse = builder.value(arith.DivF, lhs=one, rhs=splat.source)
            factor = builder.value(tt.Splat, splat.result.type, source=inverse)
            remarks.applied(division, "multiplied by the reciprocal")
            division.replace_with(builder.value(arith.MulF, lhs=division.lhs, rhs=factor))
            erase_unused([splat])
