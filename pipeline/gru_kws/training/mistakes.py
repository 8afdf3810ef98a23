"""The clips that the model to start from gets wrong: its false alarms and its misses."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gru_kws.data import audio, corpus
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.corpus import Recording
from gru_kws.data.labels import SILENCE, UNKNOWN
from gru_kws.data.takes import takes_of
from gru_kws.engines import open_engine
from gru_kws.engines.base import Engine, Event
from gru_kws.model.model import Model
from gru_kws.progress import progress

MOST_CLIPS = 1000
"""More than these are a data set, whose hardest clips are mislabelled and must not be forced."""
_LONGEST = 31 * SAMPLE_RATE
"""That of a clip from `detect --save`. Each false alarm of a longer recording is cut out."""
_ONE_TAKE = 5 * SAMPLE_RATE
"""A second sound in so short a clip may be a cough, which must not be forced to be the word."""
_BEFORE, _AFTER = 3 * SAMPLE_RATE, SAMPLE_RATE // 5


@dataclass(frozen=True, eq=False)
class Trial:
    """A clip, or a part of one. It should give `word`, or no event if that is UNKNOWN."""

    clip: Recording
    pcm: Pcm
    word: str

    def engine(self, model: Model) -> Engine:
        """Anything but the wake phrase may come while the window is open."""
        engine = open_engine("host", model)
        return engine if model.wake in (None, self.word) else engine.with_window_open()

    def heard(self, model: Model, words: Collection[str]) -> list[Event]:
        """As `detect` plays it."""
        events = self.engine(model).run(np.concatenate([self.pcm, audio.TAIL])).events
        return [event for event in events if event.word in words]

    def is_right(self, model: Model, words: Collection[str]) -> bool:
        return {event.word for event in self.heard(model, words)} == {self.word} - {UNKNOWN}


def _trials(clip: Recording, word: str, base: Model, words: Collection[str]) -> Iterator[Trial]:
    whole = Trial(clip, clip.pcm(), word)
    if word != UNKNOWN:
        found = takes_of(whole.pcm, word)
        is_one = len(found) == 1 or (found and len(whole.pcm) <= _ONE_TAKE)
        yield from [whole] if is_one else (Trial(clip, take.pcm, word) for take in found)
    elif len(whole.pcm) <= _LONGEST:
        yield whole
    else:
        for event in whole.heard(base, words):
            yield Trial(
                clip, whole.pcm[max(event.sample - _BEFORE, 0) : event.sample + _AFTER], word
            )


def try_clips(
    base: Model, words: Sequence[str], clips: Sequence[Recording]
) -> tuple[list[Trial], list[Trial]]:
    """The trials that `base` gets wrong, and those that it gets right. The new model has `words`,
    and a word that is new to it cannot have been missed."""
    wrong, right, labels = list[Trial](), list[Trial](), (SILENCE, UNKNOWN, *words)
    known = set(words) & set(base.own_words)
    if not known or len(clips) > MOST_CLIPS:
        return [], []
    for clip, label in zip(
        progress(clips, "Trying"), corpus.label_indices(clips, labels), strict=True
    ):
        word = UNKNOWN if labels[label] == SILENCE else labels[label]
        if word in {UNKNOWN, *known} - base.recipe.intents:
            for trial in _trials(clip, word, base, known):
                (right if trial.is_right(base, known) else wrong).append(trial)
    return wrong, right


def counts(trials: Sequence[Trial]) -> dict[str, int]:
    alarms = sum(trial.word == UNKNOWN for trial in trials)
    return {"false alarms": alarms, "misses": len(trials) - alarms}
