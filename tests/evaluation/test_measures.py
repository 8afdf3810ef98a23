"""The measures against answers worked out by hand, on an engine that does as it is told."""

from dataclasses import replace
from itertools import repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from gru_kws.data.corpus import Recording
from gru_kws.data.levels import block_power, loudest_rms, word_end
from gru_kws.engines import Event, Trace, open_engine
from gru_kws.errors import KwsError
from gru_kws.evaluation import trials
from gru_kws.evaluation.backgrounds import background, pink_noise
from gru_kws.evaluation.classification import classify_clips, classify_stream
from gru_kws.evaluation.conditions import Condition, impulse_response, synthetic_response
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import count_alarms, score_detections
from gru_kws.evaluation.measures import measure
from gru_kws.evaluation.parallel import Workers
from gru_kws.evaluation.rates import Median, PerHour, Proportion
from gru_kws.evaluation.scenarios import scenarios
from gru_kws.evaluation.streams import run_clips, run_continuous, run_trials
from models import phrase_model, random_model
from scripted import HOP, NO, RATE, UNKNOWN, YES, EventsOnly, Scripted, script


def tone(seconds, peak, hertz=1000):
    return peak * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)


def rms(samples):
    return np.sqrt(np.mean(np.square(samples, dtype=float)))


def played(condition, *clips):
    engine = Scripted()
    stream = run_clips(engine, [Recording(clip.astype(np.int16)) for clip in clips], condition)
    return engine.pcm.astype(float), stream


@given(st.integers(0, 500), st.integers(0, 500))
def test_wilson_intervals_equal_scipys(hits, misses):
    share = Proportion(hits, hits + misses)
    if not share.total:
        assert share.value is None
        return
    expected = stats.binomtest(hits, share.total).proportion_ci(method="wilson")
    assert share.interval == pytest.approx(tuple(expected))


@pytest.mark.parametrize("count", [0, 1, 6, 300])
def test_a_poisson_interval_leaves_each_tail_its_share(count):
    low, high = np.multiply(PerHour(count, 2.0).interval, 2.0)
    assert stats.poisson.cdf(count, high) == pytest.approx(0.025)
    assert stats.poisson.sf(count - 1, low) == pytest.approx(0.025 if count else 1)


def test_the_interval_of_a_median_is_that_of_the_sign_test():
    median = Median(tuple(range(1, 101)))
    assert (median.value, median.interval) == (50.5, (40, 61))
    assert stats.binom.cdf(39, 100, 0.5) < 0.025 < stats.binom.cdf(40, 100, 0.5)


@pytest.mark.parametrize("offset", [0, 2000])
@pytest.mark.parametrize(("tail_db", "end"), [(-24, 0.7), (-26, 0.5)])
def test_a_word_ends_at_its_last_20_ms_within_25_db(tail_db, end, offset):
    parts = [tone(0.2, 0), tone(0.3, 8000), tone(0.2, 8000 * 10 ** (tail_db / 20)), tone(0.3, 0)]
    clip = np.concatenate(parts) + offset
    assert word_end(clip) == end * RATE
    assert loudest_rms(clip) == pytest.approx(8000 / 2**0.5)


