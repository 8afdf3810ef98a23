"""The usual faults of audio that was captured from a device's microphone."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gru_kws.check import glitches
from gru_kws.data import levels
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.errors import KwsError

SHORTEST_SECONDS, LONGEST_SECONDS = 0.25, 600
QUIET_DBFS = -40
_WINDOW = 3072
_SMOOTHER_BITS = 1.5


@dataclass(frozen=True)
class Fault:
    name: str
    explanation: str


@dataclass(frozen=True)
class Diagnosis:
    """Of the loudest `channel`, counted from 0. `level` is its loudest 300 ms in dBFS."""

    seconds: float
    channels: int
    channel: int
    level: float
    faults: tuple[Fault, ...]


def _roughness(pcm: Pcm) -> float:
    """The bits that the change between two samples takes, without bits that are never set."""
    used = int(np.bitwise_or.reduce(pcm.view(np.uint16))) or 1
    return float(np.log2(1 + np.abs(np.diff(pcm.astype(np.float32))) / (used & -used)).mean())


def _from_bytes(pcm: Pcm, offset: int, width: int) -> Pcm:
    content = pcm.view(np.uint8)[offset:]
    words = content[: len(content) // width * width].reshape(-1, width)
    return np.ascontiguousarray(words[:, :2]).view(np.int16)[:, 0]


_REREADINGS: dict[Fault, Callable[[Pcm], list[Pcm]]] = {
    Fault("wrong byte order", "the two bytes of each sample are swapped"): lambda pcm: [
        pcm.byteswap()
    ],
    Fault("wrong alignment", "the samples are one byte out of step: a byte was lost or added"): (
        lambda pcm: [_from_bytes(pcm, 1, 2)]
    ),
    Fault("wrong alignment", "24-bit samples were read as 16-bit ones"): (
        lambda pcm: [_from_bytes(pcm, offset, 3) for offset in range(3)]
    ),
}


def _misread(pcm: Pcm) -> Fault | None:
    """Sound is smooth, so the right way to read its bytes is the one that gives small changes."""
    windows = [pcm[start : start + _WINDOW] for start in range(0, len(pcm) - _WINDOW + 1, _WINDOW)]
    votes: Counter[Fault] = Counter()
    for window in (sounds := [window for window in windows if window.min() < window.max()]):
        rough = {fault: min(map(_roughness, read(window))) for fault, read in _REREADINGS.items()}
        if rough[best := min(rough, key=rough.__getitem__)] < _roughness(window) - _SMOOTHER_BITS:
            votes[best] += 1
    return votes.most_common(1)[0][0] if votes.total() > len(sounds) / 10 else None


def _stays_at_the_ends(samples: NDArray[np.float32]) -> bool:
    """Whether many more samples lie on the extremes than just inside them."""
    values = np.unique_counts(samples).counts
    return bool(
        max(values[0], values[-1])
        > 8 + 4 * max(values[1:4].max(initial=0), values[-4:-1].max(initial=0))
    )


def _misaligned(pcm: Pcm) -> Fault | None:
    samples = pcm.astype(np.float32)
    changes, double_changes = np.abs(np.diff(samples)), np.abs(samples[2:] - samples[:-2])
    if changes.mean() > 2 * double_changes.mean() + 1:
        cause = "every other sample does not belong: 32-bit words or two channels were read as one"
        return Fault("wrong alignment", f"{cause} 16-bit channel")
    span = samples.max() - samples.min()
    whole_range = span >= 1000 and span > 0.97 * 2 ** np.ceil(np.log2(span))
    # Clipped sound also leaps from end to end, but it stays at the ends.
    if whole_range and np.sum(changes > 0.8 * span) >= 4 and not _stays_at_the_ends(samples):
        return Fault(
            "wrong alignment",
            "the samples wrap around: they are unsigned, lost their sign, or are shifted left",
        )
    return None


def _clipped(pcm: Pcm) -> int:
    """The number of samples on a flat top, which a converter may put below full scale."""
    low, high = int(pcm.min()), int(pcm.max())
    flat = ((pcm >= high - 1) & (high > 1000)) | ((pcm <= low + 1) & (low < -1000))
    is_full_scale = max(high, -low) >= levels.FULL_SCALE - 1
    in_a_row = np.sum(flat[2:] & flat[1:-1] & flat[:-2])
    return int(flat.sum()) if flat.sum() >= 16 and (is_full_scale or in_a_row >= 4) else 0


def loudest_dbfs(pcm: Pcm, rate: int) -> float:
    return float(levels.dbfs(levels.loudest_rms(pcm[:: max(round(rate / SAMPLE_RATE), 1)]) ** 2))


def faults(pcm: Pcm, rate: int) -> Iterator[Fault]:
    """Those of one channel with speech in it, at the rate that it was captured at."""
    if pcm.min() == pcm.max():
        yield Fault("silent", f"every sample is {pcm[0]}: check the power, clock and channel")
        return
    if scrambled := _misread(pcm) or _misaligned(pcm):
        yield scrambled  # no other measure means anything until this is mended
        return
    if (level := loudest_dbfs(pcm, rate)) < QUIET_DBFS:
        yield Fault(
            "too quiet",
            f"the loudest sound is at {level:.0f} dBFS, and speech should reach {QUIET_DBFS}: "
            "raise the gain, or check that the samples lie in the top bits of their words",
        )
    if count := _clipped(pcm):
        yield Fault("clipped", f"{count:,} samples lie on flat tops: lower the gain")

    def where(places: list[int]) -> str:
        return f"found {len(places):,}, the first at {places[0] / rate:.3f} s"

    if repeats := glitches.repeats(pcm, rate):
        yield Fault("repeated blocks", f"{where(repeats)}: a buffer is read before it is refilled")
    lost = glitches.gaps(pcm, rate)
    if not lost and not repeats:  # a repeated block does not fit its neighbours either
        lost = glitches.splices(pcm)
    if lost:
        yield Fault("dropped blocks", f"{where(lost)}: the buffers are not read in time")


def examine(pieces: Iterable[Pcm], rate: int, name: str) -> Diagnosis:
    """`pieces` have the shape [samples, channels], and were neither resampled nor mixed."""
    held, count = [], 0
    for piece in pieces:
        held.append(piece)
        if (count := count + len(piece)) > LONGEST_SECONDS * rate:
            raise KwsError(f"{name} is over {LONGEST_SECONDS // 60} minutes long: cut a part out")
        if piece.shape[1] != held[0].shape[1]:
            raise KwsError(f"{name} changes its number of channels: cut a part out")
    if count < SHORTEST_SECONDS * rate:
        raise KwsError(f"{name} is too short to judge: record a few seconds of speech")
    channels = np.ascontiguousarray(np.concatenate(held).T)
    loudness = [loudest_dbfs(pcm, rate) for pcm in channels]
    best = int(np.argmax(loudness))
    found = tuple(faults(channels[best], rate))
    return Diagnosis(count / rate, len(channels), best, loudness[best], found)
