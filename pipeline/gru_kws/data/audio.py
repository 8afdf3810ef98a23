"""Recordings in, 16 kHz mono 16-bit samples out."""

import io
import mimetypes
import wave
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gru_kws.data import decoding
from gru_kws.data.folders import LeftOut, files_below
from gru_kws.errors import KwsError

SAMPLE_RATE = 16_000
CHUNK = 4 * SAMPLE_RATE
MAX_WHOLE_HOURS = 4
_OPPOSED = 0.5
"""A channel whose correlation with the main one is below minus this is in opposite phase."""

Pcm = NDArray[np.int16]

TAIL = np.zeros(3 * SAMPLE_RATE // 2, np.int16)
"""Follows a recording: a sentence that could go on is reported only after a pause."""


def to_pcm(samples: NDArray[np.floating]) -> Pcm:
    """Round and clip samples that are already on the 16-bit scale."""
    return np.asarray(np.clip(np.rint(samples), -32768, 32767), np.int16)


def rechunk(pieces: Iterable[Pcm], size: int = CHUNK) -> Iterator[Pcm]:
    """The same samples, with small pieces joined until they reach `size`."""
    held: list[Pcm] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece)
        if count >= size:
            yield np.concatenate(held)
            held, count = [], 0
    if count:
        yield np.concatenate(held)


def _mono(chunks: Iterable[Pcm]) -> Iterator[Pcm]:
    """The mean of the channels, with those in opposite phase turned over so that none cancels.

    FFmpeg would mix a microphone array as surround sound, and drop a channel.
    """
    signs = np.ones(0, np.float32)
    for chunk in chunks:
        if (channels := chunk.shape[1]) == 1:
            yield chunk[:, 0]
            continue
        samples = np.ascontiguousarray(chunk.T, np.float32)
        centred = samples - samples.mean(axis=1, keepdims=True)
        covariance = centred @ centred.T
        size = np.sqrt(covariance.diagonal())
        main = np.argmax(size >= size.max() / 2)
        clear = np.abs(covariance[main]) > _OPPOSED * size * size[main]
        signs = signs if len(signs) == channels else np.ones(channels, np.float32)
        signs = np.where(clear, np.sign(covariance[main]) * signs[main], signs)
        yield to_pcm(signs @ samples / channels)


def check_channel(channel: int | None, channels: int, name: object) -> None:
    if channel is not None and channel not in range(1, channels + 1):
        count = "one channel" if channels == 1 else f"channels 1 to {channels}"
        raise KwsError(f"{name} has {count}, and no channel {channel}")


def read_chunks(path: Path, channel: int | None = None) -> Iterator[Pcm]:
    """Decode a recording of any length in constant memory: the mix, or a channel counted from 1."""
    pieces = decoding.decode(path, SAMPLE_RATE)
    for channels, alike in groupby(pieces, lambda piece: piece.shape[1]):
        check_channel(channel, channels, path)
        chunks = rechunk(alike)
        yield from _mono(chunks) if channel is None else (each[:, channel - 1] for each in chunks)


def between(chunks: Iterable[Pcm], start: int, end: int) -> Iterator[Pcm]:
    """The samples from `start` up to `end`."""
    for chunk in chunks:
        if len(part := chunk[max(start, 0) : end]):
            yield part
        start, end = start - len(chunk), end - len(chunk)
        if end <= 0:
            return


def join(chunks: Iterable[Pcm], max_seconds: float, too_long: str) -> Pcm:
    """All the samples, or the error `too_long` as soon as they pass the limit."""
    held, count = [np.zeros(0, np.int16)], 0
    for chunk in chunks:
        held.append(chunk)
        if (count := count + len(chunk)) > max_seconds * SAMPLE_RATE:
            raise KwsError(too_long)
    return np.concatenate(held)


def read(path: Path) -> Pcm:
    """Decode a recording that must fit in memory."""
    too_long = f"{path} is over {MAX_WHOLE_HOURS} hours long: cut it into parts"
    return join(read_chunks(path), MAX_WHOLE_HOURS * 3600, too_long)


def to_wav(pcm: Pcm) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, len(pcm), "NONE", ""))
        file.writeframes(pcm.astype(np.int16, casting="safe").tobytes())
    return buffer.getvalue()


def write(path: Path, pcm: Pcm) -> None:
    """Write a new WAV file. An existing file is never replaced."""
    content = to_wav(pcm)
    with path.open("xb") as file:
        file.write(content)


def among(files: Iterable[Path]) -> list[Path]:
    """The `files` that are recordings, damaged or not.

    Opening each of 100,000 files would take long, so one that has sound vouches for all with its
    suffix. So does a suffix's media type.
    """
    by_suffix: dict[str, list[Path]] = {}
    for path in (files := list(files)):
        by_suffix.setdefault(path.suffix.lower(), []).append(path)
    media_types = mimetypes.MimeTypes().types_map[True]  # Python's own, the same on every system
    found = set(filter(decoding.has_sound, by_suffix.pop("", [])))
    for suffix, paths in by_suffix.items():
        kind = media_types.get(suffix, "").partition("/")[0]
        if kind == "audio" or (
            kind not in ("text", "image") and any(map(decoding.has_sound, paths))
        ):
            found.update(paths)
    return [path for path in files if path in found]


def recordings(folder: Path, left_out: LeftOut | None = None) -> list[Path]:
    """Every recording below `folder`, sorted, without hidden files."""
    left_out = LeftOut() if left_out is None else left_out
    found = among(files := files_below(folder, left_out))
    others = sorted(set(files).difference(found))
    left_out["no audio that FFmpeg can read"] += [str(path.relative_to(folder)) for path in others]
    return found
