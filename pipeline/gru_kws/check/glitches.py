"""Where a recording lost or repeated a block of samples, found by linear prediction."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gru_kws.data import levels
from gru_kws.data.audio import Pcm

SHORTEST_BLOCK = 32
_ORDER, _FRAME = 20, 256
_CONTEXT = 48
_CLEAR_JUMP = 14
"""A prediction error, as a multiple of the RMS of those beside it, that speech hardly gives."""
_BLOCK_SIZES = (1024, 512, 480, 320, 256, 160, 128, 80, 64, 32)
_CHANCE = 1e-5
_LONGEST_GAP_SECONDS = 0.13

Floats = NDArray[np.float32]


def _prediction_errors(pcm: Pcm) -> tuple[Floats, Floats]:
    """How far each sample is from what those before it predict, and from what those after it do."""
    frames = -(-len(pcm) // _FRAME)
    padded = np.zeros((frames + 2) * _FRAME, np.float32)
    padded[_FRAME:][: len(pcm)] = pcm - np.float32(pcm.mean())
    windows = sliding_window_view(padded, 3 * _FRAME)[::_FRAME] * np.hanning(3 * _FRAME)
    correlation = np.stack(
        [
            np.einsum("ij,ij->i", windows[:, k:], windows[:, : -k or None])
            for k in range(_ORDER + 1)
        ],
        1,
    )
    lags = np.arange(_ORDER)
    matrices = correlation[:, np.abs(lags[:, None] - lags)] + np.eye(_ORDER)
    weights = np.linalg.solve(matrices, correlation[:, 1:, None]).astype(np.float32)

    def shifted(by: int) -> Floats:
        return padded[_FRAME + by :][: frames * _FRAME].reshape(frames, _FRAME)

    forward, backward = (
        np.abs(shifted(0) - sum(weights[:, k] * shifted(way * (k + 1)) for k in range(_ORDER)))
        for way in (-1, 1)
    )
    return forward.ravel()[: len(pcm)], backward.ravel()[: len(pcm)]


def _relative_error(errors: Floats) -> Floats:
    """The errors of each sample and the next, over the RMS of those just before."""
    squares = errors**2
    before = np.convolve(squares, np.ones(_CONTEXT, np.float32) / _CONTEXT)[: len(errors)]
    ratio = (squares + np.roll(squares, -1)) / (np.roll(before, 1) + 1)
    return np.asarray(np.sqrt(ratio), np.float32)


def _jumps(pcm: Pcm) -> Floats:
    """How badly each sample follows from the past, and its predecessor from the future.

    A plosive or a click is a surprise only when it is played forwards.
    """
    forward, backward = _prediction_errors(pcm)
    jump = np.minimum(_relative_error(forward), np.roll(_relative_error(backward[::-1])[::-1], 1))
    jump[:_FRAME] = jump[-_FRAME:] = 0
    is_extreme = (pcm == pcm.min()) | (pcm == pcm.max())  # clipping makes corners too
    jump[np.convolve(is_extreme, np.ones(_ORDER, bool), "same")] = 0
    # Clips that were joined in a pause lost nothing.
    power = levels.block_power(pcm)
    jump *= np.repeat(power > power.max() * 1e-4, levels.BLOCK)[: len(jump)]
    return np.where((jump >= np.roll(jump, 1)) & (jump > np.roll(jump, -1)), jump, 0)


def splices(pcm: Pcm) -> list[int]:
    """Places where samples were cut out: clear jumps, or faint ones on one grid of blocks."""
    places = np.flatnonzero((jump := _jumps(pcm)) > 2)
    ranked = places[np.argsort(-jump[places])]
    for count in (3, 5, 10, 20, 40, 80, 160):
        for size in _BLOCK_SIZES:
            phases = np.bincount((best := ranked[:count]) % size, minlength=size)
            most = int(phases.max())
            if most > 2 and math.comb(len(best), most) / size ** (most - 1) < _CHANCE:
                return sorted(best[best % size == phases.argmax()].tolist())
    clear = places[jump[places] > _CLEAR_JUMP]
    return clear.tolist() if len(clear) > 1 else []


def gaps(pcm: Pcm, rate: int) -> list[int]:
    """Places where sound stops dead for a moment: a block was filled with one value."""
    edges = np.flatnonzero(np.diff(np.diff(pcm) == 0, prepend=False, append=False)).reshape(-1, 2)
    lengths = edges[:, 1] - edges[:, 0] + 1
    found = []
    for start, last in edges[(lengths >= SHORTEST_BLOCK) & (lengths < _LONGEST_GAP_SECONDS * rate)]:
        sides = pcm[max(start - 16, 0) : start], pcm[last + 1 : last + 17]
        is_clipping = pcm[start] in (pcm.min(), pcm.max())
        if not is_clipping and all(np.count_nonzero(np.diff(side)) >= 11 for side in sides):
            found.append(int(start))
    return found


def _is_pure_tone(pcm: Pcm) -> bool:
    """A sinusoid's neighbours add up to a multiple of each sample, but for rounding."""
    samples = np.diff(pcm.astype(float))
    middle, neighbours = samples[1:-1], samples[:-2] + samples[2:]
    return bool(np.std(neighbours - middle * (middle @ neighbours) / (middle @ middle)) < 2)


def repeats(pcm: Pcm, rate: int) -> list[int]:
    """Places where samples of the last second come again exactly, which no microphone gives."""
    hashes, width = pcm.astype(np.uint64), 1
    while width < SHORTEST_BLOCK:
        factor = np.uint64(pow(0x9E37_79B9_7F4A_7C15, width, 2**64))
        hashes, width = hashes[:-width] * factor + hashes[width:], 2 * width
    # Silence and generated tones repeat by their nature.
    changes = np.convolve(np.diff(pcm) != 0, np.ones(SHORTEST_BLOCK - 1), "valid")
    places = np.flatnonzero(changes > SHORTEST_BLOCK * 0.75)
    places = places[np.argsort(hashes[places], kind="stable")]
    lags = np.diff(places)
    again = (hashes[places[1:]] == hashes[places[:-1]]) & (lags >= SHORTEST_BLOCK) & (lags <= rate)
    repeated = np.zeros(len(pcm), bool)
    repeated[places[1:][again]] = True
    return [
        start
        for start, end in levels.runs(repeated, SHORTEST_BLOCK)
        if not _is_pure_tone(pcm[start : end + SHORTEST_BLOCK - 1])
    ]
