"""A tiny recurrent network that tells speech from other sounds, by the levels of three bands.

scripts/train_voice_activity.py made its weights.
"""

import functools
import json
from dataclasses import dataclass
from importlib import resources

import numpy as np

from gru_kws.fixed.network import Ints

HOP = 320
"""The network has learned the time course of speech at this hop, in two halves."""
BANDS = 3
INPUTS = 5 * BANDS - 1
UNITS = 18
VALUE_BITS = 8
"""The Q format of levels (in octaves, or 6 dB), inputs, states and the score."""
WEIGHT_BITS = 12
STATE_LIMIT = 2047
LEVEL_OFFSET = 64
"""About what a band sums to with noise of 1 LSB. It keeps digital silence from standing out."""
FLOOR_SHIFT = 3
FLOOR_RISE = 12  # per hop, or 14 dB per second
FLOOR_DEPTH = 6 << VALUE_BITS
SPREAD_STEP = 2  # per hop, or 2.4 dB per second
PEAK_SHIFT = 6
MIN_RISE = 64
"""With no band this far over its floor (1.5 dB), a hop is no speech. On a sound that never
changes, such as a muted microphone, the network could otherwise keep any opinion for ever."""
START_HOPS = 75
"""The spotter stays awake this long from the start, while the background is being learned."""
WAKE_SCORE = -216
"""About the lowest at which the training recordings of clocks cost a quarter of the cycles."""
HOPS_PER_SCORE = 2
"""A hop earns this many hops awake for each unit by which its score is over WAKE_SCORE."""


@dataclass(frozen=True, eq=False)
class Weights:
    """Each row takes the inputs and then the state. The last row gives the score."""

    rows: Ints  # [UNITS + 1, INPUTS + UNITS]
    bias: Ints  # [UNITS + 1], in the format of the products


@functools.cache
def weights() -> Weights:
    text = resources.files(__package__).joinpath("voice_activity.json").read_text(encoding="utf-8")
    return Weights(**{name: np.array(values) for name, values in json.loads(text).items()})


def _log2(values: Ints) -> Ints:
    """Straight between the powers of two."""
    exponent = np.frexp(values)[1].astype(np.int64) - 1
    return (exponent - 1 << VALUE_BITS) + (values << VALUE_BITS >> exponent)


def levels(differences: Ints, vowels: Ints) -> Ints:
    """[hops, half, band]. `vowels` is the filter's output per block, from one before the first."""
    bands = vowels[1:] + vowels[:-1], vowels[1:] - vowels[:-1], differences
    halves = 2 * differences.size // HOP
    sums = [np.abs(band).reshape(halves, -1 if halves else 0).sum(axis=1) for band in bands]
    return _log2(np.stack(sums, axis=1).reshape(-1, 2, BANDS) + LEVEL_OFFSET)


class NoiseFloor:
    """What each band has lately been like: its floor, and its usual and largest rise over that."""

    def __init__(self, first_levels: Ints) -> None:
        self._floors = first_levels[..., 1, :]
        self._spreads = self._peaks = np.zeros_like(self._floors)

    def inputs(self, hop_levels: Ints) -> Ints:
        """For one hop's levels [..., half, band]. They do not depend on the microphone's gain."""
        first, second = hop_levels[..., 0, :], hop_levels[..., 1, :]
        louder = np.maximum(first, second)
        step = np.minimum((first + second - 2 * self._floors) >> (FLOOR_SHIFT + 1), FLOOR_RISE)
        self._floors = floors = np.maximum(self._floors + step, louder - FLOOR_DEPTH)
        tilt = floors[..., 1:] - floors[..., :-1]
        values = [first - floors, second - floors, self._spreads, self._peaks, tilt]
        rise = np.maximum(louder - floors, 0)
        self._spreads = self._spreads + SPREAD_STEP * np.sign(rise - self._spreads)
        self._peaks = np.maximum(rise, self._peaks + (-self._peaks >> PEAK_SHIFT))
        return np.concatenate(values, axis=-1)


class VoiceActivity:
    def __init__(self) -> None:
        self._floor: NoiseFloor | None = None
        self._state = np.zeros(UNITS, np.int64)

    def scores(self, all_levels: Ints) -> Ints:
        """The log-odds of speech in each of the next hops."""
        rows, bias, scores = weights().rows, weights().bias, np.empty(len(all_levels), np.int64)
        for t, hop_levels in enumerate(all_levels):
            self._floor = self._floor or NoiseFloor(hop_levels)
            values = self._floor.inputs(hop_levels)
            sums = rows[:-1] @ np.concatenate([values, self._state]) + bias[:-1]
            self._state = np.minimum(np.maximum(sums >> WEIGHT_BITS, 0), STATE_LIMIT)
            scores[t] = rows[-1] @ np.concatenate([values, self._state]) + bias[-1] >> WEIGHT_BITS
            if (values[:BANDS] + values[BANDS : 2 * BANDS]).max() < 2 * MIN_RISE:
                scores[t] = WAKE_SCORE
        return scores
