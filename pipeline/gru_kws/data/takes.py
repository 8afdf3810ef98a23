"""Endpointing: where something is said in a recording."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gru_kws.data import levels
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.labels import word_key
from gru_kws.data.levels import BLOCK, WORD_RANGE_DB

CLIP = int(1.25 * SAMPLE_RATE)
"""A recording up to this long holds one take."""
MARGIN = int(0.4 * SAMPLE_RATE)
LONGEST = int(2.4 * SAMPLE_RATE)
"""The longest word or phrase: two seconds, said slowly."""

_QUIETEST_DBFS, _GATED_DBFS = -72, -100
_ABOVE_FLOOR_DB, _BREATH_DB = 9, 20
_SHORTEST_BLOCKS = 5
_PITCH_PERIODS = slice(SAMPLE_RATE // 500, SAMPLE_RATE // 60)

Floats = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Take:
    """A sound from `start` to `end` of `pcm`. `level` is the RMS of its loudest 300 ms."""

    pcm: Pcm
    start: int
    end: int
    level: float

    @property
    def length(self) -> int:
        return self.end - self.start


@cache
def _high_pass() -> Floats:
    from scipy import signal  # only training needs it, and the base install has none

    sections = signal.butter(2, 120, "highpass", fs=SAMPLE_RATE, output="sos")
    return np.asarray(sections, np.float32)


def _without_rumble(pcm: Pcm) -> Floats:
    from scipy import signal

    return np.asarray(signal.sosfilt(_high_pass(), pcm - np.float32(pcm[0])))


def _runs(active: NDArray[np.bool_], pause_ms: int) -> list[slice]:
    """The blocks of each sound."""
    return [slice(*run) for run in levels.runs(active, pause_ms * SAMPLE_RATE // 1000 // BLOCK)]


def _samples(blocks: slice) -> slice:
    return slice(blocks.start * BLOCK, blocks.stop * BLOCK)


def _take(pcm: Pcm, filtered: Floats, sound: slice, around: slice) -> Take:
    start, end = (sound.start - around.start + edge for edge in levels.word_span(filtered[sound]))
    return Take(pcm[around], start, end, levels.loudest_rms(filtered[sound]))


def one(pcm: Pcm, pause_ms: int = 220) -> list[Take]:
    """The loudest thing said in a recording of one word or phrase, or nothing if it is silent."""
    if len(pcm) < 2 * BLOCK:
        return []
    db = levels.dbfs(levels.block_power(filtered := _without_rumble(pcm)))
    peak = db.max()
    if peak < _QUIETEST_DBFS or peak - db[: len(pcm) // BLOCK].min() < 6:
        return []
    gate = max(peak - WORD_RANGE_DB, min(np.percentile(db, 15) + 7, peak - 8))
    run = max(_runs(db > gate, pause_ms), key=lambda run: np.sum(db[run] - gate))
    return [_take(pcm, filtered, _samples(run), slice(0, len(pcm)))]


def _is_voiced(sound: Floats) -> bool:
    """Whether the loudest 60 ms have a pitch, as a quiet word's do and a breath's do not."""
    loudest = sound[max(int(levels.block_power(sound).argmax()) - 1, 0) * BLOCK :][: 3 * BLOCK]
    correlation = np.correlate(loudest, loudest, "full")[len(loudest) - 1 :]
    return bool(correlation[_PITCH_PERIODS].max() > 0.4 * correlation[0])


def _sounds(filtered: Floats, pause_ms: int) -> list[slice]:
    """The samples of everything said between pauses, without the clicks and breaths."""
    db = levels.dbfs(levels.block_power(filtered))
    # Editors and noise gates leave digital silence, which is not the room's noise floor.
    if not len(heard := db[db > _GATED_DBFS]):
        return []
    floor, top = np.percentile(heard, 10), heard.max()
    # If no 300 ms of the rest are much quieter than the words, then the gate took all of the room.
    from scipy import ndimage

    sustained = ndimage.maximum_filter1d(np.where(db > _GATED_DBFS, db, top), levels.LOUDEST_BLOCKS)
    if top - sustained.min() < 12 and len(heard) < 0.9 * len(db):
        floor = db.min()
    gate = max(min(floor + _ABOVE_FLOOR_DB, top - 6), top - 55, _QUIETEST_DBFS)
    runs = _runs(db > gate, pause_ms)
    runs = [run for run in runs if np.sum(db[run] > db[run].max() - 20) >= _SHORTEST_BLOCKS]
    peaks = [db[run].max() for run in runs]
    if not runs or max(peaks) < floor + _ABOVE_FLOOR_DB:
        return []
    usual = np.percentile(peaks, 75)
    return [
        sound
        for sound, peak in zip(map(_samples, runs), peaks, strict=True)
        if peak > usual - _BREATH_DB or _is_voiced(filtered[sound])
    ]


def _between_pauses(pcm: Pcm, pause_ms: int) -> list[Take]:
    """Each take keeps a margin, up to the middle of the pause beside it."""
    if not (sounds := _sounds(filtered := _without_rumble(pcm), pause_ms)):
        return []
    middles = ((first.stop + second.start) // 2 for first, second in pairwise(sounds))
    return [
        _take(
            pcm,
            filtered,
            sound,
            slice(max(sound.start - MARGIN, low), min(sound.stop + MARGIN, high)),
        )
        for sound, (low, high) in zip(sounds, pairwise([0, *middles, len(pcm)]), strict=True)
    ]


def repetitions(pcm: Pcm) -> list[Take]:
    """Each time that a word is said, in a clip or in a longer recording."""
    return one(pcm) if len(pcm) <= CLIP else _between_pauses(pcm, pause_ms=330)


def phrase_repetitions(pcm: Pcm) -> list[Take]:
    """The same for several words, between which a speaker may stop for a moment."""
    return (one if len(pcm) <= CLIP else _between_pauses)(pcm, 480)


def takes_of(pcm: Pcm, word: str) -> list[Take]:
    return (phrase_repetitions if " " in word_key(word) else repetitions)(pcm)


def clipped(word: Pcm) -> bool:
    """Whether more than one sample in a hundred is at full scale."""
    return bool(np.mean((word >= 32_400) | (word <= -32_400)) > 0.01)
