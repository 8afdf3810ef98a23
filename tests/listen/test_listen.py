import json
import os
import re
import signal
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import correlate

from gru_kws.data import audio, corpus
from gru_kws.engines import open_engine
from gru_kws.listen import capture, clips, live
from models import random_model
from spoken import heard, in_a_row, word_clips

RATE = audio.SAMPLE_RATE
BLOCK = RATE // capture.BLOCKS_A_SECOND


@pytest.fixture(scope="module")
def clear(data, shipped):
    """Three clips that the host engine hears alike wherever the frames fall, and their words."""
    found, engines = {}, [open_engine("host", shipped, sensitivity=level) for level in (30, 60)]
    for clip in word_clips(data, shipped, 100):
        shifted = [np.pad(clip, (2 * RATE + shift, RATE)) for shift in range(0, 320, 64)]
        traces = (engine.run(pcm) for engine in engines for pcm in shifted)
        results = {tuple(event.word for event in trace.events) for trace in traces}
        if len(results) == 1 and len(words := results.pop()) == 1 and live.level(clip) > -35:
            found[words[0]] = clip
        if len(found) == 3:
            return found
    raise AssertionError("the model hears too little")


def after_muting(words):
    return np.pad(in_a_row(words, gap=1.5), (4 * RATE, 0))


def likeness(saved, said):
    product = correlate(saved.astype(float), said.astype(float)).max()
    return product / np.linalg.norm(saved) / np.linalg.norm(said)


@pytest.mark.slow
def test_words_from_a_virtual_microphone_are_printed_and_saved(listen_to, clear, tmp_path):
    done = listen_to(after_muting(clear.values()), "--json", "--save", tmp_path)
    assert "Listening on default" in done.stderr and "only zeros" in done.stderr
    assert [json.loads(line)["word"] for line in done.stdout.splitlines()] == list(clear)
    saved = corpus.clips(tmp_path)
    assert sorted(clip.word for clip in saved) == sorted(clear)
    assert all(likeness(clip.pcm(), clear[clip.word]) > 0.9 for clip in saved)


@pytest.mark.slow
def test_a_terminal_shows_the_meter_while_a_new_word_is_recorded(listen_to, clear, tmp_path):
    screen, terminal = os.openpty()
    shown = bytearray()

    def read():
        with suppress(OSError):  # the terminal was closed
            while more := os.read(screen, 4096):
                shown.extend(more)

    (reader := threading.Thread(target=read, daemon=True)).start()
    said = after_muting([*clear.values()][:2])
    listen_to(said, "--save", tmp_path, "--as", "开灯 now", stderr=terminal)
    os.close(terminal)
    reader.join()
    os.close(screen)

    assert [clip.word for clip in corpus.clips(tmp_path)] == ["开灯 now"] * 2
    meters = re.findall(r"\r\[(#*) *\] +(?:-\d+ dB|CLIPS)  (\d\.\d\d) (\w+)", shown.decode())
    assert min(len(bar) for bar, _, _ in meters) == 0
    assert max(len(bar) for bar, _, _ in meters) >= 10
    assert {word for _, score, word in meters if float(score) > 0.5} >= set([*clear][:2])


@pytest.mark.slow
def test_devices_are_listed_and_a_wrong_or_lost_one_gets_one_line(room):
    def finish(*arguments):
        with room.listen(*arguments) as listener:
            return *listener.communicate(timeout=120), listener.returncode

    assert finish("--list-devices") == (" 0  default\n", "", 0)
    assert json.loads(finish("--list-devices", "--json")[0]) == {"device": 0, "name": "default"}
    assert finish("--device", "0", "--seconds", "0.5")[2] == 0
    _, err, status = finish("--device", "headset")
    assert (status, err.count("\n")) == (1, 1)
    assert "headset" in err

    for number in signal.SIGINT, signal.SIGTERM:
        with room.listen() as listener:
            assert "Listening" in listener.stderr.readline()
            listener.send_signal(number)
            assert listener.wait(120) == 0

    with room.listen() as listener:
        assert "Listening" in listener.stderr.readline()
        room.server.kill()
        assert "has sent nothing" in listener.communicate(timeout=120)[1]
    assert listener.returncode == 1
    assert finish()[1:] == ("gru-kws: this computer has no microphone\n", 1)


def blocks(pcm, stretch=0):
    return [capture.Block(pcm[i : i + BLOCK], stretch) for i in range(0, len(pcm), BLOCK)]


@pytest.mark.slow
def test_after_a_loss_the_model_starts_afresh_and_time_goes_on(data, shipped):
    pcm = in_a_row(word_clips(data, shipped, 10))
    cut = 7 * RATE + 100
    stream = blocks(pcm[:cut]) + blocks(pcm[cut:], 3)
    moments = list(live.follow(open_engine("host", shipped), stream))
    later = [(cut + e.sample, e.word) for e in heard(shipped, pcm[cut:])]
    assert later
    expected = [(e.sample, e.word) for e in heard(shipped, pcm[:cut])] + later
    assert [(e.sample, e.word) for moment in moments for e in moment.events] == expected
    assert [moment.end for moment in moments if moment.after_loss] == [cut + BLOCK]


