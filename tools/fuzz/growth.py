"""Texts that grow in one way each. Every function takes the number of repeated pieces."""

from __future__ import annotations

from collections.abc import Callable

_HEADING = "// -----// IR Dump Before CSE (cse) ('builtin.module' operation) //----- //\n"


def repeated(piece: str, count: int, between: str = "\n") -> str:
    return between.join(
        [piece.replace("$i", str(i)).replace("$j", str(i + 1)) for i in range(count)]
    )


def function(body: str, name: str = "f") -> str:
    return f"tt.func @{name}(%v0: i32) {{\n{body}\ntt.return\n}}\n"


def ops(count: int, between: str = "\n") -> str:
    return function(repeated("%v$j = arith.addi %v$i, %v0 : i32", count, between))


def one_line(count: int) -> str:
    return ops(count, " ")


def functions(count: int) -> str:
    return repeated(function("", "f$i"), count)


def aliases(count: int) -> str:
    types = repeated("!t$i = tensor<$jxf32>", count)
    return f"{types}\n{function(repeated('%p$i = ub.poison : !t$i', count))}"


def locations(count: int) -> str:
    chain = repeated('#l$j = loc("name"(#l$i))', count)
    return f'module {{}} loc(#l{count})\n#l0 = loc("k.py":1:1)\n{chain}'


def blocks(count: int) -> str:
    return function(repeated("cf.br ^b$i\n^b$i:", count))


def early_exits(count: int) -> str:
    jumps = repeated("cf.cond_br %c, ^exit, ^b$i\n^b$i:", count)
    return function(f"%c = arith.constant true\n{jumps}\ncf.br ^exit\n^exit:")


def unreached_blocks(count: int) -> str:
    return function(repeated('%v$j = "my.op"() ({ my.end\n^b: my.end\n}) : () -> i32', count))


def forward_uses(count: int) -> str:
    uses, definitions = repeated("%u$i", count, ", "), repeated("%u$i = ub.poison : i32", count)
    types = repeated("i32", count, ", ")
    use = f'"my.use"({uses}) : ({types}) -> ()'
    return function(f"cf.br ^b\n^a:\n{use}\ntt.return\n^b:\n{definitions}\ncf.br ^a\n^c:")


def arguments(count: int) -> str:
    return f"tt.func @f({repeated('%a$i: i32 {n = $i}', count, ', ')}) {{ tt.return }}"


def unknown_ops(count: int) -> str:
    return function(repeated("%v$j = my.op %v$i, %v0 : i32", count))


def unknown_regions(count: int) -> str:
    return function("my.op " + repeated("%a$i{my.end %v0}", count, " "))


def unknown_attribute(count: int) -> str:
    return f"module attributes {{my.a = #my.words<{repeated('word$i', 10 * count, ' ')}>}} {{}}"


def comments(count: int) -> str:
    return f"#a = [1]{' ' * 10 * count}\n{repeated('// note $i', 4 * count)}\nmodule {{}}"


def dumps(count: int) -> str:
    return f"{_HEADING}module {{\n}}\n\n" * count


SHAPES: tuple[Callable[[int], str], ...] = (
    ops,
    one_line,
    functions,
    aliases,
    locations,
    blocks,
    early_exits,
    unreached_blocks,
    forward_uses,
    arguments,
    unknown_ops,
    unknown_regions,
    unknown_attribute,
    comments,
    dumps,
)
