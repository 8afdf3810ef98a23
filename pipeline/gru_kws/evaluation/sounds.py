"""The kinds of sound that should give no event, and the budget of each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gru_kws.data import splits
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.corpus import Recording
from gru_kws.evaluation.backgrounds import background
from gru_kws.evaluation.conditions import Condition
from gru_kws.evaluation.evaluation_set import EvaluationSet

SPEECH, OVER_MUSIC = "speech", "speech over music"
EVERYDAY = "everyday_alarms_per_hour"
"""The budget of all kinds but SPEECH together."""
MUSIC_SNR_DB = 10
MAX_FOLDERS = 12
"""More folders than this are not kinds of sound, and count as one."""
_MUSIC_STRIDE = 37 * SAMPLE_RATE
"""Each recording's music starts this much later than the last one's."""


def budget_key(kind: str) -> str:
    """The key in the recipe's [budget] that holds this kind by itself."""
    if kind == SPEECH:
        return "false_alarms_per_hour"
    return "noise_alarms_per_hour" if kind.startswith("noise") else "music_alarms_per_hour"


@dataclass(frozen=True, eq=False, kw_only=True)
class _OverMusic(Recording):
    condition: Condition
    music_start: int

    def chunks(self) -> Iterator[Pcm]:
        at = self.music_start
        for chunk in super().chunks():
            yield self.condition.mix(chunk.astype(np.float32), (0, 0), at)
            at += len(chunk)

    def pcm(self) -> Pcm:
        return np.concatenate(list(self.chunks()))


def over_music(speech: Sequence[Recording], music: Sequence[Recording]) -> list[Recording]:
    condition = Condition(noise=background(music), snr_db=MUSIC_SNR_DB)
    return [
        _OverMusic(**each.fields(), condition=condition, music_start=number * _MUSIC_STRIDE)
        for number, each in enumerate(speech)
    ]


def _by_folder(name: str, recordings: Sequence[Recording]) -> dict[str, Sequence[Recording]]:
    found = defaultdict(list)
    for each in recordings:
        above = each.source.absolute().parents if isinstance(each.source, Path) else ()
        folder = next((path.name for path in above if not splits.named(path.name)), name)
        found[name if folder == name else f"{name}: {folder}"].append(each)
    return dict(sorted(found.items())) if 1 < len(found) <= MAX_FOLDERS else {name: recordings}


def kinds(data: EvaluationSet) -> dict[str, Sequence[Recording]]:
    """Where the noise or the music lies in several folders, each is a kind: "noise: kitchen"."""
    found = (
        {SPEECH: data.speech} | _by_folder("noise", data.noise) | _by_folder("music", data.music)
    )
    if data.speech and data.music:
        found[OVER_MUSIC] = over_music(data.speech, data.music)
    return {kind: recordings for kind, recordings in found.items() if recordings}
