"""The shipped model, from the generated C with its defaults: its figures, and how it behaves."""

from dataclasses import replace
from itertools import chain, repeat

import av
import numpy as np
import pytest

import gru_kws
from goals import fault
from gru_kws.data import audio, corpus
from gru_kws.data.levels import word_end
from gru_kws.engines import open_engine
from gru_kws.evaluation.backgrounds import mains_hum, pink_noise
from gru_kws.evaluation.conditions import Condition
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import score_detections
from gru_kws.evaluation.measures import measure
from gru_kws.evaluation.streams import run_clips

pytestmark = pytest.mark.slow

CONDITIONS = [
    *("gain -24 dB", "gain +12 dB", "clock -2%", "clock +2%"),
    *("hum 50 Hz", "hum 60 Hz", "DC +8000"),
]
# Each row is (figure, lowest, highest), on validation data.
TARGETS = [
    ("accuracy", 0.96, 1),
    ("accuracy - float_accuracy", -0.002, 0.002),
    ("stream_accuracy - accuracy", -0.003, 0.003),
    ("hit_rate", 0.94, 1),
    ("lowest hit_rate of a word", 0.88, 1),
    ("false_accept_rate", 0, 0.015),
    ("false_alarms_per_hour", 0, 3),
    ("in_sentence_per_hour", 0, 10),
    ("median_delay", 0, 0.25),
    ("loss in noise 10 dB SNR", -1, 0.10),
    *((f"loss in {condition}", -1, 0.03) for condition in CONDITIONS),
]

RATE = audio.SAMPLE_RATE
MINUTES = {
    "zeros": lambda: np.zeros(60 * RATE),
    "hiss": lambda: 100 * np.random.default_rng(0).standard_normal(60 * RATE),
    "pink noise": lambda: 100 * pink_noise(),
    "50 Hz hum": lambda: 330 * np.tile(mains_hum(50), 60),
    "60 Hz hum": lambda: 3300 * np.tile(mains_hum(60), 60),
}


@pytest.fixture(scope="module")
def engine(shipped):
    return open_engine("host", shipped)


@pytest.fixture(scope="module")
def clips(data, shipped):
    """Ten validation clips of each word."""
    held_out = corpus.only(corpus.clips(data / "speech_commands"), "validation")
    by_word = ([clip for clip in held_out if clip.word == word] for word in shipped.words)
    return [clip for some in by_word for clip in some[:: len(some) // 10][:10]]


@pytest.fixture(scope="module")
def clear(engine, clips):
    """For each word, the first clip that gives that word and nothing else when played alone."""
    found = {}
    for clip in clips:
        if clip.word not in found and words(engine, [clip.pcm()]) == [clip.word]:
            found[clip.word] = np.pad(clip.pcm(), (0, RATE - len(clip.pcm())))
    assert list(found) == list(engine.model.words)
    return found


def words(engine, chunks):
    traces = engine.stream(chain(chunks, [audio.TAIL]))
    return [event.word for trace in traces for event in trace.events]


def test_the_figures_on_validation_data_hold(engine, data):
    """One test for all rows, so that parallel workers do not each repeat the runs."""
    held_out = EvaluationSet.read(
        "validation", clips=[data / "speech_commands"], speech=[data / "speech"]
    )
    # The packed noise has no validation part. Training heard this one, so its loss is a floor.
    held_out = replace(held_out, noise=corpus.noise(data / "noise/train"))
    accuracies = ["accuracy", "float_accuracy", "stream_accuracy"]
    got = measure(engine, held_out, only=[*accuracies, "noise 10 dB SNR", *CONDITIONS]).to_json()
    got["accuracy - float_accuracy"] = got["accuracy"] - got["float_accuracy"]
    got["stream_accuracy - accuracy"] = got["stream_accuracy"] - got["accuracy"]
    got["lowest hit_rate of a word"] = min(got["hit_rate_by_word"].values())
    for condition, hit_rate in got["hit_rate_by_condition"].items():
        got[f"loss in {condition}"] = got["hit_rate"] - hit_rate
    faults = [found for name, *ends in TARGETS if (found := fault(name, got[name], *ends))]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("sound", "sleep"),
    [
        *((sound, True) for sound in MINUTES),
        ("zeros", False),
        ("hiss", False),
        ("50 Hz hum", False),
    ],
)
def test_an_hour_without_speech_raises_nothing_and_words_are_heard_after_it(
    shipped, clear, sound, sleep
):
    engine = open_engine("host", shipped, sleep=sleep)
    minute = audio.to_pcm(MINUTES[sound]())
    spoken = np.concatenate([np.pad(clear[word], (0, RATE)) for word in ("yes", "stop")])
    events = [
        (event.word, event.time > 3600)
        for trace in engine.stream([*repeat(minute, 60), spoken])
        for event in trace.events
    ]
    assert events == [("yes", True), ("stop", True)]


@pytest.mark.parametrize("offset", [-2000, 2000, 8000])
def test_a_dc_offset_changes_nothing_and_raises_no_event_at_power_on(engine, clear, offset):
    assert not engine.run(np.full(5 * RATE, offset, np.int16)).events
    pcm = np.concatenate(list(clear.values())) // 2  # room for the offset
    plain, shifted = engine.run(pcm), engine.run(pcm + np.int16(offset))
    assert plain.events
    assert shifted.events == plain.events
    assert np.array_equal(shifted.scores, plain.scores)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *[("a.WAV", "pcm_s24le"), ("float.wav", "pcm_f32le"), ("a.flac", "flac")],
        *[("a.ogg", "libopus"), ("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.webm", "libopus")],
    ],
)
def test_a_word_is_heard_in_the_stereo_files_that_users_have(shipped, clear, tmp_path, name, codec):
    frame = av.AudioFrame.from_ndarray(clear["yes"][None], "s16", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    with av.open(tmp_path / name, "w") as out:
        stream = out.add_stream(codec, 48_000 if codec == "libopus" else 44_100, layout="stereo")
        out.mux([*stream.encode(frame), *stream.encode(None)])
    assert [event.word for event in gru_kws.detect(shipped, tmp_path / name)] == ["yes"]


@pytest.mark.parametrize("gain_db", [-24, 0, 12])
def test_one_word_is_one_event_at_any_level(engine, clips, gain_db):
    detections = score_detections(run_clips(engine, clips, Condition(gain_db=gain_db)))
    assert np.bincount(detections.stream.event_tracks()).max() == 1
    assert detections.hit_rate.value >= 0.85


def test_two_words_a_second_apart_are_two_events(engine, clear):
    """The clips are shifted so that their words end at the same place in their second."""
    aligned = {w: np.pad(pcm, RATE)[word_end(pcm) + RATE // 5 :][:RATE] for w, pcm in clear.items()}
    pairs = [(first, second) for first in aligned for second in aligned]
    heard = [words(engine, [aligned[word] for word in pair]) for pair in pairs]
    assert np.mean([got == list(pair) for got, pair in zip(heard, pairs, strict=True)]) >= 0.9
