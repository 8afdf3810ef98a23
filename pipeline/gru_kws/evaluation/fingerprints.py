"""Fingerprints that know a take again after a cut, or a change of level, sample rate or codec.

Each is a SimHash of how the harmonics move in the loudest half second. A codec keeps that, and no
speaker repeats it. Model folders store them, so no constant here may change.
"""

import hashlib
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gru_kws.data.audio import SAMPLE_RATE, Pcm

BYTES, MOST_DIFFERING = 48, 70
"""Of a fingerprint, and the bits in which two of one take may differ."""
Fingerprints = NDArray[np.uint8]
"""[count, BYTES]."""
Floats = NDArray[np.float32]

_RATE, _LOW_HZ, _HIGH_HZ, _TAPS = 4000, 100, 1000, 257
_WINDOW, _FRAMES, _FRAME_STEP = 512, 12, 128
_SPAN = _WINDOW + (_FRAMES - 1) * _FRAME_STEP
_HOP = 8
"""Between the places at which a fingerprint may be taken."""


def _energies(pcm: Pcm) -> tuple[Floats, Floats]:
    """The span of the band's samples around each place, and its energy."""
    times = (np.arange(_TAPS) - _TAPS // 2) * 2 / SAMPLE_RATE
    taps = _HIGH_HZ * np.sinc(_HIGH_HZ * times) - _LOW_HZ * np.sinc(_LOW_HZ * times)
    taps = np.asarray(taps * np.hanning(_TAPS) * 2 / SAMPLE_RATE, np.float32)
    band = np.pad(np.convolve(pcm, taps)[:: SAMPLE_RATE // _RATE], _SPAN // 2)
    powers = np.add.reduceat(band**2, np.arange(0, len(band) - _HOP + 1, _HOP))
    energies = np.convolve(powers, np.hanning(_SPAN // _HOP).astype(np.float32), "valid")
    return sliding_window_view(band, _SPAN)[::_HOP], energies


@cache
def _planes(size: int) -> Floats:
    """From a hash, since NumPy's random numbers may change with its version."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128().digest(size * BYTES), np.uint8))
    return np.asarray(bits.reshape(size, -1) - np.float32(0.5), np.float32)


def _of_spans(spans: Floats) -> Fingerprints:
    frames = sliding_window_view(spans, _WINDOW, axis=1)[:, ::_FRAME_STEP]
    spectra = np.fft.rfft(frames * np.hanning(_WINDOW).astype(np.float32))
    band = np.abs(spectra[..., _LOW_HZ * _WINDOW // _RATE : _HIGH_HZ * _WINDOW // _RATE]) ** 0.7
    detail = np.diff(np.diff(band, axis=2), 2, axis=1).reshape(len(spans), -1)
    return np.packbits(detail @ _planes(detail.shape[1]) > 0, axis=1)


def of_takes(pcm: Pcm) -> list[bytes]:
    """One for each sound that is the loudest for 0.4 s on both sides, and within 30 dB of all."""
    if not pcm.any():
        return []
    (spans, energies), reach = _energies(pcm), _RATE * 2 // 5 // _HOP
    around = sliding_window_view(np.pad(energies, reach), 2 * reach + 1).max(axis=1)
    peaks = np.flatnonzero((energies == around) & (energies > energies.max() / 1000))
    apart = peaks[np.diff(peaks, prepend=-reach) >= reach]  # a steady tone peaks everywhere
    return [_of_spans(spans[at : at + 1]).tobytes() for at in apart]


def is_among(pcm: Pcm, known: Fingerprints) -> bool:
    """Whether the loudest sound is one of those. A codec may have moved its peak a little."""
    if not (len(known) and pcm.any()):
        return False
    spans, energies = _energies(pcm)
    places = np.argsort(-energies)[: min(np.sum(energies >= 0.9 * energies.max()), 200)]
    own, others = _of_spans(spans[places]).view(np.uint64), known.view(np.uint64)
    differing = sum(
        np.bitwise_count(a[:, None] ^ b).astype(np.uint16)
        for a, b in zip(own.T, others.T, strict=True)
    )
    return bool(np.min(differing) <= MOST_DIFFERING)
