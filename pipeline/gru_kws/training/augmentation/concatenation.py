"""Concatenative synthesis: any phrase in real voices, from runs of phonemes in aligned speech.

The synthesizers have a handful of voices, which a network soon learns by heart. Runs are joined
in the middle of a phoneme, where the spectrum changes least, as in unit selection.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gru_kws.model.floating import Floats
from gru_kws.training.corpus.cache import Cache
from gru_kws.training.corpus.segments import Segment, Word
from gru_kws.training.corpus.spectrogram import CODES_PER_NEPER, Codes

_DURATIONS = {
    **dict.fromkeys(("AW", "AY", "OY", "OW", "EY", "AO", "AA", "AE", "ER", "IY", "UW"), 1.6),
    **dict.fromkeys(("S", "SH", "CH", "F", "K", "P"), 1.3),
    **dict.fromkeys(("AH", "IH", "DH", "D"), 0.8),
}
"""Beside the other phonemes'. Only words are aligned, so their phonemes share the time by these."""
_PAUSE_FRAMES = 3
_FEWEST = 20
"""A phoneme must have been said this often."""
_STRETCH = (0.95, 1.45)
"""People say a command more slowly than they read."""
_EQUALIZED = 0.8
"""How much of the difference between two recordings' mean spectra is taken out."""
_FADE_IN, _FADE_OUT = np.array([[4], [2]]), np.arange(1, 7)[:, None]
"""In nepers, for each frame."""
_UNIT = np.dtype(
    [("segment", int), ("start", float), ("end", float), ("first", "?"), ("last", "?")]
)
"""A phoneme that was said. It may be the `first` or the `last` of its word."""


class _Runs(NamedTuple):
    """The first unit of each, and how many phonemes it has."""

    units: NDArray[np.intp]
    lengths: NDArray[np.intp]
    cumulative_weights: list[float]


class Concatenated(NamedTuple):
    """The `word` lies in the `codes`, which have the level and the timbre of the `segment`."""

    codes: Codes
    word: Word
    segment: Segment


class Concatenator:
    def __init__(self, speech: Sequence[Segment], spectrograms: Cache) -> None:
        self._speech, self._spectrograms = speech, spectrograms
        names: list[str] = []
        units = []
        for index, segment in enumerate(speech):
            before = -_PAUSE_FRAMES
            for word in segment.words:
                if word.start - before >= _PAUSE_FRAMES:
                    names.append("")  # no run goes across a pause
                    units.append((index, 0.0, 0.0, False, False))
                own, start, before = word.phonemes.split(), float(word.start), word.end
                total = sum(_DURATIONS.get(name, 1) for name in own)
                for place, name in enumerate(own):
                    end = start + (word.end - word.start) * _DURATIONS.get(name, 1) / total
                    units.append((index, start, end, place == 0, place == len(own) - 1))
                    start = end
                names += own
        self._names, self._units = np.array([*names, ""]), np.array(units, _UNIT)
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, name in enumerate(names):
            self._places[name].append(place)
        self._runs, self._mean_spectrum = cache(self._find_runs), cache(self._measure_spectrum)

    def can_say(self, phonemes: str) -> bool:
        names = phonemes.split()
        return bool(names) and all(len(self._places[name]) >= _FEWEST for name in names)

    def _find_runs(self, wanted: tuple[str, ...], begins_phrase: bool) -> _Runs:
        """Those that say the start of `wanted`. Long and slow ones are drawn most, and those that
        begin or end a word where the phrase does."""
        at = np.array(self._places[wanted[0]])
        lengths, matching = np.ones(len(at), np.intp), np.ones(len(at), np.bool_)
        for offset, name in enumerate(wanted[1:], 1):
            matching &= self._names.take(at + offset, mode="clip") == name
            lengths += matching
        if lengths.max() > 1:
            at, lengths = at[lengths > 1], lengths[lengths > 1]
        first, last = self._units[at], self._units[at + lengths - 1]
        weights = ((last["end"] - first["start"]) / lengths).clip(0, 12) ** 2
        weights *= np.where(begins_phrase & ~first["first"], 0.05, 1)
        weights *= np.where((lengths == len(wanted)) & ~last["last"], 0.05, 1)
        for length in np.unique(lengths):
            same = lengths == length
            weights[same] *= min(same.sum(), 12) * 2.0**length / weights[same].sum()
        return _Runs(at, lengths, weights.cumsum().tolist())

    def _measure_spectrum(self, index: int) -> Floats:
        """Of the louder half of a segment's frames."""
        segment = self._speech[index]
        codes = self._spectrograms.read(segment, 0, segment.frames).astype(np.float32)
        loudness = codes.mean(axis=1)
        return np.asarray(codes[loudness >= np.median(loudness)].mean(axis=0))

    def _piece(self, index: int, start: float, end: float, like: int, rng: Random) -> Floats:
        """Frames of one segment, made slower, and equalized toward another."""
        segment = self._speech[index]
        first = min(int(start), segment.frames - 1)
        codes = self._spectrograms.read(segment, first, max(int(end), first + 1))
        frames = np.linspace(0, len(codes) - 1, round(len(codes) * rng.uniform(*_STRETCH)))
        change = self._mean_spectrum(like) - self._mean_spectrum(index)
        change = _EQUALIZED * change + (1 - _EQUALIZED) * change.mean()
        return np.asarray(codes[frames.round().astype(int)] + change, np.float32)

    def say(self, text: str, phonemes: str, rng: Random) -> Concatenated:
        wanted, pieces, voice, joins_midway = tuple(phonemes.split()), list[Floats](), -1, False
        while wanted:
            runs = self._runs(wanted, not pieces)
            (run,) = rng.choices(range(len(runs.units)), cum_weights=runs.cumulative_weights)
            length = int(runs.lengths[run])
            first, last = self._units[[runs.units[run], runs.units[run] + length - 1]]
            voice = voice if pieces else int(first["segment"])
            start = (first["start"] + first["end"]) / 2 if joins_midway else first["start"]
            joins_midway = 1 < length < len(wanted)
            end = (last["start"] + last["end"]) / 2 if joins_midway else last["end"]
            piece = self._piece(int(first["segment"]), start, end, voice, rng)
            if pieces:
                jump = (pieces[-1][-1] - piece[0]) / 3
                pieces[-1][-1] -= jump
                piece[0] += jump
            pieces.append(piece)
            wanted = wanted[length - joins_midway :]
        before = pieces[0][0] - CODES_PER_NEPER * _FADE_IN
        after = pieces[-1][-1] - CODES_PER_NEPER * _FADE_OUT
        codes = np.vstack([before, *pieces, after]).clip(0, 255).astype(np.uint8)
        word = Word(text, len(before), len(codes) - len(after) + 2, phonemes)
        return Concatenated(codes, word, self._speech[voice])
