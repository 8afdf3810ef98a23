"""The audio after an event, the end of speech, and the device's own voice."""

import functools
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gru_kws.codegen import library
from gru_kws.cost import profile
from gru_kws.creating.new import new_model
from gru_kws.data import levels
from gru_kws.engines.spotter import END_OF_SPEECH, Spotter
from gru_kws.errors import KwsError
from gru_kws.model.folder import load, phoneme_base
from gru_kws.training.synthesis.voices import _recorded
from models import typed_model

pytestmark = pytest.mark.slow

SECOND = 16_000
SENTENCE = "what will the weather be like tomorrow morning"


@functools.cache
def said(text, voice="rms"):
    pcm = _recorded("flite", "-voice", voice, "-o", text=text)
    start, end = levels.word_span(pcm)
    return np.pad(pcm[start:end], (0, -(end - start) % 320))


def quiet(seconds):
    return np.zeros(round(seconds * SECOND), np.int16)


@functools.cache
def model_of(kind):
    if kind == "trained":
        return load("small")
    commands = ["lights on", "lights off", "stop the music"]
    if kind == "typed":
        return new_model(None, commands, "computer")
    wake = typed_model(wake="computer", base=load("small"))
    return typed_model(*commands, base=load(phoneme_base()), wake_model=wake)


def hear(spotter, *parts):
    return spotter.process(np.concatenate(parts))


def words(spotter, *parts):
    return [event.word for event in hear(spotter, *parts)]


def woken(kind):
    spotter = Spotter(model_of(kind))
    if kind == "trained":
        hear(spotter, quiet(1))
    else:
        assert words(spotter, quiet(1), said("computer"), quiet(0.6)) == ["computer"]
    return spotter


def reply(spotter, *parts):
    """The call ends with the reply's last sample, before the network has heard all of it."""
    spotter.set_speaking(True)
    found = words(spotter, *parts)
    spotter.set_speaking(False)
    return found


@pytest.mark.parametrize(
    ("kind", "own", "command"),
    [
        ("typed", "lights off", "lights on"),
        ("two networks", "lights off", "lights on"),
        ("trained", "stop", "yes"),
    ],
)
def test_the_devices_own_words_fire_nothing_and_the_users_next_do(kind, own, command):
    assert words(woken(kind), said(own), quiet(1.5)) == [own]
    for text in (own, "the lights are off now", "computer"):
        spotter = woken(kind)
        assert reply(spotter, said(text)) + words(spotter, quiet(1.5)) == []
    spotter = woken(kind)
    assert reply(spotter, said(own)) == []
    assert words(spotter, quiet(0.3), said(command), quiet(1.5)) == [command]


def test_a_phrase_that_the_device_began_does_not_fire():
    spotter, phrase = woken("typed"), said("stop the music")
    assert reply(spotter, phrase[:3200]) + words(spotter, phrase[3200:], quiet(1.5)) == []


def test_a_word_interrupts_only_if_asked():
    spotter = woken("trained")
    both = said("stop"), quiet(1), said("yes"), quiet(1)
    assert reply(spotter, *both) == []
    spotter.set_word_interrupts("stop", True)
    assert reply(spotter, *both) == ["stop"]
    spotter.set_word_interrupts("stop", False)
    assert reply(spotter, *both) == []


def hops_open(spotter):
    return next(
        hop for hop in range(999) if not spotter.is_window_open or hear(spotter, quiet(0.02))
    )


def test_the_window_has_the_length_that_was_set_and_waits_for_the_device():
    spotter = Spotter(model_of("typed"))
    spotter.set_window_length(1.0)
    spotter.set_window_open(True)
    assert hops_open(spotter) == 50
    reply(spotter, quiet(1))
    assert not spotter.is_window_open
    spotter.set_window_open(True)
    hear(spotter, quiet(0.4))
    reply(spotter, quiet(40))
    assert hops_open(spotter) == 30
    with pytest.raises(KwsError, match="from 0 to 300 seconds"):
        spotter.set_window_length(float("nan"))


@pytest.mark.parametrize(
    ("kind", "text"),
    [("typed", "computer"), ("two networks", "stop the music"), ("trained", "stop")],
)
def test_an_event_tells_where_its_words_were(kind, text):
    errors = []
    for voice in "rms", "slt", "awb":
        spotter, speech = Spotter(model_of(kind)), said(text, voice)
        spotter.set_window_open(True)
        for event in hear(spotter, quiet(2), speech, quiet(1.5)):
            errors += [event.start - 2 * SECOND, event.end - 2 * SECOND - len(speech)]
    assert len(errors) >= 4 and max(map(abs, errors)) <= 0.15 * SECOND, errors


def ends(spotter, *parts):
    return [event for event in hear(spotter, *parts) if event.label == END_OF_SPEECH]


@pytest.mark.parametrize("kind", ["typed", "two networks", "trained"])
def test_one_event_tells_when_the_user_has_finished(kind):
    spotter, sentence = Spotter(model_of(kind)), said(SENTENCE)
    before = np.concatenate([quiet(1), said("computer"), quiet(0.16)])
    assert ends(spotter, before) == []
    spotter.await_end()
    (event,) = ends(spotter, quiet(1.5), sentence, quiet(2), sentence, quiet(2))
    start = len(before) + 1.5 * SECOND
    end = start + len(sentence)
    assert 0.4 < (event.sample - end) / SECOND <= 0.9
    assert abs(event.start - start) < 0.25 * SECOND and abs(event.end - end) < 0.25 * SECOND


@pytest.mark.parametrize("kind", ["typed", "trained"])
def test_the_wait_runs_out_in_silence_and_stands_still_while_the_device_speaks(kind):
    spotter = Spotter(model_of(kind))
    spotter.await_end(patience=2)
    assert reply(spotter, said(SENTENCE)) == []
    (event,) = ends(spotter, quiet(5))
    assert event.start == event.end == event.sample == len(said(SENTENCE)) + 2 * SECOND
    spotter.await_end()
    spotter.await_end(pause=0)
    assert ends(spotter, said(SENTENCE), quiet(6)) == []


def test_talk_that_never_pauses_ends_with_the_longest_window():
    spotter = Spotter(model_of("typed"))
    spotter.await_end()
    (event,) = ends(spotter, np.resize(said(SENTENCE), 31 * SECOND))
    assert event.sample == 30 * SECOND


def test_a_program_that_uses_none_of_it_runs_none_of_it():
    ran = " ".join(profile.of_model(model_of("trained")).functions)
    assert "kws_process" in ran
    assert not [name for name in ("duties", "endpoint", "history", "await") if name in ran]


def test_the_history_gives_each_sample_that_it_still_has(tmp_path):
    for name, text in library.sources(model_of("trained")).items():
        (tmp_path / name).write_text(text)
    checks = "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-Wall", "-Werror"
    sources = Path(__file__).with_name("history.c"), "kws_history.c"
    subprocess.run(["gcc", "-std=c99", *checks, "-I.", *sources], cwd=tmp_path, check=True)
    subprocess.run(["./a.out"], cwd=tmp_path, env={"ASAN_OPTIONS": "detect_leaks=0"}, check=True)
