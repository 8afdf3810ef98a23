"""Why a word was heard or was not, in words, for each peak of its score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gru_kws.data import levels
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.fixed import detector
from gru_kws.fixed.detector import FIRST_WORD, ONE, Detector, Event, Report
from gru_kws.fixed.grammar import Value
from gru_kws.model.model import Model
from gru_kws.pages import DOUBT_REASONS

Span = tuple[int, int]

_UNKNOWN = FIRST_WORD - 1
_PAUSE_BLOCKS = 15
"""Sounds with no more than 0.3 s between them are one."""
_LATEST_PEAK = SAMPLE_RATE // 2


@dataclass(frozen=True)
class Peak:
    """`time` is in seconds. With no `word`, it is a sound in which no word had a peak."""

    time: float
    reason: str
    word: str | None = None
    score: float | None = None
    threshold: float | None = None
    heard: bool = False
    slots: Mapping[str, Value] = field(default_factory=dict)

    def __str__(self) -> str:
        slots = [f"{name}={value}" for name, value in self.slots.items()]
        score = [] if self.score is None else [f"({show_score(self.score)})"]
        found = " ".join([self.word or "a sound", *slots, *score])
        return f"{self.time:7.2f} s  {found}: {self.reason}"


def show_score(score: float) -> str:
    """A phrase's threshold can be far under 0.01."""
    if 0 < score < 0.001:
        return "<0.001"
    return f"{score:.3f}" if 0 < score < 0.1 else f"{score:.2f}"


def wake_windows(
    model: Model, scores: NDArray[np.int16], reports: Sequence[Report] = ()
) -> list[Span] | None:
    """The samples at which the window opened and closed, or None if the model has none."""
    if model.wake is None:
        return None
    replay, is_open = Detector(model.recipe, model.fixed_thresholds), []
    for row in scores:
        is_open.append(replay.is_open())
        replay.process(row[None], reports)
    hop = model.recipe.front_end.hop
    return [(first * hop, end * hop) for first, end in levels.runs(np.array(is_open))]


