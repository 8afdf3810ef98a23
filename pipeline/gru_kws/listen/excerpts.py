"""The audio around each event of a stream, cut so that it raises the event again by itself."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from gru_kws.data.audio import SAMPLE_RATE, TAIL, Pcm
from gru_kws.engines import Engine, Event

_AFTER, _OVERLAP, _LEAD_IN = (int(seconds * SAMPLE_RATE) for seconds in (0.2, 0.1, 0.3))
_SHORTEST_BEFORE, _LONGEST_BEFORE = int(1.05 * SAMPLE_RATE), int(2.8 * SAMPLE_RATE)
_PER_LETTER = int(0.15 * SAMPLE_RATE)
_MEMORY = 30 * SAMPLE_RATE
_MORE_HOPS = sorted({*range(16), *(int(16 * 1.1**power) for power in range(60))})


@dataclass(frozen=True, eq=False)
class Excerpt:
    event: Event
    pcm: Pcm
    fires: bool
    """Whether it raises the event from a fresh state, with the wake window open."""


class Excerpts:
    """The network remembers, so a close call depends on what came before it, and on where the hops
    fall. Each excerpt is therefore played, and grows until it fires.
    """

    def __init__(self, engine: Engine, *, may_overlap: bool) -> None:
        """With `may_overlap`, an excerpt may grow over the words of earlier events."""
        self._engine, self._recipe, self._may_overlap = engine, engine.model.recipe, may_overlap
        self._held = np.zeros(0, np.int16)
        self._end = self._after_last = 0
        self._waiting: deque[Event] = deque()

    def take(self, pcm: Pcm, events: Iterable[Event]) -> list[Excerpt]:
        """Add the stream's next samples and their events. Returns the excerpts that are whole."""
        self._held = np.concatenate([self._held[-_MEMORY - _AFTER :], pcm])
        self._end += len(pcm)
        self._waiting += events
        return list(self._cut(self._end - _AFTER))

    def finish(self) -> list[Excerpt]:
        return list(self._cut(self._end))

    def _starts(self, event: Event) -> list[int]:
        """From the latest, which holds just the phrase."""
        before = min(max(len(event.word) * _PER_LETTER, _SHORTEST_BEFORE), _LONGEST_BEFORE)
        latest = min(event.sample - before, event.start - _LEAD_IN)
        oldest = max(event.sample - _MEMORY, 0)
        latest = max(latest, oldest, self._after_last)
        # A command follows a wake phrase, which may be a true one where the command is false.
        if not self._may_overlap or self._recipe.needs_wake(event.word):
            oldest = max(oldest, self._after_last)
        hop = self._recipe.front_end.hop
        earlier = (latest - latest % hop - count * hop for count in _MORE_HOPS)
        return list(dict.fromkeys(max(start, oldest) for start in (latest, *earlier)))

    def _fires(self, event: Event, start: int, pcm: Pcm) -> bool:
        is_command = self._recipe.needs_wake(event.word)
        engine = self._engine.with_window_open() if is_command else self._engine
        return any(
            (again.word, again.slots) == (event.word, event.slots)
            and start + again.sample >= event.sample - _LEAD_IN
            for again in engine.run(np.concatenate([pcm, TAIL])).events
        )

    def _cut(self, until: int) -> Iterator[Excerpt]:
        first = self._end - len(self._held)
        while self._waiting and self._waiting[0].sample <= until:
            event = self._waiting.popleft()
            end = event.sample + _AFTER - first
            clips = {start: self._held[start - first : end] for start in self._starts(event)}
            fired = next((pcm for at, pcm in clips.items() if self._fires(event, at, pcm)), None)
            self._after_last = max(event.sample - _OVERLAP, 0)
            shortest = next(iter(clips.values()))
            yield Excerpt(event, shortest if fired is None else fired, fired is not None)
