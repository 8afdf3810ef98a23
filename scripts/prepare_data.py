"""Lays out two sets in the form that `gru-kws train` reads. Usage: prepare_data.py DATA

`all_commands` joins `speech_commands` and `more_commands`. The first passed through Opus, so the
second does here: otherwise the codec's absence would mark its three words. `rooms_wav` has the
impulse responses of `rooms`, which are MATLAB files, as audio, and those of `more_rooms` that start
with their direct sound.
"""

import io
import sys
from pathlib import Path

import numpy as np
import scipy.io
import soundfile

from gru_kws.data.audio import SAMPLE_RATE

OPUS_COMPRESSION = 0.93
"""libsndfile's level for 22 kbit/s."""
LATEST_DIRECT_SOUND = 0.05
"""In seconds."""


def join_commands(data: Path) -> None:
    for source in ("speech_commands", "more_commands"):
        for clip in (data / source).glob("*/*.wav"):
            target = data / "all_commands" / clip.parent.name / clip.name
            if target.exists():
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if source == "speech_commands":
                target.hardlink_to(clip)
                continue
            coded, samples = io.BytesIO(), soundfile.read(clip)[0]
            options = {"format": "OGG", "subtype": "OPUS", "compression_level": OPUS_COMPRESSION}
            soundfile.write(coded, samples, SAMPLE_RATE, **options)
            coded.seek(0)
            soundfile.write(target, soundfile.read(coded)[0].clip(-1, 1), SAMPLE_RATE, "PCM_16")


def convert_rooms(data: Path) -> None:
    for room in (data / "rooms").glob("*/*.mat"):
        target = data / "rooms_wav" / room.parent.name / f"{room.stem}.wav"
        target.parent.mkdir(parents=True, exist_ok=True)
        response = scipy.io.loadmat(room)["h_air"].ravel()
        soundfile.write(target, 0.9 * response / np.abs(response).max(), 48_000, "PCM_24")
    for room in (data / "more_rooms/train").glob("*.wav"):
        response, rate = soundfile.read(room, always_2d=True)
        if np.abs(response[:, 0]).argmax() < LATEST_DIRECT_SOUND * rate:
            target = data / "rooms_wav/train" / room.name
            soundfile.write(target, response[:rate, 0], rate, "PCM_24")


if __name__ == "__main__":
    join_commands(Path(sys.argv[1]))
    convert_rooms(Path(sys.argv[1]))
