"""Recordings joined into one stream and played to an engine, with no reset."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gru_kws.data import audio
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.corpus import Recording
from gru_kws.engines.base import Engine
from gru_kws.errors import KwsError
from gru_kws.evaluation import trials
from gru_kws.evaluation.conditions import CLEAN, Condition
from gru_kws.evaluation.trials import Trial
from gru_kws.fixed.detector import FIRST_WORD, Event, Report, adjust, find_events
from gru_kws.model.model import Model
from gru_kws.progress import progress

GAP_SECONDS = 1.0
SENTENCE_GAP_SECONDS = 1.0
"""More after a sentence, which may be reported only after a pause."""

Indices = NDArray[np.intp]


class Track(NamedTuple):
    """A recording's place in a stream, in samples. See Trial for the last four fields."""

    recording: Recording
    first: int
    labels: tuple[int, ...]
    start: int
    end: int
    word_end: int


@dataclass(frozen=True, eq=False)
class StreamResult:
    """`scores` (Q15) and `awake` have a row per hop, or none if the engine gives only events."""

    model: Model
    tracks: Sequence[Track]
    scores: NDArray[np.int16]
    awake: NDArray[np.bool_]
    events: Sequence[Event]
    reports: Sequence[Report] = ()

    @property
    def recordings(self) -> list[Recording]:
        return [track.recording for track in self.tracks]

    @property
    def starts(self) -> Indices:
        """The first sample of each recording."""
        return np.array([track.first for track in self.tracks])

    @property
    def truth(self) -> Indices:
        """The label of each clip."""
        return np.array([track.labels[-1] for track in self.tracks])

    @property
    def peaks(self) -> NDArray[np.int16]:
        """[tracks, labels]: the highest scores from each one's start to the next one's."""
        return np.maximum.reduceat(self.scores, self.starts // self.model.recipe.front_end.hop)

    def at(self, thresholds: float | Sequence[float]) -> Self:
        """The same run as it would have gone with other thresholds: one for all, or one each."""
        if not len(self.scores):
            raise KwsError("this engine gives no scores, so its thresholds cannot be varied")
        each = np.broadcast_to(thresholds, len(self.model.words)).tolist()
        model = replace(self.model, thresholds=tuple(each))
        return replace(self, model=model, events=self.events_at(model.fixed_thresholds))

    def events_at(self, thresholds: Sequence[int]) -> list[Event]:
        """From the scores and Q15 thresholds.

        Trials do not share a wake window. It starts closed for one that begins with the wake
        phrase, and is open for any other, as it would be for a user who has just said the phrase.
        """
        recipe, hop = self.model.recipe, self.model.recipe.front_end.hop
        if recipe.wake is None or not self.tracks[0].labels:
            return find_events(self.scores, thresholds, recipe, self.reports)
        wake, always_open = (
            self.model.labels.index(recipe.wake),
            recipe.model_copy(update={"wake": None}),
        )
        events, firsts = [], (self.starts // hop).tolist()
        samples = [report.sample for report in self.reports]
        for track, first, end in zip(self.tracks, firsts, [*firsts[1:], None], strict=True):
            settings = recipe if track.labels[0] == wake else always_open
            scores, start = self.scores[first:end], first * hop
            own = slice(bisect(samples, start), bisect(samples, start + len(scores) * hop))
            reports = [report.later(-start) for report in self.reports[own]]
            found = find_events(scores, thresholds, settings, reports)
            events += [event.later(start) for event in found]
        return events

    def track_of(self, samples: Sequence[int] | Indices) -> Indices:
        """For each place, the last track that began before it, or -1."""
        return np.searchsorted(self.starts, samples) - 1

    def event_tracks(self) -> Indices:
        return self.track_of([event.sample for event in self.events])


def _run(engine: Engine, chunks: Iterable[Pcm], tracks: Sequence[Track]) -> StreamResult:
    """`tracks` fills as `chunks` are drawn."""
    scores = [np.zeros((0, len(engine.model.labels)), np.int16)]
    awake = [np.zeros(0, bool)]
    events: list[Event] = []
    reports: list[Report] = []
    for trace in engine.stream(audio.rechunk(chunks)):
        if len(trace.scores):
            scores.append(trace.scores)
            awake.append(trace.awake)
        events += trace.events
        reports += trace.reports
    if not tracks:
        raise KwsError("there are no recordings to measure on")
    frames = np.concatenate(scores), np.concatenate(awake)
    return StreamResult(engine.model, tracks, *frames, events, reports)


def run_trials(
    engine: Engine, played: Iterable[Trial], condition: Condition = CLEAN, gap: float = GAP_SECONDS
) -> StreamResult:
    """Play the trials in their order, `gap` seconds apart, in the room of `condition`."""
    tracks: list[Track] = []
    model = engine.model
    slow = {at for at, word in enumerate(model.labels) if trials.is_intent(model.recipe, word)}
    slow |= {FIRST_WORD - 1} if slow else set()  # other words may pass for a sentence

    def chunks() -> Iterator[Pcm]:
        # Noise changes its level in the middle of a gap, where that gives no word away.
        at, half, rest = 0, round(gap * SAMPLE_RATE / 2), iter(played)
        following = next(rest, None)
        while trial := following:
            following, first = next(rest, None), at + half
            places = (first + place for place in (trial.start, trial.end, trial.word_end))
            tracks.append(Track(trial.recording, first, trial.labels, *places))
            after = half if following else 2 * half
            after += round(SENTENCE_GAP_SECONDS * SAMPLE_RATE) * (trial.labels[-1] in slow)
            mixed = condition.mix(trial.signal, (half, after), at)
            at += len(mixed)
            yield mixed

    # A command network gives scores only while the window is open.
    stream = _run(engine.with_window_open() if model.wake_model else engine, chunks(), tracks)
    if engine.model.wake is None:
        return stream
    if not len(stream.scores):
        raise KwsError("this engine gives no scores, which a model with a wake phrase needs here")
    thresholds = adjust(engine.model.fixed_thresholds, engine.settings.sensitivity)
    return replace(stream, events=stream.events_at(thresholds))


def run_clips(
    engine: Engine,
    clips: Sequence[Recording],
    condition: Condition = CLEAN,
    gap: float = GAP_SECONDS,
) -> StreamResult:
    """Play the clips in a seeded shuffle."""
    played = trials.singles(engine.model, trials.shuffled(clips), condition)
    return run_trials(engine, progress(played, "clips", len(clips)), condition, gap)


def run_continuous(engine: Engine, recordings: Sequence[Recording]) -> StreamResult:
    """Play recordings that should give no event back to back, at their own levels."""
    tracks: list[Track] = []

    def chunks() -> Iterator[Pcm]:
        at = 0
        for recording in progress(recordings, "recordings"):
            first = at
            for chunk in recording.chunks():
                at += len(chunk)
                yield chunk
            tracks.append(Track(recording, first, (), first, at, at))

    return _run(engine, chunks(), tracks)
