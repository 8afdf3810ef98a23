"""`check`, on real speech with each fault put into it."""

import json
from itertools import islice

import numpy as np
import pytest
import soundfile

from gru_kws.check import diagnosis
from gru_kws.data import audio
from gru_kws.targets import demo

RATE = audio.SAMPLE_RATE


def in_blocks(change):
    def fault(pcm, rng):
        size = rng.choice([128, 160, 256, 320, 512])
        return change(pcm[: len(pcm) // size * size].reshape(-1, size).copy(), rng).ravel()

    return fault


@in_blocks
def drop(blocks, rng):
    return np.delete(blocks, np.s_[rng.integers(10) :: 10], 0)


@in_blocks
def drop_at_random(blocks, rng):
    return blocks[rng.random(len(blocks)) > 0.1]


@in_blocks
def zero(blocks, rng):
    blocks[rng.choice(len(blocks), 3)] = 0
    return blocks


@in_blocks
def repeat(blocks, rng):
    chosen = rng.integers(2, len(blocks), 2)
    blocks[chosen] = blocks[chosen - rng.integers(1, 3)]
    return blocks


FAULTS = {
    "30 dB less": ("too quiet", lambda pcm, _: pcm // 32),
    "15 dB more": ("clipped", lambda pcm, _: audio.to_pcm(pcm * 5.6)),
    "clipped below full scale": ("clipped", lambda pcm, _: pcm.clip(-5000, 5000)),
    "swapped": ("wrong byte order", lambda pcm, _: pcm.byteswap()),
    "a lost byte": (
        "wrong alignment",
        lambda pcm, _: np.delete(pcm.view(np.uint8), [30_000, -1]).view(np.int16),
    ),
    "unsigned": ("wrong alignment", lambda pcm, _: pcm ^ np.int16(-32768)),
    "too far left": ("wrong alignment", lambda pcm, _: pcm << 3),
    "no sign": ("wrong alignment", lambda pcm, _: (pcm.view(np.uint16) >> 2).view(np.int16)),
    "32-bit words": ("wrong alignment", lambda pcm, _: (pcm.astype(np.int32) << 16).view(np.int16)),
    "24-bit words": (
        "wrong alignment",
        lambda pcm, _: (
            np.pad(pcm.view(np.uint8).reshape(-1, 2), ((0, 0), (1, 0))).ravel().view(np.int16)
        ),
    ),
    "cut out": ("dropped blocks", drop),
    "zeroed": ("dropped blocks", zero),
    "stale": ("repeated blocks", repeat),
}


@pytest.fixture(scope="module")
def captures(data):
    """Five seconds of speech each, with a peak of -6 dBFS and a microphone's hiss."""
    rng = np.random.default_rng(0)
    speech = (audio.read(path)[: 5 * RATE] for path in audio.recordings(data / "speech/test")[::5])
    return [
        audio.to_pcm(pcm * (16384 / np.abs(pcm / 1).max()) + rng.normal(0, 3, len(pcm)))
        for pcm in islice((pcm for pcm in speech if len(pcm) == 5 * RATE), 50)
    ]


def names(pcm, rate=RATE):
    return [fault.name for fault in diagnosis.faults(pcm, rate)]


@pytest.mark.slow
def test_sound_captures_have_no_fault(captures):
    assert list(map(names, captures)) == [[]] * 50


@pytest.mark.slow
@pytest.mark.parametrize("how", FAULTS)
def test_each_fault_is_named_on_fifty_captures(captures, how):
    (name, spoil), rng = FAULTS[how], np.random.default_rng(1)
    assert [names(spoil(pcm, rng)) for pcm in captures] == [[name]] * 50


@pytest.mark.slow
def test_blocks_cut_out_at_random_are_found_unless_they_fall_in_pauses(captures):
    rng = np.random.default_rng(1)
    assert sum(names(drop_at_random(pcm, rng)) == ["dropped blocks"] for pcm in captures) >= 49


def test_a_generated_tone_and_digital_silence_are_no_repeats():
    assert names(np.pad(audio.to_pcm(8000 * np.sin(np.arange(RATE) * np.pi / 20)), RATE)) == []
    assert names(np.full(RATE, -1, np.int16)) == ["silent"]


def test_the_command_judges_the_live_channel_at_its_own_rate(cli, tmp_path):
    pcm = demo.recording()
    assert "no fault found\nnot checked: blocks lost in a pause" in cli("check", demo.PATH).out
    soundfile.write(tmp_path / "a.wav", np.stack([0 * pcm, pcm.byteswap()], 1), 48_000)
    done = cli("check", tmp_path / "a.wav", "--json")
    found = json.loads(done.out)
    assert (done.status, found["channel"], found["faults"][0]["name"]) == (1, 1, "wrong byte order")
    audio.write(tmp_path / "short.wav", pcm[:100])
    assert "too short" in cli("check", tmp_path / "short.wav").err
