"""Finds learned phrases in a stream, by dynamic time warping.

Each row of a template has a cell, with the cost of the best path that has just reached that row.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gru_kws.fixed import embedding
from gru_kws.fixed.detector import CERTAIN, Report
from gru_kws.fixed.embedding import DIMENSIONS, MAX_ROWS, Embedding
from gru_kws.fixed.listener import Heard
from gru_kws.fixed.settings import SpotterSettings

Cells = NDArray[np.int16]

UNREACHED = 1 << 14
SKIP_COST = 26
RATIO_BITS = 10
AT_LIMIT = 1 << RATIO_BITS
BEST_RATIO, WORST_RATIO = AT_LIMIT // 2, AT_LIMIT * 5 // 4
"""Of a match's cost to its template's limit. The score falls from 1 to 0 between them."""
WAIT_STEPS = 3
"""A match is reported when no better one has come for so long."""
LATE_STEPS, TAIL_STEPS = 2, 3
"""The network's state lags behind the sound, so a template starts and ends so much later."""
LONGER_ROWS = 4
"""A phrase with so many more rows than another may hold that, and wins at a higher ratio."""


def moves(cells: Cells, costs: Cells) -> tuple[Cells, Cells, Cells]:
    """The cost of each row [rows, ...] after a step that moves on by none, one or two rows."""
    before = np.concatenate([np.full_like(cells[:1], UNREACHED), np.zeros_like(cells[:1]), cells])
    skipping = before[:-2] + costs + SKIP_COST
    skipping[1:] += costs[:-1]
    return cells + costs - (costs >> 2), before[1:-1] + costs, skipping


def advance(cells: Cells, costs: Cells) -> Cells:
    staying, moving, skipping = moves(cells, costs)
    return np.asarray(np.minimum(np.minimum(staying, moving), skipping))


def discount(heard: NDArray[np.int16], taught: NDArray[np.int16] | int) -> NDArray[np.int16]:
    """From the noise of a step and of a template. Noise in just one of them raises the cost of
    every word, right or wrong. Noise in both hides what tells words apart, and so lowers it."""
    return np.asarray(heard + taught // 2 - 2 * np.minimum(heard, taught), np.int16)


def score_of(ratio: int) -> int:
    return (WORST_RATIO - max(ratio, BEST_RATIO)) * CERTAIN // (WORST_RATIO - BEST_RATIO)


@dataclass
class _Match:
    phrase: int
    ratio: int
    hops_ago: int = 0


class Matcher:
    def __init__(self, settings: SpotterSettings, own: Embedding) -> None:
        self._settings, self._embedding = settings, own
        self._words = [word for word, each in settings.learned.items() if each.data]
        templates = [settings.learned[word] for word in self._words]
        self._lengths = [len(each.rows) for each in templates]
        self._limits = [each.limit for each in templates]
        self._noises = np.array([each.noise for each in templates], np.int16)
        self._rows = np.zeros((MAX_ROWS, len(templates), DIMENSIONS), np.int8)
        for phrase, each in enumerate(templates):
            self._rows[: len(each.rows), phrase] = each.rows
        self._cells = np.full(self._rows.shape[:2], UNREACHED, np.int16)
        self._best: _Match | None = None
        self._frame: tuple[embedding.Frames, NDArray[np.int16]] | None = None

    def add_to(self, heard: Heard, awake: NDArray[np.bool_]) -> Heard:
        """A phrase has a score only in the hop in which it is reported."""
        scores, reports = heard.scores.copy(), list(self._reports(heard, awake))
        for report in reports:
            scores[report.sample // self._settings.front_end.hop - 1, report.label] = report.score
        every = sorted([*heard.reports, *reports], key=lambda report: report.sample)
        return replace(heard, scores=scores, reports=every)

    def _reports(self, heard: Heard, awake: NDArray[np.bool_]) -> Iterator[Report]:
        """The C spreads a step's work over two hops, so its result counts from the second."""
        own = self._embedding
        frames = zip(own.frames(heard.states), own.noises(heard.states), strict=True)
        step, hop = self._settings.network.frames_per_step, self._settings.front_end.hop
        for at, (stepped, is_awake) in enumerate(zip(heard.stepped, awake, strict=True), 1):
            if self._best:
                self._best.hops_ago += 1
            frame, self._frame = self._frame, next(frames) if stepped else None
            if frame is not None:
                self._step(*frame)
            best = self._best
            if best and (not is_awake or (frame is not None and self._is_settled(best))):
                if best.ratio <= AT_LIMIT:  # the paths that heard the same sound end here
                    self._cells[best.hops_ago // step + TAIL_STEPS :] = UNREACHED
                self._best, word = None, self._words[best.phrase]
                end = (at - 1 - best.hops_ago - TAIL_STEPS * step) * hop
                start = end - (self._lengths[best.phrase] + LATE_STEPS - TAIL_STEPS) * step * hop
                label = self._settings.labels.index(word)
                yield Report(at * hop, label, word, score_of(best.ratio), start, end)

    def _step(self, frame: embedding.Frames, noise: NDArray[np.int16]) -> None:
        discounts = np.tile(discount(noise, self._noises), MAX_ROWS)
        costs = embedding.costs(frame, self._rows.reshape(-1, DIMENSIONS), discounts)
        self._cells = advance(self._cells, costs.reshape(self._cells.shape))
        for phrase, (length, limit) in enumerate(zip(self._lengths, self._limits, strict=True)):
            ratio = (int(self._cells[length - 1, phrase]) << RATIO_BITS) // limit
            if ratio < WORST_RATIO and (
                not self._best or ratio < self._to_beat(self._best, length)
            ):
                self._best = _Match(phrase, ratio)

    def _to_beat(self, best: _Match, length: int) -> int:
        more = length - self._lengths[best.phrase]
        if abs(more) < LONGER_ROWS:
            return best.ratio
        return best.ratio * 5 // 4 if more > 0 else best.ratio * 4 // 5

    def _is_settled(self, best: _Match) -> bool:
        """It also waits for a longer phrase that is on its way to win."""
        steps, own = (
            best.hops_ago // self._settings.network.frames_per_step,
            self._lengths[best.phrase],
        )
        if not WAIT_STEPS <= steps < MAX_ROWS:
            return steps >= MAX_ROWS
        for phrase, (length, limit) in enumerate(zip(self._lengths, self._limits, strict=True)):
            if length >= own + LONGER_ROWS:
                per_row = (limit * self._to_beat(best, length) >> RATIO_BITS) // length
                if (
                    self._cells[own - 1 : length, phrase] < per_row * np.arange(own, length + 1)
                ).any():
                    return False
        return True
