"""Fingerprints of the takes that a model learned from, so that they are never scored."""

import base64
import hashlib
from collections.abc import Sequence

import numpy as np

from gru_kws.data import takes
from gru_kws.data.audio import Pcm
from gru_kws.data.corpus import Recording
from gru_kws.errors import KwsError
from gru_kws.model.model import Model
from gru_kws.progress import progress

KEY = "learned_takes"
"""In the model's metrics."""
MANY_CLIPS = 5000
"""Of more clips than this, those that Speech Commands' names mark for training are not stored."""
_BYTES, _REACH = 5, 256


def fingerprint(pcm: Pcm) -> bytes | None:
    """Of the samples around the loudest one, so that it outlasts a new name, a cut or padding."""
    if not pcm.any():
        return None
    loudest = int(np.abs(pcm.astype(np.int32)).argmax())
    around = np.trim_zeros(pcm[max(loudest - _REACH, 0) : loudest + _REACH])
    return hashlib.blake2b(around.astype("<i2").tobytes(), digest_size=_BYTES).digest()


def of_model(model: Model) -> set[bytes]:
    try:
        joined = base64.b64decode(model.metrics.get(KEY, ""), validate=True)
    except (ValueError, TypeError):
        raise KwsError(f"the model's metrics are damaged at {KEY!r}") from None
    own = {joined[at : at + _BYTES] for at in range(0, len(joined), _BYTES)}
    return own | of_model(model.wake_model) if model.wake_model else own


def metrics(base: Model | None, clips: Sequence[Recording] = ()) -> dict[str, str]:
    """What a model stores that starts from `base` and learns from the clips."""
    found: set[bytes | None] = {*of_model(base)} if base else set()
    unmarked = [clip for clip in clips if len(clips) <= MANY_CLIPS or not clip.named_for_training]
    for clip in progress(unmarked, "fingerprints"):
        pcm = clip.pcm()
        several = takes.repetitions(pcm) if len(pcm) > takes.CLIP else []
        found |= {fingerprint(pcm), *(fingerprint(take.pcm) for take in several)}
    joined = b"".join(sorted(filter(None, found)))
    return {KEY: base64.b64encode(joined).decode()} if joined else {}
