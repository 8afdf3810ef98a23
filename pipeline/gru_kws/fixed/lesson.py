"""Learns a phrase from a stream in which it is said a few times, with pauses between."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gru_kws.fixed import embedding, frontend, matcher
from gru_kws.fixed.embedding import MAX_ROWS, MIN_ROWS, Embedding, Frames, Template
from gru_kws.fixed.matcher import LATE_STEPS, TAIL_STEPS
from gru_kws.fixed.prominence import QUIETEST, levels_of
from gru_kws.fixed.settings import FrontEnd

MIN_TAKES, MAX_TAKES = 2, 5
MIXED_TAKES = 4
"""So many takes, of which no majority agrees, are taken to be by different people."""
TAKE_PAUSE_STEPS = 10
MARGIN_STEPS = 2
"""A take keeps these on both sides, in case another take's ends are better placed."""
HEARD_STEPS = MAX_ROWS + 2 * TAKE_PAUSE_STEPS
ROOM_STEPS, STEADY_DB, ROOM_DB = 4, 5, 15
"""The room's level is the lowest that is so steady for so long, within ROOM_DB of the quietest."""
RANGE_DB, ECHO_DB, RISE_DB = 26, 21, 3
"""A take is what lies within RANGE_DB of its peak, less an end that only fades below ECHO_DB."""
ABOVE_ROOM_DB, FLAT_DB, CLEAR_DB = 5, 8, 12
CLICK_STEPS, SHORT_STEPS = 2, 4
"""A sound of fewer steps is no take, or one that is too short."""
UNLIKE_COST = 54
"""Per row. Two takes that are further apart are not of one phrase."""


class Verdict(IntEnum):
    """kws_take_t."""

    NONE, GOOD, TOO_SHORT, TOO_LONG, TOO_NOISY, UNLIKE = range(6)


def silent_level(front_end: FrontEnd) -> int:
    """Up to this level a step holds little but zeros, and so tells nothing about the room."""
    return int(levels_of(frontend.features(np.zeros(front_end.hop, np.int16), front_end))[0]) + 3


def align(rows: Frames, frames: Frames) -> tuple[int, NDArray[np.intp]]:
    """The cost of the best match anywhere in `frames`, and the frame where it enters each row."""
    cells, chosen, ends = np.full(len(rows), matcher.UNREACHED, np.int16), [], []
    for costs in embedding.costs(frames, rows):
        each = np.array(matcher.moves(cells, costs))
        cells = each.min(axis=0)
        chosen.append(each.argmin(axis=0))
        ends.append(int(cells[-1]))
    places, row = np.zeros(len(rows), np.intp), len(rows) - 1
    for at in range(int(np.argmin(ends)), -1, -1):
        if row >= 0:
            move = int(chosen[at][row])
            places[max(row - move + 1, 0) : row + 1] = at
            row -= move
    return min(ends), places


def _core(take: Frames) -> Frames:
    return take[MARGIN_STEPS:-MARGIN_STEPS]


def mean_rows(takes: list[Frames]) -> Frames:
    """Of takes with their margins, each warped to the one of middle length."""
    middle = _core(sorted(takes, key=len)[len(takes) // 2])
    warped = [take[align(middle, take)[1]] for take in takes]
    return embedding.to_unit(np.sum(warped, axis=0, dtype=np.int64))


@dataclass(frozen=True)
class Sound:
    """Its verdict, and the steps of a template's rows."""

    verdict: Verdict
    first: int = 0
    end: int = 0


def find_sound(levels: NDArray[np.int16], silent: int) -> Sound | None:
    """The loudest sound among the levels of these steps, if a pause has just followed it."""
    if len(levels) <= TAKE_PAUSE_STEPS + 1:
        return None
    held = np.minimum(levels[:-1], levels[1:])  # a click is over too soon for this
    peak, windows = int(held.max()), sliding_window_view(levels, ROOM_STEPS)
    low, high = windows.min(axis=1), windows.max(axis=1)
    highest = min(peak - FLAT_DB, levels.min(where=levels > silent, initial=peak) + ROOM_DB)
    steady = (low > silent) & (high - low <= STEADY_DB) & (high <= highest)
    room = int(high[steady].min()) if steady.any() else QUIETEST
    loud = np.flatnonzero(held > max(peak - RANGE_DB, room + ABOVE_ROOM_DB, silent))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > TAKE_PAUSE_STEPS) + 1)
    run = next((run for run in runs if held.argmax() in run), None)
    if run is None or len(held) - run[-1] <= TAKE_PAUSE_STEPS:
        return None
    rising = held[run] >= held[np.maximum(run - 2, 0)] + RISE_DB
    first = int(run[0]) + LATE_STEPS
    end = int(run[(held[run] >= peak - ECHO_DB) | rising][-1]) + 2 + TAIL_STEPS
    # Between stretches of zeros, as behind a noise gate, the room itself looks like a sound.
    dip = held[run[0] + 1 : run[-1]].min(initial=peak)
    is_room = room == QUIETEST and len(run) > TAKE_PAUSE_STEPS and peak - dip <= STEADY_DB
    background = dip if room == QUIETEST and len(run) > 2 * TAKE_PAUSE_STEPS else room
    is_cut = run[0] == 0 and end - first <= MAX_ROWS  # its beginning was not heard
    if len(run) < CLICK_STEPS or is_room or is_cut:
        return Sound(Verdict.NONE)
    if peak - max(background, silent) < CLEAR_DB:
        return Sound(Verdict.TOO_NOISY)
    if len(run) < SHORT_STEPS or end - first > MAX_ROWS:
        return Sound(Verdict.TOO_SHORT if len(run) < SHORT_STEPS else Verdict.TOO_LONG)
    return Sound(Verdict.GOOD, first, max(end, first + MIN_ROWS))


