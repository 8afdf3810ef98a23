"""Every engine gives the integers of the NumPy model."""

import dataclasses
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gru_kws.data import audio
from gru_kws.engines import Trace, open_engine
from gru_kws.errors import KwsError
from gru_kws.fixed.settings import FrontEnd
from gru_kws.model.recipe import Recipe
from gru_kws.targets import demo
from gru_kws.targets.boards import board_names, load_board
from models import random_feature_model, random_model

QEMU_BOARDS = [name for name in board_names() if load_board(name).qemu]
ONE_OF_EACH_KERNEL = ["host", "microbit", "mps2-an386", "mps3-an547"]
SHAPES = {
    "1x61, reset after, 10 ms hop": {
        "units": (61,),
        "reset_after": True,
        "recipe": Recipe(front_end=FrontEnd(hop=160, bands=31, coefficients=13)),
    },
    "3 odd layers": {"units": (19, 7, 33)},
}


def assert_same(got, expected):
    for part in ("features", "states", "scores", "awake"):
        np.testing.assert_array_equal(
            getattr(got, part), getattr(expected, part), part, strict=True
        )
    assert (got.events, got.reports) == (expected.events, expected.reports)


def extremes():
    """Sounds at the ends of the range, around a silence that is long enough to fall asleep in."""
    time, rng = np.arange(3200), np.random.default_rng(0)
    parts = [
        np.where(time // 8 % 2, 32767, -32768),
        np.where(time % 2, 32767, -32768),
        np.full(3200, -32768),
        np.zeros(32_000),
        (time == 700) * 32767,
        rng.integers(-1, 2, 3200),
        rng.integers(-32768, 32768, 3200),
        32767 * np.sin(np.pi * time**2 / 6400),
    ]
    return np.concatenate(parts).astype(np.int16)


def eager(model):
    """Random weights never reach a normal threshold."""
    return dataclasses.replace(model, thresholds=(0.02,) * len(model.words))


@pytest.fixture(scope="module")
def real_then_extreme(data, shipped):
    clips = [
        audio.read(audio.recordings(data / "speech_commands_test" / word)[3])
        for word in ("yes", "down", "_unknown_", "stop", "_silence_", "left")
    ]
    pcm = np.concatenate([*clips, extremes(), demo.recording()[:20_000]])
    expected = open_engine("reference", shipped).run(pcm)
    assert len(expected.events) >= 2
    assert 0 < expected.awake.sum() < len(expected.awake)
    return pcm, expected


@pytest.mark.parametrize("engine", ["host", *QEMU_BOARDS])
def test_the_shipped_model_is_bit_exact(shipped, real_then_extreme, engine):
    pcm, expected = real_then_extreme
    assert_same(open_engine(engine, shipped).run(pcm), expected)


@pytest.mark.parametrize("engine", ONE_OF_EACH_KERNEL)
@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_are_bit_exact(shape, engine):
    model = eager(random_model(**SHAPES[shape]))
    pcm = np.concatenate([demo.recording()[:16_000], extremes()])
    expected = open_engine("reference", model).run(pcm)
    assert expected.events
    assert_same(open_engine(engine, model).run(pcm), expected)


@pytest.mark.parametrize("engine", ["host", "mps2-an386"])
def test_an_imported_model_is_bit_exact(engine):
    model = random_feature_model()
    steps = np.random.default_rng(1).integers(-32768, 32768, (60, model.network.inputs), np.int16)
    steps[:40] >>= 4
    got = Trace.join(open_engine(engine, model).stream([steps[:7], steps[7:]]))
    assert_same(got, open_engine("reference", model).run(steps))
    assert np.array_equal(got.scores, model.network.run(steps)[0])


@pytest.mark.parametrize("engine", ["host", "mps2-an386"])
def test_settings_reach_the_library(shipped, engine):
    pcm = np.concatenate([extremes(), demo.recording()[:24_000]])
    usual = open_engine("reference", shipped).run(pcm)
    changed = open_engine("reference", shipped, sleep=False, sensitivity=100).run(pcm)
    assert changed.awake.all() and not usual.awake.all()
    assert changed.events != usual.events
    assert_same(open_engine(engine, shipped, sleep=False, sensitivity=100).run(pcm), changed)


@pytest.fixture(scope="module")
def host(shipped):
    return open_engine("host", shipped)


@given(st.lists(st.integers(0, 24_000), max_size=12).map(sorted))
def test_chunks_change_nothing(host, cuts):
    pcm = demo.recording()[:24_000]
    traces = list(host.stream(np.split(pcm, cuts)))
    assert len(traces) == len(cuts) + 1
    assert_same(Trace.join(traces), host.run(pcm))


@pytest.mark.parametrize("engine", ["reference", "mps2-an386"])
def test_a_stream_keeps_its_state_between_chunks(shipped, host, engine):
    pcm = demo.recording()[:24_000]
    chunks = np.split(pcm, [0, 1, 7, 511, 9000])
    assert_same(Trace.join(open_engine(engine, shipped).stream(chunks)), host.run(pcm))


def test_clips_and_threads_share_no_state(host):
    clips = np.split(demo.recording(), 4)
    alone = list(host.run_each(clips))
    with ThreadPoolExecutor(4) as threads:
        for got, expected in zip(threads.map(host.run, clips[::-1]), alone[::-1], strict=True):
            assert_same(got, expected)


@pytest.mark.parametrize(("engine", "tolerance"), [("float", 0.02), ("tflite", 0.05)])
def test_other_networks_replace_only_the_network(shipped, host, engine, tolerance):
    got, expected = open_engine(engine, shipped).run(demo.recording()), host.run(demo.recording())
    assert np.array_equal(got.features, expected.features)
    assert 0 < np.abs(got.states / 2**28 - expected.states / 2**28).mean() < tolerance
    assert [event.word for event in got.events] == [event.word for event in expected.events]


def test_memory_does_not_grow_with_length(host):
    def peak(seconds):
        tracemalloc.start()
        frames = sum(len(trace.awake) for trace in host.stream(repeat(speech, seconds // 6)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert frames == 50 * seconds
        return most

    speech = demo.recording()
    assert peak(360) < 1.1 * peak(36)


@pytest.mark.parametrize(
    "wrong", [np.zeros(400), np.zeros((400, 2), np.int16)], ids=["float", "stereo"]
)
def test_samples_of_another_form_are_refused(host, wrong):
    with pytest.raises(KwsError, match="takes int16"):
        host.run(wrong)
