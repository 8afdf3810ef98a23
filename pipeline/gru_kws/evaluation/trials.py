"""The utterances that a stream is made of, each with the events that it should give."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from gru_kws.data import audio, corpus
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.corpus import Recording
from gru_kws.data.levels import loudest_rms, word_span
from gru_kws.evaluation.backgrounds import Signal, looped
from gru_kws.evaluation.conditions import CLEAN, Condition
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe

SEED = 0
MAX_CLIP_SECONDS = 60
QUICK_GAP_SECONDS = 0.2
WAKE_GAP_SECONDS = 0.1
RUN_ON_GAP_SECONDS = 0.05
RUN_ON_SECONDS = 1.25

Item = TypeVar("Item")
Pair = tuple[Recording, Recording]


@dataclass(frozen=True, eq=False)
class Trial:
    """`labels` are the events to give, for what is said from sample `start` to `end` of `signal`.

    `word_end` is where the last of those words ends, and `recording` is its clip.
    """

    signal: Signal
    labels: tuple[int, ...]
    start: int
    end: int
    word_end: int
    recording: Recording


def is_intent(recipe: Recipe, word: str) -> bool:
    """Whether the word stands for sentences, whose events have slots and may come late."""
    return recipe.is_typed(word) and word not in recipe.pronunciations


def read_clip(clip: Recording) -> Pcm:
    too_long = f"{clip.name} is over {MAX_CLIP_SECONDS} s long: a clip holds one word"
    return audio.join(clip.chunks(), MAX_CLIP_SECONDS, too_long)


def shuffled(items: Sequence[Item]) -> list[Item]:
    return [items[index] for index in np.random.default_rng(SEED).permutation(len(items))]


def singles(
    model: Model, clips: Sequence[Recording], condition: Condition = CLEAN
) -> Iterator[Trial]:
    """A wake phrase, or any clip of over a second, may lie in silence, which does not count."""
    for clip, label in zip(clips, corpus.label_indices(clips, model.labels), strict=True):
        pcm = read_clip(clip)
        signal = condition.clip(pcm)
        first, last = word_span(signal)
        padded = len(pcm) > SAMPLE_RATE or model.labels[label] == model.wake
        span = (first, last) if padded else (0, len(signal))
        yield Trial(signal, (label,), *span, last, clip)


def _cut(signal: Signal, start: int, end: int) -> Signal:
    """With zeros for what lies outside the signal."""
    return np.pad(signal[max(start, 0) : end], (max(-start, 0), max(end - len(signal), 0)))


def pairs(model: Model, clips: Sequence[Pair], gap: float) -> Iterator[Trial]:
    """Two words, `gap` seconds apart. Each keeps half of the gap, for its softest sounds."""
    half = round(gap * SAMPLE_RATE / 2)
    firsts, seconds = (singles(model, each) for each in zip(*clips, strict=True))
    for first, second in zip(firsts, seconds, strict=True):
        head = _cut(first.signal, 0, first.word_end + half)
        skipped = word_span(second.signal)[0] - half
        signal = np.concatenate([head, _cut(second.signal, skipped, len(second.signal))])
        end, last = (len(head) - skipped + at for at in (second.end, second.word_end))
        yield Trial(signal, first.labels + second.labels, first.start, end, last, second.recording)


def paired(clips: Sequence[Recording]) -> list[Pair]:
    """Each clip in one pair. An odd one out is paired with the first."""
    return [(clips[at], clips[(at + 1) % len(clips)]) for at in range(0, len(clips), 2)]


def run_on(trials: Iterable[Trial], speech: Signal) -> Iterator[Trial]:
    """Each phrase is followed at once by speech at its own level."""
    gap, count = (round(each * SAMPLE_RATE) for each in (RUN_ON_GAP_SECONDS, RUN_ON_SECONDS))
    for number, trial in enumerate(trials):
        # The talk starts on a sound, since a pause would leave the phrase standing alone.
        at = number * count + word_span(looped(speech, number * count, count))[0]
        talk = looped(speech, at, count)
        talk = talk * np.float32(loudest_rms(trial.signal) / (loudest_rms(talk) or 1))
        signal = np.concatenate([_cut(trial.signal, 0, trial.word_end + gap), talk])
        yield replace(trial, signal=signal, end=trial.word_end)
