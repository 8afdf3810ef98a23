"""The integer network. It defines every bit that the C must produce, on every core.

Weights are int8 with a scale a row. The products take int16 operands, sums are int32, and so is
the state: in 16 bits it would stick wherever an update gate is close to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

FEATURE_BITS = 11
LOGIT_BITS = 8
STATE_BITS = 28
GATE_BITS = 30
CANDIDATE_BITS = 14
ARGUMENT_BITS = 13  # of the sigmoid
ARGUMENT_LIMIT = 16 << ARGUMENT_BITS
FINE_BITS = 7  # that a wide matrix adds to its weights and to its operand
PIECE_BITS = 10  # the sigmoid is made of 256 straight pieces

MASKED = -32768
"""As a step's first feature, this makes a network's `masked_layers` keep their state."""
EMBEDDING_SHIFT = 8  # from an embedding's int8 to a feature

Activation = Literal["relu", "sigmoid", "tanh"]
Ints = NDArray[np.int64]
RunNetwork = Callable[[NDArray[np.int16]], tuple[NDArray[np.int16], NDArray[np.int32]]]
"""From inputs [steps, values] to Q8 logits and states. It carries its state from call to call."""
In = TypeVar("In", bound=np.generic)
Out = TypeVar("Out", bound=np.generic)
State = TypeVar("State", bound=np.generic)


def run_steps(
    step: Callable[[NDArray[In], NDArray[State]], tuple[NDArray[Out], NDArray[State]]],
    x: NDArray[In],
    state: NDArray[State],
    outputs: int,
    dtype: type[Out],
) -> tuple[NDArray[Out], NDArray[State]]:
    """Carry the state along [..., T, inputs], and keep each step's output and state."""
    results = np.empty((*x.shape[:-1], outputs), dtype)
    states = np.empty((*x.shape[:-1], state.shape[-1]), state.dtype)
    for t in range(x.shape[-2]):
        results[..., t, :], state = step(x[..., t, :], state)
        states[..., t, :] = state
    return results, states


def narrow(x: Ints, shift: int) -> Ints:
    """x / 2**shift, to the nearest; ties go up."""
    return (x + (1 << shift >> 1)) >> shift


def _pieces() -> tuple[Ints, Ints]:
    """Intercepts and slopes. The ends are flat at 0 and just under 1: a shut gate leaks nothing."""
    x = np.arange(-ARGUMENT_LIMIT, ARGUMENT_LIMIT).reshape(-1, 1 << PIECE_BITS)
    y = 2**GATE_BITS / (1 + np.exp(-x / 2**ARGUMENT_BITS))
    slopes = np.rint(np.diff(y).mean(axis=1))
    intercepts = np.rint((y - slopes[:, None] * x).mean(axis=1))
    intercepts[[0, -1]] = 0, 2**GATE_BITS - 1
    return intercepts.astype(np.int64), slopes.astype(np.int64)


INTERCEPTS, SLOPES = _pieces()


def sigmoid(argument: Ints) -> Ints:
    """Q13 to Q30, from 0 to 2**30 - 1."""
    x = np.clip(argument, -ARGUMENT_LIMIT, ARGUMENT_LIMIT - 1)
    piece = (x + ARGUMENT_LIMIT) >> PIECE_BITS
    return np.asarray(INTERCEPTS[piece] + SLOPES[piece] * x)


def hard_sigmoid(argument: Ints) -> Ints:
    """x / 4 + 1 / 2, Q13 to Q30, from 0 to just under 1."""
    half = 2 << ARGUMENT_BITS
    return np.asarray(np.clip(argument + half, 0, 2 * half - 1) << (GATE_BITS - ARGUMENT_BITS - 2))


def embed(table: NDArray[Out], features: NDArray[np.int16]) -> NDArray[Out]:
    """The row of each token, which is the one feature, unsigned. The last is for all others."""
    return table[np.minimum(features[..., 0].astype(np.uint16), len(table) - 1)]


