"""An event's start and end follow the sound, but never far."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gru_kws.fixed.detector import Event
from gru_kws.fixed.edges import Edges
from gru_kws.model.recipe import Recipe

HOP, FIRED = 320, 400
LOUD, QUIET = 5000, -5000


def moved(levels, start, end):
    """All in hops. A frame lags the microphone, so it has the level of the hop before."""
    event = Event(FIRED * HOP, 2, "word", 1, start * HOP, end * HOP)
    features = np.roll(levels, 1).astype(np.int16)[:, None]
    (found,) = Edges(Recipe()).process(features, np.ones(FIRED, np.bool_), [event])
    return found.start // HOP, found.end // HOP


def sound(start, end):
    return np.where((start <= np.arange(FIRED)) & (np.arange(FIRED) < end), LOUD, QUIET)


@given(st.integers(-13, 13), st.integers(-13, 13))
def test_an_estimate_in_reach_becomes_exact(early, late):
    assert moved(sound(340, 380), 340 + early, 380 + late) == (340, 380)


def test_talk_that_runs_on_and_a_start_that_is_forgotten_keep_their_estimates():
    assert moved(sound(340, 400), 343, 375) == (340, 375)
    assert moved(sound(200, 380), 205, 385) == (205, 380)


@given(st.integers(0, 2**32), st.integers(0, 399), st.integers(1, 200))
def test_any_sound_keeps_them_in_order_and_near(seed, end, length):
    levels = np.random.default_rng(seed).integers(-32767, 32768, FIRED)
    start = max(end - length, -1)
    first, last = moved(levels, start, end)
    assert 0 <= first <= last < FIRED and abs(first - start) <= 14 and abs(last - end) <= 14
