"""The forms of Hopper's instructions."""

import math

from tests.sim.probes.model import Probe, expand, width_of

ROUNDED, WHOLE = "<rn,rz,rm,rp>", "<rni,rzi,rmi,rpi>"
INTEGERS, WORDS, HALVES = "<u16,u32,u64,s16,s32,s64>", "<b16,b32,b64>", "<f16,f16x2,bf16,bf16x2>"
EVERY_INTEGER = "<u8,s8,u16,s16,u32,s32,u64,s64>"
_LETTERS = {1: "b", 8: "h", 16: "h", 32: "r", 64: "l"}


def assembly(name, text, kinds, **bounds):
    constraints = "=" + ",".join(_LETTERS[width_of(kind)] for kind in kinds)
    operands = ", ".join(f"%{letter}" for letter in "abcd"[: len(kinds) - 1])
    types = ", ".join(f"{{{place}}}" for place in range(1, len(kinds)))
    attributes = f'constraints = "{constraints}", packed_element = 1 : i32, pure = true'
    code = f'tt.elementwise_inline_asm "{text}" {{{attributes}}} {operands} : {types} -> {{0}}'
    return Probe(name, code, tuple(kinds), in_registers=True, **bounds)


def forms(pattern, signature, operands=None, **bounds):
    """In `signature`, -1 is the instruction's last type, and `wide` twice that."""
    for spelling in expand(pattern):
        parts = spelling.split(".")
        known = {"wide": f"{parts[-1][0]}{2 * width_of(parts[-1])}"}
        known |= {str(-place): part for place, part in enumerate(reversed(parts), 1)}
        kinds = [known.get(word, word) for word in signature.split()]
        listed = operands or ", ".join(f"${place}" for place in range(len(kinds)))
        name = f"{spelling} {operands}" if operands else spelling
        yield assembly(name, f"{spelling} {listed};", kinds, **bounds)


