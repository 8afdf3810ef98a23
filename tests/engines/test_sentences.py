"""Models of sentences, with one network and with two, on every engine."""

import functools
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gru_kws
from gru_kws.codegen import library, packaging
from gru_kws.data import audio
from gru_kws.engines import Trace, open_engine
from gru_kws.errors import KwsError
from gru_kws.fixed.spotter import EARLY_HOPS, LATE_HOPS, quiet_room
from gru_kws.model import folder
from gru_kws.targets import renode
from models import typed_model
from speakers import needs_voices, said, with_pauses

pytestmark = [needs_voices, pytest.mark.slow]

HOME = Path(__file__).parents[1] / "codegen/home.yaml"
EXPECTED = [
    ("hey lamp", {}),
    ("lights on", {}),
    ("SetHeat", {"degrees": -4.5}),
    ("Dim", {"room": "kitchen"}),
    ("Seek", {"back": -0.07}),
]


@functools.cache
def model(networks):
    wake = {"wake": "hey lamp", "threshold": 0.15}
    if networks == 2:
        wake = {"wake_model": typed_model(base=gru_kws.load("small"), **wake), "threshold": 0.15}
    base, window = folder.load(folder.phoneme_base()), {"wake_window_ms": 2000}
    return typed_model("lights on", "lights off", files=[HOME], base=base, detector=window, **wake)


@functools.cache
def recording():
    """The first command follows the wake phrase at once, and the last comes too late."""
    first = np.concatenate([said("hey lamp", 4), np.zeros(1600), said("lights on", 4)])
    texts = "heating minus four point five degrees", "dim the kitchen lamp", "go back seven"
    late = np.pad(said("lights off", 4), (40_000, 0))
    return with_pauses([first, *(said(text, 4) for text in texts), late])[0]


@functools.cache
def reference(networks):
    chunks = np.split(recording(), [1, 9000, 30_000])
    return Trace.join(open_engine("reference", model(networks)).stream(chunks))


def meanings(events):
    return [(event.word, event.slots) for event in events]


@pytest.mark.parametrize("engine", ["host", "mps2-an386", "mps3-an547"])
@pytest.mark.parametrize("networks", [1, 2])
def test_it_is_bit_exact(networks, engine):
    got, expected = open_engine(engine, model(networks)).run(recording()), reference(networks)
    assert meanings(expected.events) == EXPECTED
    for part in ("features", "states", "scores", "awake"):
        np.testing.assert_array_equal(getattr(got, part), getattr(expected, part), part)
    assert (got.events, got.reports) == (expected.events, expected.reports)


def test_the_commands_network_runs_only_in_the_window():
    trace = reference(2)
    running = np.flatnonzero(trace.scores[:, :2].any(axis=1)) / 50
    assert running[0] == pytest.approx(trace.events[0].time, abs=0.03)
    assert running[-1] == pytest.approx(trace.events[-1].time + 2, abs=0.05)


def test_the_commands_network_starts_from_a_quiet_room_at_the_quietest_frame_near_the_end():
    trace, network = reference(2), model(2).network
    wake = next(report for report in trace.reports if report.sample == trace.events[0].sample)
    near = np.arange(wake.end // 320 - EARLY_HOPS, wake.end // 320 + LATE_HOPS + 1)
    first = near[trace.features[near, 0].argmin()]
    assert first > near[0]
    heard = [quiet_room(model(2).recipe), trace.features[first : first + 2].reshape(1, -1)]
    stepped = trace.states[trace.states.any(axis=1)]
    np.testing.assert_array_equal(stepped[0], network.run(np.concatenate(heard))[1][-1])


@pytest.mark.parametrize("engine", ["float", "tflite"])
def test_other_arithmetic_hears_the_same(engine):
    assert meanings(open_engine(engine, model(2)).run(recording()).events) == EXPECTED


def test_a_board_prints_the_same_events_and_slots_on_its_uart():
    try:
        renode.find()
    except KwsError as error:
        pytest.skip(str(error))
    assert open_engine("nano33ble", model(2)).run(recording()).events == reference(2).events


def test_json_and_python_give_slots_and_the_time_of_the_speech(cli, tmp_path):
    gru_kws.save(model(2), tmp_path / "model")
    assert gru_kws.load(tmp_path / "model").id == model(2).id
    audio.write(tmp_path / "said.wav", recording())
    done = cli("detect", tmp_path / "said.wav", "--model", tmp_path / "model", "--json")
    lines = list(map(json.loads, done.out.splitlines()))
    assert [(line["word"], line["slots"]) for line in lines] == EXPECTED
    spoken = 1, 1 + len(said("hey lamp", 4)) / audio.SAMPLE_RATE
    assert (lines[0]["start"], lines[0]["end"]) == pytest.approx(spoken, abs=0.25)
    assert tuple(gru_kws.Spotter(model(2)).process(recording())) == reference(2).events


def test_a_package_with_another_prefix_holds_both_networks_and_places_both_weights(tmp_path):
    files = packaging.files(model(2), "cortex-m4", "lamp")
    packaging.write_files(files, tmp_path)
    sources = library.sources(model(2), "cortex-m4", "lamp")
    assert {f"src/{name}" for name in sources} | {"phrases.bin"} <= set(files)
    assert not re.findall(r"(?i)(?<!gru[-_])kws\w*", "".join(sources.values()))
    compiled = [name for name in sources if name.endswith((".c", ".S"))]
    assert [name for name in compiled if name not in files["CMakeLists.txt"].decode()] == []

    options = "-mcpu=cortex-m4", "-Wall", "-Wextra", "-Werror", '-DLAMP_WEIGHTS_SECTION=".fast"'
    link = "-nostartfiles", "-e", "lamp_process"
    subprocess.run(
        ["arm-none-eabi-gcc", *options, *link, *compiled], cwd=tmp_path / "src", check=True
    )
    symbols = subprocess.check_output(
        ["arm-none-eabi-objdump", "-t", tmp_path / "src/a.out"], text=True
    )
    placed = re.findall(r"(\S+)\s+\w+ layer1_input_from_0$", symbols, re.MULTILINE)
    assert placed == [".fast"] * 2


def test_new_takes_the_wake_phrase_of_another_model_with_its_threshold(cli, tmp_path):
    wake, out = tmp_path / "wake", tmp_path / "out"
    gru_kws.save(model(2).wake_model, wake)
    done = cli("new", "--wake-model", wake, "--say", "lights on", "lights off", "--out", out)
    assert done.status == 0, done.err
    made = gru_kws.load(out)
    assert (made.wake, made.thresholds[0]) == ("hey lamp", 0.15)
    assert meanings(gru_kws.detect(made, recording()))[:2] == EXPECTED[:2]
    done = cli("new", "--wake-model", wake, "--wake", "hey chef", "--say", "go", "--out", out)
    assert "the wake model hears 'hey lamp'" in done.err
    gru_kws.save(model(1), out)
    assert not (out / folder.WAKE).exists()