@dataclass(frozen=True, eq=False)
class Matrix:
    weights: NDArray[np.int8]  # [rows, columns], -127 to 127
    multipliers: NDArray[np.int16]  # [rows], Q8: from a dot product to the format of the sums
    # Only of a wide matrix: the next FINE_BITS of each weight, with the same multipliers.
    fine: "Matrix | None" = None

    @cached_property
    def _transposed(self) -> NDArray[np.float32]:
        # No partial sum reaches 2**23, so float32 is exact, and far faster than integers.
        return self.weights.T.astype(np.float32)

    def _product(self, x: Ints) -> Ints:
        dots = (x.astype(np.float32) @ self._transposed).astype(np.int64)
        return dots * self.multipliers >> 8

    def times(self, x: Ints) -> Ints:
        """A wide matrix takes three products, of the high and low parts of weights and operand."""
        if self.fine is None:
            return self._product(x)
        high = narrow(x, FINE_BITS)
        rest = self._product(x - (high << FINE_BITS)) + self.fine.times(high)
        return self._product(high) + narrow(rest, FINE_BITS)


@dataclass(frozen=True, eq=False)
class Dense:
    """A hidden layer of an imported model. Its ReLU saturates at 1.

    For tanh, the multipliers and biases are doubled, since tanh(a) = 2 sigmoid(2a) - 1.
    """

    matrix: Matrix
    bias: Ints
    activation: Activation
    sum_bits: int  # the Q format of the biases and of the scaled products
    output_bits: int  # that of the operand which it gives

    def apply(self, x: Ints) -> Ints:
        sums = self.bias + self.matrix.times(x)
        if self.activation == "relu":
            return np.clip(narrow(sums, self.sum_bits - self.output_bits), 0, 1 << self.output_bits)
        y = sigmoid(sums >> (self.sum_bits - ARGUMENT_BITS))
        y = 2 * y - (1 << GATE_BITS) if self.activation == "tanh" else y
        return narrow(y, GATE_BITS - self.output_bits)


@dataclass(frozen=True, eq=False)
class Layer:
    """A GRU layer. Rows are in the order update gate, reset gate, candidate.

    The multipliers and biases of the update gate are negated, since 1 - sigmoid(a) = sigmoid(-a).
    Those of the candidate are doubled, since tanh(a) = 2 sigmoid(2a) - 1.
    """

    input: Matrix  # [3h, n]
    gates: Matrix  # [2h, h]
    candidate: Matrix  # [h, h]
    bias: Ints  # [3h]
    candidate_bias: Ints | None  # [h], with reset_after
    sum_bits: int  # the Q format of the biases and of the scaled products
    output_shift: int  # narrows the state to the operand of this layer's products and the next's
    hard_gates: bool = False  # the update and reset gates use `hard_sigmoid`
    before: tuple[Dense, ...] = ()  # its input passes through these
    relu: bool = False  # the candidate has a ReLU that saturates at 1, in place of tanh

    @property
    def units(self) -> int:
        return len(self.candidate.weights)

    def step(self, x: Ints, h: Ints) -> Ints:
        """An operand and the state to the next state."""
        for dense in self.before:
            x = dense.apply(x)
        n, shift = self.units, self.sum_bits - ARGUMENT_BITS
        coarse = h >> (STATE_BITS - CANDIDATE_BITS)
        operand = narrow(h, self.output_shift)
        sums = self.bias + self.input.times(x)
        gate = hard_sigmoid if self.hard_gates else sigmoid
        gates = gate((sums[..., : 2 * n] + self.gates.times(operand)) >> shift)
        step_size, reset = gates[..., :n], gates[..., n:]  # the first is 1 minus the update gate
        if self.candidate_bias is None:
            recurrent = self.candidate.times(narrow(reset * coarse >> 16, self.output_shift))
        else:
            product = self.candidate_bias + self.candidate.times(operand)
            recurrent = (product * (reset >> 15) >> 16) * 2
        doubled = (sums[..., 2 * n :] + recurrent) >> shift  # which makes its Q13 a Q14
        if self.relu:
            candidate = np.clip(doubled, 0, (1 << CANDIDATE_BITS) - 1)
        else:
            candidate = (sigmoid(doubled) >> 15) - (1 << CANDIDATE_BITS)
        # `coarse` moves at most as far as the candidate, so it stays in -2**14 to 2**14 - 1.
        return np.asarray(h + (step_size * (candidate - coarse) >> 16))


