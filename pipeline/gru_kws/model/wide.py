"""The wide form of an imported network, for one that 8-bit weights do not follow closely enough.

The .tflite file holds only 8 bits of each weight, so this form is made from the float weights.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gru_kws.fixed import formats
from gru_kws.fixed.network import FEATURE_BITS, FINE_BITS, Network
from gru_kws.model.floating import DenseWeights, FloatNetwork, Floats, GruWeights


def _rows(kernel: Floats, bias: Floats) -> formats.Rows:
    scales = np.maximum(np.abs(kernel).max(axis=0).astype(np.float64), 1e-30) / 127
    scaled = (kernel / scales).T
    whole = np.rint(scaled)
    fine = np.rint((scaled - whole) * 2**FINE_BITS)
    return formats.Rows(
        whole.astype(np.int8), scales, bias.astype(np.float64), fine.astype(np.int8)
    )


def _hidden(layers: Sequence[DenseWeights]) -> tuple[formats.DenseRows, ...]:
    return tuple(
        formats.DenseRows(_rows(dense.kernel, dense.bias), dense.activation)
        for dense in layers
        if dense.activation
    )


def _gru(layer: GruWeights) -> formats.GruRows:
    (bias, candidate_bias), gates = layer.biases(), 2 * layer.units
    return formats.GruRows(
        _rows(layer.kernel, bias),
        _rows(layer.recurrent[:, :gates], np.zeros(gates, np.float32)),
        _rows(layer.recurrent[:, gates:], candidate_bias),
        layer.reset_after,
        layer.hard_gates,
        _hidden(layer.before),
        layer.relu,
    )


def wide_network(floating: FloatNetwork) -> Network:
    head, table = _rows(floating.head_kernel, floating.head_bias), floating.embedding
    return replace(
        formats.choose(list(map(_gru, floating.layers)), head, _hidden(floating.before_head)),
        embedding=None if table is None else np.rint(table * 2**FEATURE_BITS).astype(np.int16),
        masked_layers=floating.masked_layers,
    )
