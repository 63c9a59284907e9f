"""Building, reading and changing programs, op by op. docs/ir_api.md has the rules."""

import ctypes
import weakref
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from itertools import count, takewhile
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from meshrun import _ir_library as library
from meshrun._elements import DType, dtype_of, element_of
from meshrun._errors import ArgumentError, Error, FailedPreconditionError, NotFoundError
from meshrun._program import Program

SYMBOLIC = -(2**63)
OTHER, INTEGER, REAL, STRING, SYMBOL, ENUM, INTEGERS, DENSE, ARRAY, FIELDS = range(10)
UNKNOWN_ERROR = 2
Kind = TypeVar("Kind", bound="Part")


def encode(text: str) -> bytes:
    if "\0" in text:
        raise ArgumentError(f"{text!r} has a null character")
    return text.encode()


def decode(data: bytes) -> str:
    return data.decode(errors="replace")


class Part:
    """Something in a module, which it keeps alive."""

    def __init__(self, module: "Module", handle: library.Handle) -> None:
        self.module = module
        self._handle = handle

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and other._handle.item == self._handle.item

    def __hash__(self) -> int:
        return hash(self._handle.item)

    def _ask(self, name: str, *arguments: Any) -> Any:
        return self.module._call(name, self._handle, *arguments)

    def _get(self, kind: type[Kind], name: str, *arguments: Any) -> Kind:
        return kind(self.module, self._ask(name, *arguments))

    def _find(self, kind: type[Kind], name: str, *arguments: Any) -> Kind | None:
        found = self._get(kind, name, *arguments)
        return found if found._handle.item else None

    def _list(self, kind: type[Kind], name: str, counter: str = "") -> list[Kind]:
        return [self._get(kind, name, i) for i in range(self._ask(counter or name + "_count"))]


class Type(Part):
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and str(other) == str(self)

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        return decode(self._ask("type_text"))

    def _array(self) -> library.ArrayType:
        array: library.ArrayType = self._ask("type_as_array")
        if not array.element:
            raise ArgumentError(f"{self} is not a tensor")
        return array

    @property
    def dtype(self) -> DType:
        return dtype_of(self._array().element)

    @property
    def shape(self) -> tuple[int | None, ...]:
        array = self._array()
        return tuple(None if size == SYMBOLIC else size for size in array.dimensions[: array.rank])


class Attribute(Part):
    def __str__(self) -> str:
        return decode(self._ask("attribute_text"))

    @property
    def value(self) -> Any:
        """As a Python value, or as the attribute itself where there is none for it."""
        contents = self._ask("attribute_contents")
        data = ctypes.string_at(contents.data, contents.size)
        if contents.kind in (INTEGER, REAL):
            is_bool = contents.type.element == element_of(bool)
            number = contents.integer if contents.kind == INTEGER else contents.real
            return bool(number) if is_bool else number
        if contents.kind in (STRING, SYMBOL, ENUM):
            return decode(data)
        if contents.kind == INTEGERS:
            return tuple(np.frombuffer(data, np.int64).tolist())
        if contents.kind == DENSE:
            elements = np.frombuffer(data, dtype_of(contents.type.element))
            return np.resize(elements, contents.type.dimensions[: contents.type.rank])
        items = [(name, item.value) for name, item in self._items()]
        if contents.kind == ARRAY:
            return [value for _, value in items]
        return dict(items) if contents.kind == FIELDS else self

    def _items(self) -> Iterator[tuple[str, "Attribute"]]:
        name = ctypes.c_char_p()
        for index in range(self._ask("attribute_contents").count):
            item = self._get(Attribute, "attribute_item", index, ctypes.byref(name))
            yield decode(name.value or b""), item


class Attributes(MutableMapping[str, Any]):
    """It gives `Attribute`s, and takes whatever `Module.attribute` does."""

    def __init__(self, module: "Module", owner: str, *place: Any) -> None:
        self._module, self._owner, self._place = module, owner, place

    def _read(self) -> dict[str, Attribute]:
        handle = self._module._call(f"{self._owner}_attributes", *self._place)
        return dict(Attribute(self._module, handle)._items())

    def _write(self, name: str, value: library.Handle) -> None:
        self._module._call(f"set_{self._owner}_attribute", *self._place, encode(name), value)

    def __getitem__(self, name: str) -> Attribute:
        return self._read()[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._write(name, self._module.attribute(value)._handle)

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._write(name, library.Handle())

    def __iter__(self) -> Iterator[str]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())


