"""`lanes` as LLVM's vector instructions, which it turns into those of any processor."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from daskmetrics._kernels import lanes, processors

_TARGET = processors.target()
_INT = ir.IntType(32)
_SCALARS = {types.float32: ir.FloatType(), types.float64: ir.DoubleType(), types.int32: _INT}
Emit = Callable[..., Any]


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * _TARGET.vector_bytes // dtype.bitwidth
        super().__init__(f"lanes({dtype})")

    @property
    def in_llvm(self) -> Any:
        return ir.VectorType(_SCALARS[self.dtype], self.count)


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.in_llvm))


def _compiles(
    function: Any, *patterns: Any, gives: Callable[[Any], Any] = lambda first: first
) -> Callable[[Emit], Emit]:
    """Registers an emitter that compiles `function` for arguments of the types in `patterns`.

    `gives` derives the type of the result from that of the first argument.
    The emitter is given a builder and the arguments: an array as its data, a float as a vector.
    """

    def typer(a: Any, b: Any = None, c: Any = None, d: Any = None, e: Any = None) -> Any:
        kinds = [kind for kind in (a, b, c, d, e) if kind is not None]  # numba binds them by name
        fits = len(kinds) == len(patterns) and all(map(isinstance, kinds, patterns))
        return gives(kinds[0]) if fits else None

    def register(emit: Emit) -> Emit:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def prepared(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Float):
                    value = context.cast(builder, value, kind, signature.args[0].dtype)
                    return _repeated(builder, value, signature.args[0].in_llvm)
                return value

            result = emit(builder, *map(prepared, signature.args, values))
            return context.get_dummy_value() if result is None else result

        type_callable(function)(lambda _: typer)
        lower_builtin(function, *patterns)(lower)
        return emit

    return register


def _compiles_pair(function: Any, **result: Any) -> Callable[[Emit], Emit]:
    """Compile an operation of a vector with another vector, or with a number."""

    def register(emit: Emit) -> Emit:
        for second in (Vector, types.Float):
            _compiles(function, Vector, second, **result)(emit)
        return emit

    return register


def _repeated(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, vector.count)(None))


def _call(builder: Any, name: str, result: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    vector = values[-1].type
    if isinstance(vector, ir.VectorType):
        name += f".v{vector.count}{vector.element.intrinsic_name}"
    kind = ir.FunctionType(result, [value.type for value in values])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, values, fastmath=flags)


def _vector_at(builder: Any, data: Any, start: Any) -> Any:
    (dtype,) = (dtype for dtype, scalar in _SCALARS.items() if scalar == data.type.pointee)
    vector = Vector(dtype).in_llvm
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


@_compiles(lanes.width, types.Array, gives=lambda _: types.intp)
def _width(builder: Any, data: Any) -> Any:
    return ir.IntType(64)(_vector_at(builder, data, _INT(0)).type.pointee.count)


@_compiles(lanes.load, types.Array, types.Integer, gives=lambda values: Vector(values.dtype))
def _load(builder: Any, data: Any, start: Any) -> Any:
    return builder.load(_vector_at(builder, data, start), align=4)


@_compiles(lanes.store, types.Array, types.Integer, Vector, gives=lambda _: types.none)
def _store(builder: Any, data: Any, start: Any, vector: Any) -> None:
    builder.store(vector, _vector_at(builder, data, start), align=4)


@_compiles_pair(operator.add)
def _add(builder: Any, first: Any, second: Any) -> Any:
    return builder.fadd(first, second, flags=["contract"])


@_compiles_pair(operator.sub)
def _subtract(builder: Any, first: Any, second: Any) -> Any:
    return builder.fsub(first, second, flags=["contract"])


@_compiles_pair(operator.mul)
def _multiply(builder: Any, first: Any, second: Any) -> Any:
    return builder.fmul(first, second, flags=["contract"])


@_compiles(abs, Vector)
def _abs(builder: Any, vector: Any) -> Any:
    return _call(builder, "llvm.fabs", vector.type, vector)


@_compiles(lanes.root, Vector)
def _root(builder: Any, vector: Any) -> Any:
    return _call(builder, "llvm.sqrt", vector.type, vector)


@_compiles_pair(lanes.lesser)
def _lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


@_compiles_pair(lanes.below, gives=lambda _: types.int64)
def _below(builder: Any, first: Any, second: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", first, second), ir.IntType(first.type.count))
    return builder.zext(bits, ir.IntType(64))


@_compiles(lanes.lowest_bit, types.Integer)
def _lowest_bit(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))


@_compiles(lanes.total, Vector, gives=lambda vector: vector.dtype)
def _total(builder: Any, vector: Any) -> Any:
    scalar = vector.type.element
    return _call(builder, "llvm.vector.reduce.fadd", scalar, scalar(0), vector, flags=("reassoc",))


@_compiles(lanes.least, Vector, gives=lambda vector: vector.dtype)
def _least(builder: Any, vector: Any) -> Any:
    return _call(builder, "llvm.vector.reduce.fmin", vector.type.element, vector, flags=("nnan",))


def _x86(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}")
    return builder.call(function, values)


def _add_in_register(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    n = sums.type.count
    if _TARGET.adds_byte_products:
        return _x86(builder, f"avx512.vpdpbusd.{32 * n}", sums.type, sums, unsigned, signed)
    multiply, add = "avx2.pmadd.ub.sw", "avx2.pmadd.wd"
    if n == 16:
        multiply, add = "avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"
    as_bytes, shorts = ir.VectorType(ir.IntType(8), 4 * n), ir.VectorType(ir.IntType(16), 2 * n)
    factors = (builder.bitcast(factor, as_bytes) for factor in (unsigned, signed))
    pairs = _x86(builder, multiply, shorts, *factors)
    return builder.add(sums, _x86(builder, add, sums.type, pairs, shorts([1] * 2 * n)))


@_compiles(lanes.add_byte_products, Vector, Vector, types.Integer)
def _add_byte_products(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """The instructions take one register, which is half a vector."""
    n = sums.type.count // 2
    register = ir.VectorType(_INT, n)
    factors, halves = _repeated(builder, signed, register), []
    for places in (range(n), range(n, 2 * n)):
        old, new = (builder.shuffle_vector(v, v, register(list(places))) for v in (sums, unsigned))
        halves.append(_add_in_register(builder, old, new, factors))
    return builder.shuffle_vector(*halves, sums.type(list(range(2 * n))))


@_compiles(lanes.add_short_products, Vector, Vector, types.Integer)
def _add_short_products(builder: Any, sums: Any, pairs: Any, pair: Any) -> Any:
    """LLVM knows this pattern, and has one instruction for it on x86."""
    n = sums.type.count
    shorts, wide = ir.VectorType(ir.IntType(16), 2 * n), ir.VectorType(_INT, 2 * n)
    factors = (builder.bitcast(v, shorts) for v in (pairs, _repeated(builder, pair, sums.type)))
    products = builder.mul(*(builder.sext(factor, wide) for factor in factors))
    even, odd = (
        builder.shuffle_vector(products, products, sums.type(list(range(first, 2 * n, 2))))
        for first in (0, 1)
    )
    return builder.add(sums, builder.add(even, odd))


@_compiles(lanes.as_floats, Vector, gives=lambda _: Vector(types.float32))
def _as_floats(builder: Any, vector: Any) -> Any:
    return builder.sitofp(vector, Vector(types.float32).in_llvm)


@_compiles(lanes.prefetch, types.Array, types.Integer, gives=lambda _: types.none)
def _prefetch(builder: Any, data: Any, place: Any) -> None:
    address = builder.bitcast(builder.gep(data, [place]), ir.IntType(8).as_pointer())
    to_read, into_second_cache, as_data = _INT(0), _INT(2), _INT(1)
    _call(builder, "llvm.prefetch", ir.VoidType(), address, to_read, into_second_cache, as_data)


@_compiles(
    lanes.copy_bytes, *[types.Array, types.Integer] * 2, types.Integer, gives=lambda _: types.none
)
def _copy_bytes(builder: Any, target: Any, place: Any, source: Any, start: Any, size: Any) -> None:
    cgutils.raw_memcpy(builder, builder.gep(target, [place]), builder.gep(source, [start]), size, 1)
