"""Describes the sound of each step by a unit vector, in any language. A phrase is a row of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gru_kws.errors import KwsError
from gru_kws.fixed.network import STATE_BITS

Frames = NDArray[np.int8]
"""[..., DIMENSIONS], each of length UNIT."""

DIMENSIONS, UNIT = 32, 127
STEP_SAMPLES = 640
"""Every count of steps in the matcher and the lesson is for two hops of 20 ms."""
OPERAND_BITS = 7
COST_BITS, COST_SHIFT, MAX_COST = 7, 15, 255
COMMON_SOUNDS = 128
MIN_ROWS, MAX_ROWS = 7, 48
RULE_BITS, RULE_TERMS = 8, DIMENSIONS + 3
LOWEST_LIMIT, HIGHEST_LIMIT = 20, 80
"""Per row."""
NOISE_BITS, MAX_NOISE = 14, 15
"""A step's noise is in the units of a cost, and is 0 in a quiet room."""
_SCALED_BITS = 12


@dataclass(frozen=True)
class Template:
    """A learned phrase, or with no rows the place for one that the device will learn.

    `limit` is the cost of a whole match at which it is as often a false alarm as any other phrase.
    `noise` is the mean of its takes' steps.
    """

    data: bytes = b""
    limit: int = 0
    noise: int = 0

    def __post_init__(self) -> None:
        rows, rest = divmod(len(self.data), DIMENSIONS)
        fits = MIN_ROWS <= rows <= MAX_ROWS and 0 < self.limit <= rows * HIGHEST_LIMIT
        if self.data and (rest or not fits or not 0 <= self.noise <= MAX_NOISE):
            raise KwsError("a learned phrase has an impossible length, limit or noise")

    @property
    def rows(self) -> Frames:
        return np.frombuffer(self.data, np.int8).reshape(-1, DIMENSIONS)


def to_unit(vectors: NDArray[np.integer]) -> Frames:
    wide = vectors.astype(np.int64)
    bits = np.frexp(np.abs(wide).max(axis=-1, keepdims=True))[1]
    wide >>= np.maximum(bits - _SCALED_BITS, 0)
    length = np.sqrt(np.square(wide).sum(axis=-1, keepdims=True)).astype(np.int64)
    return np.asarray((wide * ((UNIT << 16) // np.maximum(length, 1)) + (1 << 15)) >> 16, np.int8)


def operands(states: NDArray[np.int32]) -> NDArray[np.int32]:
    return states >> (STATE_BITS - OPERAND_BITS)


def in_q8(rows: NDArray[np.int8]) -> NDArray[np.float64]:
    """The values that a product uses. Each odd one is read together with the byte before it, which
    adds less than 1 to it and saves the C from unpacking it. Floats hold every product exactly."""
    values = 256 * rows.astype(np.float64)
    values[..., 1::2] += rows[..., ::2].astype(np.uint8)
    return values


def costs(frames: Frames, rows: Frames, discount: NDArray[np.int16] | int = 0) -> NDArray[np.int16]:
    """[..., rows]: 1 minus the cosine of each frame with each row, less the discount."""
    products = (frames @ in_q8(rows).T).astype(np.int32)
    exact = (1 << COST_BITS) - discount - (products >> COST_SHIFT)
    return np.asarray(exact.clip(0, MAX_COST), np.int16)


@dataclass(frozen=True, eq=False)
class Embedding:
    """Fitted to one network by scripts/fit_embedding.py."""

    weights: NDArray[np.int8]
    """[DIMENSIONS, the units of all layers]."""
    bias: NDArray[np.int32]
    common: Frames
    """[COMMON_SOUNDS, DIMENSIONS]: the centres of ordinary talk."""
    rule: NDArray[np.int16]
    """A template's limit is linear in its `rule_terms`."""
    steepness: NDArray[np.float32]
    """[1]. A limit that is 1% higher gives so many percent more false alarms."""
    noise_weights: NDArray[np.int16]
    """[the units of all layers]."""
    noise_bias: NDArray[np.int32]
    """[1]."""
    own_voice: NDArray[np.float32]
    """[2]: the share of their limits that keeps a speaker's other words from firing one phrase,
    and any of ten."""

    def __post_init__(self) -> None:
        units = self.weights.size // DIMENSIONS**2 * DIMENSIONS
        kinds = "int8", "int32", "int8", "int16", "float32", "int16", "int32", "float32"
        shapes = (
            (DIMENSIONS, units),
            (DIMENSIONS,),
            (COMMON_SOUNDS, DIMENSIONS),
            (RULE_TERMS,),
            (1,),
            (units,),
            (1,),
            (2,),
        )
        found = [(each.dtype.name, each.shape) for each in vars(self).values()]
        if found != list(zip(kinds, shapes, strict=True)):
            raise KwsError("the embedding has a wrong shape")
        if not (1 <= self.steepness[0] <= 100 and 0 < self.own_voice[1] <= self.own_voice[0] <= 2):
            raise KwsError("the embedding has an impossible rule for thresholds")
        weights = np.vstack([in_q8(self.weights), self.noise_weights])
        bias = np.append(1.0 * self.bias, self.noise_bias)
        largest = np.abs(weights).sum(axis=1) * 2**OPERAND_BITS + np.abs(bias)
        if largest.max() >= 2**31 or np.abs(1.0 * self.rule).sum() * MAX_ROWS * MAX_COST >= 2**31:
            raise KwsError("the embedding could overflow")

    def frames(self, states: NDArray[np.int32]) -> Frames:
        """From the network's state after each step."""
        return to_unit((operands(states) @ in_q8(self.weights).T).astype(np.int64) + self.bias)

    def noises(self, states: NDArray[np.int32]) -> NDArray[np.int16]:
        """How much other sound the network hears behind each step."""
        sums = operands(states) @ self.noise_weights + self.noise_bias
        return np.asarray((sums >> NOISE_BITS).clip(0, MAX_NOISE), np.int16)

    def template(self, rows: Frames, noise: int = 0) -> Template:
        count = len(rows)
        limit = int(self.rule_terms(rows) @ self.rule) >> RULE_BITS
        limit = min(max(limit, count * LOWEST_LIMIT), count * HIGHEST_LIMIT)
        return Template(rows.tobytes(), limit, noise)

    def rule_terms(self, rows: Frames) -> NDArray[np.int64]:
        """The sum of the rows, how far they are from ordinary talk, their count, and a constant."""
        rarity = costs(rows, self.common).min(axis=1).sum()
        return np.append(rows.sum(axis=0, dtype=np.int64), [rarity, UNIT * len(rows), UNIT])
