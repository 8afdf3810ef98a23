"""What every engine takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gru_kws.data.audio import Pcm
from gru_kws.errors import KwsError
from gru_kws.fixed.detector import Event, Report
from gru_kws.model.model import Model
from gru_kws.targets import probe

__all__ = ["Engine", "Event", "Trace"]


@dataclass(frozen=True, eq=False)
class Trace:
    """One row per frame. For an imported model, `scores` holds the logits (Q8)."""

    features: NDArray[np.int16]
    """[T, C], Q11; zeros while asleep."""
    states: NDArray[np.int32]
    """[T, the units of all layers], Q28, after the last step that is complete."""
    scores: NDArray[np.int16]
    """[T, L], Q15."""
    awake: NDArray[np.bool]
    events: tuple[Event, ...]
    reports: tuple[Report, ...] = ()

    @classmethod
    def of_events(cls, events: Iterable[Event]) -> Self:
        """For an engine that cannot see inside the firmware."""
        none = np.zeros((0, 0), np.int16)
        return cls(none, none.astype(np.int32), none, np.zeros(0, np.bool), tuple(events))

    @classmethod
    def join(cls, traces: Iterable["Trace"]) -> Self:
        parts = list(traces)
        return cls(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.states for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.awake for part in parts]),
            tuple(event for part in parts for event in part.events),
            tuple(report for part in parts for report in part.reports),
        )


def check_sensitivity(sensitivity: object) -> None:
    if not (isinstance(sensitivity, Integral) and 0 <= int(sensitivity) <= 100):
        raise KwsError(
            f"sensitivity is a whole number from 0 to 100, so it cannot be {sensitivity!r}"
        )


class Engine(ABC):
    """Input is 16 kHz int16 samples, or int16 [T, C] features (Q11) for an imported model."""

    def __init__(self, model: Model, *, sleep: bool = True, sensitivity: int | None = None) -> None:
        if sensitivity is not None:
            check_sensitivity(sensitivity)
        self.model = model
        self.settings = (
            probe.Settings(sleep) if sensitivity is None else probe.Settings(sleep, sensitivity)
        )

    @abstractmethod
    def stream(self, chunks: Iterable[Pcm]) -> Iterator[Trace]:
        """From a fresh state, a trace for each chunk as it comes, in constant memory."""

    def with_window_open(self) -> Self:
        """The same engine with the wake window held open, as by a push-to-talk button."""
        held = copy(self)
        held.settings = replace(self.settings, window_open=True)
        return held

    def run(self, pcm: Pcm) -> Trace:
        return Trace.join(self.stream([pcm]))

    def run_each(self, clips: Iterable[Pcm]) -> Iterator[Trace]:
        """Each clip from a fresh state."""
        return map(self.run, clips)

    def _traces(self, runs: Iterable[probe.Records]) -> Iterator[Trace]:
        """The traces of the probe's records, which hold a state only where a step ended."""
        state, hops = self.model.network.initial_state(), 0
        for records in runs:
            found = probe.events(self.model, records), probe.reports(self.model, records, hops)
            hops += len(records)
            stepped = records["stepped"] != 0
            states = np.insert(records["states"][stepped], 0, state, axis=0)
            state = states[-1].copy()
            # Copies, so that a caller who keeps only the scores does not keep all the states.
            features, scores = records["features"].copy(), records["scores"].copy()
            yield Trace(features, states[np.cumsum(stepped)], scores, records["awake"] != 0, *found)

    def _frames(self, chunks: Iterable[Pcm]) -> Iterator[probe.Frames]:
        """The whole frames that each chunk completes."""
        row = () if self.model.kind == "audio" else (self.model.network.inputs,)
        held = np.zeros(0, np.int16)
        for chunk in chunks:
            if chunk.dtype != np.int16 or chunk.shape[1:] != row:
                raise KwsError(
                    f"this model takes int16 of shape {['any', *row]}, "
                    f"and was given {chunk.dtype} of shape {list(chunk.shape)}"
                )
            values = np.concatenate([held, chunk.reshape(-1)])
            frames = probe.whole_frames(self.model, values)
            held = values[frames.size :]
            yield frames
