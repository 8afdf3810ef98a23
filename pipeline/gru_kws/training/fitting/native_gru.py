"""Keras's GRU layer with its loop and that loop's gradient in gru.c, which is faster on a CPU."""

import ctypes
import functools
import math
from importlib.resources import files
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from gru_kws.model.floating import Floats
from gru_kws.targets import native

GATES = 3
_BATCH_TILE, _INPUT_TILE, _UNIT_TILE = 4, 16, 64


@functools.cache
def _library(bfloat16: bool) -> ctypes.CDLL:
    source = (files(__package__) / "gru.c").read_text(encoding="utf-8")
    return native.load({"gru.c": source if bfloat16 else f"#define FLOAT32\n{source}"})


def _struct(*fields: int | Floats | None) -> ctypes.Array[ctypes.c_size_t]:
    """A C structure of sizes and pointers."""
    values = [field.ctypes.data if isinstance(field, np.ndarray) else field for field in fields]
    return (ctypes.c_size_t * len(values))(*(value or 0 for value in values))


def _pointer(array: Floats) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def _zeros(*shape: int) -> Floats:
    """Aligned to a cache line, which makes the products a third faster."""
    memory = np.zeros(math.prod(shape) + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][: len(memory) - 16].reshape(shape)


def _corner(padded: Floats, shape: tuple[int, ...]) -> Floats:
    return padded[tuple(map(slice, shape))]


def _fill(padded: Floats, array: Floats) -> Floats:
    _corner(padded, array.shape)[:] = array
    return padded


def _batch_first(padded: Floats, shape: tuple[int, ...]) -> Floats:
    """A copy, which TensorFlow can keep as it is because it is aligned."""
    return _fill(_zeros(*shape), _corner(padded.swapaxes(0, 1), shape))


def _by_gate(weights: Floats) -> Floats:
    """From Keras's [rows, 3 * units] to [3, rows, units]."""
    return weights.reshape(-1, GATES, weights.shape[-1] // GATES).swapaxes(0, 1)


class _Recurrence:
    """Takes Keras's [batch, network steps, width], and keeps the padded arrays that gru.c takes."""

    def __init__(self, shape: tuple[int, ...], units: int, first: bool, bfloat16: bool) -> None:
        self._library, self._first = _library(bfloat16), first
        self._shape, self._units = shape, units
        batch, steps, inputs = shape
        tiles = _BATCH_TILE, _INPUT_TILE if first else _UNIT_TILE, _UNIT_TILE
        sizes = zip((batch, inputs, units), tiles, strict=True)
        batch, inputs, units = (size + -size % tile for size, tile in sizes)
        self._x, self._x_gradient = _zeros(steps, batch, inputs), _zeros(steps, batch, inputs)
        self._states, self._upstream = _zeros(steps + 1, batch, units), _zeros(steps, batch, units)
        self._gates = _zeros(steps, GATES, batch, units)
        self._scratch = _zeros(8, batch, max(inputs, units))
        self._weights = [_zeros(GATES, rows, units) for rows in (inputs, units, 1)]
        self._sequence = _struct(
            steps, batch, inputs, units, self._x, self._states, self._gates, self._scratch
        )

    def _packed(self, matrices: Floats) -> Floats:
        packed = _zeros(*matrices.shape)
        for to, matrix in zip(packed, np.ascontiguousarray(matrices), strict=True):
            sizes = map(ctypes.c_size_t, matrix.shape)
            self._library.pack_right(_pointer(to), _pointer(matrix), *sizes)
        return packed

    def forward(self, x: Floats, state: Floats, *weights: Floats) -> Floats:
        """The state after each network step."""
        kernel, recurrent, bias = map(_fill, self._weights, map(_by_gate, weights))
        _fill(self._x, x.swapaxes(0, 1))
        _fill(self._states[0], state)
        arrays = self._packed(kernel), self._packed(recurrent), bias
        self._library.forward(self._sequence, *map(_pointer, arrays))
        return _batch_first(self._states[1:], (*x.shape[:2], self._units))

    def backward(self, upstream: Floats) -> list[Floats]:
        """From the gradient of the last `forward`'s states to those of its weights and of `x`."""
        kernel, recurrent = (each.swapaxes(1, 2) for each in self._weights[:2])
        arrays = (
            kernel if self._first else self._packed(kernel),
            self._packed(recurrent),
            _fill(self._upstream, upstream.swapaxes(0, 1)),
        )
        padded = [_zeros(*each.shape) for each in self._weights]
        outputs = _struct(*padded, None if self._first else self._x_gradient)
        self._library.backward(self._sequence, *map(_pointer, arrays), outputs)
        kernel, recurrent, bias = (
            each[:, :rows, : self._units].swapaxes(0, 1).reshape(rows, -1)
            for each, rows in zip(padded, (self._shape[2], self._units, 1), strict=True)
        )
        of_x = [] if self._first else [_batch_first(self._x_gradient, self._shape)]
        return [kernel, recurrent, bias[0], *of_x]


class NativeGRU(keras.layers.GRU):  # type: ignore[misc]
    """Leaves the loop to Keras on a GPU, and for any option that gru.c lacks.

    No gradient reaches the initial state, nor the features that the first layer takes.
    """

    def __init__(self, units: int, bfloat16: bool = True, **options: Any) -> None:
        super().__init__(units, **options)
        known = {"return_sequences", "stateful", "reset_after", "name"}
        plain = self.reset_after or options.keys() - known or tf.config.list_physical_devices("GPU")
        self._native, self._bfloat16, self._first = not plain, bfloat16, False

    def __call__(self, x: Any, *arguments: Any, **options: Any) -> Any:
        if keras.backend.is_keras_tensor(x):
            self._first = x.name == "features"
        return super().__call__(x, *arguments, **options)

    def inner_loop(self, sequences: Any, initial_state: Any, mask: Any, training: bool) -> Any:
        if not self._native or mask is not None or not sequences.shape.is_fully_defined():
            return super().inner_loop(sequences, initial_state, mask, training)
        native = _Recurrence(tuple(sequences.shape), self.units, self._first, self._bfloat16)
        state = tf.stop_gradient(tf.nest.flatten(initial_state)[0])

        def with_gradient(x: Any, *weights: Any) -> Any:
            states = tf.numpy_function(native.forward, [x, state, *weights], tf.float32)

            def gradient(upstream: Any) -> list[Any]:
                wanted = weights if self._first else (*weights, x)
                found = tf.numpy_function(native.backward, [upstream], [tf.float32] * len(wanted))
                found = list(map(tf.ensure_shape, found, (each.shape for each in wanted)))
                return [None if self._first else found[3], *found[:3]]

            return tf.ensure_shape(states, (*x.shape[:2], self.units)), gradient

        weights = map(tf.convert_to_tensor, self.cell.trainable_weights)
        states = tf.custom_gradient(with_gradient)(sequences, *weights)
        return states[:, -1], states, [states[:, -1]]
