"""Structured control flow: `for`, `if` and `while`."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from layoutc.dialects.arith import CmpI
from layoutc.dialects.interfaces import LoopOp
from layoutc.ir import (
    AnyValue,
    Block,
    Builder,
    Effects,
    Like,
    Op,
    Region,
    Terminator,
    Type,
    Value,
    flag,
    operand,
    operand_list,
    require,
    result_list,
)
from layoutc.ir.attributes import Attribute, Opaque
from layoutc.ir.graph import Argument
from layoutc.ir.parser import Parser
from layoutc.ir.printer import Printer
from layoutc.ir.types import I1, INDEX, FunctionType
from layoutc.target import TritonVersion


class Return(Terminator):
    """A terminator that hands values to the op around it."""

    syntax = "attr-dict ($values `:` type($values))?"
    values = operand_list()


class Yield(Return, name="scf.yield"):
    pass


class Condition(Terminator, name="scf.condition"):
    syntax = "`(` $condition `)` attr-dict ($values `:` type($values))?"
    condition = operand(I1)
    values = operand_list()


LLVM_OPTIONS = "llvm.loop_annotation"


def llvm_options(without: str) -> Attribute:
    """For that key of a loop: one of LLVM's optimizations is to leave it alone."""
    return Opaque((f"#llvm.loop_annotation<{without} = <disable = true>>",))


def types_of(values: Iterable[AnyValue]) -> list[Type]:
    return [value.type for value in values]


def require_body(region: Region, terminator: type[Op], types: Sequence[Type] | None) -> Block:
    """Checks that a region is one block, whose terminator hands back values of these types."""
    require(len(region.blocks) == 1, "each region must have exactly one block")
    last = region.blocks[0].last
    require(isinstance(last, terminator), f"a region must end with '{terminator.name}'")
    assert last is not None
    matches = types is None or types_of(last.operands) == list(types)
    require(matches, f"the operands of its '{terminator.name}' do not match its results")
    return region.blocks[0]


def _parse_body(parser: Parser, arguments: Sequence[Argument] = ()) -> Region:
    region = parser.region(arguments)
    block = region.blocks[0] if region.blocks else region.append(Block())
    if not (block.last and block.last.is_terminator):
        block.insert(Yield.create())
    return region


def _print_body(printer: Printer, region: Region) -> None:
    last = region.blocks[0].terminator
    implied = not (last.operands or last.attributes)
    printer.region(region, omit=last if implied else None)


def _parse_assignment(parser: Parser) -> tuple[Argument, AnyValue]:
    argument = parser.argument_name()
    parser.expect("=")
    return argument, parser.value()


def _spell_assignments(
    printer: Printer, arguments: Sequence[AnyValue], values: Sequence[AnyValue]
) -> str:
    pairs = zip(arguments, values, strict=True)
    return ", ".join(f"{printer.declare(a)} = {printer.values([value])}" for a, value in pairs)


def _without(values: Sequence[AnyValue], indices: Collection[int]) -> list[AnyValue]:
    return [value for index, value in enumerate(values) if index not in indices]


class Structured(Op):
    """An op whose results are what the one block of each of its regions yields."""

    declared_effects = Effects.NESTED
    outputs = result_list()

    @property
    def blocks(self) -> list[Block]:
        return [block for region in self.regions for block in region.blocks]

    def add_result(self, type_: Type, name: str | None = None) -> AnyValue:
        self.results.append(Value(type_, self, name))
        return self.results[-1]

    def drop_results(self, indices: Collection[int]) -> None:
        """Removes results that nothing uses, and what is yielded for them."""
        self.results = _without(self.results, indices)
        for block in self.blocks:
            assert isinstance(block.terminator, Return)
            block.terminator.values = _without(block.terminator.operands, indices)
            forget_implied_location(block.terminator)


def forget_implied_location(terminator: Op) -> None:
    """An empty `scf.yield` is not printed, so it must hold nothing that the text would lose."""
    if isinstance(terminator, Yield) and not terminator.operands:
        terminator.loc = None


def yield_also(block: Block, *values: AnyValue) -> None:
    assert isinstance(block.terminator, Return)
    block.terminator.values = (*block.terminator.operands, *values)


