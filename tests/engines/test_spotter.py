import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gru_kws
from gru_kws import KwsError, Spotter
from gru_kws.data import audio
from gru_kws.targets import demo
from models import random_feature_model
from speakers import needs_voices, said, with_pauses

SAID = np.concatenate([demo.recording(), audio.TAIL])


def words(spotter, pcm=SAID):
    return [event.word for event in spotter.process(pcm)]


@pytest.fixture(scope="module")
def expected(shipped):
    events = gru_kws.detect(shipped, demo.recording(), on="reference")
    assert len(events) == 4
    return events


@settings(max_examples=10)
@given(st.lists(st.integers(0, 2 * len(SAID)), max_size=30))
def test_bytes_cut_anywhere_give_the_events_of_the_integer_model(shipped, expected, cuts):
    spotter, raw, edges = Spotter(shipped), SAID.tobytes(), [0, *sorted(cuts), None]
    chunks = [raw[edges[i] : edges[i + 1]] for i in range(len(edges) - 1)]
    assert [event for chunk in chunks for event in spotter.process(chunk)] == expected


def test_two_spotters_share_nothing(shipped, expected):
    first, second, heard = Spotter(shipped), Spotter(shipped), []
    for chunk in np.array_split(SAID, 700):
        heard += first.process(chunk)
        second.process(chunk[::-1])
    assert heard == expected


def test_a_reset_forgets_the_sound_and_keeps_the_count_and_the_settings(shipped, expected):
    spotter = Spotter(shipped)
    spotter.set_word_enabled("Down", False)
    spotter.process(SAID[:7_001])
    spotter.reset()
    assert spotter.process(SAID) == [e.later(7_001) for e in expected if e.word != "down"]
    spotter.set_word_enabled("down", True)
    assert "down" in words(spotter)


def test_sensitivity_is_set_for_all_words_or_for_one(shipped, expected):
    keen = gru_kws.detect(shipped, demo.recording(), sensitivity=90)
    assert Spotter(shipped, sensitivity=90).process(SAID) == keen != expected
    spotter = Spotter(shipped)
    spotter.set_sensitivity(90)
    spotter.set_sensitivity(50, "yes")
    assert spotter.process(SAID) == [expected[0], *keen[1:]]


@pytest.mark.slow
def test_the_window_opens_and_closes():
    spotter = Spotter(gru_kws.new("yes", wake="stop"))
    assert not spotter.is_window_open and not words(spotter)
    spotter.set_window_open(True)
    assert spotter.is_window_open and words(spotter, SAID[:24_000]) == ["yes"]
    spotter.set_window_open(False)
    assert not words(spotter)


@needs_voices
@pytest.mark.slow
def test_a_sentence_comes_with_its_slots_and_other_speech_as_unknown():
    spotter = Spotter(gru_kws.new("set a timer for {1..12:minutes} minutes", wake="hey computer"))
    spotter.set_word_enabled("_unknown_", True)
    texts = "hey computer", "set a timer for ten minutes", "what is the weather like in the morning"
    pcm, spans = with_pauses([said(text) for text in texts], 1.5)
    _, timer, other = [e for chunk in np.array_split(pcm, 500) for e in spotter.process(chunk)]
    assert (timer.slots, other.word) == ({"minutes": 10}, "_unknown_")
    assert (timer.start, timer.end) == pytest.approx(spans[1], abs=4_800)


def test_sleep_and_scores(shipped, expected):
    spotter = Spotter(shipped)
    spotter.process(SAID[: expected[0].sample])
    assert spotter.is_awake and spotter.scores["yes"] == expected[0].score
    spotter.process(bytes(200_000))
    assert not spotter.is_awake
    spotter.set_sleep(False)
    spotter.process(bytes(2_000))
    assert spotter.is_awake


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: s.process(np.zeros(9)), "not float64"),
        (lambda s: s.process(np.zeros((9, 2), np.int16)), r"of shape \[9, 2\]"),
        (lambda s: s.process("a.wav"), "not str"),
        (lambda s: s.set_sensitivity(0.5), "whole number"),
        (lambda s: s.set_word_enabled("_silence_", False), "not one of the model's words"),
        (lambda _: Spotter(random_feature_model()), "takes audio"),
    ],
)
def test_a_wrong_call_is_named(shipped, call, message):
    with pytest.raises(KwsError, match=message):
        call(Spotter(shipped))
