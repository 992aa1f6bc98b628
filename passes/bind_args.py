"""`--bind-args`."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from layoutc.analysis.kernel import kernels_of, original_arguments
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import arith, scf, tt
from layoutc.dialects.launch import Binding, read_plan
from layoutc.errors import UsageError
from layoutc.ir import AnyValue, Builder, FloatType, IntegerType, Module, Op
from layoutc.ir.attributes import integer_value
from layoutc.ir.types import F32, I1, I64
from layoutc.passmanager import Pass, Remarks
from layoutc.passmanager.options import suggestion
from layoutc.rewrite.constant_folding import fold_constants, wrapped
from layoutc.rewrite.fusion import Fusion, readers_of
from layoutc.rewrite.rematerialize import recompute

from .scheduling.access_order import synchronize_bound
from .scheduling.launch_plans import module_op

_FOLDED_BY_LLVM = arith.Constant | arith.Binary | arith.Cast | arith.Unary | tt.Splat
_LARGEST_FLOATS = {"f16": 65504.0, "bf16": 3.39e38, "f32": 3.4028235e38}


@dataclass(frozen=True)
class BindArgs(Pass, name="bind-args"):
    """Fixes scalar arguments, as in `bind-args{N=1024}`, so that a shape becomes static.

    ```mlir
    %blocks = arith.divsi %N, %c256 : i32
    scf.for %i = %c0 to %blocks step %c1
    ```
    becomes
    ```mlir
    scf.for %i = %c0 to %c4 step %c1
    ```
    Each option is an argument's name, or its position among the function's. The signature stays,
    and the launch plan refuses any other value.
    """

    takes_ttir = True
    values: tuple[tuple[str, str], ...] = ()

    @classmethod
    def from_options(cls, options: Mapping[str, str]) -> Pass:
        if not options:
            raise UsageError("pass 'bind-args' needs an argument and its value, such as N=1024")
        return cls(tuple(options.items()))

    def run(self, module: Module, remarks: Remarks) -> None:
        arguments, functions = original_arguments(module), kernels_of(module)
        plan = read_plan(module)
        bound = {binding.argument: binding.value for binding in plan.bindings}
        fresh = []
        for key, text in self.values:
            if key in module.constants:
                _check_constant(key, text, module.constants[key])
                remarks.applied(functions[0], f"bound {key} = {text}, as Triton already had")
                continue
            position = _position(module, functions[0], arguments, key)
            value = _value(module, functions[0], position, text)
            if bound.setdefault(position, value) != value:
                raise module.error(functions[0], f"'{key}' is already bound to {bound[position]}")
            fresh.append(position)
        bindings = tuple(Binding(*item) for item in sorted(bound.items()))
        replace(plan, bindings=bindings).attach(module_op(functions[0]))
        for function in functions:
            _substitute(function, {function.arguments[at]: bound[at] for at in fresh})
            fold_constants(function)
        for position in fresh:
            remarks.applied(functions[0], f"bound {arguments[position].name} = {bound[position]}")


def _check_constant(name: str, text: str, constant: object) -> None:
    type_ = F32 if isinstance(constant, float) else I1 if isinstance(constant, bool) else I64
    if constant is None or _number(text, type_) != constant:
        raise UsageError(f"the kernel was compiled for {name} = {text} alone")


def _position(module: Module, function: tt.Func, arguments: list[AnyValue], key: str) -> int:
    names = [value.name or "" for value in arguments]
    if key in names:
        return names.index(key)
    if key in map(str, range(len(arguments))):
        return int(key)
    hint = suggestion(key, names) or f"; it takes {', '.join(names) or 'none'}"
    raise module.error(function, f"the kernel has no argument '{key}'{hint}")


def _value(module: Module, function: tt.Func, position: int, text: str) -> int | float:
    argument = function.arguments[position]
    name, type_ = argument.name, argument.type
    if not isinstance(type_, IntegerType | FloatType):
        raise module.error(function, f"'{name}' is a {type_}, and only numbers can be bound")
    value = _number(text, type_)
    if value is None:
        raise module.error(function, f"'{name}' is an {type_}, which cannot be '{text}'")
    divisor = integer_value(function.argument_attributes(position).get("tt.divisibility")) or 1
    if isinstance(value, int) and value % divisor:
        raise module.error(
            function, f"'{name}' is declared a multiple of {divisor}; {value} is not"
        )
    return value


def _number(text: str, type_: IntegerType | FloatType) -> int | float | None:
    try:
        if isinstance(type_, FloatType):
            fits = abs(float(text)) <= _LARGEST_FLOATS.get(type_.name, sys.float_info.max)
            return float(text) if fits else None
        number = int(
            {"true": "1", "false": "0"}.get(text.lower(), text) if type_.bits == 1 else text
        )
    except ValueError:
        return None
    return number if number == wrapped(number, type_.bits) else None


def _substitute(function: tt.Func, numbers: Mapping[AnyValue, float]) -> None:
    Fusion(function).keep_apart(partial(_goes_by, numbers))
    if aligned := [v for v, n in numbers.items() if _gains_alignment(function, v, n)]:
        synchronize_bound(function, aligned)
    unbound = _copy_float_operands(function, numbers)
    builder = Builder.at_start(function.regions[0].blocks[0])
    for argument, number in numbers.items():
        users = [user for user in argument.uses if user not in unbound]
        argument.replace_uses(arith.constant(builder, number, argument.type), users)


def _gains_alignment(function: tt.Func, argument: AnyValue, number: float) -> bool:
    facts = function.argument_attributes(list(function.arguments).index(argument))
    return isinstance(number, int) and number % 2 == 0 and "tt.divisibility" not in facts


def _goes_by(arguments: Iterable[AnyValue], choice: Op) -> bool:
    """Whether these arguments have a say in which way a choice goes, or how often a loop runs."""
    deciding = choice.operands[: 3 if isinstance(choice, scf.For) else 1]
    return not set(backward_slice(deciding)).isdisjoint(arguments)


def _copy_float_operands(function: tt.Func, numbers: Mapping[AnyValue, float]) -> set[Op]:
    """Returns the ops that are to go on reading the arguments, since folding would move a rounding.

    LLVM would round a product of constants that was fused, and see through `* 1` or `- 0`.
    """
    fusion, constants, places = Fusion(function), _future_constants(function, numbers), []
    for product in function.find(arith.MulF):
        if product.result in constants and fusion.sums_fused_with(product):
            places += [(product, factor) for factor in product.operands]
        for reader in readers_of(product.result):
            if isinstance(reader, arith.MulF | arith.AddF | arith.SubF):
                places += [(reader, v) for v in reader.operands if constants.get(v)]
    unbound: set[Op] = set()
    for user, value in dict.fromkeys(places):
        copies: dict[Any, Any] = {}
        value.replace_uses(recompute(value, function, Builder.before(user), copies), [user])
        unbound |= {user, *(copy for copy in copies.values() if isinstance(copy, Op))}
    return unbound


def _future_constants(function: tt.Func, numbers: Mapping[AnyValue, float]) -> dict[AnyValue, bool]:
    """For each that the arguments have a part in, whether it may be 0, 1 or -1."""
    found = {argument: number in (-1, 0, 1) for argument, number in numbers.items()}
    literals: set[AnyValue] = set()
    for op in function.walk():
        if not isinstance(op, _FOLDED_BY_LLVM):
            continue
        bound = [value for value in op.operands if value not in literals]
        if not bound:
            literals.add(op.result)
        elif all(value in found for value in bound):
            found[op.result] = isinstance(op, arith.Binary) or found[bound[0]]
    return found