class Value(Part):
    @property
    def type(self) -> Type:
        return self._get(Type, "value_type")

    @property
    def producer(self) -> "Op | None":
        return self._find(Op, "value_producer")

    @property
    def users(self) -> list["Op"]:
        found = takewhile(bool, (self._find(Op, "value_user", index) for index in count()))
        return [user for user in found if user]

    def replace_uses(self, replacement: "Value") -> None:
        """In every op but the one that makes the replacement."""
        self._ask("replace_uses", self.module._own(Value, replacement))


TypeLike = Type | str


class Op(Part):
    def __str__(self) -> str:
        return decode(self._ask("op_text")).rstrip()

    @property
    def name(self) -> str:
        return decode(self._ask("op_name"))

    @property
    def location(self) -> str:
        return decode(self._ask("op_location"))

    @property
    def operands(self) -> list[Value]:
        return self._list(Value, "op_operand")

    @property
    def results(self) -> list[Value]:
        return self._list(Value, "op_result")

    @property
    def result(self) -> Value:
        """The first."""
        return self._get(Value, "op_result", 0)

    @property
    def regions(self) -> list["Block"]:
        return self._list(Block, "op_region")

    @property
    def attributes(self) -> Attributes:
        return Attributes(self.module, "op", self._handle)

    @property
    def block(self) -> "Block":
        return self._get(Block, "op_block")

    @property
    def function(self) -> "Function":
        return self._get(Function, "op_function")

    @property
    def before(self) -> "Builder":
        return Builder(self.module, self._ask("before"))

    @property
    def after(self) -> "Builder":
        return Builder(self.module, self._ask("after"))

    def add_region(self, *arguments: TypeLike) -> "Block":
        return self._get(Block, "add_region", *self.module._types(arguments))

    def set_operand(self, index: int, value: Value) -> None:
        self._ask("set_operand", index, self.module._own(Value, value))

    def set_location(self, file: str, line: int, column: int = 0) -> None:
        self._ask("set_location", encode(file), line, column)

    def erase(self) -> None:
        self._ask("erase_op")


class Builder:
    """Puts ops at one place, in the order of the calls."""

    def __init__(self, module: "Module", place: library.Place) -> None:
        self.module = module
        self._place = place

    def _make(self, name: str, *arguments: Any) -> Op:
        return Op(self.module, self.module._call(name, self._place, *arguments))

    def op(
        self,
        name: str,
        operands: Sequence[Value] = (),
        results: Sequence[TypeLike] = (),
        attributes: Mapping[str, Any] | None = None,
    ) -> Op:
        """By its full name, with the attributes of its generic form."""
        module = self.module
        made = {key: module.attribute(value) for key, value in (attributes or {}).items()}
        lists = *module._handles(Value, operands), *module._types(results)
        op = self._make("build_op", encode(name), *lists)
        op.attributes.update(made)
        return op

    def parse(self, text: str, *values: Value) -> Op:
        """One op, in which %arg0, %arg1 and so on stand for the values."""
        return self._make("parse_op", encode(text), *self.module._handles(Value, values))

    def constant(self, array: ArrayLike) -> Value:
        return self._make("build_constant", self.module.attribute(np.asarray(array))._handle).result

    def call(self, callee: "Function", *operands: Value) -> list[Value]:
        handles = self.module._own(Function, callee), *self.module._handles(Value, operands)
        return self._make("build_call", *handles).results

    def return_(self, *values: Value) -> Op:
        return self._make("build_return", *self.module._handles(Value, values))

    def clone(self, op: Op) -> Op:
        return self._make("clone_op", self.module._own(Op, op))

    def move(self, op: Op) -> None:
        self.module._call("move_op", self._place, self.module._own(Op, op))


