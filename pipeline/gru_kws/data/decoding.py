"""What FFmpeg decodes from a file, with a guard for each case where it would silently be wrong."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, groupby
from pathlib import Path
from typing import IO, cast

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from gru_kws.errors import KwsError

_OPTIONS = {
    # A playlist would make FFmpeg open other files and addresses.
    "protocol_whitelist": "none",
    # Searching a WAV file's samples for compressed audio would take most of a clip's time.
    "max_probe_packets": "1",
}
_FAILURES = (av.FFmpegError, ValueError, OSError)
_LOUDEST_FLOAT = 32
"""30 dB above full scale. A file with larger samples was written on the scale of integers."""
_DAMAGED_SHARE = 0.01
_JOINED_SAMPLES = 1 << 15


def _open(file: IO[bytes], **options: str) -> InputContainer:
    return av.open(file, "r", container_options=_OPTIONS | options, metadata_errors="ignore")


def has_sound(source: Path | bytes) -> bool:
    """Whether a file, or the first bytes of one, begins with sound that FFmpeg can decode."""
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        with suppress(*_FAILURES), _open(file) as container:
            return bool(container.streams.audio and next(container.decode(audio=0), None))
        return False


def _samples_follow(file: io.BufferedReader, end: int) -> bool:
    """Whether a WAV file goes on past its stated `end` with something other than tags."""
    left = file.seek(0, io.SEEK_END) - (end := end + end % 2)
    file.seek(end)
    name, size = file.read(4), int.from_bytes(file.read(4), "little")
    is_chunk = name.isascii() and name.decode().isprintable() and size < left
    return left > 8 and not is_chunk and name[:3] not in (b"ID3", b"TAG")


def _packets(path: Path, file: io.BufferedReader) -> Iterator["av.Packet[av.AudioStream]"]:
    """Those of the track that a player would take."""
    with _open(file) as container:
        if not (tracks := container.streams.audio):
            raise KwsError(f"{path} has no sound track")
        track = next((t for t in tracks if t.disposition & Disposition.default), tracks[0])
        end = 0
        for packet in container.demux(track):
            yield packet
            end = (packet.pos or 0) + packet.size if packet.size else end
        is_plain_wav = container.format.name == "wav" and track.codec_context.name.startswith(
            "pcm_"
        )
    # A recorder that was stopped leaves the length that it wrote last, and FFmpeg believes it.
    if is_plain_wav and file.seekable() and end and _samples_follow(file, end):
        file.seek(0)
        with _open(file, ignore_length="1") as container:
            for packet in container.demux(audio=0):
                if rest := bytes(packet)[max(end - (packet.pos or 0), 0) :]:
                    unread = cast("av.Packet[av.AudioStream]", av.Packet(rest))
                    unread.stream = packet.stream
                    yield unread


def _frames(path: Path, file: io.BufferedReader) -> Iterator[av.AudioFrame]:
    """A file that was cut off ends in a broken packet. Many more mean that it is damaged."""
    good = broken = 0
    for packet in _packets(path, file):
        try:
            frames = packet.decode()
        except av.FFmpegError:
            broken += 1
            continue
        for frame in frames:
            if packet.stream.codec_context.name.startswith("pcm_f"):
                _check_scale(path, frame)
            good += 1
            yield frame
    if broken > (2 + _DAMAGED_SHARE * good if good else 0):
        raise KwsError(f"{path} is damaged: {broken} of its {good + broken} packets do not decode")
    if not good:
        raise KwsError(f"{path} is empty: it holds no samples")


def _check_scale(path: Path, frame: av.AudioFrame) -> None:
    if not (peak := np.abs(frame.to_ndarray()).max()) <= _LOUDEST_FLOAT:
        raise KwsError(
            f"{path} holds float samples that reach {peak:g}, where full scale is 1: "
            "save them as 16-bit integers, or divide them by 32768"
        )


def _read(path: Path) -> Iterator[av.AudioFrame]:
    with path.open("rb") as file:
        if not (start := file.peek(4)):
            raise KwsError(f"{path} is empty: it holds no samples")
        if start.startswith(b"RIFX"):  # FFmpeg reads its samples in the wrong byte order
            raise KwsError(f"{path} is a big-endian WAV file: save it as an ordinary one")
        with _explained(path):
            yield from _frames(path, file)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except _FAILURES:
        raise KwsError(
            f"{path} is not a readable recording: it is damaged, truncated or no audio file"
        ) from None


def sample_rate(path: Path) -> int:
    return next(_read(path)).sample_rate


def decode(path: Path, rate: int) -> Iterator[NDArray[np.int16]]:
    """The samples at `rate`, in pieces of shape [samples, channels]."""
    # Files that were joined may change their format on the way.
    for (own_rate, *_), frames in groupby(_read(path), _format):
        resampler = av.AudioResampler("s16", rate=rate)
        with _explained(path):
            for frame in chain(frames if own_rate == rate else _joined(frames), [None]):
                yield from map(_samples, resampler.resample(frame))


def _joined(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Resampling each of an MP3 file's short frames would take longer than decoding it."""
    held = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # a gap in the times would be refused
        held.write(frame)
        if held.samples >= _JOINED_SAMPLES:
            yield cast(av.AudioFrame, held.read())
    if rest := held.read():
        yield rest


def _format(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.format.name, frame.layout.name


def _samples(frame: av.AudioFrame) -> NDArray[np.int16]:
    return np.asarray(frame.to_ndarray().reshape(frame.samples, -1), np.int16)
