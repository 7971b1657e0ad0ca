"""Tables whose rows compiled loops hold in vector registers.

In a compiled function `table[i]` is a whole row, and `table[i, k]` is one float. Rows add,
subtract and multiply with each other and with numbers, as arrays do, in plain IEEE arithmetic of a
fixed order. The width is part of a table's type, so the loop over the topics is unrolled, and a
function is compiled once for each width that it meets. No index is checked or may be negative.
"""

import operator
from collections.abc import Callable, Iterable
from functools import cache, reduce
from itertools import accumulate
from typing import Any, Self

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple
from numba.extending import (
    NativeValue,
    lower_builtin,
    models,
    register_model,
    type_callable,
    unbox,
)
from torch import Tensor

from pyrotopics.ops.cpu.compiling import intrinsic
from pyrotopics.ops.cpu.lanes import (
    WIDTH,
    accumulated,
    fetch,
    repeated,
    shifted,
    transposed,
)

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_POINTER = _FLOAT.as_pointer()


def row_width(num_columns: int) -> int:
    """With the padding. Wide rows have coarser steps, so that fewer widths are compiled."""
    if num_columns <= 64:
        step = 8
    elif num_columns <= 128:
        step = 16
    else:
        step = 32
    return -(-num_columns // step) * step


class Table:
    """float32 zeros of this shape, with further zeros after each row to fill whole registers.

    Args:
        is_zero: False leaves the memory as it is, for a loop that writes every row.

    Attributes:
        tensor: the table without that padding; `values` is the same as an array.
    """

    def __init__(self, num_rows: int, num_columns: int, is_zero: bool = True) -> None:
        allocate = torch.zeros if is_zero else torch.empty  # torch starts on a cache line
        padded = allocate(num_rows, row_width(num_columns), dtype=torch.float32, device="cpu")
        self._hold(padded[:, :num_columns])

    def _hold(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self._address = tensor.data_ptr()
        self._numba_type_ = _type_of_width(row_width(tensor.shape[1]))

    @classmethod
    def of(cls, *parts: Tensor | np.ndarray) -> Self:
        """A copy of these matrices, one below the other."""
        table = cls(sum(part.shape[0] for part in parts), parts[0].shape[1])
        arrays = [part.detach().numpy() if isinstance(part, Tensor) else part for part in parts]
        np.concatenate(arrays, out=table.values)
        return table

    @classmethod
    def view_of(cls, values: Tensor) -> Self:
        """No copy, if the rows lie as a table's do. Their padding may then hold anything."""
        rows, columns = values.shape
        width = row_width(columns)
        room = values.untyped_storage().nbytes() // values.itemsize - values.storage_offset()
        if values.stride() != (width, 1) or room < rows * width:
            return cls.of(values)
        table = cls.__new__(cls)
        table._hold(values.detach())
        return table

    @property
    def values(self) -> np.ndarray:
        return self.tensor.numpy()

    @property
    def padded(self) -> np.ndarray:
        rows, width = self.tensor.shape[0], row_width(self.tensor.shape[1])
        return self.tensor.as_strided((rows, width), (width, 1)).numpy()

    def __getitem__(self, index: Any) -> Any:
        return self.padded[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        self.padded[index] = value


class _RowType(types.Type):
    """LLVM sees blocks of 16 floats and perhaps one of 8, as it splits 24 into single floats."""

    def __init__(self, width: int) -> None:
        super().__init__(f"Row({width})")
        self.width, self.block_sizes = width, [16] * (width // 16) + [8] * (width % 16 // 8)


class _TableType(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Table({width})")
        self.row = _RowType(width)


@intrinsic
def zero_row(_: Any, table: Any) -> Any:
    """A row of zeros, as wide as those of `table`."""
    return table.row(table), lambda context, *_: context.get_constant_null(table.row)


@intrinsic
def one_hot(_: Any, table: Any, column: Any) -> Any:
    """A row as wide as those of `table`, with a one in this column."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row = context.get_constant_undef(table.row)
        for number, size in enumerate(table.row.block_sizes):
            columns = ir.VectorType(_INT, size)([WIDTH * number + i for i in range(size)])
            is_hot = builder.icmp_signed("==", columns, repeated(builder, arguments[1], size))
            ones, zeros = (ir.VectorType(_FLOAT, size)(value) for value in (1.0, 0.0))
            row = builder.insert_value(row, builder.select(is_hot, ones, zeros), number)
        return row

    return table.row(table, types.int32), generate


@intrinsic
def draw_column(_: Any, weights: Any, uniform: Any) -> Any:
    """A column with a probability in proportion to its weight, for a `uniform` in [0, 1).

    The columns are taken lane by lane. Rounding can give one past the last positive weight, about
    once in ten million draws.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def at_most_target(sums: Any) -> Any:
            bits = builder.bitcast(builder.fcmp_ordered("<=", sums, target), ir.IntType(WIDTH))
            return builder.zext(bits, _INT)

        lanes = ir.VectorType(_INT, WIDTH)(list(range(WIDTH)))
        blocks = unpack_tuple(builder, arguments[0])
        blocks = [builder.shuffle_vector(block, block.type(None), lanes) for block in blocks]
        *partial_sums, by_lane = accumulate(blocks, builder.fadd)
        cumulative = accumulated(builder, by_lane)
        whole = builder.extract_element(cumulative, _INT(WIDTH - 1))
        target = repeated(builder, builder.fmul(whole, arguments[1]))
        column = lane = builder.ctpop(at_most_target(cumulative))
        for sums in partial_sums:
            passed = at_most_target(builder.fadd(shifted(builder, cumulative, 1), sums))
            in_lane = builder.and_(builder.lshr(passed, lane), _INT(1))
            column = builder.add(column, builder.mul(in_lane, _INT(WIDTH)))
        return column

    return types.int32(weights, types.float32), generate


@intrinsic
def prefetch(_: Any, table: Any, row: Any) -> Any:
    """Start to bring both ends of a row into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = builder.bitcast(_item_address(context, builder, signature, arguments), _POINTER)
        for column in 0, table.row.width - 1:
            fetch(builder, builder.gep(first, [_INT(column)]))

    return types.void(table, row), generate


@intrinsic
def maximum(_: Any, row: Any, other: Any) -> Any:
    """The larger value in each column, where `other` is a row or a number."""

    def larger(builder: Any, left: Any, right: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), left, right)

    return row(row, other), _by_block(larger)


@intrinsic
def total(_: Any, row: Any) -> Any:
    """The sum of a row, by pairs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def part(block: Any, numbers: Iterable[int]) -> Any:
            mask = ir.Constant(ir.VectorType(_INT, len(list(numbers))), list(numbers))
            return builder.shuffle_vector(block, block, mask)

        blocks = unpack_tuple(builder, arguments[0])
        rest = blocks.pop() if len(blocks) > 1 and row.width % 16 else None
        while len(blocks) > 1:
            blocks = [*blocks[2:], builder.fadd(*blocks[:2])]
        sums = blocks[0]
        while half := sums.type.count // 2:
            sums = builder.fadd(part(sums, range(half)), part(sums, range(half, 2 * half)))
            if half == 8 and rest is not None:
                sums = builder.fadd(sums, rest)
        return builder.extract_element(sums, _INT(0))

    return types.float32(row), generate


@intrinsic
def invert_totals(_: Any, table: Any, first: Any, numerator: Any, result: Any) -> Any:
    """`result[i] = numerator / total(table[i])` for eight rows i from `first` on.

    The rows are summed side by side, which takes a third of the steps of summing each by itself.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def lanes(left: Any, right: Any, numbers: Iterable[int]) -> Any:
            return builder.shuffle_vector(left, right, ir.VectorType(_INT, 8)(list(numbers)))

        def folded(number: int) -> Any:
            """A row, added up to eight floats."""
            blocks = unpack_tuple(builder, builder.load(builder.gep(rows, [_INT(number)]), align=4))
            whole = [block for block in blocks if block.type.count == WIDTH]
            eights = blocks[len(whole) :]
            if whole:
                block = reduce(builder.fadd, whole)
                eights += [lanes(block, block, range(8)), lanes(block, block, range(8, 16))]
            return reduce(builder.fadd, eights)

        rows = builder.bitcast(arguments[0], context.get_value_type(table.row).as_pointer())
        rows = builder.gep(rows, [arguments[1]])
        sums = [folded(number) for number in range(8)]
        for bit in (1, 2, 4):  # each round halves the vectors, and the lanes that a row takes
            own = [i + (8 if i & bit else 0) for i in range(8)]
            sums = [
                builder.fadd(lanes(*pair, own), lanes(*pair, [i ^ bit for i in own]))
                for pair in zip(sums[::2], sums[1::2], strict=True)
            ]
        inverses = builder.fdiv(repeated(builder, arguments[2], 8), sums[0])
        data = context.make_array(result)(context, builder, arguments[3]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), inverses.type.as_pointer())
        builder.store(inverses, address, align=4)

    return types.void(table, types.intp, types.float32, result), generate


@intrinsic
def transpose(_: Any, source: Any, row: Any, column: Any, target: Any, top: Any, left: Any) -> Any:
    """`target[top : top + 8, left : left + 8] = source[row : row + 8, column : column + 8].T`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def rows(table: Any, data: Any, top: Any, left: Any) -> list[Any]:
            corner = builder.add(builder.mul(top, top.type(table.row.width)), left)
            starts = (builder.add(corner, top.type(i * table.row.width)) for i in range(8))
            return [builder.bitcast(builder.gep(data, [at]), eight.as_pointer()) for at in starts]

        eight = ir.VectorType(_FLOAT, 8)
        square = [builder.load(address, align=4) for address in rows(source, *arguments[:3])]
        square = transposed(builder, square)
        for values, address in zip(square, rows(target, *arguments[3:]), strict=True):
            builder.store(values, address, align=4)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), generate


def _by_block(operation: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """The code for an operation on two rows, or on a row and a number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def blocks(kind: Any, value: Any) -> list[Any]:
            if isinstance(kind, _RowType):
                return unpack_tuple(builder, value)
            number, row = context.cast(builder, value, kind, types.float32), signature.return_type
            return [repeated(builder, number, size) for size in row.block_sizes]

        pairs = zip(*map(blocks, signature.args, arguments), strict=True)
        result = context.get_constant_undef(signature.return_type)
        for number, pair in enumerate(pairs):
            result = builder.insert_value(result, operation(builder, *pair), number)
        return result

    return generate


def _define(instruction: Any, *symbols: Any) -> None:
    def result_type(left: Any, right: Any) -> Any:
        kinds = [kind for kind in {left, right} if not isinstance(kind, types.Number)]
        return kinds[0] if len(kinds) == 1 and isinstance(kinds[0], _RowType) else None

    for symbol in symbols:
        type_callable(symbol)(lambda context: result_type)
        for kinds in (_RowType, _RowType), (_RowType, types.Number), (types.Number, _RowType):
            lower_builtin(symbol, *kinds)(_by_block(instruction))


_define(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define(ir.IRBuilder.fsub, operator.sub, operator.isub)
_define(ir.IRBuilder.fmul, operator.mul, operator.imul)
_define(ir.IRBuilder.fdiv, operator.truediv)


# How numba passes a table, and how it reads and writes one.

_type_of_width = cache(_TableType)


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: Any) -> None:
        blocks = ir.LiteralStructType([ir.VectorType(_FLOAT, n) for n in row.block_sizes], True)
        super().__init__(manager, row, blocks)


@register_model(_TableType)
class _TableModel(models.PrimitiveModel):
    def __init__(self, manager: Any, table: Any) -> None:
        super().__init__(manager, table, _POINTER)


@unbox(_TableType)
def _unbox(_: Any, table: Any, state: Any) -> NativeValue:
    number = state.pyapi.object_getattr_string(table, "_address")
    address = state.pyapi.long_as_voidptr(number)
    state.pyapi.decref(number)
    return NativeValue(state.builder.bitcast(address, _POINTER))


def _item_type(table: Any, index: Any) -> Any:
    if not isinstance(table, _TableType):
        return None
    return table.row if isinstance(index, types.Integer) else types.float32


def _item_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    table, index = signature.args[:2]
    if isinstance(index, types.Integer):
        rows = builder.bitcast(arguments[0], context.get_value_type(table.row).as_pointer())
        return builder.gep(rows, [context.cast(builder, arguments[1], index, types.intp)])
    pair = context.cast(builder, arguments[1], index, types.UniTuple(types.intp, 2))
    row, column = unpack_tuple(builder, pair)
    first = builder.mul(row, row.type(table.row.width))
    return builder.gep(arguments[0], [builder.add(first, column)])


@type_callable(operator.getitem)
def _type_of_getting(_: Any) -> Any:
    return _item_type


@type_callable(operator.setitem)
def _type_of_setting(_: Any) -> Any:
    return lambda table, index, value: types.void if value == _item_type(table, index) else None


@lower_builtin(operator.getitem, _TableType, types.Any)
def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_item_address(context, builder, signature, arguments), align=4)


@lower_builtin(operator.setitem, _TableType, types.Any, types.Any)
def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    builder.store(arguments[2], _item_address(context, builder, signature, arguments), align=4)
