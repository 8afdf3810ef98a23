"""What voices, rooms and microphones do to a spectrogram of powers [frames, bands].

`evaluation/conditions.py` simulates them again on samples, as the independent test of these.
"""

import math
from collections.abc import Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.fixed.settings import FrontEnd
from gru_kws.model.floating import Floats
from gru_kws.training.augmentation.waveform import synthetic_room
from gru_kws.training.corpus import spectrogram
from gru_kws.training.corpus.spectrogram import FRAME_RATE, Codes
from gru_kws.training.jit import compiled

_FINE = 16
"""Codes are interpolated between bands in this many parts."""
_POWERS = spectrogram.decode(np.arange(256 * _FINE) / _FINE)
_WARPS_PER_OCTAVE, _WARP_OCTAVES = 48, 3
_ECHO_SECONDS = 0.7
_SYNTHETIC_ROOMS = 120


@compiled
def _add(
    scene: Floats,
    codes: Codes,
    offset: float,
    rate: float,
    places: NDArray[np.uint32],
    gain: float,
    powers: Floats,
) -> None:
    """Frame `offset` of the scene takes the first of the codes, and each next one `rate` more."""
    for frame in range(max(int(np.ceil(offset)), 0), len(scene)):
        source = int((frame - offset) * rate + 0.5)
        if source >= len(codes):
            break
        row = codes[source]
        for band in range(len(places)):
            below, part = places[band] // _FINE, places[band] % _FINE
            code = row[below] * (_FINE - part) + row[below + 1] * part
            scene[frame, band] += gain * powers[code]


@compiled
def _reverberate(scene: Floats, response: Floats, fluctuation: Floats) -> Floats:
    result = np.zeros_like(scene)
    for frame in range(len(scene)):
        for delay in range(1, min(len(response), frame + 1)):
            for band in range(scene.shape[1]):
                result[frame, band] += scene[frame - delay, band] * response[delay, band]
    return np.asarray(result * fluctuation + scene * response[0])


@compiled
def _compress(scene: Floats, wanted_db: Floats, attack: float, release: float) -> None:
    gain_db = float(wanted_db[0])
    for frame in range(len(scene)):
        scene[frame] *= 10 ** (gain_db / 10)
        gain_db += (wanted_db[frame] - gain_db) * (
            attack if wanted_db[frame] < gain_db else release
        )


