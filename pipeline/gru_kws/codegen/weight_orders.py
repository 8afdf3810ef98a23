"""The order in which each routine reads a matrix. Its template explains why.

Each order's docstring becomes the comment above a table of weights.
"""

from collections.abc import Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from gru_kws.fixed.blocks import BLOCK_ROWS, blocks, kept_blocks
from gru_kws.fixed.network import Ints, Matrix

T = TypeVar("T", bound=np.generic)

DSP_LAP = 16
"""The steps in the unrolled loop of the sparse DSP routine: about 1 KB, to fit a flash cache."""
DSP_NARROW = 10
"""The most columns whose inputs the dense DSP routine keeps in registers."""
_LONGEST_STRIDE = 63  # pairs of inputs


def padded(values: NDArray[T], *tiles: int) -> NDArray[T]:
    return np.pad(values, [(0, -n % tile) for n, tile in zip(values.shape, tiles, strict=True)])


def _words(*parts: Ints) -> NDArray[np.uint32]:
    """The parts of each pass, one after the other, modulo 2**32."""
    return np.hstack([part.reshape(len(part), -1) for part in parts]).astype(np.uint32).ravel()


def _halfword_pairs(values: Ints) -> Ints:
    return (values[..., 0::2] & 0xFFFF) + (values[..., 1::2] << 16)


def plain(matrix: Matrix) -> NDArray[np.int8]:
    """Row after row."""
    return matrix.weights.ravel()


def host(matrix: Matrix) -> NDArray[np.int8]:
    """Row after row, each with zeros up to a multiple of 16 columns."""
    return padded(matrix.weights, 4, 16).ravel()


def portable(matrix: Matrix) -> NDArray[np.uint32]:
    """For each four rows: three constants, then a word per column, each weight plus 128."""
    rows = padded(matrix.weights, 4, 4).astype(np.int64) + 128
    shifts = np.array([24, 16, 8, 0])[:, None]
    words = (rows.reshape(-1, 4, rows.shape[1]) << shifts).sum(axis=1, keepdims=True)
    shifted = words >> shifts  # [pass, total, column]
    starts = -(shifted[..., 0::2] * shifted[..., 1::2]).sum(axis=-1) & 0xFFFFFF
    return _words(starts[:, :3] + (starts[:, 3:] >> [0, 8, 16] << 24), words)


