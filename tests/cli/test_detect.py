import io
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

import gru_kws
from gru_kws.data import audio, corpus
from gru_kws.data.labels import word_key
from gru_kws.model.folder import save
from gru_kws.targets import demo, probe, qemu
from models import random_feature_model

WORDS = ["yes", "down", "right", "no"]


def events(done):
    assert done.status == 0, done.err
    return [json.loads(line) for line in done.out.splitlines()]


def pipe(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))


@pytest.mark.parametrize("engine", ["host", pytest.param("mps2-an386", marks=pytest.mark.slow)])
def test_the_demo_is_heard(cli, engine):
    heard = events(cli("detect", demo.PATH, "--on", engine, "--json"))
    assert [event["word"] for event in heard] == WORDS
    for slot, event in enumerate(heard):
        assert list(event) == ["file", "time", "word", "score", "start", "end", "slots"]
        assert event["file"] == str(demo.PATH)
        assert 1.5 * slot < event["time"] < 1.5 * (slot + 1)
        assert 0 < event["score"] <= 1


def test_a_word_that_ends_its_file_is_heard(cli, tmp_path):
    first = demo.recording()[:24_000]
    word = first[: np.flatnonzero(np.abs(first) > 200)[-1]]
    audio.write(tmp_path / "a.wav", word)
    audio.write(tmp_path / "b.wav", np.zeros(100, np.int16))
    audio.write(tmp_path / "c.wav", word)
    done = cli("detect", tmp_path)
    a, c = done.out.splitlines()
    assert a.startswith(str(tmp_path / "a.wav")) and " yes " in a
    assert c == a.replace("a.wav", "c.wav"), "each file starts afresh"
    assert done.err == f"{tmp_path / 'b.wav'}: no word heard\n"


def test_standard_input_equals_the_file(cli, monkeypatch):
    pipe(monkeypatch, demo.recording().tobytes())
    expected = [event | {"file": "-"} for event in events(cli("detect", demo.PATH, "--json"))]
    assert events(cli("detect", "-", "--json")) == expected


@pytest.mark.slow
def test_an_event_comes_while_the_pipe_is_open():
    command = [Path(sys.executable).with_name("gru-kws"), "detect", "-", "--json"]
    raw = demo.recording().tobytes()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as detect:
        # An odd count, so that a sample is cut in two.
        detect.stdin.write(raw[:48_001])
        detect.stdin.flush()
        first = detect.stdout.readline()
        detect.stdin.write(raw[48_001:])
        detect.stdin.close()
        assert [json.loads(line)["word"] for line in (first, *detect.stdout)] == WORDS


def test_sensitivity_moves_the_events(cli):
    usual, keen = (events(cli("detect", demo.PATH, "--json", "--sensitivity", n)) for n in (50, 90))
    assert usual == events(cli("detect", demo.PATH, "--json"))
    assert sum(event["score"] for event in keen[:4]) < sum(event["score"] for event in usual)


def assert_one_line(done, problem):
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert problem in done.err


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ([demo.PATH, "missing.wav"], "missing.wav: No such file"),
        ([__file__], "not a readable recording"),
        ([demo.PATH, "--on", "hots"], "no engine 'hots': choose one of host, reference"),
        ([demo.PATH, "--sensitivity", "101"], "from 0 to 100"),
    ],
)
def test_bad_arguments(cli, arguments, problem):
    assert_one_line(cli("detect", *arguments), problem)


@pytest.mark.parametrize(("content", "problem"), [(b"", "is empty"), (b"RIFF" * 99, "header")])
def test_bad_standard_input(cli, monkeypatch, content, problem):
    pipe(monkeypatch, content)
    assert_one_line(cli("detect", "-"), problem)


def test_an_imported_model_hears_nothing(cli, tmp_path):
    save(random_feature_model(), tmp_path)
    assert_one_line(cli("detect", demo.PATH, "--model", tmp_path), "audio")


@pytest.mark.parametrize(("engine", "tool"), [("host", "cc"), ("mps2-an386", qemu.PROGRAM)])
def test_a_missing_tool_is_named(cli, monkeypatch, tmp_path, engine, tool):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert_one_line(cli("detect", demo.PATH, "--on", engine), f"{tool} is not on the PATH")


@pytest.mark.parametrize("compiler", ["arm-none-eabi-gcc", "/opt/gone/cc"])
def test_a_wrong_cc_is_named_as_the_cause(cli, monkeypatch, compiler):
    monkeypatch.setenv("CC", compiler)
    done = cli("detect", demo.PATH)
    assert_one_line(done, "unset CC")
    assert "apt install /" not in done.err