def step_levels(features: NDArray[np.int16], stepped: NDArray[np.bool_]) -> NDArray[np.int16]:
    """For each step, the highest level of the hops since the step before it."""
    ends = np.flatnonzero(stepped) + 1
    return np.maximum.reduceat(levels_of(features)[: ends[-1]], np.append(0, ends[:-1]))


class Lesson:
    """A take joins the group of the take that is most like it. The largest group is the phrase."""

    def __init__(self, front_end: FrontEnd, own: Embedding) -> None:
        self._silent, self._embedding = silent_level(front_end), own
        self._states, self._levels = list[NDArray[np.int32]](), list[int]()
        self._takes, self._groups, self._noises = list[Frames](), list[int](), list[int]()
        self._numbers, self._count = list[int](), 0

    @property
    def agreeing(self) -> int:
        return len(self._largest())

    @property
    def used(self) -> list[int]:
        """The takes that make the phrase, counted among all that were good or unlike."""
        return [self._numbers[place] for place in self._used()]

    def _used(self) -> list[int]:
        is_mixed = len(self._takes) >= max(MIXED_TAKES, 2 * self.agreeing)
        return list(range(len(self._takes))) if is_mixed else self._largest()

    def _largest(self) -> list[int]:
        group = max(self._groups, key=self._groups.count, default=0)
        return [place for place, own in enumerate(self._groups) if own == group]

    def step(self, state: NDArray[np.int32], level: int) -> Verdict:
        if len(self._largest()) == MAX_TAKES:
            return Verdict.NONE
        self._states = [*self._states[1 - HEARD_STEPS :], state]
        self._levels = [*self._levels[1 - HEARD_STEPS :], level]
        if not (sound := find_sound(np.array(self._levels, np.int16), self._silent)):
            return Verdict.NONE
        states = self._states
        self._states, self._levels = states[-ROOM_STEPS:], self._levels[-ROOM_STEPS:]
        if sound.verdict != Verdict.GOOD:
            return sound.verdict
        return self._add(np.array(states[sound.first - MARGIN_STEPS : sound.end + MARGIN_STEPS]))

    def _add(self, states: NDArray[np.int32]) -> Verdict:
        take = self._embedding.frames(states)
        if len(self._takes) == MAX_TAKES:
            odd = min(set(range(MAX_TAKES)).difference(self._largest()))
            del self._takes[odd], self._groups[odd], self._noises[odd], self._numbers[odd]
        group, least = min(set(range(MAX_TAKES)).difference(self._groups)), UNLIKE_COST
        for other, its_group in zip(self._takes, self._groups, strict=True):
            shorter, longer = sorted([take, other], key=len)
            if (cost := align(_core(shorter), longer)[0] // len(_core(shorter))) < least:
                group, least = its_group, cost
        self._takes.append(take)
        self._groups.append(group)
        self._noises.append(int(self._embedding.noises(states)[MARGIN_STEPS:-MARGIN_STEPS].sum()))
        self._numbers.append(self._count)
        self._count += 1
        return Verdict.GOOD if least < UNLIKE_COST or len(self._takes) == 1 else Verdict.UNLIKE

    def template(self) -> Template | None:
        """Of the phrase, if enough takes agree."""
        if len(used := self._used()) < MIN_TAKES:
            return None
        takes = [self._takes[place] for place in used]
        steps = sum(len(_core(take)) for take in takes)
        noise = (sum(self._noises[place] for place in used) + steps // 2) // steps
        return self._embedding.template(mean_rows(takes), noise)
