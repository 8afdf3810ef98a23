"""Thresholds from budgets, on scores whose true distribution is known."""

from dataclasses import replace

import numpy as np
import pytest

from gru_kws.data.corpus import Recording
from gru_kws.evaluation import calibrator, peaks, sounds, thresholds
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.thresholds import LOWEST_UNCHECKED, calibrate
from models import phrase_model, random_model
from scripted import NO, YES, Scripted, script

MODEL = random_model()


@pytest.fixture(autouse=True)
def scripted(monkeypatch):
    """Mixing would garble a script."""
    monkeypatch.setattr(sounds, "over_music", lambda speech, music: [])
    monkeypatch.setattr(thresholds, "open_engine", lambda name, model: Scripted(model=model))


def sound(cues=(), minutes=30, text=""):
    """A peak of each (label, percent), a second apart."""
    spread = ((1 + at, *cue) for at, cue in enumerate(cues))
    return [Recording(script(*spread, seconds=60 * minutes), text=text)]


def chosen(model=MODEL, **data):
    return calibrate(model, EvaluationSet(**data), only=()).model.thresholds


@pytest.mark.parametrize("scale", [0.8, 1.5, 2.2])
def test_the_tail_keeps_a_budget_that_is_too_small_to_count(scale):
    """In each of 200 sets of recordings, exp(-x / scale) peaks are expected over x + 2 nats."""
    rng, true, by_counting = np.random.default_rng(0), [], []
    levels = np.linspace(-4, 10, 300)
    for _ in range(200):
        found = 2 - scale * np.log(rng.exponential(size=60).cumsum())
        some = peaks.of(np.zeros(60, int), 32767 / (1 + np.exp(-found)))
        events = peaks.expected_events(
            MODEL.recipe, some, np.tile(1 / (1 + np.exp(-levels)), (2, 1))
        )
        true.append(np.exp((2 - levels[np.argmax(events[0] <= calibrator.AIM)]) / scale))
        by_counting.append(np.exp((2 - found[1]) / scale))
    assert np.mean(np.array(true) <= 1) > 0.5 > np.mean(np.array(by_counting) <= 1)
    assert np.median(true) > 0.15


def test_a_budget_goes_to_the_words_that_gain_most_from_it():
    """Against every pair of thresholds."""
    limits = calibrator.Calibrator(MODEL.recipe, [0.1, 0.1])
    odds = peaks.log_odds(limits.candidates)
    events, misses = np.exp(-odds / [[1], [2]]) * [[1], [9]], limits.usual_misses()
    limits.limits.append(limit := calibrator.Limit("speech", "false_alarms_per_hour", 3, 2, events))
    choices, _ = limits.choose(misses)
    at = [list(row).index(c.threshold) for row, c in zip(limits.candidates, choices, strict=True)]
    best = np.add.outer(*misses)[np.add.outer(*events) <= limit.allowed].min()
    assert events[[0, 1], at].sum() <= limit.allowed
    assert misses[[0, 1], at].sum() == pytest.approx(best, rel=0.03)
    assert {choice.set_by for choice in choices} == {"false_alarms_per_hour, on speech"}