@pytest.mark.slow
def test_a_hung_emulator_is_stopped(cli, monkeypatch, tmp_path):
    (tmp_path / qemu.PROGRAM).write_text("#!/bin/sh\nexec sleep 600\n")
    (tmp_path / qemu.PROGRAM).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(probe, "PATIENCE_SECONDS", 0.2)
    audio.write(tmp_path / "a.wav", np.ones(320, np.int16))
    assert_one_line(cli("detect", tmp_path / "a.wav", "--on", "mps2-an386"), "hung")


@pytest.mark.parametrize(("container", "codec"), [("ipod", "aac"), ("adts", "aac"), ("mp3", "mp3")])
def test_a_compressed_file_on_standard_input_is_not_taken_for_samples(
    cli, monkeypatch, container, codec
):
    with av.open(content := io.BytesIO(), "w", container) as out:
        track = out.add_stream(codec, 16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(demo.recording()[None].copy(), "s16", "mono")
        frame.sample_rate = 16_000
        out.mux([*track.encode(frame), *track.encode(None)])
    untagged = content.getvalue()
    pipe(monkeypatch, untagged[untagged.index(b"\xff") :] if container == "mp3" else untagged)
    assert_one_line(cli("detect", "-"), "header")


def test_samples_that_start_like_an_mp3_frame_are_samples(cli, monkeypatch):
    pipe(monkeypatch, b"\xff\xfb" + demo.recording()[1:].tobytes())
    assert [event["word"] for event in events(cli("detect", "-", "--json"))] == WORDS


def test_the_audio_around_each_event_is_saved_as_train_reads_it(cli, tmp_path):
    heard = events(cli("detect", demo.PATH, "--json", "--save", tmp_path))
    saved = {clip.word: clip.pcm() for clip in corpus.clips(tmp_path)}
    assert sorted(saved) == sorted(WORDS)
    stream = np.concatenate([demo.recording(), audio.TAIL])
    for event in heard:
        end = round((event["time"] + 0.2) * 16_000)
        assert np.array_equal(saved[event["word"]], stream[max(end - 20_000, 0) : end])
    assert cli("detect", demo.PATH, "--save", tmp_path, "--as", "_unknown_").status == 0
    assert sorted(clip.word for clip in corpus.clips(tmp_path)) == ["_unknown_"] * 4 + sorted(WORDS)


@pytest.mark.slow
def test_a_word_with_a_slash_is_saved_in_a_folder_that_train_takes_for_it(cli, tmp_path):
    assert cli("new", "--say", "A/C on", "--out", tmp_path / "model").status == 0
    command = "detect", demo.PATH, "--save", tmp_path / "clips"
    assert cli(*command, "--model", tmp_path / "model").status == 0
    for word in "A/C on", ".5 volts":
        assert cli(*command, "--as", word).status == 0
    saved = {word_key(clip.word) for clip in corpus.clips(tmp_path / "clips")}
    assert saved == {word_key("A/C on"), word_key(".5 volts")}


@pytest.mark.slow
def test_each_saved_false_alarm_fires_again_by_itself(cli, data, tmp_path):
    files = audio.recordings(data / "speech/validation")[:25]
    audio.write(tmp_path / "talk.wav", np.concatenate([*map(audio.read, files)]))
    keen = replace(gru_kws.new(["alexa", "lights on", "hello", "listen"]), thresholds=(0.01,) * 4)
    save(keen, tmp_path / "keen")
    saving = "--save", tmp_path / "clips", "--as", "_unknown_"
    heard = events(
        cli("detect", tmp_path / "talk.wav", "--model", tmp_path / "keen", "--json", *saving)
    )
    assert len(heard) >= 5
    for event, clip in zip(heard, audio.recordings(tmp_path / "clips"), strict=True):
        again = gru_kws.detect(keen, clip)
        assert event["word"] in [each.word for each in again]


def test_one_channel_is_heard_alone(cli, shipped, tmp_path, monkeypatch):
    said = demo.recording()
    noise = np.random.default_rng(0).integers(-30_000, 30_000, (len(said), 6), np.int16)
    noise[:, 3] = said  # where a surround mix would drop it
    soundfile.write(path := tmp_path / "array.wav", noise, 16_000)
    alone = events(cli("detect", demo.PATH, "--json"))
    picked = events(cli("detect", path, "--json", "--channel", 4))
    assert picked == [event | {"file": str(path)} for event in alone]
    assert gru_kws.detect(shipped, path, channel=4) == gru_kws.detect(shipped, said)
    assert not events(cli("detect", path, "--json", "--channel", 3))
    for wrong in 0, 7:
        assert_one_line(cli("detect", path, "--channel", wrong), "has channels 1 to 6")
    pipe(monkeypatch, said.tobytes())
    assert_one_line(cli("detect", "-", "--channel", 2), "has one channel")
