"""Models from `new`, with the defaults, give the command that was said or none."""

import functools

import numpy as np
import pytest

import gru_kws
from goals import fault
from gru_kws.data import audio
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.evaluation.backgrounds import pink_noise
from speakers import needs_voices, said

pytestmark = [needs_voices, pytest.mark.slow]

RATE = audio.SAMPLE_RATE
TIMER = "set a timer for {1..60:minutes} minutes"
VOICES = 3, 4, 5
HOME = (
    *("turn the lights on", "turn the lights off", "mute", "unmute"),
    *("turn on the kitchen lights", "unlock the front door", "(cancel|abort)"),
    *("call 911", "room 101", "hits of 1999", "1½ cups", "switch to AUX"),
)


@functools.cache
def model(name):
    if name == "home":
        return gru_kws.new(HOME, wake="hey alexa")
    timers = (
        [TIMER]
        if name == "timer"
        else [TIMER.replace("{1..60:minutes}", str(n)) for n in range(1, 61)]
    )
    return gru_kws.new(["stop", "cancel", *timers], wake="hey chef")


def recording(*parts, voice=3):
    """Of texts, samples and pauses in seconds, in a quiet room."""

    def sound(part):
        if isinstance(part, str):
            return said(part, voice)
        return part if isinstance(part, np.ndarray) else np.zeros(int(part * RATE))

    joined = np.concatenate([sound(part) for part in (1, *parts, 1.5)])
    return audio.to_pcm(joined + np.random.default_rng(0).normal(0, 10, len(joined)))


def commands(name, *parts):
    """What each voice gives, with the window held open."""
    engine = open_engine("host", model(name)).with_window_open()
    return [
        [(e.word, *e.slots.values()) for e in engine.run(recording(*parts, voice=voice)).events]
        for voice in VOICES
    ]


def assert_heard(found, *expected):
    """One voice may be missed, and none may give anything else."""
    assert all(each in ([], [expected]) for each in found), found
    assert found.count([]) <= 1, found


@pytest.mark.parametrize("name", ["timer", "listed timer"])
def test_a_number_is_not_taken_for_one_like_it(name):
    hits = []
    for minutes in (13, 15, 30, 40, 50, 60):
        text = f"set a timer for {minutes} minutes"
        found, right = commands(name, text), [(TIMER, minutes) if name == "timer" else (text,)]
        assert all(each in ([], right) for each in found), found
        hits += [each == right for each in found]
    assert not fault(f"teens and tens of the {name}", np.mean(hits), lowest=0.85)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("timer", "set a timer for 90 minutes"),
        ("listed timer", "set a timer for 90 minutes"),
        ("home", "turn off the kitchen lights"),
        ("home", "lock the front door"),
    ],
)
def test_what_is_only_near_a_command_gives_no_event(name, text):
    assert commands(name, text) == [[]] * len(VOICES)


@pytest.mark.parametrize("name", ["timer", "listed timer"])
def test_cancelling_a_timer_sets_none(name):
    found = commands(name, "cancel the timer for 10 minutes")
    assert {event for each in found for event in each} <= {("cancel",)}


@pytest.mark.parametrize(
    ("name", "text", "word"),
    [
        ("home", "mute", "mute"),
        ("home", "unmute", "unmute"),
        ("home", "turn on the kitchen lights", "turn on the kitchen lights"),
        ("home", "unlock the front door", "unlock the front door"),
        ("home", "cancel", "(cancel|abort)"),
        ("home", "abort", "(cancel|abort)"),
        ("timer", "stop please", "stop"),
        ("home", "call nine one one", "call 911"),
        ("home", "room one oh one", "room 101"),
        ("home", "hits of nineteen ninety nine", "hits of 1999"),
        ("home", "one and a half cups", "1½ cups"),
        ("home", "switch to ox", "switch to AUX"),
    ],
)
def test_a_command_is_heard_as_people_say_it(name, text, word):
    assert_heard(commands(name, text), word)


def test_please_before_a_trained_word_gives_that_word_once():
    found = commands("timer", "please stop")
    assert all(list(each) == [("stop",)] for each in found), found


@pytest.mark.parametrize("seconds", [0.5, 0.7])
def test_a_pause_before_the_number_does_no_harm(seconds):
    assert_heard(commands("timer", "set a timer for", seconds, "25 minutes"), TIMER, 25)


def woken(*parts):
    events = (
        gru_kws.detect(model("timer"), recording("hey chef", *parts, voice=v)) for v in VOICES
    )
    return [each for each in events if each and each[0].word == "hey chef"]


def test_a_command_that_starts_late_in_the_window_is_heard_to_its_end():
    found = woken(3.8, "set a timer for 27 minutes")
    assert len(found) >= 2
    assert_heard([[(e.word, *e.slots.values()) for e in each[1:]] for each in found], TIMER, 27)
    assert any(each[-1].time > each[0].time + 5 for each in found)