class Block(Part):
    @property
    def arguments(self) -> list[Value]:
        return self._list(Value, "block_argument")

    @property
    def ops(self) -> list[Op]:
        ops = []
        op = self._find(Op, "first_op")
        while op:
            ops.append(op)
            op = op._find(Op, "next_op")
        return ops

    @property
    def owner(self) -> Op | None:
        return self._find(Op, "block_owner")

    @property
    def end(self) -> Builder:
        return Builder(self.module, self._ask("at_end"))

    def walk(self) -> list[Op]:
        """Its ops in order, each before those in its regions."""
        ops = []
        for op in self.ops:
            ops += [op, *(inner for region in op.regions for inner in region.walk())]
        return ops


class Function(Part):
    @property
    def name(self) -> str:
        return decode(self._ask("function_name"))

    @property
    def is_public(self) -> bool:
        return bool(self._ask("function_is_public"))

    @property
    def body(self) -> Block:
        return self._get(Block, "function_body")

    @property
    def result_types(self) -> list[Type]:
        return self._list(Type, "function_result_type", "function_result_count")

    @property
    def attributes(self) -> Attributes:
        return Attributes(self.module, "function", self._handle)

    def argument_attributes(self, index: int) -> Attributes:
        return Attributes(self.module, "argument", self._handle, index)

    def result_attributes(self, index: int) -> Attributes:
        return Attributes(self.module, "result", self._handle, index)


