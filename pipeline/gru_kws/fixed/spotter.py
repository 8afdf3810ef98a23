"""The whole integer model, which is kws_process in NumPy."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gru_kws.data.audio import Pcm
from gru_kws.fixed import detector, frontend
from gru_kws.fixed.detector import FIRST_WORD, Event, Report
from gru_kws.fixed.edges import Edges
from gru_kws.fixed.listener import Features, Heard, Listener
from gru_kws.fixed.matcher import Matcher
from gru_kws.fixed.settings import SpotterSettings
from gru_kws.fixed.sleep import Gate, look_back_samples

LONGEST_LAG_MS = 600
"""The command network of a model with two starts at most this far in the past."""
EARLY_HOPS, LATE_HOPS = 3, 2
"""It starts at the quietest frame that is so near the wake phrase's estimated end. After more of
that phrase it would take a command for running talk, and a later start could cut one short."""
_ROOM_MS, _ROOM_DB = 560, 12
"""Above features of 0. After a softer noise, or silence, more commands are heard wrongly."""


def longest_lag(settings: SpotterSettings) -> int:
    return frontend.hops(LONGEST_LAG_MS, settings.front_end)


def quiet_room(settings: SpotterSettings) -> Features:
    """[steps, inputs] of an even noise, after which the command network starts. From a state of
    zeros it would often miss a word that comes at once."""
    front_end, frames = settings.front_end, settings.network.frames_per_step
    steps = frontend.hops(_ROOM_MS, front_end) // frames
    room = np.zeros((steps, frames, front_end.coefficients), np.int16)
    room[..., 0] = round(128 * _ROOM_DB * frontend.levels_per_db(front_end))
    return room.reshape(steps, frames * front_end.coefficients)


@dataclass(frozen=True, eq=False)
class Frames:
    """A row for each hop. While asleep, the features are zeros."""

    features: Features
    states: NDArray[np.int32]
    """After the last step that is complete."""
    scores: detector.Scores
    awake: NDArray[np.bool_]
    stepped: NDArray[np.bool_]
    """Whether the hop completed a step."""
    events: list[Event]
    reports: list[Report]


class Spotter:
    """`listener` makes a new one. With a `wake_listener`, that runs only in the wake window."""

    def __init__(
        self,
        settings: SpotterSettings,
        thresholds: Sequence[int],
        listener: Callable[[], Listener],
        wake_listener: Listener | None = None,
        matcher: Matcher | None = None,
        *,
        sleep: bool = True,
        sensitivity: int = detector.DEFAULT_SENSITIVITY,
        window_open: bool = False,
    ) -> None:
        self._settings, self._sleep, self._samples = settings, sleep, 0
        length = frontend.WINDOW + look_back_samples(settings)
        self._framer = frontend.Framer(settings.front_end.hop, length)
        self._state: NDArray[np.int32] | int = 0
        self._gate, self._edges = Gate(settings), Edges(settings)
        adjusted = detector.adjust(thresholds, sensitivity)
        self._detector = detector.Detector(settings, adjusted, window_open)
        self._new_listener, self._listener = listener, listener()
        self._wake_listener, self._running, self._lag = wake_listener, False, 0
        self._matcher = matcher
        self._past: deque[Features] = deque(maxlen=longest_lag(settings) + 1)

    def process(self, pcm: Pcm) -> Frames:
        """Take any number of samples, and give the hops that they complete."""
        front_end = self._settings.front_end
        # Sleep hears the newest hop and the network an older one, so it wakes before a word starts.
        signal = self._framer.frames(pcm)
        awake = self._gate.awake(signal[:, -front_end.hop :]) | (not self._sleep)
        features = np.zeros((len(signal), front_end.coefficients), np.int16)
        features[awake] = frontend.of_frames(signal[awake, : frontend.WINDOW], front_end)
        if self._wake_listener and len(features):
            wake = self._wake_listener.process(features, awake)
            hops = [self._hop_of_two(wake, t, features[t], awake[t]) for t in range(len(awake))]
        else:
            heard = self._listener.process(features, awake)
            hops = [self._decide(self._matcher.add_to(heard, awake) if self._matcher else heard)]
        states, scores, stepped = (
            np.concatenate([getattr(heard, name) for heard, _ in hops])
            for name in ("states", "scores", "stepped")
        )
        states = np.insert(states, 0, self._state, axis=0)
        self._state, states = states[-1].copy(), states[np.cumsum(stepped)]
        events = self._edges.process(features, awake, [e for _, fired in hops for e in fired])
        reports = [report for heard, _ in hops for report in heard.reports]
        return Frames(features, states, scores, awake, stepped, events, reports)

    def _decide(self, heard: Heard) -> tuple[Heard, list[Event]]:
        reports = [report.later(self._samples) for report in heard.reports]
        self._samples += len(heard.scores) * self._settings.front_end.hop
        return replace(heard, reports=reports), self._detector.process(heard.scores, reports)

    def _hop_of_two(
        self, wake: Heard, t: int, frame: Features, awake: bool
    ) -> tuple[Heard, list[Event]]:
        """The command network starts where the wake phrase ended, and stays that far behind the
        microphone until sleep lets it catch up."""
        settings, hop = self._settings, self._settings.front_end.hop
        assert settings.wake is not None
        if awake:
            self._past.append(frame)
        elif self._lag:
            self._lag, awake = self._lag - 1, True
        else:
            self._past.clear()
        heard = self._commands(self._past[-1 - self._lag] if awake else frame, awake)
        lag, label = self._lag * hop, settings.labels.index(settings.wake)
        heard.scores[0, label] = wake.scores[t, FIRST_WORD]
        reports = [replace(r, start=r.start - lag, end=r.end - lag) for r in heard.reports]
        own = [replace(r.later(-t * hop), label=label, word=settings.wake) for r in wake.reports]
        reports += [report for report in own if report.sample == hop]
        self._detector.lag = lag
        heard, events = self._decide(replace(heard, reports=reports))
        for event in (event for event in events if event.label == label):
            self._listener, self._running = self._new_listener(), True
            self._lag = self._first_lag((event.sample - event.end) // hop)
        return heard, events

    def _first_lag(self, hops_ago: int) -> int:
        """After a wake phrase that ended so long ago. The oldest frame wins a tie."""
        most = min(hops_ago + EARLY_HOPS, len(self._past), longest_lag(self._settings))
        lags = range(most, max(hops_ago - LATE_HOPS, 1) - 1, -1)
        return min(lags, key=lambda lag: self._past[-lag][0], default=most)

    def _commands(self, frame: Features, awake: bool) -> Heard:
        """A sentence that began in the wake window is followed to its end."""
        begun = self._listener.decoder.begun() if self._running else 0
        running = self._detector.is_open(begun and begun + self._lag)
        if self._running and not running:
            self._listener, self._lag = self._new_listener(), 0
        self._running = running
        if running:
            return self._listener.process(frame[None], np.array([awake]))
        idle = self._listener.process(frame[None][:0], np.zeros(0, np.bool_))
        scores = np.zeros((1, len(self._settings.labels)), np.int16)
        return Heard(idle.states, scores, np.zeros(1, np.bool_), [])
