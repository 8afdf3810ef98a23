"""What training takes from the user's folders, and an account of it to print beforehand."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gru_kws.data import corpus, splits
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.data.corpus import Recording, Recordings
from gru_kws.data.folders import LeftOut, visible
from gru_kws.data.labels import SILENCE, UNKNOWN, word_key
from gru_kws.errors import KwsError

_FEW_RECORDINGS = 5
"""Speech in fewer files than this is split inside each file, where that is long enough."""
_LONG = 30 * SAMPLE_RATE


@dataclass
class Selection:
    title: str
    train: list[Recording] = field(default_factory=list)
    validation: list[Recording] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    left_out: LeftOut = field(default_factory=LeftOut)
    public: bool = False
    """Whether it was downloaded, and so has passed its checksums."""

    @property
    def words(self) -> list[str]:
        """The keywords that have clips."""
        found = {clip.word for clip in (*self.train, *self.validation)}
        return sorted(found - {SILENCE, UNKNOWN})

    def describe(self) -> str:
        head = f"{self.title}: {_counts(len(self.train), len(self.validation))}"
        return "\n  ".join([head, *self.details, *self.left_out.lines()])


def _counts(train: int, validation: int) -> str:
    return f"{train:,} to train on, {validation:,} to validate"


def _select(kind: str, read: Callable[[Path], Recordings], folders: Sequence[Path]) -> Selection:
    selection = Selection(f"{kind} in {', '.join(map(str, folders))}")
    seen = set()
    for folder in folders:
        found = read(folder)
        if all(recording.split == "test" for recording in found):
            raise KwsError(f"{folder} holds only test recordings, which training never uses")
        for reason, names in found.left_out.items():
            selection.left_out[reason] += names
        for recording in found:
            real = os.path.realpath(str(recording.source)) if len(folders) > 1 else recording
            if real in seen:
                selection.left_out["given twice"].append(recording.name)
            elif recording.split == "test":
                selection.left_out["kept for testing"].append(recording.name)
            else:
                getattr(selection, recording.split).append(recording)
            seen.add(real)
    return selection


def clips(folder: Path, words: Sequence[str] = ()) -> Selection:
    """`words` are keywords for certain, as in `corpus.clips`."""
    found = corpus.clips(folder, words)
    spelling: dict[str, str] = {}
    found[:] = [replace(r, word=spelling.setdefault(word_key(r.word), r.word)) for r in found]
    sizes = Counter((clip.word, clip.split) for clip in found)
    if not found.split_by_folder and not splits.of_path(folder):
        # With few speakers, the hash may hold out most of a word's clips.
        starved = {word for word, _ in sizes if sizes[word, "train"] < sizes[word, "validation"]}
        found[:] = [
            replace(r, split="train") if r.word in starved and r.split == "validation" else r
            for r in found
        ]
        sizes = Counter((clip.word, clip.split) for clip in found)
    selection = _select("Clips", lambda _: found, [folder])
    meanings = {SILENCE: "no word", UNKNOWN: "other words"}
    for word in sorted(spelling.values()):
        name = f"{meanings[word]}, as {word}" if word in meanings else f'"{word}"'
        selection.details.append(
            f"{name}: {_counts(sizes[word, 'train'], sizes[word, 'validation'])}"
        )
    for path in sorted(folder.iterdir()):
        if visible(path.name) and path.is_dir() and not any(path.glob("[!.]*")):
            selection.left_out["an empty folder"].append(path.name)
    return selection


def speech(folders: Sequence[Path]) -> Selection:
    """Thresholds need speech that training has not heard, so some is always held out."""
    selection = _select("Speech", corpus.speech, folders)
    recordings = selection.train + selection.validation
    if transcribed := sum(bool(recording.text) for recording in recordings):
        selection.details.append(f"{transcribed:,} of {len(recordings):,} have a transcript")
    few = len(recordings) < _FEW_RECORDINGS
    if selection.validation and (not few or _is_split_by_folder(folders)):
        return selection
    one_speaker = len({recording.speaker for recording in recordings}) == 1
    groups = [each.name if one_speaker else each.speaker for each in recordings]
    ranked = splits.by_rank(groups)
    selection.train, selection.validation = [], []
    for recording, group in zip(recordings, groups, strict=True):
        if few and (length := sum(map(len, recording.chunks()))) >= _LONG:
            cut = length * 4 // 5
            selection.train.append(replace(recording, split="train", span=(0, cut)))
            selection.validation.append(replace(recording, split="validation", span=(cut, length)))
            selection.details.append(f"the last fifth of {recording.name} is for validation")
        else:
            getattr(selection, ranked[group]).append(replace(recording, split=ranked[group]))
    return selection


def _is_split_by_folder(folders: Sequence[Path]) -> bool:
    return any(splits.of_path(each) or corpus.speech(each).split_by_folder for each in folders)


def noise(folders: Sequence[Path]) -> Selection:
    return _select("Noise", corpus.noise, folders)


def music(folders: Sequence[Path]) -> Selection:
    return _select("Music", corpus.noise, folders)


def rooms(folders: Sequence[Path]) -> Selection:
    return _select("Rooms", corpus.rooms, folders)