class Acoustics:
    """`rooms` are measured impulse responses, which are used beside synthetic ones."""

    def __init__(self, front_end: FrontEnd, rooms: Sequence[Floats]) -> None:
        self._front_end, self._hertz = front_end, spectrogram.band_centres(front_end)
        self.frame_rate = SAMPLE_RATE / front_end.hop
        self._widths = np.gradient(self._hertz) / (SAMPLE_RATE / 2)
        bands = np.arange(front_end.bands)
        warps = np.arange(-_WARP_OCTAVES * _WARPS_PER_OCTAVE, _WARP_OCTAVES * _WARPS_PER_OCTAVE + 1)
        sources = self._hertz / 2 ** (warps[:, None] / _WARPS_PER_OCTAVE)
        places = np.rint(np.interp(sources, self._hertz, bands) * _FINE)
        self._places = places.clip(0, bands[-1] * _FINE - 1).astype(np.uint32)
        self._ripples = np.cos(np.pi * np.outer(np.arange(1, 7), bands / bands[-1]))

        rng = np.random.default_rng(0)
        hiss = spectrogram.band_powers(rng.standard_normal(64 * SAMPLE_RATE), front_end)[2:-2]
        self._hiss = np.ascontiguousarray(hiss[:: max(round(FRAME_RATE / self.frame_rate), 1)])
        synthetic = [synthetic_room(rng) for _ in range(_SYNTHETIC_ROOMS)]
        self._rooms = [self._echoes(response) for response in (*rooms, *synthetic)]

    def _echoes(self, response: Floats) -> Floats:
        """The power that arrives in each hop after the direct sound, as [delay, bands]."""
        lead = SAMPLE_RATE // FRAME_RATE
        aligned = np.pad(response, (lead, 0))[int(np.abs(response).argmax()) :]
        powers = spectrogram.band_powers(
            aligned[: int(_ECHO_SECONDS * SAMPLE_RATE)], self._front_end
        )
        delays = ((np.arange(len(powers)) - 1).clip(0) * self.frame_rate / FRAME_RATE).astype(int)
        echoes = np.zeros((delays[-1] + 1, powers.shape[1]), np.float32)
        np.add.at(echoes, delays, powers)
        # Half of a room's colouring is kept, in decibels, so that no band is lost in it.
        echoes /= np.sqrt(echoes.sum(axis=0) + 1e-20)
        return np.asarray(echoes / echoes.sum(axis=0)[: powers.shape[1] // 2].mean())

    def add(
        self, scene: Floats, codes: Codes, seconds: float, tempo: float, warp: float, gain: float
    ) -> None:
        """Add a sound that begins at `seconds`. `warp` multiplies its frequencies."""
        row = round((math.log2(warp) + _WARP_OCTAVES) * _WARPS_PER_OCTAVE)
        rate = tempo * FRAME_RATE / self.frame_rate
        _add(scene, codes, seconds * self.frame_rate, rate, self._places[row], gain**2, _POWERS)

    def _white_noise(self, frames: int, rng: Random) -> Floats:
        """With a power of 1."""
        start = rng.randrange(len(self._hiss) - frames)
        return self._hiss[start : start + frames]

    def _coloured_noise(self, frames: int, slope: float, snr_db: float, rng: Random) -> Floats:
        """A `slope` of 0 is white noise, 1 is pink and 2 is brown."""
        shape = self._hertz**-slope
        level = shape / (shape @ self._widths) * 10 ** (-snr_db / 10)
        return np.asarray(self._white_noise(frames, rng) * level.astype(np.float32))

    def add_hiss(self, scene: Floats, rng: Random) -> None:
        """The microphone's own noise."""
        scene += self._coloured_noise(len(scene), rng.uniform(0, 1), rng.uniform(20, 60), rng)

    def add_hum(self, scene: Floats, rng: Random) -> None:
        """Steady low harmonics, which may be louder than the words and yet hide little of them."""
        shape = np.array([rng.uniform(0.3, 1) for _ in self._hertz]) / self._hertz**2
        shape *= np.minimum(rng.uniform(200, 700) / self._hertz, 1) ** 20
        scene += shape / (shape @ self._widths) * 10 ** (-rng.uniform(-10, 20) / 10)

    def add_clicks(self, scene: Floats, rng: Random) -> None:
        """A click has a flat spectrum, and falls into one or two frames."""
        power = 10 ** (rng.uniform(-20, 8) / 10)
        for _ in range(int(len(scene) / self.frame_rate * rng.uniform(1, 6))):
            frame = rng.randrange(len(scene))
            scene[frame] += power * rng.uniform(0.2, 1)
            scene[frame + 1 : frame + 2] += power * rng.random() ** 6

    def reverberate(self, scene: Floats, rng: Random) -> Floats:
        """Echoes come with any phase, so their power fluctuates as that of noise does."""
        return _reverberate(scene, rng.choice(self._rooms), self._white_noise(len(scene), rng))

    def whisper(self, scene: Floats, rng: Random) -> None:
        """Noise takes the place of the harmonics, and the lowest ones leave nothing behind."""
        scene[:] = ndimage.uniform_filter1d(scene, 3).clip(0) * self._white_noise(len(scene), rng)
        scene *= np.minimum(self._hertz / rng.uniform(200, 700), 1) ** 4

    def equalizer(self, rng: Random) -> Floats:
        """A random frequency response, as a factor on each band's power."""
        decibels = np.array([rng.gauss(0, 2) for _ in self._ripples]) @ self._ripples
        if rng.random() < 0.25:
            decibels -= 12 * np.log2(rng.uniform(100, 600) / self._hertz).clip(0)
        if rng.random() < 0.2:
            slope = rng.choice([12, 40, 250])
            decibels -= slope * np.log2(self._hertz / rng.uniform(3400, 7000)).clip(0)
        return np.asarray(10 ** (decibels / 10), np.float32)

    def automatic_gain(self, scene: Floats, rng: Random) -> None:
        """Duck each word and raise the noise between the words, toward a power of 1."""
        attack, release = (
            1 - np.exp(-1 / (self.frame_rate * seconds))
            for seconds in (rng.uniform(0.005, 0.08), rng.uniform(0.15, 0.8))
        )
        scene += self._coloured_noise(len(scene), rng.uniform(0, 1.5), rng.uniform(20, 40), rng)
        wanted_db = -10 * np.log10(scene @ self._widths) * min(rng.uniform(0.5, 1.3), 1)
        _compress(scene, np.minimum(wanted_db, rng.uniform(15, 35)), attack, release)

    def mask_bands(self, logs: Floats, rng: Random) -> None:
        """SpecAugment's frequency masks (Park and others, 2019), each for 0.6 s."""
        frames, bands = logs.shape
        for _ in range(int(frames / self.frame_rate)):
            start, band = rng.randrange(frames), rng.randrange(bands)
            part = logs[start : start + int(0.6 * self.frame_rate)]
            part[:, band : band + rng.randint(1, bands // 8)] = part.sum(1, keepdims=True) / bands