def test_one_alarm_does_not_decide():
    usual = [(YES + at % 2, 5 + at // 2) for at in range(40)]
    without, stray = (chosen(speech=sound(usual + more, 80)) for more in ([], [(YES, 99)]))
    assert stray == pytest.approx(without, abs=0.1)


@pytest.mark.parametrize("kind", ["speech", "noise", "music"])
def test_each_kind_of_sound_raises_the_word_that_it_fools(kind):
    thumps = [(NO, 30 + at // 2) for at in range(100)]
    budget = MODEL.recipe.budget.model_copy(update={"noise_alarms_per_hour": 10.0})
    model = replace(MODEL, recipe=MODEL.recipe.model_copy(update={"budget": budget}))
    calibration = calibrate(model, EvaluationSet(**{"speech": sound(), kind: sound(thumps)}))
    yes, no = calibration.model.thresholds
    assert yes < no > 0.72
    assert f'on {kind}, set the threshold of "no"' in calibration.note


def test_a_handful_of_events_in_minutes_of_music_decide_nothing():
    music = sound([(NO, 95), (YES, 90), (NO, 5), (YES, 3)], 7)
    assert chosen(speech=sound(), music=music) == chosen(speech=sound())


def test_everyday_sounds_also_share_one_budget():
    budget = MODEL.recipe.budget.model_copy(update={"everyday_alarms_per_hour": 1.0})
    model = replace(MODEL, recipe=MODEL.recipe.model_copy(update={"budget": budget}))
    data = {"speech": sound(), "noise": sound([(NO, 2 + at) for at in range(40)], 40)}
    assert chosen(model, **data)[1] > chosen(**data)[1] + 0.05


def test_other_words_raise_it_too():
    clips = [Recording(script((0.5, NO, 40 + at // 3)), "know") for at in range(100)]
    calibration = calibrate(MODEL, EvaluationSet(clips, sound()), only=())
    assert calibration.evaluation.figures["false_accept_rate"].value <= 0.03
    assert calibration.model.thresholds[1] > 0.7


def test_real_keywords_in_untranscribed_speech_count_for_little():
    real = [(NO, 80 + at // 3) for at in range(45)]
    unknown = sound(real, 80)
    assert chosen(speech=unknown)[1] > 0.9
    calibration = calibrate(MODEL, EvaluationSet(speech=unknown + sound(real, 1, "OH NO " * 45)))
    assert calibration.model.thresholds == (LOWEST_UNCHECKED,) * 2
    assert calibration.model.metrics["false_alarms_per_hour"] == 0


@pytest.mark.parametrize("data", [{}, {"speech": sound([(YES, 90), (NO, 5)], 1)}])
def test_with_little_speech_the_models_own_thresholds_stay(data):
    clips = [Recording(script((0.5, YES, 90)), word) for word in ("yes", "other")]
    model = replace(MODEL, thresholds=(0.7, 0.33))
    for some in (clips, ()):
        calibration = calibrate(model, EvaluationSet(some, **data))
        assert calibration.model.thresholds == model.thresholds
        assert "too little speech" in calibration.note


def test_the_wake_phrase_has_the_budget_to_itself_and_commands_are_readier():
    model = replace(MODEL, recipe=MODEL.recipe.model_copy(update={"wake": "yes"}))
    speech = sound([(YES + at % 2, 20 + at // 2) for at in range(120)], 40)
    wake, command = chosen(model, speech=speech)
    assert wake > 0.75 > 0.6 > command


def test_a_typed_phrase_that_nothing_resembles_keeps_a_low_threshold():
    model = phrase_model(1)
    speech = sound([(YES, 30 + at // 2) for at in range(100)], 80)
    trained, typed = chosen(model, speech=speech)
    assert trained > 0.75 > 0.15 > typed


def test_a_budget_that_no_thresholds_keep_is_said_so():
    class Certain(Scripted):
        def stream(self, chunks):
            return (
                replace(t, scores=(t.scores > 0) * np.int16(32767)) for t in super().stream(chunks)
            )

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thresholds, "open_engine", lambda name, model: Certain())
        note = calibrate(MODEL, EvaluationSet(speech=sound([(YES, 90)] * 300))).note
    assert "no thresholds keep" in note


def test_each_recording_is_decoded_once_and_the_metrics_are_the_models(monkeypatch):
    clips = [Recording(script((0.5, YES, 45 + at)), "yes") for at in range(9)]
    speech, reads, chunks = sound([(YES, 20 + at) for at in range(9)]), [], Recording.chunks
    monkeypatch.setattr(Recording, "chunks", lambda self: reads.append(self) or chunks(self))
    model = calibrate(MODEL, EvaluationSet(clips, speech), only=["quick commands"]).model
    assert sorted(map(id, reads)) == sorted(map(id, clips + speech))
    assert not model.metrics_are_stale
    assert model.metrics["hit_rate"] == np.mean(np.arange(45, 54) / 100 >= model.thresholds[0])
