"""The takes that a model learned from, so that they are never scored."""

import base64
import hashlib
from collections.abc import Sequence

import numpy as np

from gru_kws.data.audio import Pcm
from gru_kws.data.corpus import Recording
from gru_kws.errors import KwsError
from gru_kws.evaluation import fingerprints
from gru_kws.model.model import Model
from gru_kws.progress import progress

FINGERPRINTS, HASHES = "learned_sounds", "learned_takes"
"""In the model's metrics. Older models have only hashes, which know just the very same samples."""
MANY_CLIPS = 5000
"""Of more clips than this, those that Speech Commands' names mark for training are not stored."""
_BYTES = {FINGERPRINTS: fingerprints.BYTES, HASHES: 5}
_REACH = 256


def _hash(pcm: Pcm) -> bytes:
    """Of the samples around the loudest one."""
    loudest = int(np.abs(pcm.astype(np.int32)).argmax())
    around = np.trim_zeros(pcm[max(loudest - _REACH, 0) : loudest + _REACH])
    return hashlib.blake2b(around.astype("<i2").tobytes(), digest_size=_BYTES[HASHES]).digest()


def _stored(model: Model | None, key: str) -> set[bytes]:
    if model is None:
        return set()
    try:
        joined = base64.b64decode(model.metrics.get(key, ""), validate=True)
        rows = np.frombuffer(joined, np.uint8).reshape(-1, _BYTES[key])
    except (ValueError, TypeError):
        raise KwsError(f"the model's metrics are damaged at {key!r}") from None
    return {row.tobytes() for row in rows} | _stored(model.wake_model, key)


class Takes:
    """Those that any of the models learned from."""

    def __init__(self, *models: Model) -> None:
        self._hashes = {each for model in models for each in _stored(model, HASHES)}
        joined = b"".join(each for model in models for each in _stored(model, FINGERPRINTS))
        self._fingerprints = np.frombuffer(joined, np.uint8).reshape(-1, fingerprints.BYTES)

    def __bool__(self) -> bool:
        return bool(self._hashes or len(self._fingerprints))

    def __contains__(self, pcm: Pcm) -> bool:
        is_same = bool(pcm.any()) and _hash(pcm) in self._hashes
        return is_same or fingerprints.is_among(pcm, self._fingerprints)


def metrics(base: Model | None, clips: Sequence[Recording] = ()) -> dict[str, str]:
    """What a model stores that starts from `base` and learns from the clips."""
    found = {key: _stored(base, key) for key in _BYTES}
    unmarked = [clip for clip in clips if len(clips) <= MANY_CLIPS or not clip.named_for_training]
    for clip in progress(unmarked, "fingerprints"):
        found[FINGERPRINTS].update(fingerprints.of_takes(clip.pcm()))
    return {
        key: base64.b64encode(b"".join(sorted(own))).decode() for key, own in found.items() if own
    }
