# /// script
# dependencies = ["faster-whisper>=1.2", "soundfile", "soxr", "torch", "transformers"]
# ///
"""Writes datasets/transcripts: what Whisper hears in the training speech that has no transcript.

Usage: uv run scripts/transcribe.py DATA

A recording gets no line if Whisper is unsure of it, and training then treats it as untranscribed.
prepare_data.py copies the files into DATA, and replaces none: delete its older copies first.
"""

import re
import sys
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile
import soxr
from ctranslate2.converters import TransformersConverter
from faster_whisper import BatchedInferencePipeline, WhisperModel
from numpy.typing import NDArray

MODEL = "openai/whisper-base"
OUT = Path(__file__).parent.parent / "datasets/transcripts"
RATE, BATCH = 16_000, 8
WINDOW_SECONDS, LEAD_SECONDS, GAP_SECONDS = 30, 0.2, 0.7
LEAST_PROBABILITY = 0.7
"""Of a recording's words, on average."""
GARBLED = re.compile(r"^[^A-Z]|[^.?!]$|^\S+$|(.{2,30})\1{4}")
"""No whole sentence, since words went to a neighbour or came from one, or a loop."""

Audio = NDArray[np.float32]
Window = dict[str, Audio]


def _trimmed(path: Path) -> Audio:
    """At one level, without the quiet at its ends, and followed by a gap."""
    channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
    samples = soxr.resample(channels[:, 0], rate, RATE)
    samples /= max(np.abs(samples).max(), 1e-4)
    loud = np.flatnonzero(np.abs(samples) > 0.1)
    if len(loud):
        samples = samples[max(loud[0] - int(LEAD_SECONDS * RATE), 0) : loud[-1] + RATE // 4]
    return np.pad(samples, (0, int(GAP_SECONDS * RATE)))


def _batches(folder: Path) -> Iterator[list[Window]]:
    """Whisper takes as long for a short recording as for 30 s, so several share a window."""
    batch: list[Window] = [{}]
    for path in sorted(folder.iterdir()):
        if path.suffix == ".txt" or len(samples := _trimmed(path)) > WINDOW_SECONDS * RATE:
            continue
        most = WINDOW_SECONDS * RATE - len(samples)
        fitting = [window for window in batch if sum(map(len, window.values())) <= most]
        if fitting:
            fitting[0][path.name] = samples
        elif len(batch) < BATCH:
            batch.append({path.name: samples})
        else:
            yield batch
            batch = [{path.name: samples}]
    yield batch


def _heard(whisper: BatchedInferencePipeline, batch: list[Window]) -> Iterator[tuple[str, str]]:
    clips = {name: samples for window in batch for name, samples in window.items()}
    ends = np.cumsum([len(samples) / RATE for samples in clips.values()])
    edges = [0.0, *ends[np.cumsum(list(map(len, batch))) - 1]]
    tokens = whisper.model.hf_tokenizer.get_vocab()
    segments, _ = whisper.transcribe(
        np.concatenate(list(clips.values())),
        language="en",
        beam_size=1,
        batch_size=BATCH,
        word_timestamps=True,
        max_new_tokens=140,
        clip_timestamps=[{"start": a, "end": b} for a, b in pairwise(edges)],
        # Without digits, it spells each number as it was said.
        suppress_tokens=[-1, *(i for t, i in tokens.items() if re.fullmatch(r"[^<]*[0-9].*", t))],
    )
    words = [word for segment in segments for word in segment.words]
    # A last word often takes in the gap behind it.
    owners = np.searchsorted(ends + LEAD_SECONDS, [word.end for word in words])
    for index, name in enumerate(clips):
        own = [word for word, owner in zip(words, owners, strict=True) if owner == index]
        text = "".join(word.word for word in own).strip()
        sure = own and np.mean([word.probability for word in own]) >= LEAST_PROBABILITY
        if sure and not GARBLED.search(text):
            yield name, text


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as converted:
        converter = TransformersConverter(MODEL, copy_files=["tokenizer.json"])
        converter.convert(converted, quantization="int8", force=True)
        whisper = BatchedInferencePipeline(WhisperModel(converted, "cpu", compute_type="int8"))
    OUT.mkdir(exist_ok=True)
    for folder in sorted(data.glob("more_speech/train/*-untranscribed")):
        lines = []
        for batch in _batches(folder):
            for name, text in _heard(whisper, batch):
                lines.append(f"{name} {text}\n")
                print(lines[-1], end="", flush=True)
        (OUT / f"{folder.name}.trans.txt").write_text("".join(sorted(lines)), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
