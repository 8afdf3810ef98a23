"""An engine on live audio, and the line that shows what it hears."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, tee

import numpy as np
from numpy.typing import NDArray

from gru_kws.data import levels
from gru_kws.data.audio import Pcm
from gru_kws.engines import Engine, Event
from gru_kws.fixed.detector import FIRST_WORD, ONE
from gru_kws.listen.capture import Block

_BAR, _BAR_DB = 20, 70
_WORDS_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Moment:
    """A block of audio, and what the model made of it."""

    pcm: Pcm
    end: int
    """Samples heard so far. Events count in the same way."""
    after_loss: bool
    scores: NDArray[np.int16]
    """The highest of each label in the block."""
    events: tuple[Event, ...]


def follow(engine: Engine, blocks: Iterable[Block]) -> Iterator[Moment]:
    """After lost audio the model starts afresh, as it does on a board."""
    end = 0
    for _, stretch in groupby(blocks, lambda block: block.stretch):
        start = end
        ours, engines = tee(block.pcm for block in stretch)
        for pcm, trace in zip(ours, engine.stream(engines), strict=True):
            after_loss, end = 0 < start == end, end + len(pcm)
            events = tuple(event.later(start) for event in trace.events)
            yield Moment(pcm, end, after_loss, trace.scores.max(axis=0, initial=0), events)


def level(pcm: Pcm) -> float:
    """RMS in dBFS, without DC."""
    return float(levels.dbfs(pcm.var()))


def meter(moment: Moment, labels: Sequence[str]) -> str:
    """The level, and the likeliest words."""
    decibels = level(moment.pcm)
    bar = "#" * round(_BAR * (1 + decibels / _BAR_DB))
    clipped = np.abs(moment.pcm, dtype=np.int32).max() >= 32767
    best = FIRST_WORD + np.argsort(-moment.scores[FIRST_WORD:], kind="stable")[:_WORDS_SHOWN]
    words = "  ".join(f"{moment.scores[label] / ONE:.2f} {labels[label]:<6}" for label in best)
    return f"[{bar:<{_BAR}}] {'  CLIPS' if clipped else f'{decibels:4.0f} dB'}  {words}"
