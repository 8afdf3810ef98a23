"""Moves an event's start and end to where the sound rose and fell.

The network tells roughly when a phrase was said, with a delay that depends on its first and last
sounds. The levels of the last hops tell exactly, but not which sound was the phrase.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gru_kws.fixed.detector import Event
from gru_kws.fixed.frontend import WINDOW, hops, levels_per_db
from gru_kws.fixed.settings import SpotterSettings
from gru_kws.fixed.sleep import look_back_samples

KEPT_HOPS, QUIETEST = 128, -128
RANGE_DB, REACH_MS = 24, 280


def _levels(features: NDArray[np.int16]) -> NDArray[np.int64]:
    """About each frame's power, in steps of 2 dB with 40 bands.

    The first coefficient is the mean logarithm of the bands. A spectrum that is tilted or arched
    has more power than that, most of all an "s".
    """
    mean, tilt, arch = np.pad(features[:, :3].astype(np.int64), [(0, 0), (0, 2)]).T[:3]
    return np.asarray((4 * mean + np.maximum(tilt, -2 * tilt) + arch >> 10).clip(QUIETEST, 127))


@dataclass(frozen=True)
class Constants:
    range: int
    """A hop is loud if it is no further below the phrase's peak."""
    reach: int
    """How many hops an estimate may move."""
    delay: int
    """How many hops the middle of a frame is behind the microphone."""

    @classmethod
    def of(cls, settings: SpotterSettings) -> Self:
        front_end = settings.front_end
        return cls(
            round(RANGE_DB * levels_per_db(front_end) / 2),
            hops(REACH_MS, front_end),
            (look_back_samples(settings) + (WINDOW + front_end.hop) // 2) // front_end.hop,
        )


class Edges:
    def __init__(self, settings: SpotterSettings) -> None:
        self._constants, self._hop = Constants.of(settings), settings.front_end.hop
        self._past, self._hops = np.full(KEPT_HOPS, QUIETEST), 0

    def process(
        self, features: NDArray[np.int16], awake: NDArray[np.bool_], events: Sequence[Event]
    ) -> list[Event]:
        """Takes the next hops, and their events."""
        levels = np.append(self._past, np.where(awake, _levels(features), QUIETEST))
        found = [
            self._moved(event, levels[event.sample // self._hop - self._hops :][:KEPT_HOPS][::-1])
            for event in events
        ]
        self._past, self._hops = levels[-KEPT_HOPS:], self._hops + len(awake)
        return found

    def _moved(self, event: Event, levels: NDArray[np.int64]) -> Event:
        """The `levels` are by age, and so are `first` and `last`."""
        hop, delay = self._hop, self._constants.delay
        first = (event.sample - event.start) // hop - delay
        last = max((event.sample - event.end) // hop - delay + 1, 0)
        peak = levels[last : max(first + 1, 0) : 2].max(initial=QUIETEST)
        loud = levels >= peak - self._constants.range
        start = event.sample - (self._edge(loud, first, 1) + delay) * hop
        end = event.sample - (self._edge(loud, last, -1) + delay - 1) * hop
        return replace(event, start=max(start, 0), end=max(end, 0))

    def _edge(self, loud: NDArray[np.bool_], age: int, outwards: int) -> int:
        """The outermost loud hop. With none in reach, as in noise or more talk, `age` stands."""
        if 0 <= age < KEPT_HOPS:
            step = outwards if loud[age] else -outwards
            for other in range(age, age + step * (self._constants.reach + 1), step):
                if 0 <= other < KEPT_HOPS and loud[other] != loud[age]:
                    return other - step if loud[age] else other
        return age
