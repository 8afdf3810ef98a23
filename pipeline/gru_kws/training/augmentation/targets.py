"""What the network should say at each step of a batch of scenes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gru_kws.language.pronunciation import PHONEMES
from gru_kws.training.augmentation.sampling import UNKNOWN_LABEL, Sound, Span
from gru_kws.training.corpus import phonetics
from gru_kws.training.corpus.spectrogram import FRAME_RATE
from gru_kws.training.vocabulary import Vocabulary

# Seconds from a word's end to the start of a step. Its score should peak in DUE, and may be raised
# in TOLERATED. Noise and echoes blur a word's end, so in narrow windows the network would spread
# its score over time, and miss the threshold.
DUE = (-0.2, 0.3)
TOLERATED = (-0.3, 0.52)
PHONEME_DELAY = (0.1, 0.32)
"""A word's phonemes come between this long after its start and this long after its end. Left
alone, CTC guesses them before it has heard enough, and holds the last one back for more speech."""
_PAUSE_BEFORE, _PAUSE_AFTER = 0.05, 0.1
"""With such pauses around it, a keyword in a sentence may be taken for a command."""
_TALKER_IGNORED = 1.2
"""For so many seconds after the user has spoken, a talker behind gives no phonemes. A sentence then
ends where the user stops, and may have pauses."""
_CONTEXT = (-1.3, 0.2)
"""The seconds around a near false alarm that are kept as a hard negative."""
TOKENS = {phoneme: token for token, phoneme in enumerate(PHONEMES, 1)}
"""The output of each phoneme, counted from the blank's."""


@dataclass(frozen=True)
class Placed:
    """A sound whose span begins at `start` seconds into a scene."""

    sound: Sound
    start: float
    tempo: float

    def time(self, frame: int) -> float:
        return self.start + (frame - self.sound.span.start) / FRAME_RATE / self.tempo

    @property
    def end(self) -> float:
        return self.time(self.sound.span.end)

    def around(self, seconds: float) -> Span:
        """The part of the span that leads up to a time in the scene, in whole words."""
        span = self.sound.span
        frame = span.start + (seconds - self.start) * self.tempo * FRAME_RATE
        first, last = (int(frame + FRAME_RATE * offset) for offset in _CONTEXT)
        if words := [word for word in self.sound.words if word.end > first and word.start < last]:
            first, last = words[0].start, words[-1].end
        start = min(max(first, span.start), span.end - 1)
        return span._replace(start=start, end=max(min(last, span.end), start + 1))


class Targets:
    """Arrays are [scenes, steps], and a range of steps includes its first but not its last."""

    def __init__(self, shape: tuple[int, int], step_rate: float, vocabulary: Vocabulary) -> None:
        self.step_rate, self._vocabulary = step_rate, vocabulary
        self.allowed = np.zeros(shape, np.int16)
        """The label of a keyword whose score may be raised, or 0."""
        self.speech = np.zeros(shape, np.bool_)
        """Whether the score of unknown speech may be raised."""
        self.single_word = np.zeros(shape, np.bool_)
        """Whether an event would be a false accept of a word by itself, and no false alarm."""
        self.transcribed = np.ones(shape, np.bool_)
        """Whether every phoneme to be heard here is among the `tokens`."""
        self.spoken = np.zeros(shape, np.int16)
        """The label of the keyword that is being said or answered, or 0."""
        self.due: list[tuple[int, int, int, int]] = []
        """The scene, a range of steps, and the label whose score should peak there."""
        self.tokens: list[tuple[int, int, int, int]] = []
        """The scene, a range of steps, and the phoneme that should come there, from 1."""
        self.negatives: list[tuple[int, slice, Placed]] = []
        """The scene and the steps of each stretch of speech or noise that can be mined."""

    def _steps(self, start: float, end: float) -> slice:
        last = min(int(end * self.step_rate) + 1, self.allowed.shape[1])
        return slice(min(max(math.ceil(start * self.step_rate), 0), last - 1), last)

    def _allow(self, scene: int, label: int, end: float) -> None:
        """A word that follows quickly cuts the window before it short. Were the two to overlap,
        the network would answer some 40 ms later, and hear no more."""
        self.allowed[scene, self._steps(end + TOLERATED[0], end + TOLERATED[1])] = label

    def _add_words(self, scene: int, placed: Placed) -> None:
        words = placed.sound.words
        times = [(placed.time(word.start), placed.time(word.end)) for word in words]
        for index, (word, (start, end)) in enumerate(zip(words, times, strict=True)):
            steps = self._steps(start + PHONEME_DELAY[0], end + PHONEME_DELAY[1])
            self.tokens += [
                (scene, steps.start, steps.stop, TOKENS[each]) for each in word.phonemes.split()
            ]
            if (
                (label := self._vocabulary.by_sounds.get(phonetics.sounds(word.phonemes)))
                and (not index or start - times[index - 1][1] >= _PAUSE_BEFORE)
                and (index + 1 == len(words) or times[index + 1][0] - end >= _PAUSE_AFTER)
            ):
                self._allow(scene, label, end)

    def add(self, scene: int, sounds: Sequence[Placed], talker: bool) -> None:
        """A background `talker` is to be ignored while another speaks, and is free otherwise."""
        self.speech[scene], self.transcribed[scene] = talker, not talker
        # The scene before, whose state this one may start from, can end in a talker's word.
        opening = self._steps(0, TOLERATED[1])
        self.speech[scene, opening], self.transcribed[scene, opening] = True, False
        for placed in sounds:
            sound, label, end = placed.sound, placed.sound.span.label, placed.end
            steps = self._steps(placed.start - 0.04, end + TOLERATED[1])
            if sound.span.kind == "word":
                self.single_word[
                    scene, self._steps((placed.start + end) / 2, end + TOLERATED[1])
                ] = True
            elif sound.replayable:
                self.negatives.append((scene, steps, placed))
            if sound.span.kind == "noise":
                continue
            self.speech[scene, steps] = True
            ignored = self._steps(placed.start - 0.04, end + _TALKER_IGNORED)
            self.transcribed[scene, ignored] = True
            self.transcribed[scene, steps] = bool(sound.words and sound.words[0].phonemes)
            self._add_words(scene, placed)
            if label > UNKNOWN_LABEL:
                self._allow(scene, label, end)
            if label:
                self.spoken[scene, steps] = label
                due = self._steps(end + DUE[0], end + DUE[1])
                self.due.append((scene, due.start, due.stop, label))
