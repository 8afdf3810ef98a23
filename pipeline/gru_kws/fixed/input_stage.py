"""The input stage in integers: a microphone's words in, 16 kHz mono int16 samples out.

It works in blocks of 10 ms, which hold a whole number of samples at every rate.
"""

import functools
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gru_kws.data.audio import SAMPLE_RATE, Pcm

RATES = (8000, 16000, 32000, 44100, 48000)
BLOCKS_PER_SECOND = 100
BLOCK = SAMPLE_RATE // BLOCKS_PER_SECOND
FILTER_BITS = 14
# The filter's length is what a Cortex-M4 can afford at 48 kHz, and the window is the one that
# gives that length 50 dB of attenuation.
_ZERO_CROSSINGS = 6
_KAISER_BETA = 4.8
# A block whose mean is this large is taken for DC at once. Anything less fades in about 0.3 s.
_LARGE_MEAN = 8192
_DC_BLOCKS_LOG2 = 5


@dataclass(frozen=True)
class Format:
    """As kws_input_format_t, which describes each field."""

    rate: int = SAMPLE_RATE
    word_bits: int = 16
    right_aligned_bits: int = 0
    is_unsigned: bool = False
    channels: int = 1
    channel: int = 0
    gain: int = 1


@functools.cache
def polyphase_filter(rate: int) -> NDArray[np.int64]:
    """[phases, taps] in Q14: a Kaiser-windowed sinc that cuts off at half of the lower rate.

    Each row adds up to exactly one, so that a DC offset cannot turn into a tone.
    """
    ratio = Fraction(rate, SAMPLE_RATE)
    period = max(float(ratio), 1)
    half = int(np.ceil(_ZERO_CROSSINGS * period))
    phases = np.arange(ratio.denominator)[:, None] / ratio.denominator
    x = (np.arange(1 - half, half + 1) - phases) / period
    window = np.i0(_KAISER_BETA * np.sqrt(np.maximum(1 - (x / _ZERO_CROSSINGS) ** 2, 0)))
    exact = np.sinc(x) * window * (np.abs(x) < _ZERO_CROSSINGS)
    taps = np.rint(exact / exact.sum(axis=1, keepdims=True) * 2**FILTER_BITS).astype(np.int64)
    taps[np.arange(len(taps)), taps.argmax(axis=1)] += 2**FILTER_BITS - taps.sum(axis=1)
    assert np.abs(taps).sum(axis=1).max() * 32768 < 2**31 - 2**FILTER_BITS, "a sum could overflow"
    return np.asarray(taps)


def _amplified(data: bytes, form: Format) -> NDArray[np.int64]:
    """The chosen channel on the scale of int16, times the gain, and not yet saturated."""
    size = form.word_bits // 8
    octets = np.frombuffer(data, np.uint8).reshape(-1, form.channels, size)[:, form.channel]
    words = (octets.astype(np.int64) << 8 * np.arange(size)).sum(axis=1)
    aligned = (words << 32 - (form.right_aligned_bits or form.word_bits)) + form.is_unsigned * 2**31
    signed = aligned.astype(np.uint32).view(np.int32).astype(np.int64)
    return np.asarray(signed * form.gain >> 16)


def _resampled(signal: NDArray[np.int64], rate: int) -> NDArray[np.int64]:
    """One block. `signal` starts with as many earlier samples as the filter has taps."""
    taps, ratio = polyphase_filter(rate), Fraction(rate, SAMPLE_RATE)
    starts, phases = np.divmod(np.arange(BLOCK) * ratio.numerator, ratio.denominator)
    sums = (sliding_window_view(signal, taps.shape[1])[starts] * taps[phases]).sum(axis=1)
    return np.asarray(np.clip(sums + 2 ** (FILTER_BITS - 1) >> FILTER_BITS, -32768, 32767))


def convert(data: bytes, form: Format) -> Pcm:
    """The samples of every whole block in `data`, which is little-endian, from a fresh state."""
    samples, frames = _amplified(data, form), form.rate // BLOCKS_PER_SECOND
    history = np.zeros(polyphase_filter(form.rate).shape[1], np.int64)
    pcm, offset = np.empty((len(samples) // frames, BLOCK), np.int16), 0
    for number, block in enumerate(samples[: len(pcm) * frames].reshape(-1, frames)):
        block = np.clip(block - offset, -32768, 32767)
        if form.rate != SAMPLE_RATE:
            signal = np.concatenate([history, block])
            block, history = _resampled(signal, form.rate), signal[frames:]
        pcm[number] = block
        # The spotter ignores DC, but amplified DC would use up the range and clip the speech.
        if form.gain > 1:
            mean = int(block.sum()) // BLOCK
            fading = mean + 2 ** (_DC_BLOCKS_LOG2 - 1) >> _DC_BLOCKS_LOG2
            offset += mean if abs(mean) > _LARGE_MEAN else fading
    return pcm.ravel()
