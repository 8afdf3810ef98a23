"""What the application would be told: hits, false accepts, delay and false alarms."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from gru_kws.data import transcripts
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.evaluation.rates import Median, PerHour, Proportion
from gru_kws.evaluation.streams import StreamResult, Track
from gru_kws.evaluation.trials import is_intent
from gru_kws.fixed.detector import FIRST_WORD, Event

LATEST_HIT = SAMPLE_RATE // 2


@dataclass(frozen=True, eq=False)
class Detections:
    """For each trial of a stream, whether it was a `hit`, whether it `fired` any event, and
    whether one of those was `wrong`: not among the trial's own."""

    stream: StreamResult
    hit: NDArray[np.bool_]
    fired: NDArray[np.bool_]
    delay: Median
    wrong: NDArray[np.bool_]

    @property
    def hit_rate(self) -> Proportion:
        return Proportion.of(self.hit[self.stream.truth >= FIRST_WORD])

    @property
    def wrong_rate(self) -> Proportion:
        return Proportion.of(self.wrong[self.stream.truth >= FIRST_WORD])

    @property
    def false_accept_rate(self) -> Proportion:
        return Proportion.of(self.fired[self.stream.truth < FIRST_WORD])

    def _by_word(self, outcomes: NDArray[np.bool_]) -> dict[str, Proportion]:
        truth, labels = self.stream.truth, self.stream.model.labels
        present = np.unique(truth[truth >= FIRST_WORD])
        return {labels[label]: Proportion.of(outcomes[truth == label]) for label in present}

    @property
    def by_word(self) -> dict[str, Proportion]:
        """The hit rate of each word that has clips."""
        return self._by_word(self.hit)

    @property
    def wrong_by_word(self) -> dict[str, Proportion]:
        return self._by_word(self.wrong)


def _is_own(event: Event, track: Track) -> bool:
    slots = track.recording.slots
    if event.label == track.labels[-1]:
        return slots is None or dict(event.slots) == dict(slots)
    return event.label in track.labels


def score_detections(stream: StreamResult) -> Detections:
    """A hit is exactly a trial's own events, in order, from its start to 0.5 s after its end.

    A trial has fired if any event comes before the next one starts. That is also how long a
    sentence has for its event, which must have exactly its slots.
    """
    tracks, recipe = stream.tracks, stream.model.recipe
    hit, fired, wrong = np.zeros((3, len(tracks)), np.bool_)
    in_time: dict[int, list[Event]] = {}
    for event, index in zip(stream.events, stream.event_tracks().tolist(), strict=True):
        if index < 0:
            continue
        track = tracks[index]
        fired[index] = True
        wrong[index] |= not _is_own(event, track)
        is_sentence = is_intent(recipe, recipe.labels[track.labels[-1]])
        if track.start < event.sample and (is_sentence or event.sample <= track.end + LATEST_HIT):
            in_time.setdefault(index, []).append(event)
    delays = []
    for index, events in in_time.items():
        track = tracks[index]
        if tuple(e.label for e in events) == track.labels and _is_own(events[-1], track):
            hit[index] = True
            delays.append((events[-1].sample - track.word_end) / SAMPLE_RATE)
    return Detections(stream, hit, fired, Median(tuple(delays)), wrong)


@dataclass(frozen=True, eq=False)
class FalseAlarms:
    """The events on continuous sound. Those that are not `false` are words that were said."""

    stream: StreamResult
    false: Sequence[Event]

    @property
    def said(self) -> list[Event]:
        false = set(self.false)
        return [event for event in self.stream.events if event not in false]

    @property
    def hours(self) -> float:
        return self.stream.tracks[-1].end / SAMPLE_RATE / 3600

    @property
    def false_alarms_per_hour(self) -> PerHour:
        return PerHour(len(self.false), self.hours)

    @property
    def in_sentence_per_hour(self) -> PerHour:
        return PerHour(len(self.stream.events) - len(self.false), self.hours)


def count_alarms(stream: StreamResult) -> FalseAlarms:
    groups: dict[tuple[int, int], list[Event]] = {}
    for event, index in zip(stream.events, stream.event_tracks().tolist(), strict=True):
        groups.setdefault((index, event.label), []).append(event)
    false: list[Event] = []
    for (index, label), events in groups.items():
        track, word = stream.tracks[index], stream.model.labels[label]
        at, scores = [e.sample - track.first for e in events], [e.score for e in events]
        length = track.end - track.first
        excused = transcripts.excuses(track.recording.text, length, word, at, scores)
        false += compress(events, ~excused)
    return FalseAlarms(stream, sorted(false, key=lambda event: event.sample))