UNARY, BINARY, TERNARY, CONVERSION = "-1 -1", "-1 -1 -1", "-1 -1 -1 -1", "-2 -1"
_EXACT = {
    UNARY: f"""
        <abs,neg>.<s16,s32,s64,f32,ftz.f32,f64,f16,ftz.f16x2,bf16,bf16x2> <not,cnot>.{WORDS}
        not.pred brev.<b32,b64> <rcp,sqrt>.{ROUNDED}.<f32,ftz.f32,f64>
        cvt.{WHOLE}.<f16.f16,bf16.bf16,f32.f32,ftz.f32.f32,sat.f32.f32,f64.f64>
        cvt.<sat,ftz,ftz.sat>.f32.f32""",
    BINARY: f"""
        <add,sub,mul.lo,mul.hi,div,rem,min,max>.{INTEGERS} <add,sub>.sat.s32 <add,min,max>.<u16x2,s16x2>
        <min,max>.relu.<s32,s16x2> mul24.<lo,hi>.<u32,s32> <and,or,xor>.<pred,b16,b32,b64>
        <add,sub,mul,div>.{ROUNDED}.<f32,ftz.f32,f64> <add,sub,mul>.<,sat,ftz.sat>.<f32,f16,f16x2>
        <add,sub,mul>.rn.<bf16,bf16x2> copysign.<f32,f64> <min,max>.<f64,ftz.f32,ftz.f16x2>
        <min,max>.<,NaN>.<,xorsign.abs>.<f32,f16,f16x2,bf16,bf16x2>""",
    TERNARY: f"""
        <mad.lo,mad.hi,sad>.{INTEGERS} mad24.<lo,hi>.<u32,s32> <mad,mad24>.hi.sat.s32
        fma.{ROUNDED}.<f32,ftz.f32,sat.f32,f64> mad.rn.<f32,f64> fma.rn.<,relu>.{HALVES}
        fma.rn.<ftz,sat>.f16x2 shf.<l,r>.<clamp,wrap>.b32""",
    "b32 b32 b32 b32": "prmt.b32 <dp4a,dp2a.lo,dp2a.hi>.<u32,s32>.<u32,s32>",
    "wide -1 -1": "mul.wide.<u16,s16,u32,s32>",
    "wide -1 -1 wide": "mad.wide.<u16,s16,u32,s32>",
    "-1 -1 u32": "shl.<b16,b32,b64> shr.<b32,u16,u32,u64,s16,s32,s64> szext.<clamp,wrap>.<u32,s32>",
    "-1 u32 u32": "bmsk.<clamp,wrap>.b32",
    "-1 -1 u32 u32": "bfe.<u32,s32>",
    "-1 -1 -1 u32 u32": "bfi.b32",
    "u32 -1": "<popc,clz>.<b32,b64> bfind.<,shiftamt>.<u32,u64,s32,s64>",
    "pred -1": "testp.<finite,infinite,number,notanumber,normal,subnormal>.<f32,f64>",
    "pred -1 -1": """
        setp.<eq,ne,lt,le,gt,ge>.<s16,u32,s64,f32> setp.<lo,ls,hi,hs>.u32 setp.ne.b32
        setp.<equ,neu,ltu,leu,gtu,geu,num,nan>.<f32,f16> setp.lt.<ftz.f32,f64,bf16>""",
    "pred -1 -1 pred": "setp.lt.<and,or,xor>.<s32,f32>",
    "-2 -1 -1": """
        set.<lt,geu>.<u32,f32>.<f32,f64> set.eq.<f16x2,u32>.f16x2 set.gt.<bf16x2,s32>.bf16x2
        set.le.<f16,bf16>.<s32,f32> cvt.<rn,rz>.<,relu>.<,satfinite>.<f16x2,bf16x2>.f32
        cvt.rn.satfinite.<,relu>.<e4m3x2,e5m2x2>.f32""",
    "-1 -1 -1 pred": "selp.<b16,f32,u64>",
    "-2 -2 -2 -1": "slct.<b32,f64>.<s32,f32> slct.ftz.b32.f32",
    "b32 -1 -1": "cvt.pack.sat.<u16,s16>.s32",
    "b32 s32 s32 b32": "cvt.pack.sat.<u8,s8,u4,s4,u2,s2>.s32.b32",
    CONVERSION: f"""
        cvt.{EVERY_INTEGER}.<s8,u16,s32,u64> cvt.sat.<u8,s8,u16>.<s16,u32,s32,s64> cvt.sat.<u64.s32,s64.u64>
        cvt.rzi.{EVERY_INTEGER}.<f16,f32,f64> cvt.<rni,rmi,rpi>.<s8,u16,s32,u64>.<f32,f64>
        cvt.rzi.<s16,u32,s64>.bf16 cvt.rpi.ftz.s32.f32 cvt.rni.sat.s8.f32
        cvt.{ROUNDED}.<f16,bf16,f32,f64>.<s16,u32,s32,u64,s64> cvt.rn.<f16,f32>.<u8,s8>
        cvt.{ROUNDED}.<f16.f32,bf16.f32,f32.f64,ftz.f32.f64,f16.f64,bf16.f64,bf16.f16,f16.bf16>
        cvt.<f32.f16,f32.bf16,f64.f32,ftz.f64.f32,f64.f16,f64.bf16,sat.f32.f16> cvt.rp.ftz.f16.f32
        cvt.<rn,rz>.<relu,satfinite,relu.satfinite>.<f16,bf16>.f32 cvt.rn.sat.f16.f32
        cvt.<rn,rz,rn.relu,rna,rna.satfinite>.tf32.f32
        cvt.rn.satfinite.<,relu>.<e4m3x2,e5m2x2>.f16x2 cvt.rn.<,relu>.f16x2.<e4m3x2,e5m2x2>""",
}

