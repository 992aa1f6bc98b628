"""Reads attributes, types and the aliases that stand for them."""

from __future__ import annotations

import re
from collections.abc import Callable

from layoutc.errors import Source
from layoutc.ir import attributes as attrs
from layoutc.ir import types
from layoutc.ir.attributes import Attribute, Opaque, unquote
from layoutc.ir.encodings import AMD_ENCODINGS, ENCODINGS, read_encoding, read_or_keep
from layoutc.ir.scanner import NAME, STRING, SUFFIX, Scanner, balanced, token
from layoutc.ir.types import BufferType, DescriptorType, PointerType, TensorType, Type
from layoutc.limits import MAX_ATTRIBUTES, MAX_MODULE_CHARACTERS, MAX_RANK

ALIAS_DEFINITION = token(r"([#!][A-Za-z_][\w$.-]*)\s*=")
_WHOLE_TYPE = token(rf"(!?{NAME}(?:{balanced('<', '>', 5)})?)")
_WHOLE_DICTIONARY = token(f"({balanced('{', '}', 2)})")
_PREFIXED = token(rf"([#!]{NAME}(?:-(?!>)[\w$.]*){{0,64}})")
_STRING = token(f"({STRING})")
_KEY = token(f"({NAME}|{STRING})")
_SYMBOL = token(rf"@({NAME}|{STRING})((?:::@(?:{NAME}|{STRING})){{0,64}})")
_NUMBER = token(r"(-?(?:0x[0-9A-Fa-f]{1,64}|\d{1,64}(\.\d*(?:[eE][-+]?\d+)?)?))(?!\w)")
_SIZE = token(r"(\d{1,18})\s*x")
_SIZES = token(r"(\d{1,18}(?:x\d{1,18}){0,64})(?!\w)")
_SCALAR = re.compile(r"([su]?)i(\d{1,7})|(?:b|t)?f(\d{1,3})(?:E\d+M\d+\w*)?")
_OPAQUE_PIECE = re.compile(rf"({STRING})|([#!]{SUFFIX})|(\s+)", re.ASCII)
_OTHER_TYPES = ("index", "none", "vector", "memref", "complex", "tuple")


