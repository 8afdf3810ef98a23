import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gru_kws.errors import KwsError
from gru_kws.fixed import detector
from gru_kws.fixed.detector import CERTAIN, ONE, adjust, find_events
from gru_kws.fixed.settings import Detector
from gru_kws.model.recipe import Recipe

RECIPE = Recipe(words=("a", "b"))
HALF = [ONE // 2] * 2


def spoken(*words):
    """Scores in which each (label, first hop, hops, score) stands out."""
    scores = np.zeros((300, 4), np.int16)
    for label, start, length, score in words:
        scores[start : start + length, label] = score
    return scores


@given(arrays(np.int16, st.integers(3, 64)), st.integers(0, 6))
def test_softmax_agrees_with_scipy(logits, shift):
    logits = logits >> shift
    assert np.abs(detector.softmax(logits) / ONE - scipy.special.softmax(logits / 256)).max() < 1e-3


def test_scores_are_the_mean_of_the_last_60_ms_from_the_hop_that_ends_a_step():
    logits = np.tile(np.array([0, 0, 30_000, 0], np.int16), (6, 1))
    assert detector.scores(logits, RECIPE)[:, 2].tolist() == [0, 0, 10922, 21844, *[CERTAIN] * 9]


@pytest.mark.parametrize("hops", [1, 7, 250])
def test_a_word_of_any_length_is_one_event(hops):
    (event,) = find_events(spoken((3, 10, hops, 20_000)), HALF, RECIPE)
    assert (event.sample, event.label, event.word, event.score) == (11 * 320, 3, "b", 20_000)
    assert event.start < event.end < event.sample


def test_a_score_that_wavers_or_changes_its_mind_is_one_event():
    scores = spoken((2, 0, 3, 20_000), (2, 5, 3, 20_000), (3, 12, 3, 30_000))
    assert [event.label for event in find_events(scores, HALF, RECIPE)] == [2]


@pytest.mark.parametrize(("gap", "count"), [(24, 1), (25, 2), (40, 2)])
def test_the_next_word_counts_after_the_hold_off_without_one(gap, count):
    recipe = RECIPE.model_copy(update={"detector": Detector(hold_off_ms=500)})
    scores = spoken((2, 0, 10, 20_000), (2, 10 + gap, 10, 20_000))
    assert len(find_events(scores, HALF, recipe)) == count


@pytest.mark.parametrize("second", [2, 3])
def test_short_words_that_are_200_ms_apart_are_two_events(second):
    """Each word lasts 240 ms, and its score stays up for 260 ms."""
    scores = spoken((2, 0, 13, 20_000), (second, 22, 13, 20_000))
    assert [event.label for event in find_events(scores, HALF, RECIPE)] == [2, second]


def test_words_that_the_model_leaves_out_count_as_unknown():
    outputs = np.array([[1, 2, 10, 20, 40]], np.int16)
    assert detector.of_labels(outputs, [4, 0, 2]).tolist() == [[1, 22, 40, 0, 10]]


def test_commands_fire_only_in_the_window_after_the_wake_phrase_or_a_command():
    recipe = Recipe(words=("a", "b"), wake="a", detector=Detector(wake_window_ms=1000))
    scores = spoken((2, 32, 3, 20_000), *((3, t, 3, 30_000) for t in (0, 29, 60, 110, 161, 200)))
    events = find_events(scores, HALF, recipe)
    assert [(e.sample // 320 - 1, e.word) for e in events] == [(32, "a"), (60, "b"), (110, "b")]


def test_each_word_has_its_threshold_and_other_labels_never_fire():
    scores = spoken((0, 0, 5, CERTAIN), (1, 50, 5, CERTAIN), (2, 99, 5, 20_000), (3, 99, 5, 9000))
    assert [event.label for event in find_events(scores, [25_000, 9000], RECIPE)] == [3]
    assert [event.label for event in find_events(scores, [9000, 9000], RECIPE)] == [2]
    assert not find_events(scores, [20_001, 9001], RECIPE)


@given(st.integers(1, CERTAIN))
def test_more_sensitivity_never_raises_a_threshold(trained):
    moved = [adjust([trained], sensitivity)[0] for sensitivity in range(101)]
    assert moved == sorted(moved, reverse=True)
    assert (moved[0], moved[50], moved[100]) == (CERTAIN, trained, -(-trained // 4))


def test_a_sensitivity_out_of_range_is_refused():
    with pytest.raises(KwsError, match="0 to 100"):
        adjust(HALF, 101)


@given(st.lists(st.integers(0, 400)).map(sorted), st.integers(0, 200), st.sampled_from([None, "b"]))
def test_a_stream_in_pieces_equals_the_whole(cuts, hold_off, wake):
    settings = Detector(hold_off_ms=hold_off, wake_window_ms=600)
    recipe = Recipe(words=RECIPE.words, wake=wake, detector=settings)
    logits = np.random.default_rng(0).integers(-2000, 2000, (80, 4), np.int16).repeat(3, axis=0)
    scores, stream = detector.scores(logits, recipe), detector.Detector(recipe, HALF)
    events = [event for piece in np.split(scores, cuts) for event in stream.process(piece)]
    assert events == find_events(scores, HALF, recipe) != []