_PIECES = {
    ("halves", "b32 b32"): ".reg .b16 l, h; mov.b32 {l, h}, $1; mov.b32 $0, {h, l};",
    ("bytes", "b32 b32"): """
        .reg .b8 b<4>; mov.b32 {b0, b1, _, b3}, $1; mov.b32 $0, {b3, b0, b1, b0};""",
    ("guards", "b32 s32 s32"): """
        .reg .pred p, q; setp.lt.s32 p|q, $1, $2;
        @p mov.b32 $0, 010; @!p mov.b32 $0, -0x7; @q add.s32 $0, $0, 1 << 4;""",
    ("pairs", "b32 f16x2 f16x2"): """
        .reg .pred p, q; setp.gt.f16x2 p|q, $1, $2; selp.b32 $0, 1, 0, p; @q or.b32 $0, $0, 2;""",
    ("constants", "f32 f32"): "fma.rn.f32 $0, $1, 0fBFB8AA3B, 0.1; add.rn.f32 $0, $0, -1e-3;",
    ("long constants", "f64 f64"): "fma.rn.f64 $0, $1, 0d3FF8000000000001, 0.1;",
    ("extension", "b32 f32"): "cvt.rzi.s8.f32 $0, $1;",
    ("loop", "b32 b32"): """
        .reg .pred p; .reg .b32 x; mov.b32 x, $1; mov.b32 $0, 0;
        again: setp.eq.b32 p, x, 0; @p bra done;
        shr.u32 x, x, 3; add.s32 $0, $0, 1; bra again; done:""",
    ("long field", "b64 b64 u32 u32"): """
        .reg .b32 s, n; and.b32 s, $2, 127; and.b32 n, $3, 127;
        bfe.s64 $0, $1, s, n; bfi.b64 $0, $0, $1, n, s;""",
    ("lanes", "b32 b32"): """
        .reg .b32 t; mov.u32 t, %tid.x; mov.u32 $0, %lanemask_gt; xor.b32 $0, $0, t;
        mov.u32 t, %laneid; mad.lo.u32 $0, $0, t, $1;""",
}

INSTRUCTIONS = [
    *(
        probe
        for signature, patterns in _EXACT.items()
        for pattern in patterns.split()
        for probe in forms(pattern, signature)
    ),
    *(
        assembly(name, f"{{ {' '.join(text.split())} }}", kinds.split())
        for (name, kinds), text in _PIECES.items()
    ),
    *(
        assembly(f"prmt.b32.{mode}", f"prmt.b32.{mode} $0, $1, $2, $3;", ["b32"] * 4)
        for mode in "f4e b4e rc8 ecl ecr rc16".split()
    ),
    *(
        probe
        for table in ("0xea", "0x96", "0x1b", "(0xf0 & 0xcc) | ~0xaa & 0xff")
        for probe in forms("lop3.b32", TERNARY, f"$0, $1, $2, $3, {table}")
    ),
    *forms("shfl.sync.<up,down,bfly,idx>.b32", TERNARY, "$0, $1, $2, $3, -1"),
    *forms("vote.sync.<all,any,uni>.pred", "pred pred", "$0, !$1, -1"),
    *forms("vote.sync.ballot.b32", "b32 pred", "$0, $1, -1"),
    *forms("redux.sync.<add.u32,min.s32,max.u32,and.b32,or.b32,xor.b32>", UNARY, "$0, $1, -1"),
    *forms("<ex2,rcp,sqrt,rsqrt>.approx.<,ftz>.f32", UNARY, steps=2),
    *forms("lg2.approx.<,ftz>.f32", UNARY, steps=2, error=2**-22),
    *forms("<sin,cos>.approx.<,ftz>.f32", UNARY, error=2**-20.5, domain=(0, 2 * math.pi)),
    *forms("tanh.approx.f32", UNARY, steps=2**12),
    *forms(f"tanh.approx.{HALVES}", UNARY, steps=1),
    *forms("ex2.approx.<f16,f16x2,ftz.bf16,ftz.bf16x2>", UNARY, steps=1.1),
    *forms("div.<approx,full>.<,ftz>.f32", BINARY, steps=2),
    *forms("rsqrt.approx.f64", UNARY, steps=2),
    *forms("<rcp,rsqrt>.approx.ftz.f64", UNARY, steps=2**33),
]