def utterances(stream):
    cutter = clips.Cutter()
    moments = live.follow(open_engine("host", random_model()), stream)
    return [s.pcm for s in [*map(cutter.take, moments), cutter.finish()] if s and not s.fault]


def scene(floor_db, *sounds):
    """Room noise with DC, and a tone at each (start, seconds)."""
    samples = np.random.default_rng(0).normal(3000, 32768 * 10 ** (floor_db / 20), 14 * RATE)
    for start, seconds in sounds:
        samples[int(start * RATE) :][: int(seconds * RATE)] += 6000 * np.sin(
            np.arange(int(seconds * RATE))
        )
    return audio.to_pcm(samples)


@pytest.mark.parametrize("floor_db", [-200, -70, -40])
def test_only_whole_sounds_of_a_words_length_become_clips(floor_db):
    cut_off, word, click, talk, phrase = (0, 0.4), (2, 0.4), (4, 0.02), (5.5, 3), (10.4, 2)
    found = utterances(blocks(scene(floor_db, cut_off, word, click, talk, phrase)))
    assert [len(pcm) / RATE for pcm in found] == pytest.approx([1.2, 2.8], abs=0.1)


@pytest.mark.parametrize("seconds", [0.1, 0.3, 0.4, 1])
def test_a_microphone_that_starts_with_zeros_gives_no_clip_of_the_room(seconds):
    assert not utterances(blocks(np.pad(scene(-50), (int(seconds * RATE), 0))))


@pytest.mark.parametrize("seconds", [0.2, 1, 3])
def test_no_take_is_lost_after_a_microphone_starts_with_zeros(seconds):
    takes = scene(-60, *((0.8 + 1.3 * number, 0.5) for number in range(10)))
    assert len(utterances(blocks(np.pad(takes, (int(seconds * RATE), 0))))) == 10


@pytest.mark.parametrize(("end", "count"), [(2.3, 0), (2.6, 1)])
def test_the_last_take_is_kept_if_it_is_whole(end, count):
    assert len(utterances(blocks(scene(-60, (2, 0.4))[: int(end * RATE)]))) == count


def test_ctrl_c_waits_for_the_audio_that_is_already_recorded(cli, tmp_path, monkeypatch):
    def stream(*_, callback):
        for block in blocks(scene(-60, (2, 0.4), (5, 3), (12, 0.4))):
            callback(block.pcm[:, None], BLOCK, None, SimpleNamespace(input_overflow=False))
        return SimpleNamespace(start=list, close=list)

    def interrupted(engine, waiting, follow=live.follow):
        signal.raise_signal(signal.SIGINT)
        return follow(engine, waiting)

    device = {"index": 0, "name": "mock", "max_input_channels": 1, "default_samplerate": RATE}
    portaudio = SimpleNamespace(
        query_devices=lambda *a: device if a else [device], InputStream=stream
    )
    monkeypatch.setattr(capture, "_sounddevice", lambda: portaudio)
    monkeypatch.setattr(live, "follow", interrupted)
    done = cli("listen", "--save", tmp_path, "--as", "on")
    assert (done.status, len(corpus.clips(tmp_path))) == (0, 2)
    assert "not saved: it went on" in done.err


def test_a_word_that_lost_audio_tore_is_not_saved():
    pcm = scene(-60, (2, 0.6), (5, 0.4))
    found = utterances(blocks(pcm[: int(2.2 * RATE)]) + blocks(pcm[int(2.4 * RATE) :], 1))
    assert [len(pcm) / RATE for pcm in found] == pytest.approx([1.2], abs=0.1)


def test_clips_never_replace_each_other(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda _: "same-second")
    folders = [clips.ClipFolder(tmp_path, ["on", "unsaid"]) for _ in range(2)]
    paths = [folders[n % 2].add("on", np.full(100, n, np.int16)) for n in range(4)]
    assert [audio.read(path)[0] for path in paths] == [0, 1, 2, 3]
    assert [path.name for path in tmp_path.iterdir()] == ["on"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--as", "on"], "needs --save"),
        (["--seconds", "nan"], "above 0"),
        (["--save", "file"], "is a file"),
        (["--save", ".", "--as", "file"], "is a file"),
        *[(["--save", "new", "--as", word], "cannot be the name") for word in ("", "..", "a\nb")],
    ],
)
def test_bad_options_are_refused_before_listening(arguments, message, cli, tmp_path, monkeypatch):
    monkeypatch.delattr(capture, "microphone")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    done = cli("listen", *arguments)
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert message in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
