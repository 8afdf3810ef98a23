"""Gradual pruning in blocks (Zhu and Gupta, 2017), by saliency (LeCun and others, 1990)."""

import numpy as np

from gru_kws.fixed.blocks import BLOCK_COLUMNS, BLOCK_ROWS
from gru_kws.model.floating import FloatNetwork, Floats

_DENSEST = 0.74
"""A matrix with more of its blocks left would be stored and multiplied as a dense one."""
_PRUNING_STEPS = (0.15, 0.55)
"""Between these shares of the steps the density falls. In the rest the network recovers."""


def _matrices(network: FloatNetwork) -> list[Floats]:
    """Views of the matrices to prune. That of the features is small, and all of it matters."""
    recurrent = [np.hsplit(layer.recurrent, [2 * layer.units]) for layer in network.layers]
    return [*(layer.kernel for layer in network.layers[1:]), *(m for two in recurrent for m in two)]


def _block_sums(matrix: Floats) -> Floats:
    rows = np.add.reduceat(matrix, np.arange(0, len(matrix), BLOCK_COLUMNS))
    return np.add.reduceat(rows, np.arange(0, matrix.shape[1], BLOCK_ROWS), axis=1)


def _spread(blocks: Floats, like: Floats) -> Floats:
    return blocks.repeat(BLOCK_COLUMNS, 0).repeat(BLOCK_ROWS, 1)[: len(like), : like.shape[1]]


def _ones_like(network: FloatNetwork) -> FloatNetwork:
    return FloatNetwork.from_tensors({k: np.ones_like(v) for k, v in network.tensors().items()})


def pattern(network: FloatNetwork) -> FloatNetwork:
    """Zeros in the blocks that are empty already, and ones elsewhere."""
    masks = _ones_like(network)
    for mask, weights in zip(_matrices(masks), _matrices(network), strict=True):
        mask *= _spread(_block_sums(np.abs(weights)), mask) > 0
    return masks


def prune(network: FloatNetwork, fisher: FloatNetwork, density: float, done: float) -> FloatNetwork:
    """The pattern when a share `done` of the steps is over. `fisher` has squared gradients."""
    left = np.interp(done, _PRUNING_STEPS, (1, 0)) ** 3
    pairs = zip(_matrices(network), _matrices(fisher), strict=True)
    saliencies = [_block_sums(weights**2 * squares) for weights, squares in pairs]
    for saliency in saliencies if density <= _DENSEST else ():
        saliency[saliency < np.quantile(saliency, (1 - _DENSEST) * (1 - left))] = 0
    least = np.quantile(np.hstack([s.ravel() for s in saliencies]), (1 - density) * (1 - left))
    masks = _ones_like(network)
    for mask, saliency in zip(_matrices(masks), saliencies, strict=True):
        mask *= _spread(saliency, mask) > least
    return masks