def test_a_command_every_second_does_not_keep_the_window_open():
    lasted = [each[-1].time - each[0].time for each in woken(*[0.7, "cancel"] * 35)]
    assert 25 < max(lasted) < 32


def test_a_phrase_that_is_switched_off_does_not_silence_one_like_it():
    found = []
    for voice in VOICES:
        spotter = gru_kws.Spotter(model("listed timer"))
        spotter.set_word_enabled("set a timer for 13 minutes", False)
        spotter.set_window_open(True)
        events = spotter.process(recording("set a timer for 30 minutes", voice=voice))
        found.append([(event.word,) for event in events])
    right = [("set a timer for 30 minutes",)]
    assert all(each in ([], right) for each in found), found
    assert not fault("30 beside a 13 that is off", found.count(right) / len(found), lowest=0.66)


def test_a_command_that_holds_the_wake_phrase_is_refused():
    with pytest.raises(KwsError, match="'alexa stop' holds the wake phrase"):
        gru_kws.new("alexa stop", wake="alexa")
    with pytest.raises(KwsError, match="a sentence holds the wake phrase"):
        gru_kws.new("tell (hey|the) lamp to stop", wake="hey lamp")


def without_silence(pcm):
    power = np.convolve(pcm.astype(float) ** 2, np.ones(320), "same")
    loud = np.flatnonzero(power > power.max() / 300)
    return pcm[loud[0] : loud[-1]]


@pytest.mark.parametrize(("word", "opposite"), [("off", "on"), ("on", "off")])
def test_a_real_last_word_seldom_gives_the_opposite_command(data, word, opposite):
    engine, start = (
        open_engine("host", model("home")).with_window_open(),
        said("turn the lights", 3),
    )
    found = []
    for path in audio.recordings(data / "speech_commands_test" / word):
        last = without_silence(audio.read(path))
        last = last * (start.std() / last.std())
        found.append([event.word for event in engine.run(recording(start, last)).events])
    assert found.count([f"turn the lights {word}"]) > len(found) / 2
    wrong = np.mean([f"turn the lights {opposite}" in each for each in found])
    assert not fault(f"{word} heard as {opposite}", wrong, highest=0.015)


def test_the_end_of_a_wake_phrase_does_not_wake_it(data):
    takes = map(audio.read, audio.recordings(data / "wake_words/test/alexa"))
    engine = open_engine("host", model("home"))
    woke = np.mean([bool(engine.run(np.pad(take, RATE)).events) for take in takes])
    assert not fault("alexa wakes hey alexa", woke, highest=0.02)


def test_many_commands_cost_a_short_one_few_hits_in_noise(data):
    many = [f"{what} {n}" for what in ("volume", "set a timer for") for n in range(1, 73)][:143]
    takes = [audio.read(path) for path in audio.recordings(data / "speech_commands_test/stop")[::2]]
    noise = pink_noise(3, 0)

    def hit_rate(*more):
        engine = open_engine("host", gru_kws.new(["stop", *more], wake="hey chef"))
        padded = (np.pad(take, (RATE, 2 * RATE - len(take))) for take in takes)
        noisy = (audio.to_pcm(take + noise * take.std() / 2) for take in padded)
        traces = engine.with_window_open().run_each(noisy)
        return np.mean([[event.word for event in trace.events] == ["stop"] for trace in traces])

    alone = hit_rate()
    assert alone > 0.7
    assert not fault("loss of stop among 143 commands", alone - hit_rate(*many), highest=0.03)


def events_on(data, model, words):
    """Those of each test clip in the folders of these words, with any wake window open."""
    paths = [p for word in words for p in audio.recordings(data / "speech_commands_test" / word)]
    engine = open_engine("host", model).with_window_open()
    traces = engine.run_each(np.pad(audio.read(path), RATE // 2) for path in paths)
    return [(p.parent.name, [e.word for e in t.events]) for p, t in zip(paths, traces, strict=True)]


@pytest.mark.parametrize("count", [4, 10])
def test_new_hears_the_bases_own_words_within_3_points_of_it(data, shipped, count):
    def hit_rate(model):
        return np.mean([found == [word] for word, found in events_on(data, model, ["no", "go"])])

    words = ["yes", "no", "stop", "go"] if count == 4 else shipped.words
    assert hit_rate(gru_kws.new(words)) >= hit_rate(shipped) - 0.03


def test_the_ten_words_behind_a_wake_phrase_keep_their_budget_of_false_accepts(data, shipped):
    made = gru_kws.new(shipped.words, wake="hey chef")
    fired = np.mean([bool(found) for _, found in events_on(data, made, ["_unknown_", "_silence_"])])
    assert fired <= made.recipe.budget.false_accept_rate == 0.03
