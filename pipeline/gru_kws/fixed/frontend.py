"""The MFCC front end in integers. docs/front-end.md gives the real-valued definition."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.fixed.settings import FrontEnd

Integers = NDArray[np.int64]
Reals = NDArray[np.float64]

FEATURE_ONE = 1 << 11
WINDOW = 512
POINTS = WINDOW // 2
"""The FFT is complex: even samples are its real parts and odd samples its imaginary parts."""

WINDOW_BITS = 12
MIN_SHIFT = 4
"""No frame is amplified by more than 2 ** (WINDOW_BITS - MIN_SHIFT)."""
FFT_SHIFT = 4
_MAX_MEL_SHIFT = 31 - 2 * (WINDOW_BITS - FFT_SHIFT - MIN_SHIFT)
"""Keeps every band's floor within 32 bits."""
LOG_BITS = 9
LOG_CENTRE: int = round(8 / np.log(2) * (1 << LOG_BITS))
_LOG_SPAN = 44 << LOG_BITS
"""The largest magnitude of a centred logarithm: no band is 2**55 times its floor."""
_FRAMES_AT_ONCE = 256


def hops(milliseconds: int, front_end: FrontEnd) -> int:
    """The nearest whole number of hops."""
    return (milliseconds * SAMPLE_RATE // 1000 + front_end.hop // 2) // front_end.hop


def levels_per_db(front_end: FrontEnd) -> float:
    """A level is 128 units of the first coefficient. The DCT is orthonormal."""
    return float(0.154 * front_end.bands**0.5)


def _rounded(values: Reals) -> Integers:
    return np.rint(values).astype(np.int64)


def _twiddles(turns: Reals) -> Integers:
    """exp(-2 pi j turns) in Q15, with real and imaginary part on a new last axis."""
    angle = -2 * np.pi * turns
    return _rounded(32768 * np.stack([np.cos(angle), np.sin(angle)], -1)).clip(-32767, 32767)


_RISE = _rounded((1 << WINDOW_BITS) * np.sin(np.pi * np.arange(POINTS) / WINDOW) ** 2)
HANN = np.concatenate([_RISE, (1 << WINDOW_BITS) - _RISE])
FFT_TWIDDLES = _twiddles(
    np.array([[m * (np.arange(64) & -span) for m in (1, 2, 3)] for span in (1, 4, 16)]) / POINTS
)
"""[stage, output - 1, butterfly, 2]"""
SPLIT_TWIDDLES = _twiddles(np.arange(1, POINTS // 2 + 1) / WINDOW)
BIN_PLACES = np.arange(POINTS).reshape(4, 4, 4, 4).T.ravel()
"""Where the FFT leaves each bin: its base-4 digits, reversed."""
LOG2 = _rounded(32768 * np.log2(1 + np.arange(33) / 32))


@dataclass(frozen=True, eq=False)
class Tables:
    """`mel @ power / 2**mel_shifts` is each band's power over its floor."""

    mel: Integers  # [bands, POINTS]
    mel_shifts: Integers
    dct: Integers  # [coefficients, half the bands], for folded bands
    dct_shifts: Integers


def _triangles(front_end: FrontEnd) -> Reals:
    ends = np.log1p(np.array([front_end.low_hz, front_end.high_hz]) / 700)
    edges = 700 * np.expm1(np.linspace(ends[0], ends[1], front_end.bands + 2))[:, None]
    hz = np.arange(POINTS) * SAMPLE_RATE / WINDOW
    rising = (hz - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - hz) / (edges[2:] - edges[1:-1])
    return np.asarray(np.minimum(rising, falling).clip(0))


def _white_noise_power() -> Reals:
    """The mean power of each bin when the samples are white noise of 1 LSB RMS."""
    hann = np.sin(np.pi * np.arange(WINDOW) / WINDOW) ** 2
    cosine = np.cos(2 * np.pi * np.arange(POINTS) / WINDOW)
    return np.asarray(2 * (hann @ hann - cosine * (hann[1:] @ hann[:-1])))


def _largest_shifts(sizes: Reals, limit: float) -> Integers:
    return np.floor(np.log2(limit / sizes)).astype(np.int64)


@functools.cache
def tables(front_end: FrontEnd) -> Tables:
    mel = _triangles(front_end)
    mel /= (mel @ _white_noise_power())[:, None]
    mel_shifts = np.minimum(_largest_shifts(mel.max(axis=1), 32767), _MAX_MEL_SHIFT)

    bands, k = front_end.bands, np.arange(front_end.coefficients)[:, None]
    gain = np.where(k == 0, np.sqrt(1 / bands) / 24, np.sqrt(2 / bands) * (k + 3) / 32)
    centres = np.arange((bands + 1) // 2) + 0.5
    # A folded band is the mean of two, except for a middle one.
    dct = gain * np.cos(np.pi * k * centres / bands) * np.where(2 * centres == bands, 1, 2)
    dct *= np.log(2) * FEATURE_ONE / (1 << LOG_BITS)
    # Each row is as precise as its 32-bit sum allows, with a little room for rounding.
    dct_shifts = np.minimum(
        _largest_shifts(np.abs(dct).max(axis=1), 32767),
        _largest_shifts(np.abs(dct).sum(axis=1) * _LOG_SPAN, 0.99 * 2**31),
    )
    return Tables(
        _rounded(np.ldexp(mel, mel_shifts[:, None])),
        mel_shifts,
        _rounded(np.ldexp(dct, dct_shifts[:, None])),
        dct_shifts,
    )


def _shift_rounding(values: Integers, shift: Integers | int) -> Integers:
    return (values + (1 << (shift - 1))) >> shift


def _bit_length(values: Integers) -> Integers:
    """Exact below 2**53, which no value here reaches."""
    return np.frexp(values)[1].astype(np.int64)


def _rotate(re: Integers, im: Integers, twiddles: Integers) -> tuple[Integers, Integers]:
    cos, sin = twiddles[..., 0], twiddles[..., 1]
    return _shift_rounding(re * cos - im * sin, 15), _shift_rounding(re * sin + im * cos, 15)


def _window(frames: Integers) -> tuple[Integers, Integers]:
    """Windowed frames, each as loud as the FFT can take it, and the right shift that each got.

    After two stages a value is a rotated sum of every 16th point, and the other two stages
    average. So no value exceeds the largest such sum of magnitudes, plus 1/256 for rounding.
    """
    products = frames * HANN
    bound = np.abs(products).reshape(-1, 16, 16, 2).sum(axis=(1, 3)).max(axis=1, keepdims=True)
    shift = np.maximum(_bit_length(bound + (bound >> 8)) - 15, MIN_SHIFT)
    return _shift_rounding(products, shift), shift


def _fft(re: Integers, im: Integers) -> tuple[Integers, Integers]:
    """Four radix-4 stages of one shape (Pease's). The last two halve after every addition.

    Halving rounds down. A nudge to one input offsets that, here and in `_power`.
    """
    for stage, (halve, nudge) in enumerate([(0, 0), (0, 0), (1, 1), (1, 3)]):
        (ar, br, cr, dr), (ai, bi, ci, di) = np.split(re, 4, axis=1), np.split(im, 4, axis=1)
        ar, ai = ar + nudge, ai + nudge
        pr, pi, qr, qi = (value >> halve for value in (ar + cr, ai + ci, br + dr, bi + di))
        mr, mi, nr, ni = (value >> halve for value in (ar - cr, ai - ci, br - dr, bi - di))
        re = np.stack([pr + qr, mr + ni, pr - qr, mr - ni], axis=1) >> halve
        im = np.stack([pi + qi, mi - nr, pi - qi, mi + nr], axis=1) >> halve
        if stage < len(FFT_TWIDDLES):
            re[:, 1:], im[:, 1:] = _rotate(re[:, 1:], im[:, 1:], FFT_TWIDDLES[stage])
        re, im = (part.swapaxes(1, 2).reshape(-1, POINTS) for part in (re, im))
    return re, im


def _power(re: Integers, im: Integers) -> Integers:
    """Untangle the spectra of the even and odd samples, two mirrored bins at a time."""
    bins = np.arange(1, POINTS // 2 + 1)
    low, high = BIN_PLACES[bins], BIN_PLACES[POINTS - bins]
    even_re, even_im = (re[:, low] + re[:, high]) >> 1, (im[:, low] - im[:, high]) >> 1
    odd_re, odd_im = _rotate(
        (re[:, low] - re[:, high]) >> 1, (im[:, low] + im[:, high]) >> 1, SPLIT_TWIDDLES
    )
    power = np.zeros_like(re)
    power[:, bins] = (even_re + odd_im) ** 2 + (even_im - odd_re) ** 2
    power[:, POINTS - bins] = (even_re - odd_im) ** 2 + (even_im + odd_re) ** 2
    return power


def _log2(values: Integers) -> Integers:
    """In Q9, by a table of 32 straight pieces."""
    exponent = _bit_length(values) - 1
    fraction = np.where(exponent > 15, values >> abs(exponent - 15), values << abs(15 - exponent))
    piece, along = (fraction >> 10) & 31, fraction & 1023
    mantissa = (LOG2[piece] << 10) + (LOG2[piece + 1] - LOG2[piece]) * along
    return (exponent << LOG_BITS) + _shift_rounding(mantissa, 25 - LOG_BITS)


def _log_bands(power: Integers, shift: Integers, table: Tables) -> Integers:
    """log2(1 + band / floor), centred. `shift` is the one that the window applied."""
    floor_bits = table.mel_shifts + 2 * (WINDOW_BITS - FFT_SHIFT - shift)
    # Sums stay below 2**53, so the float product is exact, and much faster.
    bands = (power.astype(np.float64) @ table.mel.T).astype(np.int64)
    return _log2(bands + (1 << floor_bits.clip(0))) - (floor_bits << LOG_BITS) - LOG_CENTRE


def _dct(logs: Integers, table: Tables) -> Integers:
    """Even rows are symmetric and odd rows antisymmetric, so folding the bands halves the work."""
    rows, half = table.dct.shape
    low, high = logs[:, :half], logs[:, ::-1][:, :half]
    even, odd = ((low + high) >> 1) @ table.dct.T, ((low - high) >> 1) @ table.dct.T
    sums = np.where(np.arange(rows) % 2, odd, even)
    return np.asarray(_shift_rounding(sums, table.dct_shifts).clip(-32767, 32767))


def of_frames(frames: Pcm, front_end: FrontEnd) -> NDArray[np.int16]:
    """Features [T, coefficients] in Q11, from frames [T, WINDOW] of differences."""
    table = tables(front_end)
    result = np.empty((len(frames), front_end.coefficients), np.int16)
    for start in range(0, len(frames), _FRAMES_AT_ONCE):
        some = slice(start, start + _FRAMES_AT_ONCE)
        windowed, shift = _window(frames[some].astype(np.int64))
        logs = _log_bands(_power(*_fft(windowed[:, 0::2], windowed[:, 1::2])), shift, table)
        result[some] = _dct(logs, table)
    return result


class Framer:
    """Cuts a stream into overlapping frames of first differences, one frame per hop."""

    def __init__(self, hop: int, length: int = WINDOW) -> None:
        self._hop, self._length = hop, length
        self._held = np.zeros(length - hop, np.int16)
        self._previous = np.zeros(0, np.int16)

    def frames(self, pcm: Pcm) -> Pcm:
        """The frames [T, length] that `pcm` completes."""
        # The first sample is its own predecessor, so a DC offset makes no step at power-on.
        samples = np.concatenate([self._previous if self._previous.size else pcm[:1], pcm])
        self._previous = samples[-1:]
        differences = np.diff(samples.astype(np.int32)).clip(-32767, 32767).astype(np.int16)
        signal = np.concatenate([self._held, differences])
        if len(signal) < self._length:
            self._held = signal
            return np.zeros((0, self._length), np.int16)
        frames = sliding_window_view(signal, self._length)[:: self._hop]
        self._held = signal[len(frames) * self._hop :]
        return frames


def features(pcm: Pcm, front_end: FrontEnd) -> NDArray[np.int16]:
    """Features [len(pcm) // hop, coefficients] in Q11, from a fresh state."""
    return of_frames(Framer(front_end.hop).frames(pcm), front_end)