class Module:
    """A program that can be changed: empty, or from a `Program` or any source of one."""

    _pointer: int | None

    def __init__(self, source: Any = None) -> None:
        if source is None:
            self._create("ir_module_create", None)
        else:
            program = source if isinstance(source, Program) else Program(source)
            self._create("ir_module_from_program", library.program_pointer(program._handle))

    def _create(self, name: str, origin: int | None) -> Self:
        made = ctypes.c_void_p()
        library.check(library.function(name)(origin, ctypes.byref(made)))
        self._pointer = made.value
        weakref.finalize(self, library.function("ir_module_destroy"), made.value).atexit = False
        return self

    @property
    def _address(self) -> int:
        if self._pointer is None:
            raise FailedPreconditionError("the pass that was lent this module has ended")
        return self._pointer

    def _call(self, name: str, *arguments: Any) -> Any:
        address = self._address
        result = library.function("ir_" + name)(*arguments)
        library.check(library.function("ir_module_take_error")(address))
        return result

    def _do(self, name: str, *arguments: Any) -> None:
        library.check(library.function("ir_module_" + name)(self._address, *arguments))

    def _own(self, kind: type[Part], part: Any) -> library.Handle:
        if not isinstance(part, kind) or part.module is not self:
            raise ArgumentError(f"expected a {kind.__name__} of this module, but got {part!r}")
        return part._handle

    def _handles(self, kind: type[Part], parts: Sequence[Any]) -> tuple[Any, int]:
        handles = [self._own(kind, part) for part in parts]
        return (library.Handle * len(handles))(*handles), len(handles)

    def _types(self, types: Sequence[TypeLike]) -> tuple[Any, int]:
        parsed = [self.parse_type(item) if isinstance(item, str) else item for item in types]
        return self._handles(Type, parsed)

    def _make(self, kind: type[Kind], name: str, *arguments: Any) -> Kind:
        return kind(self, self._call(name, self._address, *arguments))

    def tensor_type(self, shape: Sequence[int | None], dtype: DTypeLike) -> Type:
        sizes = (ctypes.c_int64 * len(shape))(*(SYMBOLIC if n is None else n for n in shape))
        array = library.ArrayType(element_of(dtype), len(shape), sizes)
        return self._make(Type, "tensor_type", array)

    def parse_type(self, text: str) -> Type:
        return self._make(Type, "parse_type", encode(text))

    def parse_attribute(self, text: str) -> Attribute:
        return self._make(Attribute, "parse_attribute", encode(text))

    def attribute(self, value: Any) -> Attribute:
        """A tuple of integers becomes an array<i64>, a list an array, and a function its symbol."""
        if isinstance(value, Function):
            return self._make(Attribute, "symbol_attribute", encode(value.name))
        if isinstance(value, str | bytes):
            data = value.encode() if isinstance(value, str) else value
            return self._make(Attribute, "string_attribute", data, len(data))
        if isinstance(value, tuple):
            integers = (ctypes.c_int64 * len(value))(*value)
            return self._make(Attribute, "integers_attribute", integers, len(value))
        if isinstance(value, list | dict):
            return self._compound(value)
        if isinstance(value, np.ndarray):
            type_ = self.tensor_type(value.shape, value.dtype)
            return type_._get(Attribute, "dense_attribute", value.tobytes(), value.nbytes)
        if isinstance(value, int | float | complex | np.generic):
            return self._number(np.asarray(value))
        return Attribute(self, self._own(Attribute, value))

    def _compound(self, value: list[Any] | dict[str, Any]) -> Attribute:
        items = value.values() if isinstance(value, dict) else value
        names = None
        if isinstance(value, dict):
            names = (ctypes.c_char_p * len(value))(*map(encode, value))
        handles = self._handles(Attribute, [self.attribute(item) for item in items])
        return self._make(Attribute, "compound_attribute", names, *handles)

    def _number(self, number: np.ndarray) -> Attribute:
        element = element_of(number.dtype)
        if number.dtype.kind == "c":
            parts = float(number.real), float(number.imag)
            return self._make(Attribute, "complex_attribute", element, *parts)
        if "float" in number.dtype.name:
            return self._make(Attribute, "real_attribute", element, float(number))
        return self._make(Attribute, "integer_attribute", element, int(number))

    @property
    def attributes(self) -> Attributes:
        return Attributes(self, "module", self._address)

    @property
    def functions(self) -> list[Function]:
        total = self._call("function_count", self._address)
        return [self._make(Function, "function_at", index) for index in range(total)]

    def function(self, name: str | None = None) -> Function:
        """By default, the entry."""
        found = self._make(Function, "find_function", None if name is None else encode(name))
        if not found._handle.item:
            raise NotFoundError(f"there is no function @{name or 'main'}")
        return found

    def add_function(
        self,
        name: str,
        arguments: Sequence[TypeLike],
        results: Sequence[TypeLike],
        *,
        public: bool = True,
    ) -> Function:
        """It is a declaration until its body has ops."""
        lists = *self._types(arguments), *self._types(results)
        return self._make(Function, "add_function", encode(name), public, *lists)

    def walk(self) -> list[Op]:
        return [op for function in self.functions for op in function.body.walk()]

    def link(self, source: Any, entry: str | None = None) -> Function:
        """Copies in the functions of another module, and returns its entry, or the one named."""
        other = source if isinstance(source, Module) else Module(source)
        found = library.Handle()
        name = None if entry is None else encode(entry)
        self._do("link", other._address, name, ctypes.byref(found))
        return Function(self, found)

    def verify(self) -> None:
        self._do("verify")

    def clone(self) -> "Module":
        return Module.__new__(Module)._create("ir_module_clone", self._address)

    def run_passes(self, *names: str) -> None:
        """Afterwards, functions, blocks, ops and values must be looked up again."""
        self._do("run_passes", encode(",".join(names)))

    def text(self, *, locations: bool = False) -> str:
        blob = library.Blob()
        self._do("print", locations, ctypes.byref(blob))
        data = ctypes.string_at(blob.data, blob.size)
        library.function("blob_destroy")(ctypes.byref(blob))
        return decode(data)

    def program(self) -> Program:
        self.verify()
        return Program(self.text(locations=True), name="module")

    def __str__(self) -> str:
        return self.text()


# They stay when they are unregistered, since another thread may be running one.
_callbacks: list[Any] = []


def register_pass(name: str, run: Callable[[Module], None], summary: str = "") -> None:
    """Makes `run` a pass for `run_passes`. It changes the module that it is lent."""

    def call(address: int, _: int | None) -> int | None:
        module = Module.__new__(Module)
        module._pointer = address
        try:
            run(module)
        except BaseException as error:  # Nothing can pass through the library.
            code = error.code if isinstance(error, Error) else UNKNOWN_ERROR
            return library.make_status(code, f"{type(error).__name__}: {error}")
        finally:
            module._pointer = None
        return None

    callback = library.PassFunction(call)
    library.check(library.function("pass_register")(encode(name), encode(summary), callback, None))
    _callbacks.append(callback)


def unregister_pass(name: str) -> None:
    library.check(library.function("pass_unregister")(encode(name)))