@dataclass(frozen=True, eq=False)
class Reasons:
    """For the hops of one run. With no `windows`, the wake window is taken to be always open."""

    model: Model
    scores: NDArray[np.int16]
    awake: NDArray[np.bool_]
    events: Sequence[Event]
    reports: Sequence[Report] = ()
    windows: Sequence[Span] | None = None

    @cached_property
    def _thresholds(self) -> NDArray[np.int64]:
        """By label. Silence and unknown speech have none that they can reach."""
        return np.array([ONE] * FIRST_WORD + list(self.model.fixed_thresholds))

    def _sample(self, hop: int) -> int:
        return (hop + 1) * self.model.recipe.front_end.hop

    def _name(self, label: int) -> str:
        return ("silence", "other speech", *(f"“{word}”" for word in self.model.words))[label]

    def _report(self, label: int, sample: int) -> Report | None:
        return next((r for r in self.reports if (r.label, r.sample) == (label, sample)), None)

    def _peak(self, label: int, sample: int, score: int, reason: str, heard: bool = False) -> Peak:
        slots = report.slots if (report := self._report(label, sample)) else {}
        word, threshold = self.model.labels[label], int(self._thresholds[label]) / ONE
        return Peak(sample / SAMPLE_RATE, reason, word, score / ONE, threshold, heard, dict(slots))

    def _closed_window(self, label: int, hop: int) -> str | None:
        if self.windows is None or not self.model.recipe.needs_wake(self.model.labels[label]):
            return None
        at = self._sample(hop)
        if not (closings := [closed for opened, closed in self.windows if opened < at]):
            return f"The wake window was closed: “{self.model.wake}” had not been heard."
        # A phrase has only to begin in the window.
        report = self._report(label, at)
        if (late := ((report.start if report else at) - closings[-1]) / SAMPLE_RATE) <= 0:
            return None
        closed, when = closings[-1] / SAMPLE_RATE, "before this began" if report else "earlier"
        return f"The wake window had closed at {closed:.2f} s, {late:.2f} s {when}."

    def _shortfall(self, label: int, scores: NDArray[np.int16]) -> str:
        """For a word that stayed under its threshold in these hops."""
        tops, threshold = scores.max(axis=0), int(self._thresholds[label])
        higher = range(detector.DEFAULT_SENSITIVITY, 101)
        enough = next((s for s in higher if detector.adjust([threshold], s)[0] <= tops[label]), 0)
        remedy = f"a sensitivity of {enough}" if enough else "no sensitivity"
        text = f"Under its threshold of {show_score(threshold / ONE)}: {remedy} would reach it."
        rival = FIRST_WORD + int(tops[FIRST_WORD:].argmax())
        # The start of any word is other speech to the network, and so is all of a typed phrase.
        if tops[rival] <= tops[label] and not self.model.recipe.is_typed(self.model.labels[label]):
            rival, tops[_UNKNOWN] = _UNKNOWN, scores[scores[:, label].argmax(), _UNKNOWN]
        if tops[rival] > tops[label]:
            text += f" Its rival was {self._name(rival)}, with {show_score(tops[rival] / ONE)}."
        return text

    def _reached(self, scores: NDArray[np.int16]) -> NDArray[np.int16]:
        """Each label's highest score in these hops, or 0 if that is under its threshold."""
        return np.asarray(np.where(scores >= self._thresholds, scores, 0).max(axis=0))

    def _winner(self, reached: NDArray[np.int16]) -> str:
        return f"{self._name(int(reached.argmax()))} won, with {show_score(reached.max() / ONE)}"

    def _rival(self, label: int, hop: int) -> str:
        """For a word that reached its threshold in `hop`, in an open window."""
        recent = self.scores[max(hop - detector.hold_off_hops(self.model.recipe), 0) : hop + 1]
        reached = self._reached(recent)
        reached[label] = 0
        if not reached.any():
            return "It came too soon after the word before it."
        held = self.model.recipe.detector.hold_off_ms
        return (
            f"{self._winner(reached)}: a word holds off the others until {held} ms after it fades."
        )

    def unheard(self, label: int, first: int, end: int) -> Peak:
        """The highest score of a word that gave no event in the hops from `first` to `end`."""
        scores = self.scores[first:end, label]
        top, reached = first + int(scores.argmax()), scores >= self._thresholds[label]
        if reached.any():
            onset = first + int(reached.argmax())
            reason = self._closed_window(label, onset) or self._rival(label, onset)
        elif scores.any():
            shortfall = self._shortfall(label, self.scores[first:end])
            reason = f"{shortfall} {self._closed_window(label, top) or ''}"
        elif (others := self._reached(self.scores[first:end])).any():
            reason = f"It got no score: {self._winner(others)}."
        else:
            reason = self._no_word(first, end)
        return self._peak(label, self._sample(top), int(scores.max()), reason.strip())

    def _no_word(self, first: int, end: int) -> str:
        if not self.awake[first:end].any():
            return "The network slept: the sound was too faint, or too unlike speech, to wake it."
        span = range(self._sample(first), self._sample(end))
        if doubts := [each.doubt for each in self.reports if each.doubt and each.sample in span]:
            return DOUBT_REASONS[doubts[-1]]
        if self.windows is not None and not any(
            opened <= span.stop and span.start <= closed for opened, closed in self.windows
        ):
            return f"It was not taken for “{self.model.wake}”, and the wake window was closed."
        if self.model.recipe.decodes:
            return "Not understood: nothing in the model fitted it from start to end."
        return "No word came near its threshold: the network took it for other speech or for noise."

    def _of_word(self, label: int) -> list[Peak]:
        # The highest sensitivity gives a quarter of the threshold, and a phrase has few scores.
        typed = self.model.recipe.is_typed(self.model.labels[label])
        least = 1 if typed else max(self._thresholds[label] // 4, 1)
        pause, peaks = detector.hold_off_hops(self.model.recipe), []
        for first, end in levels.runs(self.scores[:, label] >= least, 0 if typed else pause):
            span = range(self._sample(first), self._sample(end))
            opens = self.model.labels[label] == self.model.wake
            reason = "Heard. It opens the wake window." if opens else "Heard."
            top = int(self.scores[first:end, label].max())
            peaks += [
                self._peak(label, event.sample, top, reason, heard=True)
                for event in self.events
                if event.label == label and event.sample in span
            ] or [self.unheard(label, first, end)]
        return peaks

    def peaks(self, pcm: Pcm) -> list[Peak]:
        """Every peak in order of time, and every loud stretch of `pcm` that has none."""
        labels = range(FIRST_WORD, len(self.model.labels))
        peaks = [peak for label in labels for peak in self._of_word(label)]
        peaks += [
            self._peak(each.label, each.sample, each.score, DOUBT_REASONS[each.doubt])
            for each in self.reports
            if each.doubt
        ]
        places, hop = [peak.time * SAMPLE_RATE for peak in peaks], self.model.recipe.front_end.hop
        power = levels.block_power(pcm)
        loud = power > power.max() * levels.amplitude(-levels.WORD_RANGE_DB) ** 2
        for blocks in levels.runs(loud, _PAUSE_BLOCKS):
            start, end = (block * levels.BLOCK for block in blocks)
            if not any(start <= at <= end + _LATEST_PEAK for at in places):
                reason = self._no_word(start // hop, (end + _LATEST_PEAK) // hop)
                peaks.append(Peak((start + end) / 2 / SAMPLE_RATE, reason))
        return sorted(peaks, key=lambda peak: peak.time)
