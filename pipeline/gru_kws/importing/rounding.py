"""Rounds weights to int8 so that the errors cancel on the calibration data.

A layer's inputs move together, so what one weight loses in rounding can be added to those that are
not rounded yet. The method is GPTQ (Frantar and others, 2022). The biases take the mean error.
"""

from dataclasses import replace

import numpy as np

from gru_kws.model.floating import AnyLayer, DenseWeights, Floats

_DAMPING = 0.01  # of the mean variance; it keeps the weights near their values for other data too


def _rounded(kernel: Floats, x: Floats) -> tuple[Floats, Floats]:
    """For inputs x [count, n]: the kernel [n, units] once rounded, and what to add to the bias."""
    mean = x.mean(axis=0, dtype=np.float64)  # in float32, the covariance can come out indefinite
    centred = x - mean
    covariance = centred.T @ centred / len(x)
    damping = _DAMPING * np.diag(covariance).mean() or 1.0
    upper = np.linalg.cholesky(np.linalg.inv(covariance + damping * np.eye(len(kernel)))).T
    peaks, peak_rows = np.abs(kernel).max(axis=0), np.abs(kernel).argmax(axis=0)
    scales = np.where(peaks > 0, peaks, 1) / 127
    weights = kernel.astype(np.float64)
    for row in range(len(weights)):
        rounded = np.rint(weights[row] / scales).clip(-127, 127) * scales
        # The converter finds the scale again from the largest weight, and zeros may be pruned ones.
        rounded = np.where((peak_rows == row) | (kernel[row] == 0), kernel[row], rounded)
        error = (weights[row] - rounded) / upper[row, row]
        weights[row] = rounded
        weights[row + 1 :] -= np.outer(upper[row, row + 1 :], error)
    return weights.astype(np.float32), (mean @ (kernel - weights)).astype(np.float32)


def round_layer(layer: AnyLayer, x: Floats, h: Floats) -> AnyLayer:
    """`x` [count, inputs] is what the layer took, and `h` [count, units] a GRU's state then."""
    kernel, correction = _rounded(layer.kernel, x)
    if isinstance(layer, DenseWeights):
        return replace(layer, kernel=kernel, bias=layer.bias + correction)
    gated = h if layer.reset_after else h * layer.step(x, h).reset
    gates, gates_correction = _rounded(layer.recurrent[:, : 2 * layer.units], h)
    candidate, candidate_correction = _rounded(layer.recurrent[:, 2 * layer.units :], gated)
    bias = layer.bias.copy()
    np.atleast_2d(bias)[0] += correction
    np.atleast_2d(bias)[-1] += np.concatenate([gates_correction, candidate_correction])
    return replace(layer, kernel=kernel, recurrent=np.hstack([gates, candidate]), bias=bias)