def test_noise_runs_through_clips_and_gaps_at_each_clips_snr():
    clips = [np.concatenate([tone(0.3, peak), tone(0.7, 0)]) for peak in (500, 9000, 3000)]
    clean, _ = played(Condition(), *clips)
    mixed, stream = played(Condition(noise=pink_noise(3), snr_db=10), *clips)
    for start, end in ((each.start, each.end) for each in stream.tracks):
        for span in (slice(start, end), slice(end, end + RATE // 2)):
            snr = 20 * np.log10(rms(clean[start:][:4800]) / rms((mixed - clean)[span]))
            assert snr == pytest.approx(10, abs=0.7)


def test_steady_noise_keeps_its_level_and_scales_the_clips():
    condition = Condition(noise=pink_noise(5), noise_dbfs=-40, snr_db=20)
    mixed, stream = played(condition, tone(1, 500), tone(1, 9000))
    for start, end in ((each.start, each.end) for each in stream.tracks):
        assert rms(mixed[start:end]) == pytest.approx(3277, rel=0.02)
        assert rms(mixed[end:][:RATE]) == pytest.approx(327.7, rel=0.08)


def test_pink_noise_has_equal_octaves():
    power = np.abs(np.fft.rfft(pink_noise(10))) ** 2
    assert power[1000:2000].sum() == pytest.approx(power[40_000:80_000].sum(), rel=0.1)


def test_a_background_has_no_padding_and_one_level():
    takes = [np.pad(tone(1, peak) + 1, (0, RATE)).astype(np.int16) for peak in (100, 9000)]
    bed = background([Recording(take) for take in takes])
    assert [rms(half) for half in bed.reshape(2, RATE)] == pytest.approx([1, 1])
    with pytest.raises(KwsError, match="silent"):
        background([Recording(np.zeros(100, np.int16))])


def test_gain_clips_and_never_wraps():
    mixed, stream = played(Condition(gain_db=12, dc_offset=-2000), tone(1, 20_000))
    expected = np.clip(tone(1, 20_000) * 3.981 - 2000, -32768, 32767)
    assert mixed[stream.starts[0] : stream.tracks[0].end] == pytest.approx(expected, abs=8)
    assert set(mixed[stream.tracks[0].end :]) == {-2000}


def test_a_fast_clock_stretches_and_lowers_a_clip():
    mixed, stream = played(Condition(clock_error=0.02), tone(1, 9000, 1020))
    assert stream.tracks[0].end - stream.starts[0] == 16_320
    assert signal.periodogram(mixed[stream.starts[0] :][:RATE], RATE)[1].argmax() == 1000


@pytest.mark.parametrize("hertz", [50, 60])
def test_hum_is_continuous_at_its_level(hertz):
    mixed, _ = played(Condition(hum_dbfs=-40, hum_hz=hertz), tone(0.777, 0), tone(0.901, 0))
    assert rms(mixed) == pytest.approx(327.7, rel=0.01)
    assert np.array_equal(mixed[RATE:], mixed[:-RATE])
    assert signal.periodogram(mixed[:RATE], RATE)[1].argmax() == hertz


CLIPS = [
    Recording(script((0.5, YES, 90)), "yes"),
    Recording(script((0.5, YES, 60)), "Yes"),
    Recording(script((0.3, UNKNOWN, 70), (0.5, YES, 30)), "yes"),  # labelled right, but no event
    Recording(script((0.1, NO, 90), (0.9, NO, 90)), "no"),  # fires twice
    Recording(script((0.5, YES, 90)), "no"),
    Recording(script((0.5, NO, 70)), "a word that the model lacks"),
    Recording(script((0.3, NO, 19), (0.5, UNKNOWN, 21)), "_unknown_"),
    Recording(script((0.5, UNKNOWN, 19)), "_silence_"),
]


@pytest.mark.parametrize("label", [classify_clips, classify_stream])
def test_accuracy_and_confusion(label):
    classification = label(Scripted(lag=0.3), CLIPS)
    assert classification.accuracy == Proportion(6, 8)
    assert classification.confusion.tolist() == [
        [1, 0, 0, 0],
        [0, 1, 0, 1],
        [0, 0, 3, 0],
        [0, 0, 1, 1],
    ]


def test_a_typed_phrase_is_chosen_from_its_own_threshold():
    model = replace(phrase_model(1), thresholds=(0.05, 0.1))
    clips = [Recording(script((0.5, *cue))) for cue in ((2, 15), (3, 15), (3, 5))]
    assert classify_clips(Scripted(model=model), clips).predicted.tolist() == [0, 3, 0]


def test_hits_and_false_accepts():
    detections = score_detections(run_clips(Scripted(lag=0.2), CLIPS))
    assert detections.hit_rate == Proportion(2, 5)
    assert detections.by_word == {"yes": Proportion(2, 3), "no": Proportion(0, 2)}
    assert detections.false_accept_rate == Proportion(1, 3)
    assert detections.delay.value == pytest.approx(0.2)


@pytest.mark.parametrize(("lag", "hits"), [(0.5, 1), (0.52, 0)])
def test_a_hit_comes_within_half_a_second_but_a_false_accept_at_any_time(lag, hits):
    clips = [Recording(script((0.98, YES, 90)), word) for word in ("yes", "other")]
    detections = score_detections(run_clips(Scripted(lag), clips))
    assert (detections.hit_rate, detections.false_accept_rate) == (
        Proportion(hits, 1),
        Proportion(1, 1),
    )


def test_an_event_is_no_false_alarm_in_a_file_that_has_its_word():
    pcm = script((1, YES, 90), (5, NO, 90), seconds=18)
    speech = [Recording(pcm, text="OH YES, I KNOW"), Recording(pcm, text="YESTERDAY")]
    alarms = count_alarms(run_continuous(Scripted(), speech))
    assert alarms.false_alarms_per_hour == PerHour(3, 0.01)
    assert alarms.in_sentence_per_hour == PerHour(1, 0.01)


def test_stored_scores_give_what_a_run_at_each_threshold_would():
    model = random_model()
    noise = np.random.default_rng(0).normal(size=(12, RATE)) * np.geomspace(3, 9000, 12)[:, None]
    clips = [
        Recording(row.astype(np.int16), "yes" if n % 2 else "x") for n, row in enumerate(noise)
    ]
    stream = run_clips(open_engine("reference", model), clips)
    counts = set()
    for threshold in np.quantile(stream.scores[:, 2:].max(axis=1), [0.8, 0.99]) / 32768:
        engine = open_engine("reference", replace(model, thresholds=(threshold,) * 2))
        again = run_clips(engine, clips)
        # Only the engine moves an event's start and end to the edges of its sound.
        stored, run = (
            [(event.sample, event.label, event.score) for event in each.events]
            for each in (stream.at(threshold), again)
        )
        assert stored == run
        counts.add(len(again.events))
    assert max(counts) > 1


@pytest.mark.parametrize(("time", "hits"), [(0.4, 0), (1.1, 1), (1.98, 1), (2.0, 0)])
def test_in_a_long_recording_only_the_phrase_and_half_a_second_count(time, hits):
    pcm = np.zeros(4 * RATE, np.int16)
    pcm[RATE : RATE * 3 // 2] = tone(0.5, 30_000)

    class Late(Scripted):
        def stream(self, chunks):
            return super().stream(
                [script((0.5 + time, YES, 90), seconds=6)] if list(chunks) else []
            )

    assert score_detections(run_clips(Late(), [Recording(pcm, "yes")])).hit_rate.count == hits


def burst(before, peak=8000):
    return np.concatenate([tone(before, 0), tone(0.3, peak), tone(0.7 - before, 0)]).astype("i2")


@pytest.mark.parametrize("gap", [0.1, 0.2])
@pytest.mark.parametrize("before", [0, 0.4, 0.7])
def test_the_words_of_a_pair_are_as_far_apart_as_asked(before, gap):
    clips = Recording(burst(before), "no"), Recording(burst(before), "yes")
    (trial,) = trials.pairs(random_model(), [clips], gap)
    edges = np.flatnonzero(np.diff(np.pad(block_power(trial.signal[::-1]) > 1e5, 1)))
    assert np.diff(edges).tolist() == pytest.approx([15, gap * 50, 15], abs=1)
    assert trial.labels == (NO, YES)
    assert trial.word_end == pytest.approx(word_end(trial.signal), abs=HOP)


@pytest.mark.parametrize(
    ("fired", "hits"), [((NO, YES), 1), ((YES, NO), 0), ((NO,), 0), ((NO, YES, YES), 0)]
)
def test_a_pair_is_a_hit_with_exactly_its_two_events_in_order(fired, hits):
    clips = Recording(burst(0.3), "no"), Recording(burst(0.3), "yes")
    stream = run_trials(Scripted(), trials.pairs(random_model(), [clips], 0.2))
    events = [Event(RATE + HOP * at, label, "", 0) for at, label in enumerate(fired)]
    assert score_detections(replace(stream, events=events)).hit_rate == Proportion(hits, 1)


def test_run_on_talk_starts_50_ms_after_the_phrase_at_its_level():
    talk = np.concatenate([tone(0.4, 0), tone(3, 1, 300)]).astype(np.float32)
    alone = trials.singles(random_model(), [Recording(burst(0.2), "yes")])
    (trial,) = trials.run_on(alone, talk)
    assert (trial.end, len(trial.signal)) == (0.5 * RATE, 1.8 * RATE)
    assert rms(trial.signal[round(0.56 * RATE) :]) == pytest.approx(8000 / 2**0.5, rel=0.02)


@pytest.mark.parametrize(
    ("condition", "hertz", "seconds"),
    [(Condition(pitch=2**0.5), 566, 0.3), (Condition(stretch=2), 400, 0.6)],
)
def test_pitch_and_duration_change_apart(condition, hertz, seconds):
    changed = condition.clip(np.pad(tone(0.3, 8000, 400), RATE // 4).astype(np.int16))
    frequencies, power = signal.periodogram(changed, RATE)
    assert frequencies[power.argmax()] == pytest.approx(hertz, abs=4)
    # The stretching moves windows of 64 ms.
    assert np.sum(block_power(changed) > 8e6) / 50 == pytest.approx(seconds, abs=0.064)


def test_a_room_is_a_convolution_aligned_on_the_direct_sound():
    response = np.zeros(RATE, np.int16)
    response[[3000, 4600]] = 6000, -9000  # a reflection may be the louder
    clip = np.random.default_rng(0).normal(0, 2000, RATE // 2).astype(np.int16)
    mixed, stream = played(Condition(rooms=[impulse_response(Recording(response))]), clip)
    expected = signal.convolve(clip.astype(float), response[2984:])[:RATE]
    assert np.corrcoef(mixed[stream.starts[0] :][:RATE], expected)[0, 1] > 0.9999
    assert loudest_rms(mixed) == pytest.approx(loudest_rms(clip), rel=0.01)


def test_a_synthetic_room_falls_by_60_db_in_its_rt60():
    remaining = 10 * np.log10(np.cumsum(synthetic_response(0.9)[::-1] ** 2)[::-1])
    assert remaining[1600] - remaining[1600 + 4800] == pytest.approx(20, abs=1)


def test_automatic_gain_raises_the_noise_and_ducks_the_word():
    room = Condition(noise=pink_noise(5), noise_dbfs=-55, snr_db=30)
    plain, stream = played(room, burst(0.3))
    pumped, _ = played(replace(room, automatic_gain=True), burst(0.3))
    gains = 10 * np.log10(block_power(pumped) / block_power(plain))[stream.starts[0] // HOP :]
    assert min(gains[[10, -2]]) > 25
    assert gains[29] == pytest.approx(0, abs=1)


def test_false_alarms_are_counted_by_the_kind_of_sound():
    sounds = [
        [Recording(script(*((1 + at, YES, 90) for at in range(count)), seconds=36))]
        for count in (1, 2, 3)
    ]
    figures = measure(Scripted(), EvaluationSet((), *sounds)).to_json()
    by_sound = figures["false_alarms_per_hour_by_sound"]
    assert list(by_sound) == ["speech", "noise", "music", "speech over music"]
    assert list(by_sound.values())[:3] == [100, 200, 300]
    assert figures["false_alarms_per_hour"] == 100


def test_the_talker_is_15_db_under_each_clip():
    engine, clips = Scripted(), [Recording(burst(0), "yes")]
    data = EvaluationSet(clips, [Recording(tone(9, 100, 300).astype(np.int16))])
    scenarios(engine.model, data)["talker 15 dB SNR"](engine)
    assert rms(engine.pcm[-RATE:]) == pytest.approx(8000 / 2**0.5 * 10**-0.75, rel=0.02)


def test_what_cannot_be_measured_has_no_value():
    figures = measure(EventsOnly(), EvaluationSet(CLIPS[:1])).to_json()
    assert "accuracy" not in figures
    assert (figures["hit_rate"], figures["false_accept_rate"]) == (1, None)
    assert figures["hit_rate_by_word"] == {"yes": 1}


def test_a_long_recording_is_no_clip():
    with pytest.raises(KwsError, match="over 60 s"):
        run_clips(Scripted(), [Recording(script(seconds=61), "yes")])


def test_with_a_wake_phrase_commands_are_heard_in_an_open_window_and_speech_in_a_closed_one():
    model = random_model()
    model = replace(model, recipe=model.recipe.model_copy(update={"wake": "yes"}))
    command = Recording(script((0.5, NO, 90)), "no")
    # The command that sounds inside the wake phrase is shut out, whichever clip came before.
    wake = Recording(script((0.2, NO, 90), (0.5, YES, 90)), "yes")
    speech = Recording(script((1, NO, 90), (10, YES, 90), (11, NO, 90), (30, NO, 90), seconds=36))
    engine = Scripted(model=model)
    assert measure(engine, EvaluationSet([command] * 3), only=()).detections.hit.all()
    found = measure(engine, EvaluationSet([wake] * 3 + [command], [speech]))
    assert found.detections.by_word == {"yes": Proportion(3, 3), "no": Proportion(1, 1)}
    assert found.by_condition["wake, then command"].hit_rate.total == 3
    assert {track.labels for track in found.by_condition["run-on talk"].stream.tracks} == {(YES,)}
    assert [event.word for event in found.alarms["speech"].false] == ["yes", "no"]


def test_an_error_in_one_stream_stops_the_others(monkeypatch):
    class Draining(Scripted):
        def stream(self, chunks):
            return (Trace.of_events(()) for _ in chunks)

    def fail(engine):
        raise KwsError("unreadable")

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with pytest.raises(KwsError, match="unreadable"), Workers() as workers:
        endless = workers.submit(lambda e: all(e.stream(repeat(script()))), Draining())
        workers.submit(fail, Draining())
    assert endless.done()


def test_a_worker_can_hold_the_wake_window_open():
    class Telling(Scripted):
        def stream(self, chunks):
            yield self.settings.window_open

    with Workers() as workers:
        held = workers.submit(lambda engine: list(engine.with_window_open().stream([])), Telling())
    assert held.result() == [True]
