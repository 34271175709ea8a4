"""The LLVM instructions of each function in `primitives`, under the same name.

Each takes the builder and then the call's arguments: an `Access` for an array, and a value for the rest.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from jittok.kernels.jit.arrays import WORD, Access
from jittok.kernels.jit.machine_code import processor

BIT, BYTE, SHORT, INT, DOUBLE_WORD = (ir.IntType(bits) for bits in (1, 8, 16, 32, 128))
ENTRY = ir.FunctionType(WORD, [WORD.as_pointer()])


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _load_vector(builder: Any, array: Access, index: Any, lanes: int) -> Any:
    return builder.load(array.pointer(index, lanes, ir.VectorType(array.element, lanes)), align=1)


def _splat(builder: Any, word: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), builder.trunc(word, vector.element), INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, vector.count)(None))


def load_word(builder: Any, array: Access, index: Any) -> Any:
    return builder.load(array.pointer(index, 8 // array.element_bytes, WORD), align=1)


def store_word(builder: Any, array: Access, index: Any, word: Any) -> None:
    builder.store(word, array.pointer(index, 8 // array.element_bytes, WORD), align=1)


def copy(builder: Any, target: Access, at: Any, source: Access, start: Any, count: Any) -> None:
    if target.element != source.element:
        raise TypeError("copy needs two arrays of one type")
    ends = target.pointer(at, count), source.pointer(start, count)
    cgutils.raw_memmove(builder, *ends, count, target.element_bytes)


def prefetch(builder: Any, array: Access, index: Any) -> None:
    to_read, to_keep, as_data = INT(0), INT(3), INT(1)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), array.pointer(index, 0, BYTE), to_read, to_keep, as_data)


def bytes_between(builder: Any, array: Access, index: Any, low: Any, high: Any) -> Any:
    lanes = _load_vector(builder, array, index, 64)
    above_low = builder.sub(lanes, _splat(builder, low, lanes.type))
    width = _splat(builder, builder.sub(high, low), lanes.type)
    return builder.bitcast(builder.icmp_unsigned("<=", above_low, width), WORD)


def differing_bytes(builder: Any, array: Access, index: Any, other: Access, other_index: Any) -> Any:
    lanes, other_lanes = (
        _load_vector(builder, array, index, 64),
        _load_vector(builder, other, other_index, 64),
    )
    return builder.bitcast(builder.icmp_unsigned("!=", lanes, other_lanes), WORD)


def narrow_32(builder: Any, target: Access, at: Any, units: Access, start: Any) -> Any:
    lanes = _load_vector(builder, units, start, 32)
    narrow = ir.VectorType(BYTE, 32)
    builder.store(builder.trunc(lanes, narrow), target.pointer(at, 32, narrow), align=1)
    wide = builder.icmp_unsigned(">", lanes, _splat(builder, WORD(0x7F), lanes.type))
    return builder.zext(builder.bitcast(wide, INT), WORD)


def allowed_pairs(builder: Any, array: Access, index: Any, ranges: Access) -> Any:
    lanes = _load_vector(builder, array, index, 64)
    on_left = on_right = zeros = lanes.type(None)
    for row in range(8):
        fields = [builder.load(ranges.pointer(WORD(4 * row + field), 1)) for field in range(4)]
        low, width, left_bits, right_bits = (_splat(builder, field, lanes.type) for field in fields)
        within = builder.icmp_unsigned("<=", builder.sub(lanes, low), width)
        on_left = builder.select(within, left_bits, on_left)
        on_right = builder.select(within, right_bits, on_right)
    before = builder.shuffle_vector(zeros, on_left, ir.VectorType(INT, 64)(list(range(63, 127))))
    return builder.bitcast(builder.icmp_unsigned("!=", builder.and_(before, on_right), zeros), WORD)


def can_pack_bytes(builder: Any) -> Any:
    return BIT("+avx512vbmi2" in processor()[1].split(","))


def _pack(builder: Any, lanes: Any, chosen: Any) -> Any:
    name = "llvm.experimental.vector.compress.v64i8"
    return call(builder, name, lanes.type, lanes, chosen, lanes.type(None))


def pack_positions(builder: Any, target: Access, at: Any, base: Any, mask: Any) -> None:
    places = ir.VectorType(BYTE, 64)(list(range(64)))
    packed = _pack(builder, places, builder.bitcast(mask, ir.VectorType(BIT, 64)))
    entries = ir.VectorType(INT, 32)
    first = builder.zext(builder.shuffle_vector(packed, packed, entries(list(range(32)))), entries)
    builder.store(
        builder.add(first, _splat(builder, base, entries)), target.pointer(at, 32, entries), align=1
    )


def pack_utf8(builder: Any, target: Access, at: Any, units: Access, start: Any) -> Any:
    wide, octets = ir.VectorType(INT, 16), ir.VectorType(BYTE, 64)
    encoded = points = builder.zext(_load_vector(builder, units, start, 16), wide)
    forms = ((0x80, 2, 0x80C0), (0x800, 3, 0x8080E0), (0x10000, 4, 0x808080F0))
    for lowest, length, marks in forms[: units.element_bytes]:
        form = wide(marks)
        for place in range(length):
            digit = builder.and_(builder.lshr(points, wide(6 * (length - 1 - place))), wide(0x3F))
            form = builder.or_(form, builder.shl(digit, wide(8 * place)))
        encoded = builder.select(builder.icmp_unsigned(">=", points, wide(lowest)), form, encoded)
    # A lane's first byte is always used, and the others if their top bit is set.
    used = builder.icmp_signed("<", builder.bitcast(builder.or_(encoded, wide(0x80)), octets), octets(None))
    builder.store(
        _pack(builder, builder.bitcast(encoded, octets), used), target.pointer(at, 64, octets), align=1
    )
    surrogates = builder.icmp_unsigned("<", builder.sub(points, wide(0xD800)), wide(0x800))
    has_none = builder.icmp_unsigned("==", builder.bitcast(surrogates, SHORT), SHORT(0))
    return builder.select(has_none, builder.ctpop(builder.bitcast(used, WORD)), WORD(0))


def minimum_of_64(builder: Any, array: Access, index: Any) -> Any:
    lanes = _load_vector(builder, array, index, 64)
    return builder.zext(call(builder, "llvm.vector.reduce.umin.v64i32", INT, lanes), WORD)


def trailing_zeros(builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, BIT(0))


def leading_zeros(builder: Any, mask: Any) -> Any:
    return builder.ctlz(mask, BIT(0))


def population(builder: Any, mask: Any) -> Any:
    return builder.ctpop(mask)


def without_lowest(builder: Any, mask: Any) -> Any:
    return builder.and_(mask, builder.sub(mask, WORD(1)))


def shift_right(builder: Any, mask: Any, count: Any) -> Any:
    return builder.lshr(mask, count)


def high_product(builder: Any, left: Any, right: Any) -> Any:
    product = builder.mul(builder.zext(left, DOUBLE_WORD), builder.zext(right, DOUBLE_WORD))
    return builder.trunc(builder.lshr(product, DOUBLE_WORD(64)), WORD)


def choose(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    chosen = builder.select(condition, if_true, if_false)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


def rarely(builder: Any, condition: Any) -> Any:
    return call(builder, "llvm.expect.i1", BIT, condition, BIT(0))


def address_of(builder: Any, array: Access) -> Any:
    return builder.ptrtoint(array.pointer(WORD(0), 0), WORD)


def _array_at(element: Any) -> Any:
    def lower(builder: Any, address: Any, length: Any) -> Any:
        return cgutils.pack_struct(builder, [builder.inttoptr(address, element.as_pointer()), length])

    return lower


u8_at, u16_at, u32_at, i64_at = (_array_at(ir.IntType(bits)) for bits in (8, 16, 32, 64))


def run(builder: Any, step: Any) -> Any:
    frame = builder.inttoptr(step, WORD.as_pointer())
    return builder.call(builder.inttoptr(builder.load(frame), ENTRY.as_pointer()), [frame])
