"""The network's outputs on hours of sound that is meant for no device. No audio is kept.

The thresholds of typed phrases are set on them.
"""

import bz2
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from gru_kws.errors import KwsError
from gru_kws.fixed.decoder import PHONEME_OUTPUTS
from gru_kws.fixed.prominence import Levels

_EDGES = (256 * np.array([0, 0.25, 0.75, 1.5, 2.5, 3.5, 4.5, 5.5, 7])).astype(np.int16)
"""An output is stored as the code of its distance under the best of its group, in Q8 nats."""
_STARTS = np.array([0, *_EDGES[1:-1], 9 * 256], np.int16)
_WIDTHS = np.array([0, *np.diff(_EDGES)[1:], 0], np.int16)
_MAX_BYTES = 1 << 30


@dataclass(frozen=True, eq=False)
class Outputs:
    """On one kind of sound, cut into rows of equal length. Each was heard from a fresh state."""

    codes: NDArray[np.uint8]
    """[rows, steps, outputs]."""
    levels: Levels
    """[rows, steps]."""
    transcripts: list[tuple[int, int, str]]
    """The first step, the step after the last and the text of each recording that has one."""

    @classmethod
    def of_logits(
        cls, logits: NDArray[np.int16], levels: Levels, transcripts: list[tuple[int, int, str]]
    ) -> Self:
        groups = np.split(logits.astype(np.int32), [-PHONEME_OUTPUTS], axis=-1)
        under = np.concatenate([each.max(axis=-1, keepdims=True) - each for each in groups], -1)
        codes = np.zeros(logits.shape, np.uint8)
        for edge in _EDGES[1:]:
            codes += under >= edge
        return cls(codes, levels, transcripts)

    @property
    def steps(self) -> int:
        return int(self.codes.shape[0] * self.codes.shape[1])

    def moved(self, places: Sequence[int], outputs: int) -> Self:
        """Each output goes to its place among so many. Where several meet, the best counts."""
        codes = np.full((*self.levels.shape, outputs), len(_EDGES) - 1, np.uint8)
        for output, place in enumerate(places):
            codes[..., place] = np.minimum(codes[..., place], self.codes[..., output])
        return replace(self, codes=codes)

    def logits(self) -> NDArray[np.int16]:
        """Dithered within each code, or the costs of all paths would fall on a few values."""
        dither = np.random.default_rng(0).integers(0, 64, self.codes.shape[1:], np.int16)
        return np.asarray(-_STARTS[self.codes] - (_WIDTHS[self.codes] * dither >> 6), np.int16)


Background = dict[str, Outputs]
"""By the kind of sound, as `evaluation.sounds` names them."""


def pack(background: Background) -> bytes:
    tensors: dict[str, NDArray[np.integer]] = {}
    for kind, sound in background.items():
        tensors[kind] = np.ascontiguousarray(sound.codes)
        tensors[f"{kind} levels"] = np.ascontiguousarray(sound.levels, np.int16)
    texts = json.dumps({kind: sound.transcripts for kind, sound in background.items()})
    tensors["transcripts"] = np.frombuffer(texts.encode(), np.uint8)
    return bz2.compress(safetensors.numpy.save(tensors))


def unpack(file: bytes, outputs: int) -> Background:
    try:
        tensors = safetensors.numpy.load(bz2.BZ2Decompressor().decompress(file, _MAX_BYTES))
        texts = json.loads(tensors.pop("transcripts").tobytes())
        sounds = {k: Outputs(tensors[k], tensors[f"{k} levels"], texts[k]) for k in texts}
        for sound in sounds.values():
            if sound.codes.shape != (*sound.levels.shape, outputs) or sound.codes.max() >= len(
                _EDGES
            ):
                raise ValueError("they are another network's")
        return sounds
    except (OSError, safetensors.SafetensorError, KeyError, ValueError) as error:
        raise KwsError(f"the model's stored outputs are damaged: {error}") from None
