"""Chooses the network's Q formats: the finest with which no input at all can overflow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gru_kws.errors import KwsError
from gru_kws.fixed.network import (
    ARGUMENT_BITS,
    FEATURE_BITS,
    FINE_BITS,
    LOGIT_BITS,
    STATE_BITS,
    Activation,
    Dense,
    Ints,
    Layer,
    Matrix,
    Network,
)

MAX_WIDTH = 512
MAX_LAYERS = 8
MAX_TOKENS = 65_535  # a token is one 16-bit feature, and one value is for those out of range

# A dot product must fit in 24 bits, so that a kernel can carry two rows in one accumulator. That
# leaves an operand about 11 bits, and the error is still that of the 8-bit weights.
DOT_LIMIT = 1 << 23
MAX_OPERAND_BITS = 14  # besides the sign; an operand plus a weight then fits in 16 bits
SUM_BITS = range(28, ARGUMENT_BITS, -1)


@dataclass(frozen=True, eq=False)
class Rows:
    """A matrix as TFLite stores it. Row i gives scales[i] * (weights[i] @ x) + bias[i]."""

    weights: NDArray[np.int8]
    scales: NDArray[np.float64]
    bias: NDArray[np.float64]
    fine: NDArray[np.int8] | None = None  # makes the matrix wide; see `Matrix`

    def times(self, factors: NDArray[np.float64] | float) -> "Rows":
        return replace(self, scales=self.scales * factors, bias=self.bias * factors)


@dataclass(frozen=True, eq=False)
class DenseRows:
    rows: Rows
    activation: Activation


@dataclass(frozen=True, eq=False)
class GruRows:
    input: Rows
    gates: Rows
    candidate: Rows
    reset_after: bool
    hard_gates: bool = False
    before: tuple[DenseRows, ...] = ()
    relu: bool = False


@dataclass(frozen=True)
class _Operand:
    bits: int  # its Q format
    peak: int  # its largest magnitude


def check_shape(inputs: int, units: Sequence[int], outputs: int) -> None:
    if not 1 <= len(units) <= MAX_LAYERS:
        raise KwsError(f"the network has {len(units)} GRU layers: it must have 1 to {MAX_LAYERS}")
    for name, size in ("inputs", inputs), *(("units", n) for n in units), ("outputs", outputs):
        if not 1 <= size <= MAX_WIDTH:
            raise KwsError(f"the network has {size} {name}: it must have 1 to {MAX_WIDTH}")


def _gain(rows: Rows) -> Ints:
    """The largest dot product of each row with operands of magnitude 1."""
    parts = [rows.weights] if rows.fine is None else [rows.weights, rows.fine]
    return np.asarray(np.abs(np.hstack(parts).astype(np.int64)).sum(axis=1))


def _multipliers(rows: Rows, x: _Operand) -> NDArray[np.float64]:
    """For sums in Q0. Those of a wide matrix are for the high part of its operand."""
    return rows.scales * 2.0 ** (8 - x.bits + (0 if rows.fine is None else FINE_BITS))


def _operand_bits(*readers: Rows) -> int:
    """The largest b for which operands up to 2**b keep every dot product under the limit."""
    if any(rows.weights.min() < -127 for rows in readers):
        raise KwsError("a weight is -128: the kernels need -127 to 127, as TFLite gives")
    if readers[0].fine is not None:  # each part of such an operand is safe at MAX_WIDTH
        return MAX_OPERAND_BITS
    gain = max(int(_gain(rows).max()) for rows in readers)
    return min(((DOT_LIMIT - 1) // max(gain, 1)).bit_length() - 1, MAX_OPERAND_BITS)


def _sum_bits(name: str, *products: tuple[Rows, _Operand]) -> int:
    """The finest Q format in which the multipliers fit 16 bits and the products' total 32."""
    multiplier = max(abs(_multipliers(rows, x)).max() for rows, x in products)
    for bits in SUM_BITS:
        # 2**23 is room for the rounding of multipliers (2**14 each) and for that of the logits.
        total = sum(
            (abs(rows.scales) * _gain(rows) * x.peak / 2**x.bits + abs(rows.bias)).max() * 2**bits
            for rows, x in products
        )
        if multiplier * 2**bits <= 32767 and total < 2**31 - 2**23:
            return bits
    raise KwsError(f"the weights of {name} are so large that its 32-bit sums could overflow")


