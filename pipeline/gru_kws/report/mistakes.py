"""Every mistake on the recordings, with its reason and its sound."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gru_kws.data import audio, levels
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.engines.base import Engine, Event
from gru_kws.evaluation.events import LATEST_HIT, Detections, FalseAlarms
from gru_kws.evaluation.measures import Evaluation
from gru_kws.evaluation.streams import StreamResult
from gru_kws.evaluation.trials import is_intent, read_clip
from gru_kws.fixed.detector import FIRST_WORD, ONE
from gru_kws.report.reasons import Reasons

BEFORE, AFTER = 2 * SAMPLE_RATE, SAMPLE_RATE // 2
"""The samples of the stream that are played around a word or an event."""
LONGEST_WORD = 8 * SAMPLE_RATE


@dataclass(frozen=True, eq=False)
class Mistake:
    """A mistake in the track of `stream` that has this `index`, with the `events` that it gave.

    For a miss, `score` is the highest that the right word reached, and else that the event's did.
    """

    stream: StreamResult
    index: int
    events: Sequence[Event]
    score: float
    reason: str | None = None
    """Only a miss has one."""
    heard_alone: bool = False

    @property
    def said(self) -> str:
        track = self.stream.tracks[self.index]
        if self.reason:
            return self.stream.model.labels[track.labels[-1]]
        return track.recording.text or track.recording.word

    @property
    def said_slots(self) -> dict[str, object]:
        return dict(self.stream.tracks[self.index].recording.slots or {})

    @property
    def file(self) -> str:
        return self.stream.tracks[self.index].recording.name

    @property
    def before(self) -> str | None:
        """The file that came before it in the stream."""
        return self.stream.tracks[self.index - 1].recording.name if self.index else None

    @property
    def time(self) -> float | None:
        """Of the first event, in its file."""
        first = self.stream.tracks[self.index].first
        return (self.events[0].sample - first) / SAMPLE_RATE if self.events else None

    def clip(self) -> Pcm:
        return read_clip(self.stream.tracks[self.index].recording)

    def sound(self) -> Pcm:
        """The missed word or the false event, with what came before it in the stream."""
        tracks = self.stream.tracks
        if self.reason:
            track = tracks[self.index]
            start, end = track.start, track.end
            if end - start > LONGEST_WORD:  # a word in long noise, of which it is the loudest part
                loudest = int(levels.block_power(self.clip()).argmax()) * levels.BLOCK
                start = track.first + max(loudest - LONGEST_WORD // 2, 0)
                end = start + LONGEST_WORD
        else:
            start = end = self.events[0].sample
        start, end = max(start - BEFORE, 0), end + AFTER
        sound = np.zeros(end - start, np.int16)
        first, last = self.stream.track_of([start + 1, end]).clip(0)
        for each in tracks[first : last + 1]:
            at = max(each.first - start, 0)
            for part in audio.between(
                each.recording.chunks(), start - each.first, end - each.first
            ):
                sound[at : at + len(part)] = part
                at += len(part)
        return sound

    def to_json(self) -> dict[str, Any]:
        names = (
            "file",
            "said",
            "said_slots",
            "score",
            "time",
            "before",
            *["reason", "heard_alone"] * bool(self.reason),
        )
        found = {name: getattr(self, name) for name in names}
        slots = [dict(event.slots) for event in self.events]
        return found | {"heard": [event.word for event in self.events], "slots": slots}


def _why_missed(stream: StreamResult, index: int, events: Sequence[Event]) -> str:
    track, hop = stream.tracks[index], stream.model.recipe.front_end.hop
    label = track.labels[-1]
    if not (own := [event for event in events if event.label == label]):
        following = stream.tracks[index + 1 : index + 2]
        hops = slice(
            track.first // hop, following[0].first // hop if following else len(stream.scores)
        )
        start, end = hops.start * hop, hops.stop * hop
        reports = [each.later(-start) for each in stream.reports if start < each.sample <= end]
        reasons = Reasons(stream.model, stream.scores[hops], stream.awake[hops], (), reports)
        return reasons.unheard(label, 0, len(reasons.scores)).reason
    if len(events) > 1:
        return f"It gave {len(events)} events, and a hit is exactly one."
    if own[0].sample <= track.start:
        return "Its event came before the loud part of the clip."
    if is_intent(stream.model.recipe, own[0].word):
        return "Its event has other slots than were said."
    return f"Its event came over {LATEST_HIT / SAMPLE_RATE:g} s after its end."


def _with_verdict_alone(engine: Engine, misses: Sequence[Mistake]) -> list[Mistake]:
    """Plays each clip as `detect` does, but with the wake window open, as it is in the stream."""
    clips, verdicts = (np.concatenate([miss.clip(), audio.TAIL]) for miss in misses), []
    for miss, trace in zip(misses, engine.with_window_open().run_each(clips), strict=True):
        alone, in_stream = ([each.word for each in some] for some in (trace.events, miss.events))
        verdicts.append(replace(miss, heard_alone=alone == [miss.said] != in_stream))
    return verdicts


def _on_clips(engine: Engine, detections: Detections) -> dict[str, list[Mistake]]:
    stream, events = detections.stream, defaultdict(list)
    for event, index in zip(stream.events, stream.event_tracks().tolist(), strict=True):
        events[index].append(event)
    truth, peaks = stream.truth, stream.peaks / ONE
    misses = [
        Mistake(stream, at, events[at], peaks[at, truth[at]], _why_missed(stream, at, events[at]))
        for at in np.flatnonzero((truth >= FIRST_WORD) & ~detections.hit).tolist()
    ]
    accepts = [
        Mistake(stream, at, events[at], peaks[at, events[at][0].label])
        for at in np.flatnonzero((truth < FIRST_WORD) & detections.fired).tolist()
    ]
    rates = {word: (rate.value, word) for word, rate in detections.by_word.items()}
    misses.sort(key=lambda miss: (rates[miss.said], not miss.events, miss.score))
    return {
        "misses": _with_verdict_alone(engine, misses) if misses else [],
        "false_accepts": sorted(accepts, key=lambda each: -each.score),
    }


def _on_continuous(alarms: FalseAlarms) -> list[Mistake]:
    stream, found = alarms.stream, []
    hop = stream.model.recipe.front_end.hop
    tracks = stream.track_of([event.sample for event in alarms.false]).tolist()
    for event, index in zip(alarms.false, tracks, strict=True):
        # An event carries the score with which it crossed the threshold; its peak comes later.
        scores = stream.scores[event.sample // hop - 1 : (event.sample + AFTER) // hop, event.label]
        found.append(Mistake(stream, index, [event], scores.max() / ONE))
    return sorted(found, key=lambda each: -each.score)


def find(engine: Engine, evaluation: Evaluation) -> dict[str, list[Mistake]]:
    """Misses go by word, weakest first, and begin with those that gave a wrong event. The others
    begin with those that the model was surest of."""
    found = _on_clips(engine, evaluation.detections) if evaluation.detections else {}
    for kind, alarms in evaluation.alarms.items():
        found["false_alarms" if kind == "speech" else f"{kind}_alarms"] = _on_continuous(alarms)
    return found


def of_each_word(false_events: Sequence[Mistake], count: int) -> list[Mistake]:
    """So many of them, taken from the words that fired in turn."""
    seen: Counter[str] = Counter()

    def turn(mistake: Mistake) -> int:
        seen[mistake.events[0].word] += 1
        return seen[mistake.events[0].word]

    return sorted(false_events, key=turn)[:count]
