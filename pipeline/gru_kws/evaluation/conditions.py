"""What a voice, a room and a microphone do to a stream of clips.

`training/augmentation` shares no room, hum or gain control with this. Keep it so: these are the
independent test of what a model learned from those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from gru_kws.data import audio
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.corpus import Recording
from gru_kws.data.levels import BLOCK, FULL_SCALE, amplitude, block_power, loudest_rms
from gru_kws.errors import KwsError
from gru_kws.evaluation.backgrounds import Signal, looped, mains_hum, rms

MAX_RESPONSE_SECONDS = 20
AGC_TARGET_DBFS = -25
AGC_MAX_GAIN_DB = 30
AGC_ATTACK_SECONDS = 0.03
AGC_RELEASE_SECONDS = 0.3


def impulse_response(recording: Recording) -> Signal:
    """The response from just before its direct sound, which is the first to reach half the peak."""
    too_long = f"{recording.name} is over {MAX_RESPONSE_SECONDS} s long: it is no impulse response"
    response = audio.join(recording.chunks(), MAX_RESPONSE_SECONDS, too_long).astype(np.float32)
    size = np.abs(response)
    if not size.any():
        raise KwsError(f"{recording.name} is silent: it is no impulse response")
    direct = int(np.argmax(size >= size.max() / 2))
    return response[max(direct - SAMPLE_RATE // 1000, 0) :]


def echoes(rt60: float, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Noise with an energy of 1 that falls by 60 dB in `rt60` seconds."""
    tail = rng.standard_normal(count) * 1000.0 ** (-np.arange(count) / SAMPLE_RATE / rt60)
    return np.asarray(tail / np.linalg.norm(tail))


def synthetic_response(rt60: float, seed: int = 0) -> Signal:
    """A direct sound, and 6 dB more energy in its echoes."""
    tail = echoes(rt60, round(rt60 * SAMPLE_RATE), np.random.default_rng(seed))
    return np.append(0.5, tail).astype(np.float32)


def _reverberate(signal: Signal, response: Signal) -> Signal:
    """At the level of the dry signal, and cut to its length."""
    response = response[: len(signal)]
    size = 1 << (len(signal) + len(response)).bit_length()
    wet = np.fft.irfft(np.fft.rfft(signal, size) * np.fft.rfft(response, size))[: len(signal)]
    return np.asarray(wet * (loudest_rms(signal) / (loudest_rms(wet) or 1)), np.float32)


def _resample(signal: Signal, factor: float) -> Signal:
    """`factor` times as many samples."""
    size = 1 << len(signal).bit_length()
    longer = np.fft.irfft(np.fft.rfft(signal, size), round(size * factor)) * factor
    return np.asarray(longer[: max(round(len(signal) * factor), 1)], np.float32)


def _time_stretch(signal: Signal, factor: float) -> Signal:
    """`factor` times as long at the same pitch, by FFmpeg's waveform-similarity overlap-add."""
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=SAMPLE_RATE, format="flt", layout="mono")
    graph.link_nodes(source, graph.add("atempo", str(1 / factor)), graph.add("abuffersink"))
    graph.configure()
    # The filter may give a little less than asked, so silence follows the signal.
    frame = av.AudioFrame.from_ndarray(np.pad(signal, (0, SAMPLE_RATE // 4))[None], "flt", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    graph.push(frame)
    graph.push(None)
    pieces: list[NDArray[Any]] = []
    count = round(len(signal) * factor)
    while sum(len(piece) for piece in pieces) < count:
        pieces.append(graph.pull().to_ndarray()[0])
    return np.concatenate(pieces)[:count].astype(np.float32)


def _automatic_gain(signal: Signal) -> Signal:
    """A gain control that raises the noise in each pause and ducks each word."""
    levels = 10 * np.log10(block_power(signal) / FULL_SCALE**2 + 1e-12)
    gains: list[float] = [AGC_MAX_GAIN_DB]
    for wanted in np.minimum(AGC_TARGET_DBFS - levels, AGC_MAX_GAIN_DB).tolist():
        seconds = AGC_ATTACK_SECONDS if wanted < gains[-1] else AGC_RELEASE_SECONDS
        gains.append(wanted + (gains[-1] - wanted) * np.exp(-BLOCK / SAMPLE_RATE / seconds))
    factors = 10 ** (np.array(gains) / 20)
    each_sample = np.interp(np.arange(len(signal)), BLOCK * np.arange(len(gains)), factors)
    return np.asarray(signal * each_sample, np.float32)


@dataclass(frozen=True, eq=False)
class Condition:
    """The effects apply in the order of the fields, and then the samples are clipped to 16 bits.

    `pitch` multiplies every frequency, and `stretch` the duration. A `clock_error` of 0.02 is a
    microphone that takes 2% too many samples per second. Each clip gets one of the `rooms`, which
    are impulse responses. `noise` is any background: with `snr_db` its level follows each clip's,
    with `noise_dbfs` it is steady, and with both it is steady and each clip is scaled to the SNR.
    """

    pitch: float = 1
    stretch: float = 1
    clock_error: float = 0
    gain_db: float = 0
    rooms: Sequence[Signal] = field(default=(), repr=False)
    noise: Signal | None = field(default=None, repr=False)
    snr_db: float | None = None
    noise_dbfs: float | None = None
    hum_dbfs: float | None = None
    hum_hz: int = 50
    automatic_gain: bool = False
    dc_offset: int = 0

    def __post_init__(self) -> None:
        if (self.noise is None) != (self.snr_db is None and self.noise_dbfs is None):
            raise ValueError("noise goes together with snr_db or noise_dbfs")

    def clip(self, pcm: Pcm) -> Signal:
        """A clip as the microphone takes it, before the room is added."""
        signal = pcm.astype(np.float32)
        if (longer := self.pitch * self.stretch) != 1:
            signal = _time_stretch(signal, longer)
        if (samples := (1 + self.clock_error) / self.pitch) != 1:
            signal = _resample(signal, samples)
        if self.snr_db is not None and self.noise_dbfs is not None:
            level = FULL_SCALE * amplitude(self.noise_dbfs + self.snr_db)
            return signal * np.float32(level / (loudest_rms(signal) or 1))
        return signal * np.float32(amplitude(self.gain_db))

    def mix(self, clip: Signal, padding: Sequence[int], start: int) -> Pcm:
        """The stream from sample `start` on: `clip` with its (before, after) gaps."""
        before, after = padding
        mixed = np.zeros(before + len(clip) + after, np.float32)
        mixed[before : before + len(clip)] = clip
        if self.rooms:
            room = self.rooms[int(np.random.default_rng(start).integers(len(self.rooms)))]
            mixed[before:] = _reverberate(mixed[before:], room)
        if self.noise is not None:
            noise = looped(self.noise, start, len(mixed))
            if self.noise_dbfs is not None:
                mixed += noise * (FULL_SCALE * amplitude(self.noise_dbfs))
            elif self.snr_db is not None:
                mixed += noise * (loudest_rms(clip) * amplitude(-self.snr_db) / (rms(noise) or 1))
        if self.hum_dbfs is not None:
            hum = looped(mains_hum(self.hum_hz), start, len(mixed))
            mixed += hum * (FULL_SCALE * amplitude(self.hum_dbfs))
        if self.automatic_gain:
            mixed = _automatic_gain(mixed)
        return audio.to_pcm(mixed + self.dc_offset)


CLEAN = Condition()