def _matrix(rows: Rows, x: _Operand, bits: int) -> Matrix:
    multipliers = np.rint(_multipliers(rows, x) * 2.0**bits).astype(np.int16)
    fine = None if rows.fine is None else Matrix(rows.fine, multipliers)
    return Matrix(rows.weights, multipliers, fine)


def _integers(real: NDArray[np.float64], bits: int) -> Ints:
    return np.asarray(np.rint(real * 2.0**bits), np.int64)


def _within_one(*readers: Rows) -> _Operand:
    bits = _operand_bits(*readers)
    return _Operand(bits, 1 << bits)


def _first_reader(hidden: Sequence[DenseRows], last: Rows) -> Rows:
    return hidden[0].rows if hidden else last


def _dense_layers(
    hidden: Sequence[DenseRows], x: _Operand, reader: Rows
) -> tuple[tuple[Dense, ...], _Operand]:
    """The layers, and the operand that the last of them gives to `reader`."""
    layers = []
    for index, dense in enumerate(hidden):
        rows = dense.rows.times(2.0 if dense.activation == "tanh" else 1.0)  # as Dense explains
        bits = _sum_bits("a dense layer", (rows, x))
        matrix, x = _matrix(rows, x, bits), _within_one(_first_reader(hidden[index + 1 :], reader))
        layers.append(Dense(matrix, _integers(rows.bias, bits), dense.activation, bits, x.bits))
    return tuple(layers), x


def _layer(name: str, gru: GruRows, x: _Operand, h: _Operand) -> Layer:
    before, x = _dense_layers(gru.before, x, gru.input)
    units = len(gru.candidate.bias)
    factors = np.repeat([-1.0, 1.0, 2.0], units)  # as Layer explains
    first = gru.input.times(factors)
    gates = gru.gates.times(factors[: 2 * units])
    candidate = gru.candidate.times(factors[2 * units :])
    bits = _sum_bits(name, (first, x), (gates, h), (candidate, h))
    recurrent_bias = np.concatenate([gates.bias, candidate.bias * (not gru.reset_after)])
    return Layer(
        input=_matrix(first, x, bits),
        gates=_matrix(gates, h, bits),
        candidate=_matrix(candidate, h, bits),
        bias=_integers(first.bias + recurrent_bias, bits),
        candidate_bias=_integers(candidate.bias, bits) if gru.reset_after else None,
        sum_bits=bits,
        output_shift=STATE_BITS - h.bits,
        hard_gates=gru.hard_gates,
        before=before,
        relu=gru.relu,
    )


def choose(grus: Sequence[GruRows], head: Rows, before_head: Sequence[DenseRows] = ()) -> Network:
    """The integer network for these weights, or a KwsError if it could overflow."""
    first, *readers = [
        *(_first_reader(gru.before, gru.input) for gru in grus),
        _first_reader(before_head, head),
    ]
    check_shape(first.weights.shape[1], [len(gru.candidate.bias) for gru in grus], len(head.bias))
    input_shift = 15 - _operand_bits(first)
    x = _Operand(FEATURE_BITS - input_shift, 32768 >> input_shift)
    layers: list[Layer] = []
    for gru, reader in zip(grus, readers, strict=True):
        h = _within_one(gru.gates, gru.candidate, reader)
        layers.append(_layer(f"layer {len(layers) + 1}", gru, x, h))
        x = h
    hidden, x = _dense_layers(before_head, x, head)
    bits = _sum_bits("the head", (head, x))
    bias = _integers(head.bias + 0.5 / 2**LOGIT_BITS, bits)
    return Network(input_shift, tuple(layers), _matrix(head, x, bits), bias, bits, hidden)
