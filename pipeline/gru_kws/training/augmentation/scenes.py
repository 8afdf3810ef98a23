"""Composes what the network trains on: some seconds of a room in which several things are said."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from gru_kws.data.levels import FULL_SCALE, amplitude
from gru_kws.model.floating import Floats
from gru_kws.model.recipe import Recipe
from gru_kws.training.augmentation.acoustics import Acoustics
from gru_kws.training.augmentation.sampling import UNKNOWN_LABEL, Sampler, Sound, Span
from gru_kws.training.augmentation.targets import TOLERATED, Placed, Targets
from gru_kws.training.corpus import spectrogram
from gru_kws.training.corpus.cache import Cache
from gru_kws.training.corpus.segments import Segment
from gru_kws.training.corpus.spectrogram import FRAME_RATE

_GENTLE_START_DB = 12
"""How much quieter the backgrounds are at a `severity` of 0."""
_TYPICAL_SCENES = 48
_LATE_TALKERS, _DISTANT_TALKERS = 0.15, 0.5


@dataclass(frozen=True)
class Batch:
    features: Floats
    """[steps, scenes, inputs]"""
    targets: Targets


def _factor(ends: tuple[float, float], rng: Random) -> float:
    """Most often near the middle of a range, on a logarithmic scale."""
    return math.exp(rng.triangular(math.log(ends[0]), math.log(ends[1])))


def _trimmed(sound: Sound, frames: float) -> Sound | None:
    """A sound that lasts at most `frames`, if it can be cut to that."""
    span = sound.span
    if span.end - span.start <= frames:
        return sound
    words = [word for word in sound.words if word.end - span.start <= frames]
    if span.kind == "word" or (sound.words and not words) or frames < FRAME_RATE // 5:
        return None
    end = words[-1].end if words else span.start + int(frames)
    codes = sound.codes[: end - sound.first]
    return sound._replace(span=span._replace(end=end), codes=codes, words=words)


class Composer:
    def __init__(
        self, sampler: Sampler, cache: Cache, acoustics: Acoustics, recipe: Recipe
    ) -> None:
        self.sampler, self._cache, self._acoustics = sampler, cache, acoustics
        noise = sampler.corpus.noise
        self._recipe, self._settings = recipe, recipe.augmentation
        # Long pieces count for more, but not by their length: an hour of rain is only one sound.
        self._noise = [s for s in noise for _ in range(round((s.frames / FRAME_RATE) ** 0.5) or 1)]
        self._step_rate = acoustics.frame_rate / recipe.network.frames_per_step
        self._steps = round(recipe.training.scene_seconds * self._step_rate)
        self._frames = self._steps * recipe.network.frames_per_step
        self._seconds = self._steps / self._step_rate

    def _pause(self, before: Span, after: Span, rng: Random) -> float:
        """A command mostly comes after quiet or another command, and seldom right after talk.

        The network learns those odds, which spares most of the false alarms inside running speech.
        """
        chance = rng.random()
        if before.label > UNKNOWN_LABEL and chance < 0.3:
            if self.sampler.vocabulary.is_decoded(before.label):
                return rng.uniform(0.02, 0.2)
            if after.kind == "word":
                return rng.uniform(0.18, 0.3)
        if before.kind == "speech" and after.kind == "word":
            if chance < self._settings.words_after_talk:
                return rng.uniform(0.05, 0.4)
            return 0.85 + rng.expovariate(1 / 0.3)
        least = 0.3 if "word" in (before.kind, after.kind) else 0.15
        return least + rng.expovariate(1 / 0.3 if chance < 0.98 else 1 / 2.5)

    def _draw(self, rng: Random) -> list[Sound]:
        """About as many sounds as fill a scene. Often its talk is kept together, to save pauses."""
        sounds, seconds = [], 0.0
        while seconds < self._seconds:
            sounds.append(sound := self.sampler.draw(rng))
            seconds += (sound.span.end - sound.span.start) / FRAME_RATE + 0.5
        if rng.random() < 0.6:
            sounds.sort(key=lambda sound: sound.span.kind == "speech")
        return sounds

    def _lay_out(self, rng: Random) -> list[Placed]:
        placed: list[Placed] = []
        for sound in self._draw(rng):
            tempo, single = _factor(self._settings.tempo, rng), sound.span.kind == "word"
            if single and rng.random() < self._settings.slow_speech:
                tempo = rng.uniform(0.45, 0.7)
            # The scene before, whose state this one may start from, often ends in talk.
            start = rng.uniform(0.03, 0.3) + 0.55 * (single and rng.random() < 0.9)
            if placed:
                start = placed[-1].end + self._pause(placed[-1].sound.span, sound.span, rng)
            seconds_left = self._seconds - TOLERATED[1] - start
            if fitting := _trimmed(sound, seconds_left * tempo * FRAME_RATE):
                placed.append(Placed(fitting, start, tempo))
        return placed

    def _add_foreground(
        self, scene: Floats, sounds: Sequence[Placed], spread_db: float, rng: Random
    ) -> None:
        """Each sound at a level near 1."""
        for placed in sounds:
            sound, warp = placed.sound, _factor(self._settings.frequency_warp, rng)
            if rng.random() < self._settings.high_voice:
                warp = rng.uniform(1.15, 1.45)
            gain = amplitude(rng.gauss(0, spread_db)) / sound.level
            self._acoustics.add(
                scene, sound.codes, placed.time(sound.first), placed.tempo, warp, gain
            )

    def _add_background(
        self, scene: Floats, segments: Sequence[Segment], snr_db: float, spread: float, rng: Random
    ) -> None:
        """Fill the scene with recordings at one RMS, changed in speed by up to `spread` times."""
        seconds, segment = 0.0, rng.choice(segments)
        first = rng.randrange(segment.frames * 3 // 4 + 1)
        while seconds < self._seconds:
            tempo, warp = (_factor((1 / spread, spread), rng) for _ in range(2))
            last = first + int((self._seconds - seconds) * tempo * FRAME_RATE) + 2
            codes = self._cache.read(segment, first, last)
            gain = amplitude(-snr_db) / segment.rms
            self._acoustics.add(scene, codes, seconds, tempo, warp, gain)
            seconds += (len(codes) - 0.5) / FRAME_RATE / tempo
            first, segment = 0, rng.choice(segments) if rng.random() < 0.7 else segment

    def _vary_levels(self, scene: Floats, sounds: Sequence[Placed], rng: Random) -> None:
        """Change the level of everything in the longer pauses."""
        pairs = itertools.pairwise(sounds)
        pauses = [(a.end + b.start) / 2 for a, b in pairs if b.start - a.end > 0.45]
        for part in np.split(scene, [int(at * self._acoustics.frame_rate) for at in pauses]):
            part *= np.float32(amplitude(2 * rng.gauss(0, 7)))

    def _talk(self, sounds: Sequence[Placed], quieter_db: float, rng: Random) -> Floats:
        """Another talker, who has an impulse response of their own, as someone further away has.

        Some start only as a sound of the scene ends, so that quiet need not follow a word.
        """
        talk = np.zeros((self._frames, self._recipe.front_end.bands), np.float32)
        low, high = self._settings.talker_snr_db
        snr_db = rng.triangular(low, high, low + (high - low) / 3) + quieter_db
        self._add_background(talk, self.sampler.corpus.speech, snr_db, 1.15, rng)
        if sounds and rng.random() < _LATE_TALKERS:
            start = rng.choice(sounds[:2]).end + rng.uniform(0, 0.2)
            talk[: int(start * self._acoustics.frame_rate)] = 0
        return self._acoustics.reverberate(talk, rng) if rng.random() < _DISTANT_TALKERS else talk

    def _mix(
        self, sounds: Sequence[Placed], talker: bool, quieter_db: float, rng: Random
    ) -> Floats:
        """The logarithm of each band of a scene, as the microphone takes it."""
        settings, acoustics = self._settings, self._acoustics
        scene = np.zeros((self._frames, self._recipe.front_end.bands), np.float32)
        noise_db = math.inf
        if rng.random() < settings.noise:
            low, high = settings.noise_snr_db
            noise_db = rng.triangular(low, high, low + (high - low) / 5) + quieter_db
        quiet = not talker and noise_db > 25
        self._add_foreground(scene, sounds, 6 if quiet else 2, rng)
        if quiet and rng.random() < settings.whisper:
            acoustics.whisper(scene, rng)
        if rng.random() < settings.reverberation:
            scene = acoustics.reverberate(scene, rng)
        if talker:
            scene += self._talk(sounds, quieter_db, rng)
        if noise_db < math.inf:
            self._add_background(scene, self._noise, noise_db + 6 * talker, 1.5, rng)
        if rng.random() < settings.equalizer:
            scene *= acoustics.equalizer(rng)
        for share, add in (
            (settings.hiss, acoustics.add_hiss),
            (settings.hum, acoustics.add_hum),
            (settings.clicks, acoustics.add_clicks),
        ):
            if rng.random() < share:
                add(scene, rng)
        if rng.random() < settings.automatic_gain:
            acoustics.automatic_gain(scene, rng)
        elif rng.random() < 0.4:
            self._vary_levels(scene, sounds, rng)
        low, high = settings.level_dbfs
        level = FULL_SCALE * amplitude(rng.triangular(low, high, high - (high - low) / 3))
        logs = spectrogram.log_bands(scene * np.float32(level**2))
        if rng.random() < settings.band_masks:
            acoustics.mask_bands(logs, rng)
        return logs

    def batch(self, size: int, seed: str, severity: float = 1) -> Batch:
        rng = Random(seed)
        targets = Targets((size, self._steps), self._step_rate, self.sampler.vocabulary)
        inputs = self._recipe.front_end.coefficients * self._recipe.network.frames_per_step
        features = np.empty((self._steps, size, inputs), np.float32)
        for scene in range(size):
            sounds = self._lay_out(rng)
            talker = bool(self.sampler.corpus.speech) and rng.random() < self._settings.talker
            targets.add(scene, sounds, talker)
            logs = self._mix(sounds, talker, _GENTLE_START_DB * (1 - severity), rng)
            features[:, scene] = spectrogram.mfcc(logs, self._recipe.front_end).reshape(-1, inputs)
        return Batch(features, targets)

    def typical_inputs(self) -> Floats:
        """[scenes, steps, inputs], on which quantization finds its ranges."""
        return self.batch(_TYPICAL_SCENES, "calibration").features.swapaxes(0, 1)