@dataclass(frozen=True, eq=False)
class Network:
    """Made by `formats.choose`, which proves that no input can overflow it."""

    input_shift: int  # narrows the features to the first layer's operand
    layers: tuple[Layer, ...]
    head: Matrix
    head_bias: Ints
    head_bits: int  # the Q format of the head's sums
    before_head: tuple[Dense, ...] = ()
    embedding: NDArray[np.int8 | np.int16] | None = None  # [tokens + 1, width]; int16 if `wide`
    masked_layers: int = 0  # how many GRU layers, from the first on, skip a masked step

    @property
    def width(self) -> int:
        """Of the first layer's input."""
        return int(self.matrices[0].weights.shape[1])

    @property
    def wide(self) -> bool:
        return self.head.fine is not None

    @property
    def inputs(self) -> int:
        return self.width if self.embedding is None else 1

    @property
    def dense_layers(self) -> list[Dense]:
        return [*(dense for layer in self.layers for dense in layer.before), *self.before_head]

    @property
    def outputs(self) -> int:
        return len(self.head_bias)

    @property
    def state_size(self) -> int:
        return sum(layer.units for layer in self.layers)

    @cached_property
    def matrices(self) -> list[Matrix]:
        """In the order of a step."""
        found: list[Matrix] = []
        for gru in self.layers:
            found += [*(dense.matrix for dense in gru.before), gru.input, gru.gates, gru.candidate]
        return [*found, *(dense.matrix for dense in self.before_head), self.head]

    @property
    def macs(self) -> int:
        return sum(matrix.weights.size for matrix in self.matrices)

    def initial_state(self, *batch: int) -> NDArray[np.int32]:
        return np.zeros((*batch, self.state_size), np.int32)

    def step(
        self, features: NDArray[np.int16], state: NDArray[np.int32]
    ) -> tuple[NDArray[np.int16], NDArray[np.int32]]:
        """Q11 [..., inputs] and Q28 [..., state_size] to the Q8 logits and the next state."""
        if self.embedding is not None:
            row = embed(self.embedding, features).astype(np.int16)
            features = row if self.wide else row << EMBEDDING_SHIFT
        x = narrow(features.astype(np.int64), self.input_shift)
        after, first = np.empty_like(state), 0
        for index, layer in enumerate(self.layers):
            units = slice(first, first := first + layer.units)
            h = layer.step(x, state[..., units].astype(np.int64))
            if index < self.masked_layers:
                h = np.where(features[..., :1] == MASKED, state[..., units], h)
            after[..., units] = h
            x = narrow(h, layer.output_shift)
        for dense in self.before_head:
            x = dense.apply(x)
        logits = (self.head_bias + self.head.times(x)) >> (self.head_bits - LOGIT_BITS)
        return np.clip(logits, -32768, 32767).astype(np.int16), after

    def run(
        self, features: NDArray[np.int16], state: NDArray[np.int32] | None = None
    ) -> tuple[NDArray[np.int16], NDArray[np.int32]]:
        """[..., T, inputs] to the logits and the state after each step."""
        start = self.initial_state(*features.shape[:-2]) if state is None else state
        return run_steps(self.step, features, start, self.outputs, np.int16)

    def stepper(self) -> RunNetwork:
        state = self.initial_state()

        def step(features: NDArray[np.int16]) -> tuple[NDArray[np.int16], NDArray[np.int32]]:
            nonlocal state
            logits, states = self.run(features, state)
            state = states[-1] if len(states) else state
            return logits, states

        return step
