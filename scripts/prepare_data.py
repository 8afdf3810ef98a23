"""Lays out what the shipped models learned from, as `gru-kws train` reads it.

Usage: prepare_data.py DATA

The published archives hold more than the models learned from, so the recordings that
datasets/lists/shipped names are linked into `all_commands`, `listed_speech` and `listed_noise`.
`rooms_wav` has the impulse responses of `rooms`, which are MATLAB files, as audio, and those of
`more_rooms` that start with their direct sound. The `*-untranscribed` folders of speech get the
model-labelled transcripts of datasets/transcripts.
"""

import csv
import io
import re
import sys
from pathlib import Path

import numpy as np
import scipy.io
import soundfile

from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.files import atomic, shipped

PICKED = {
    "speech-commands": (
        ("speech_commands_v1", "speech_commands", "more_commands"),
        r"([^/]+/[^/]+)\.wav",
        "all_commands",
    ),
    "librispeech-dev": (("speech",), r"(?:.*/)?([\d-]+)\.(?:flac|wav)", "listed_speech"),
    "esc10": (("noise",), r"train/(?:.*-)?([123]-\d+-[A-Z])[-\d]*\.wav", "listed_noise"),
}
"""For each list: the folders to look in, how a path gives a name, and the folder to fill."""
OPUS_COMPRESSION = 0.93
"""libsndfile's level for 22 kbit/s."""
LATEST_DIRECT_SOUND = 0.05
"""In seconds."""


def _through_opus(clip: Path, target: Path) -> None:
    """`more_commands` goes with a copy of the other clips that passed through Opus. The codec's
    absence would otherwise mark its three words."""
    coded = io.BytesIO()
    options = {"format": "OGG", "subtype": "OPUS", "compression_level": OPUS_COMPRESSION}
    soundfile.write(coded, soundfile.read(clip)[0], SAMPLE_RATE, **options)
    coded.seek(0)
    with atomic(target) as stage:
        samples = soundfile.read(coded)[0].clip(-1, 1)
        soundfile.write(stage, samples, SAMPLE_RATE, "PCM_16", format="WAV")


def pick(data: Path, name: str) -> int:
    """Link the recordings of one list, with their transcripts. Returns how many were not found."""
    sources, pattern, folder = PICKED[name]
    wanted = set((shipped("datasets") / f"lists/shipped/{name}.txt").read_text().split())
    for source in sources:
        for path in (data / source).rglob("*"):
            place = path.relative_to(data / source)
            match = re.fullmatch(pattern, place.as_posix())
            if not match or match[1] not in wanted:
                continue
            wanted.remove(match[1])
            if (target := data / folder / place).exists():
                continue
            if not target.parent.exists():
                target.parent.mkdir(parents=True)
                for transcript in path.parent.glob("*.trans.txt"):
                    (target.parent / transcript.name).hardlink_to(transcript)
            if source == "more_commands":
                _through_opus(path, target)
            else:
                target.hardlink_to(path)
    return len(wanted)


def _transcripts(table: Path) -> list[tuple[str, str]]:
    """The recordings and texts of AN4's table, or of Common Voice's old or new one."""
    text = table.read_text(encoding="utf-8")
    if table.suffix == ".transcription":
        return [(f"{n}.wav", said) for said, n in re.findall(r"<s> (.*) </s> \((.*)\)", text)]
    if table.suffix == ".csv":
        rows = csv.DictReader(io.StringIO(text))
        return [(row["filename"].replace("/", "-"), row["text"]) for row in rows]
    rows = csv.DictReader(io.StringIO(text), delimiter="\t", quoting=csv.QUOTE_NONE)
    return [(row["path"], row["sentence"]) for row in rows]


def convert_transcripts(data: Path) -> None:
    for table in (data / "more_speech/train").glob("*/*"):
        target = table.with_suffix(".trans.txt")
        if table.suffix in (".transcription", ".csv", ".tsv") and not target.exists():
            lines = [
                f"{n} {said}\n" for n, said in _transcripts(table) if (table.parent / n).exists()
            ]
            with atomic(target) as stage:
                stage.write_text("".join(lines), encoding="utf-8")


def add_transcripts(data: Path) -> None:
    """Those of transcribe.py, for the folders that come without any."""
    for transcript in shipped("datasets").glob("transcripts/*.trans.txt"):
        folder = data / "more_speech/train" / transcript.name.removesuffix(".trans.txt")
        if folder.is_dir() and not (target := folder / transcript.name).exists():
            with atomic(target) as stage:
                stage.write_bytes(transcript.read_bytes())


def convert_rooms(data: Path) -> None:
    for room in [*data.glob("rooms/*/*.mat"), *data.glob("more_rooms/train/*.wav")]:
        if (target := data / "rooms_wav" / room.parent.name / f"{room.stem}.wav").exists():
            continue  # training knows a checkpoint by the times of its files
        if room.suffix == ".mat":
            response, rate = scipy.io.loadmat(room)["h_air"].ravel(), 48_000
            response = 0.9 * response / np.abs(response).max()
        else:
            channels, rate = soundfile.read(room, always_2d=True)
            if np.abs(channels[:, 0]).argmax() >= LATEST_DIRECT_SOUND * rate:
                continue
            response = channels[:rate, 0]
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic(target) as stage:
            soundfile.write(stage, response, rate, "PCM_24", format="WAV")


def prepare(data: Path) -> dict[str, int]:
    """Returns how many recordings of each list `data` lacks."""
    convert_transcripts(data)
    add_transcripts(data)
    convert_rooms(data)
    return {name: pick(data, name) for name in PICKED}


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