class For(Structured, LoopOp, name="scf.for"):
    region_count = 1
    lower = operand()
    upper = operand(Like("lower"))
    step = operand(Like("lower"))
    initial = operand_list()
    is_unsigned = flag("unsignedCmp")

    @classmethod
    def build(
        cls, builder: Builder, bounds: Sequence[AnyValue], initial: Sequence[AnyValue] = ()
    ) -> For:
        """A loop over (lower, upper, step) that so far yields its arguments unchanged."""
        lower, upper, step = bounds
        body = Block([lower.type, *types_of(initial)])
        body.insert(Yield.create(values=body.arguments[1:]))
        fields = {"lower": lower, "upper": upper, "step": step, "initial": initial}
        return builder.add(cls, *types_of(initial), regions=[Region(body)], **fields)

    @property
    def body(self) -> Block:
        return self.regions[0].blocks[0]

    @property
    def counter(self) -> AnyValue:
        return self.body.arguments[0]

    @property
    def carried(self) -> list[AnyValue]:
        """The arguments that take `initial` first, and then what the body yields."""
        return self.body.arguments[1:]

    @property
    def yielded(self) -> Sequence[AnyValue]:
        return self.body.terminator.operands

    def carry(self, initial: AnyValue, name: str | None = None) -> tuple[AnyValue, AnyValue]:
        """Adds an argument and a result. The caller adds what is yielded, with `yield_also`."""
        self.initial = (*self.initial, initial)
        shared_name = self.results[0].name if self.results else name
        return self.body.add_argument(initial.type, name), self.add_result(
            initial.type, shared_name
        )

    def drop_results(self, indices: Collection[int]) -> None:
        super().drop_results(indices)
        self.initial = _without(self.initial, indices)
        self.body.arguments[1:] = _without(self.carried, indices)

    def runs_from(self, builder: Builder, counter: AnyValue) -> AnyValue:
        """Whether the loop makes a trip with this value of the counter."""
        predicate = "ult" if self.is_unsigned else "slt"
        return builder.value(CmpI, predicate=predicate, lhs=counter, rhs=self.upper)

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        is_unsigned = parser.accept("unsigned")
        counter, lower = _parse_assignment(parser)
        parser.expect("to")
        upper = parser.value()
        parser.expect("step")
        step = parser.value()
        pairs, types, position = [], [], parser.position
        if parser.accept("iter_args"):
            pairs = parser.enclosed("(", lambda: _parse_assignment(parser))
            parser.expect("->")
            position, types = parser.position, parser.result_types()
            if len(types) != len(pairs):
                raise parser.error(
                    f"expected {len(pairs)} type(s), one for each argument", position
                )
        counter = counter._replace(type=parser.type() if parser.accept(":") else INDEX)
        operands = [lower, upper, step, *(value for _, value in pairs)]
        for value, type_ in zip(operands, [counter.type] * 3 + types, strict=True):
            parser.check_type(value, type_, position)
        arguments = [argument._replace(type=value.type) for argument, value in pairs]
        region = _parse_body(parser, [counter, *arguments])
        op = cls(operands, types, parser.attributes(), [region], (1, 1, 1, len(pairs)))
        op.is_unsigned |= is_unsigned
        return op

    def print(self, printer: Printer) -> None:
        lower, upper, step = (printer.values([bound]) for bound in self.operands[:3])
        printer.write("scf.for unsigned " if self.is_unsigned else "scf.for ")
        printer.write(f"{printer.declare(self.counter)} = {lower} to {upper} step {step}")
        if self.results:
            pairs = _spell_assignments(printer, self.carried, self.initial)
            printer.write(f" iter_args({pairs}) -> ({printer.types(self.results)})")
        printer.write(" " if self.counter.type is INDEX else f"  : {self.counter.type} ")
        _print_body(printer, self.regions[0])
        printer.write(printer.attributes(self, ["unsignedCmp"], " "))

    def verify(self, version: TritonVersion) -> None:
        types = types_of(self.results)
        body = require_body(self.regions[0], Yield, types)
        fits = types_of(body.arguments) == [self.lower.type, *types]
        require(fits and types_of(self.initial) == types, "its arguments must match its results")


class If(Structured, name="scf.if"):
    region_count = 2
    condition = operand(I1)

    @classmethod
    def build(cls, builder: Builder, condition: AnyValue) -> If:
        """An `if` with an empty `then` block, and no `else` block yet."""
        then = Block()
        then.insert(Yield.create())
        return builder.add(cls, regions=[Region(then), Region()], condition=condition)

    @property
    def then(self) -> Block:
        return self.regions[0].blocks[0]

    def otherwise(self) -> Block:
        """The `else` block, which is made if it is missing."""
        if not self.regions[1].blocks:
            self.regions[1].append(Block()).insert(Yield.create())
        return self.regions[1].blocks[0]

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        condition = parser.value()
        types = parser.result_types() if parser.accept("->") else []
        then = _parse_body(parser)
        otherwise = _parse_body(parser) if parser.accept("else") else Region()
        return cls([condition], types, parser.attributes(), [then, otherwise])

    def print(self, printer: Printer) -> None:
        printer.write(f"scf.if {printer.values(self.operands)} ")
        printer.write(f"-> ({printer.types(self.results)}) " if self.results else "")
        _print_body(printer, self.regions[0])
        if self.regions[1].blocks:
            printer.write(" else ")
            _print_body(printer, self.regions[1])
        printer.write(printer.attributes(self, (), " "))

    def verify(self, version: TritonVersion) -> None:
        for region in self.regions if self.results or self.regions[1].blocks else self.regions[:1]:
            require_body(region, Yield, types_of(self.results))


class While(LoopOp, name="scf.while"):
    region_count = 2
    declared_effects = Effects.NESTED
    initial = operand_list()
    outputs = result_list()

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        pairs = parser.enclosed("(", lambda: _parse_assignment(parser)) if parser.at("(") else []
        parser.expect(":")
        types = parser.signature([value for _, value in pairs])
        before = parser.region([argument._replace(type=value.type) for argument, value in pairs])
        parser.expect("do")
        regions = [before, parser.region()]
        operands = [value for _, value in pairs]
        return cls(operands, types, parser.keyword_attributes(), regions, (len(pairs),))

    def print(self, printer: Printer) -> None:
        pairs = _spell_assignments(printer, self.regions[0].blocks[0].arguments, self.operands)
        signature = FunctionType(tuple(types_of(self.operands)), tuple(types_of(self.results)))
        printer.write(f"scf.while {f'({pairs}) ' if pairs else ''}: {printer.spell(signature)} ")
        printer.region(self.regions[0])
        printer.write(" do ")
        printer.region(self.regions[1], show_arguments=True)
        printer.write(printer.attributes(self, (), " attributes "))

    def verify(self, version: TritonVersion) -> None:
        carried, results = types_of(self.operands), types_of(self.results)
        before = require_body(self.regions[0], Condition, [I1, *results])
        after = require_body(self.regions[1], Yield, carried)
        fits = types_of(before.arguments) == carried and types_of(after.arguments) == results
        require(fits, "its regions' arguments must match its operands and results")