def _dsp_narrow(matrix: Matrix) -> NDArray[np.uint32]:
    rows = 256 * padded(matrix.weights, 6, 1).astype(np.int64)
    multipliers = padded(matrix.multipliers, 6).astype(np.int64)
    if rows.shape[1] == 1:
        return _words(rows[:, 0] * multipliers)
    pairs = padded(rows, 1, 2).reshape(len(rows) // 2, -1)
    return _words(_halfword_pairs(pairs), _halfword_pairs(multipliers))


def dsp(matrix: Matrix) -> NDArray[np.uint32]:
    """Six rows at a time, with their multipliers, as the top of the kernel describes."""
    if matrix.weights.shape[1] <= DSP_NARROW:
        return _dsp_narrow(matrix)
    rows = padded(matrix.weights, 6, 4).astype(np.int64)
    # Each is [pass, group of columns, pair of rows, column].
    a, b = rows.reshape(len(rows) // 6, 3, 2, -1, 4).transpose(2, 0, 3, 1, 4)
    multipliers = padded(matrix.multipliers, 6).astype(np.int64).reshape(-1, 6)
    weight_products = (b[..., :2] * b[..., 2:]).sum(axis=(1, 3))
    return _words(-weight_products, _halfword_pairs(256 * a + b), _halfword_pairs(multipliers))


def helium(matrix: Matrix) -> NDArray[np.int8]:
    """For each four rows and each 16 columns: the weights of one row after the other."""
    columns = matrix.weights.shape[1]
    rows = padded(matrix.weights, 4, 1).reshape(-1, 4, columns)
    blocks = [rows[..., at : at + 16].reshape(len(rows), -1) for at in range(0, columns, 16)]
    return np.pad(np.hstack(blocks).ravel(), (0, -columns % 16))  # for the very last load


def _column_words(rows: Ints) -> Ints:
    """[..., four rows, column] to a word per column, each weight plus 128."""
    return np.asarray(((rows + 128) << np.arange(0, 32, 8)[:, None]).sum(axis=-2))


def _multiplier_words(matrix: Matrix, rows: int) -> Ints:
    """[pass of so many rows, pair of rows]"""
    return _halfword_pairs(padded(matrix.multipliers, rows).astype(np.int64).reshape(-1, rows))


def risc_v(matrix: Matrix) -> NDArray[np.uint32]:
    """For each eight rows: two words per column, each weight plus 128; then the multipliers."""
    rows = padded(matrix.weights, 8, 4).astype(np.int64)
    words = _column_words(rows.reshape(-1, 2, 4, rows.shape[1]))
    return _words(words.swapaxes(1, 2), _multiplier_words(matrix, 8))


def _sparse_passes(matrix: Matrix) -> Iterator[tuple[Ints, Ints, Ints]]:
    """For each four rows: their blocks' places, the blocks [n, row, column], the multipliers."""
    multipliers = padded(matrix.multipliers, BLOCK_ROWS).astype(np.int64).reshape(-1, BLOCK_ROWS)
    every = blocks(matrix.weights).astype(np.int64)
    for kept, row, four in zip(kept_blocks(matrix.weights), every, multipliers, strict=True):
        yield np.flatnonzero(kept), row[kept], four


def _joined(parts: list[Ints], dtype: type[T]) -> NDArray[T]:
    return np.concatenate([part.ravel() for part in parts]).astype(dtype)


def portable_sparse(matrix: Matrix) -> NDArray[np.int8]:
    """For each four rows: the number of kept blocks, then each one's place and eight weights."""
    parts = []
    for places, kept, _ in _sparse_passes(matrix):
        parts += [np.array(len(places)), np.column_stack([places, kept.reshape(-1, 8)])]
    return _joined(parts, np.int8)


def _strides(kept: NDArray[np.bool]) -> tuple[Ints, Ints]:
    """The kept places, with more where a byte could not span a gap, and the bytes up to each."""
    places = [0]
    for place in np.flatnonzero(kept).tolist():
        places += [*range(places[-1] + _LONGEST_STRIDE, place, _LONGEST_STRIDE), place]
    return np.array(places[1:], np.int64), 4 * np.diff(places)


def risc_v_sparse(matrix: Matrix) -> NDArray[np.uint32]:
    """For each eight rows, three lists of blocks: those that both halves keep, and each half's own.
    First come their lengths and strides, in bytes; then a word per column of each block, each
    weight plus 128, with each half's multipliers after its own list."""
    whole = padded(matrix.weights, 2 * BLOCK_ROWS, 1)
    words = _column_words(blocks(whole).astype(np.int64))  # [four rows, place, column]
    zeros, kept, parts = 0x80808080, kept_blocks(whole), []
    for row, multipliers in zip(range(0, len(kept), 2), _multiplier_words(matrix, 8), strict=True):
        upper, lower = kept[row : row + 2]
        lengths, strides, weights = [], [], []
        for chosen, halves in (upper & lower, [0, 1]), (upper & ~lower, [0]), (lower & ~upper, [1]):
            places, steps = _strides(chosen)
            listed = np.where(chosen[:, None], words[row + np.array(halves)], zeros)[:, places]
            lengths += [len(places)]
            strides += [steps]
            weights += [listed.swapaxes(0, 1)]
        header = padded(np.concatenate([lengths, *strides]), 4).reshape(-1, 4)
        parts += [header @ (1 << np.arange(0, 32, 8)), *weights[:2], multipliers[:2]]
        parts += [weights[2], multipliers[2:]]
    return _joined(parts, np.uint32)


def dsp_sparse(matrix: Matrix) -> NDArray[np.uint32]:
    """For each four rows: two constants; for each four kept blocks, four words of weights, a word
    of places and four more of weights; then the multipliers."""
    lap_words, parts, left_over = 9 * DSP_LAP // 2, [], 0
    for places, kept, multipliers in _sparse_passes(matrix):
        steps = (len(places) + 1) // 2
        # Two steps share a word of places. Blocks of zeros fill up the front.
        lacking = -len(places) % 4
        place_words = np.pad(places, (lacking, 0)).reshape(-1, 4) @ (1 << np.arange(0, 32, 8))
        kept = np.pad(kept, [(lacking, 0), (0, 0), (0, 0)])
        # Each is [step, pair of rows, block, column].
        a, b = kept.reshape(-1, 2, 2, 2, 2).transpose(3, 0, 2, 1, 4)
        weights = _halfword_pairs(256 * a + b).reshape(-1, 8)
        words = np.insert(weights, 4, place_words, axis=1).ravel()[4 * (steps % 2) :]
        laps = max(-(-steps // DSP_LAP), 1)
        weight_products = (b[:, :, 0] * b[:, :, 1]).sum(axis=(0, 2))
        top_bytes = np.array([laps, 4 + len(words) - (laps - 1) * lap_words])
        header = (left_over - weight_products & 0xFFFFFF) + (top_bytes << 24)
        parts += [header, words, _halfword_pairs(multipliers)]
        left_over = parts[-1][-1]
    return _joined([*parts, np.zeros(2, np.int64)], np.uint32)


def helium_sparse(matrix: Matrix) -> NDArray[np.uint16]:
    """For each four rows: two counts; for each eight kept blocks, their places and their weights;
    then the multipliers."""
    parts = []
    for places, kept, multipliers in _sparse_passes(matrix):
        further = max(len(places) - 1, 0) // 8
        first = len(places) - 8 * further
        rows = kept[first:].reshape(further, 8, BLOCK_ROWS, 2).swapaxes(1, 2).reshape(further, 64)
        parts += [
            np.array([8 * first, further]),
            np.pad(places[:first] + 1, (0, 8 - first)),
            kept[:first],
            np.hstack([places[first:].reshape(further, 8) + 1, rows]),
            multipliers[:, None] >> [0, 8],
        ]
    # The last first step loads 64 bytes, however few it has. Halfwords keep the loads aligned.
    return _joined([*parts, np.zeros(56, np.int64)], np.uint8).view("<u2")