class AttributeParser(Scanner):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self.aliases: dict[str, Attribute] = {}
        self.location_aliases: set[str] = set()
        """Kept apart, because there are many and hardly any becomes an attribute."""
        self.extents: dict[str, tuple[int, int]] = {}
        """Each alias's length and depth, with the aliases in it written out."""
        self.aliased_length = 0
        self.spellings: dict[Attribute, str] = {}
        """How the text wrote each dialect attribute, so that it can be printed the same way."""
        self.descriptors_are_wrapped: bool | None = None
        self._attribute_count = 0
        self._may_reuse = True
        self._known_types: dict[str, Type] = {}
        self._known_dictionaries: dict[str, dict[str, Attribute]] = {}

    def count_attribute(self) -> None:
        self._attribute_count += 1
        if self._attribute_count > MAX_ATTRIBUTES:
            limit = f"the limit of {MAX_ATTRIBUTES:,} attributes, types and aliases"
            raise self.error(f"the module is larger than {limit}")

    def alias_value(self, name: str) -> Attribute:
        """Reads a definition. Aliases of aliases can stand for far more than their text shows."""
        start, self.aliased_length, self.deepest = self.position, 0, 0
        self._may_reuse = False
        value = self.type() if name[0] == "!" else self.attribute()
        self._may_reuse = True
        length = self.position - start + self.aliased_length
        if length > MAX_MODULE_CHARACTERS:
            limit = f"{MAX_MODULE_CHARACTERS >> 20} Mi characters"
            raise self.error(
                f"written out, '{name}' would be longer than the limit of {limit}", start
            )
        self.extents[name] = length, self.deepest
        return value

    def encoding_or_type(self) -> Attribute:
        """Lines that define aliases may come first, as when pasted. Alone, they give the last."""
        while definition := self.match(ALIAS_DEFINITION):
            self.aliases[definition[1]] = self.alias_value(definition[1])
            if self.at_end:
                return self.aliases[definition[1]]
        if not self.text.startswith(("#", "!", "tensor<"), self.position):
            raise self.expected("an encoding such as #ttg.blocked<{...}>")
        return self.attribute()

    def type(self) -> Type:
        whole = _WHOLE_TYPE.match(self.text, self.position)
        known = whole and self._may_reuse and self._known_types.get(whole[1])
        if whole and known and not self.text.startswith("<", whole.end()):
            self.position = whole.end()
            return known
        self.count_attribute()
        self.descend()
        type_ = self._unseen_type()
        self.ascend()
        if whole and whole.end() == self.position:
            self._known_types[whole[1]] = type_
        return type_

    def result_types(self) -> list[Type]:
        """What follows an arrow: one type, or any number in parentheses."""
        return self.enclosed("(", self.type) if self.at("(") else [self.type()]

    def _unseen_type(self) -> Type:
        start = self.position
        if self.at("("):
            inputs = self.enclosed("(", self.type)
            self.expect("->")
            return types.FunctionType(tuple(inputs), tuple(self.result_types()))
        if self.at("<"):
            return self._triton_type(self._implied_type_name(), start)
        if self.at("!"):
            return self._triton_type(self.require(_PREFIXED, "a type")[1], start)
        name = self.word("a type")
        if scalar := _SCALAR.fullmatch(name):
            if scalar[2]:
                return types.IntegerType(int(scalar[2]), scalar[1])
            return types.FloatType(name, int(scalar[3]))
        if name == "tensor":
            self.expect("<")
            tensor = TensorType(*self._shaped_body())
            self.expect(">")
            return tensor
        if name not in _OTHER_TYPES:
            raise self.error(f"expected a type, found '{name}'", start)
        return types.OpaqueType(self._opaque(name))

    def _implied_type_name(self) -> str:
        """Where an op admits one kind of type, MLIR may leave out its name."""
        start = self.position
        body = self.bracketed()
        self.position = start
        inner = body[1:-1].strip()
        if not inner[:1].isdigit():
            return "!tt.tensordesc" if inner.startswith("tensor") else "!tt.ptr"
        flat = re.sub(balanced("<", ">", 5), "", inner)
        return "!ttg.memdesc" if flat.count(",") >= 2 else "!tt.tensordesc"

    def _triton_type(self, name: str, start: int) -> Type:
        bodies: dict[str, Callable[[], Type]] = {
            "!tt.ptr": self._pointer,
            "!tt.tensordesc": self._descriptor,
            "!ttng.tensordesc_im2col": lambda: types.Im2colType(self._descriptor()),
            "!ttg.memdesc": self._buffer,
        }
        if name in bodies:
            self.expect("<")
            type_ = bodies[name]()
            self.expect(">")
            return type_
        if "." in name or self.at("<"):
            return types.OpaqueType(self._opaque(name))
        aliased = self._alias(name, start)
        assert isinstance(aliased, Type)
        return aliased

    def _shaped_body(self) -> tuple[tuple[int, ...], Type, Attribute | None]:
        shape = []
        while size := self.match(_SIZE):
            shape.append(int(size[1]))
            if len(shape) > MAX_RANK:
                raise self.error(f"a shape has more than {MAX_RANK} dimensions")
        element = self.type()
        return tuple(shape), element, self.attribute() if self.accept(",") else None

    def _pointer(self) -> Type:
        pointee = self.type()
        space = str(self.attribute()) if self.accept(",") else "1"
        return PointerType(pointee, "" if space in ("1", '"global"') else space)

    def _descriptor(self) -> DescriptorType:
        wrapped = self.descriptors_are_wrapped = self.accept("tensor")
        if wrapped:
            self.expect("<")
        descriptor = DescriptorType(*self._shaped_body(), wrapped)
        if wrapped:
            self.expect(">")
        return descriptor

    def _buffer(self) -> Type:
        shape, element, encoding = self._shaped_body()
        self.expect(",")
        space = self.attribute()
        more = self.accept(",")
        mutable = more and self.accept("mutable")
        whole = shape
        if self.accept(",") if mutable else more:
            whole = tuple(map(int, self.require(_SIZES, "a shape")[1].split("x")))
        return BufferType(
            shape, element, encoding, space, mutable, None if whole == shape else whole
        )

    def attributes(self) -> dict[str, Attribute]:
        """A `{...}` dictionary, if one comes next."""
        if not self.at("{"):
            return {}
        whole = _WHOLE_DICTIONARY.match(self.text, self.position)
        if whole and self._may_reuse and whole[1] in self._known_dictionaries:
            self.position = whole.end()
            return dict(self._known_dictionaries[whole[1]])
        start, entries = self.position, self.enclosed("{", self._entry)
        found = dict(entries)
        if len(found) < len(entries):
            raise self.error("an attribute is given twice", start)
        if whole and whole.end() == self.position:
            self._known_dictionaries[whole[1]] = dict(found)
        return found

    def symbol_name(self) -> str:
        name = self.require(_SYMBOL, "a name such as @kernel")[1]
        return unquote(name) if name[0] == '"' else name

    def _entry(self) -> tuple[str, Attribute]:
        key = self.require(_KEY, "an attribute name")[1]
        value = self.attribute() if self.accept("=") else attrs.UNIT
        return unquote(key) if key[0] == '"' else key, value

    def attribute(self) -> Attribute:
        self.count_attribute()
        self.descend()
        attribute = self._dialect_attribute() if self.at("#") else self._builtin_attribute()
        self.ascend()
        return attribute

    def _builtin_attribute(self) -> Attribute:
        if number := self.match(_NUMBER):
            type_ = self.type() if self.accept(":") else None
            if number[2] is not None or isinstance(type_, types.FloatType):
                return attrs.Float(number[1], type_)
            return attrs.Integer(int(number[1], 16 if "x" in number[1] else 10), type_)
        if string := self.match(_STRING):
            return attrs.String(unquote(string[1]))
        if symbol := self.match(_SYMBOL):
            name = unquote(symbol[1]) if symbol[1][0] == '"' else symbol[1]
            return Opaque((f"@{symbol[1]}{symbol[2]}",)) if symbol[2] else attrs.Symbol(name)
        if self.at("["):
            return attrs.Array(tuple(self.enclosed("[", self.attribute)))
        if self.at("{"):
            return attrs.Dictionary(tuple(self.attributes().items()))
        if self.at("!") or self.at("("):
            return self.type()
        return self._named_attribute()

    def _named_attribute(self) -> Attribute:
        start = self.position
        name = self.word("an attribute")
        if name in ("true", "false", "unit"):
            return attrs.UNIT if name == "unit" else attrs.Bool(name == "true")
        if name == "dense" and self.at("<"):
            literal = self.bracketed()[1:-1].strip()
            self.expect(":")
            return attrs.Dense(literal, self.type())
        if name == "array":
            for bits in 32, 64:
                if self.match(token(rf"<\s*i{bits}\b")):
                    values = self.separated(self.integer) if self.accept(":") else []
                    self.expect(">")
                    return attrs.IntegerArray(tuple(values), bits)
        if name == "loc" and self.at("("):
            return Opaque((name + self.bracketed(),))
        if self.at("<") and name != "tensor" and name not in _OTHER_TYPES:
            return self._typed(self._opaque(name))
        self.position = start
        return self.type()

    def _typed(self, opaque: Opaque) -> Opaque:
        return Opaque((*opaque.parts, " : ", self.type())) if self.accept(":") else opaque

    def _dialect_attribute(self) -> Attribute:
        start = self.position
        name = self.require(_PREFIXED, "an attribute")[1]
        if "." not in name and not self.at("<"):
            return self._alias(name, start)
        if name in AMD_ENCODINGS:
            return self._amd_encoding(name)
        return read_encoding(self, name, start) if name in ENCODINGS else self._opaque(name)

    def _amd_encoding(self, name: str) -> Attribute:
        text = self._opaque(name)
        parameters = AttributeParser(Source(name, str(text.parts[0]).removeprefix(name)))
        encoding = read_or_keep(parameters, name, text)
        if self._may_reuse and len(text.parts) == 1:  # An alias keeps its own text.
            self.spellings.setdefault(encoding, str(text))
        return encoding

    def _alias(self, name: str, position: int) -> Attribute:
        if name in self.location_aliases:
            return Opaque((name,))
        if name not in self.aliases:
            raise self.error(f"undefined alias '{name}'", position)
        length, depth = self.extents.get(name, (0, 0))
        self.aliased_length += length
        self.reach(depth)
        return self.aliases[name]

    def _opaque(self, name: str) -> Opaque:
        if not self.at("<"):
            return Opaque((name,))
        start = self.position
        return self.with_aliases(name + self.bracketed(), start - len(name), skip=len(name))

    def with_aliases(self, text: str, start: int, skip: int = 0) -> Opaque:
        """Splits text that is otherwise kept as it is around the aliases in it."""
        parts: list[str | Attribute] = []
        plain, end = text[:skip], skip
        has_comment = "//" in text
        for piece in _OPAQUE_PIECE.finditer(text, skip):
            plain += text[end : piece.start()]
            end = piece.end()
            if piece[2] and "." not in piece[2] and not text.startswith("<", end):
                parts += [plain, self._alias(piece[2], start + piece.start())]
                plain = ""
            else:
                plain += " " if piece[3] and not has_comment else piece[0]
        return Opaque((*parts, plain + text[end:]))
