"""Folders of recordings: which word each holds, who spoke it, and which split it belongs to."""

import glob
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, Literal

from gru_kws.data import audio, layouts, splits, transcripts
from gru_kws.data.audio import Pcm
from gru_kws.data.folders import LeftOut, files_below
from gru_kws.data.labels import SILENCE, UNKNOWN, nfc, readings, spoken
from gru_kws.data.labels import word_key as word_key
from gru_kws.data.layouts import BACKGROUND
from gru_kws.data.splits import SPLITS as SPLITS
from gru_kws.data.splits import Split as Split
from gru_kws.errors import KwsError

Part = Literal[Split, "all"]

_SPEAKER_MARK = "_nohash_"
_UTTERANCE = re.compile(r"(\d+)-\d+-\d+")  # LibriSpeech: speaker-chapter-number
_ESC_CLIP = re.compile(r"(?:.*-)?([1-5])-\d+-[A-Z](?:-\d+)?")  # fold-source-take[-class]
_ESC_FOLDS: dict[str, Split] = {"4": "test", "5": "validation"}
_OTHER_WORD = re.compile(r"([a-z]+)_([0-9a-f]{8})")  # in the official test set's _unknown_
_SESSION = re.compile(r"(\d{8}-\d{6})-\d+\.wav")  # the takes of one `listen --save`


@dataclass(frozen=True, eq=False)
class Recording:
    """A file, or samples in memory. A clip has a `word`; speech may have a transcript, `text`."""

    source: Path | Pcm
    word: str = UNKNOWN
    text: str = ""
    speaker: str = ""
    split: Split = "test"
    span: tuple[int, int] | None = None
    """The first sample and the end, if this is only a part of its source."""
    slots: Mapping[str, object] | None = None
    """Those that the event of a sentence must have, if they are known. `word` is its intent."""

    @property
    def name(self) -> str:
        """The file with its folder, which tells clips apart without telling where they lie."""
        if isinstance(self.source, Path):
            return f"{self.source.parent.name}/{self.source.name}"
        return self.word

    @property
    def named_for_training(self) -> bool:
        """By the rule of Speech Commands."""
        return _SPEAKER_MARK in self.name and splits.by_hash(self.speaker) == "train"

    @property
    def fingerprint(self) -> tuple[object, ...]:
        """Changes when the samples may have, for a cache."""
        if not isinstance(self.source, Path):
            return hashlib.sha256(self.source.tobytes()).hexdigest(), self.span
        status = self.source.stat()
        return str(self.source.absolute()), self.span, status.st_size, status.st_mtime_ns

    def fields(self) -> dict[str, Any]:
        """For a subclass that plays the same recording in another way."""
        return {each.name: getattr(self, each.name) for each in fields(Recording)}

    def pcm(self) -> Pcm:
        whole = audio.read(self.source) if isinstance(self.source, Path) else self.source
        return whole[slice(*self.span)] if self.span else whole

    def chunks(self) -> Iterator[Pcm]:
        source, size = self.source, audio.CHUNK
        if isinstance(source, Path):
            chunks = audio.read_chunks(source)
        else:
            chunks = (source[start : start + size] for start in range(0, len(source), size))
        return audio.between(chunks, *self.span) if self.span else chunks

    def says(self, word: str) -> bool:
        """Whether the transcript holds `word`, which may be a phrase."""
        return bool(transcripts.places(self.text, word))


class Recordings(list[Recording]):
    """The recordings of a folder, with what was left out of it."""

    def __init__(self) -> None:
        super().__init__()
        self.left_out = LeftOut()
        self.split_by_folder = False
        """Whether subfolders say which recordings are for what."""


def _matcher(labels: Sequence[str]) -> Callable[[str], int | None]:
    """From a name to the place of the label that is spelt so, or else that is said so."""
    places = {each: place for place, label in enumerate(labels) for each in readings(label)}
    for spell in (spoken, word_key, str):
        places |= {spell(label): place for place, label in enumerate(labels)}

    def match(name: str) -> int | None:
        keys = name, word_key(name), *readings(name)
        return next((places[key] for key in keys if key in places), None)

    return cache(match)


def label_indices(clips: Iterable[Recording], labels: Sequence[str]) -> list[int]:
    """Each clip's place in `labels`. A word that the model does not have is unknown."""
    match = _matcher(labels)

    def place(clip: Recording) -> int:
        # A negative clip whose name tells its word is no negative to a model that has that word.
        is_negative = clip.word in (SILENCE, UNKNOWN)
        found = match(clip.text if is_negative else clip.word)
        return labels.index(clip.word if is_negative else UNKNOWN) if found is None else found

    return list(map(place, clips))


def _files(folder: Path, left_out: LeftOut) -> tuple[list[Path], list[Path]]:
    """The recordings in `folder`, which may be one recording itself, and the other files."""
    if not folder.exists():
        raise KwsError(f"{folder} is not a folder")
    if not folder.is_dir():
        return [folder], sorted(folder.parent.glob(f"{glob.escape(folder.stem)}.*[tT][xX][tT]"))
    files = files_below(folder, left_out)
    if not (paths := audio.among(files)):
        raise KwsError(f"{folder} holds no recordings that FFmpeg can read")
    return paths, sorted(set(files).difference(paths))


def _not_audio(found: Recordings, others: Iterable[Path]) -> Recordings:
    found.left_out["no audio that FFmpeg can read"] += [path.name for path in others]
    return found


def clips(folder: Path, words: Sequence[str] = (), transcribed: bool = False) -> Recordings:
    """Every clip below `folder`. `words` are keywords for certain, whatever they are called.

    With `transcribed`, a clip that has a transcript needs no folder: it is UNKNOWN, with its text.
    """
    if not folder.is_dir():
        raise KwsError(f"{folder} is not a folder")
    found, whole, match_word = Recordings(), splits.of_path(folder), _matcher(words)
    paths, others = _files(folder, found.left_out)
    texts, used = transcripts.read(others, paths, found.left_out) if transcribed else ({}, [])
    for path, split in _split(found, folder, {path: nfc(path.name) for path in texts}).items():
        found.append(Recording(path, UNKNOWN, texts[path], nfc(path.name), split))
    paths = [path for path in paths if path not in texts]
    lists = [path for path in others if path.name == layouts.EDGE_IMPULSE_LABELS]
    # A folder that is only said like a keyword is that keyword's.
    names = {nfc(name) for path in paths for name in path.parts[len(folder.parts) : -1]}
    keys = {word_key(word) for word in words}
    said_so = {
        name: words[at]
        for name in sorted(names)
        if word_key(name) not in keys and (at := match_word(name)) is not None
    }
    wanted = [*(word for word in words if word not in said_so.values()), *said_so]
    wanted += [word for word in said_so.values() if word_key(word) in map(word_key, names)]
    labelled = layouts.labels(folder, paths, lists, wanted, found.left_out) if paths else {}
    for path, label in labelled.items():
        if label.word == BACKGROUND:
            continue
        found.split_by_folder |= bool(label.split)
        speaker, marked, _ = nfc(path.name).partition(_SPEAKER_MARK)
        text = label.name if label.word in (SILENCE, UNKNOWN) and label.word != label.name else ""
        if label.word == UNKNOWN and (match := _OTHER_WORD.fullmatch(speaker)):
            text, speaker = match.groups()
        elif label.speaker and not marked:
            speaker = label.speaker
        elif match := _SESSION.fullmatch(speaker):
            speaker = match[1]
        own = splits.by_hash(speaker)
        # Only Speech Commands' names set a test part aside. Other clips are too dear.
        own = "train" if own == "test" and not marked else own
        word = said_so.get(label.word, label.word)
        found.append(Recording(path, word, text, speaker, label.split or whole or own))
    if not found:
        raise KwsError(f"{folder} needs a folder for each word, such as {folder / 'yes'}")
    return _not_audio(found, sorted(set(others).difference(lists, used)))


def _split(found: Recordings, folder: Path, speakers: dict[Path, str]) -> dict[Path, Split]:
    """The split of each file: by its folders, or else by its speaker."""
    top, whole = len(folder.parts), splits.of_path(folder)
    places = splits.by_folder({path.parts[top:-1] for path in speakers})
    given = {path: places[path.parts[top:-1]][0] for path in speakers}
    found.split_by_folder = any(given.values())
    ranked = splits.by_rank(speaker for path, speaker in speakers.items() if not given[path])
    return {path: given[path] or whole or ranked[speaker] for path, speaker in speakers.items()}


def speech(folder: Path) -> Recordings:
    """Every recording of continuous speech below `folder`, with its transcript if it has one."""
    found = Recordings()
    paths, others = _files(folder, found.left_out)
    texts, used = transcripts.read(others, paths, found.left_out)
    speakers = {
        path: match[1] if (match := _UTTERANCE.fullmatch(path.stem)) else nfc(path.name)
        for path in paths
    }
    for path, split in _split(found, folder, speakers).items():
        found.append(Recording(path, UNKNOWN, texts.get(path, ""), speakers[path], split))
    return _not_audio(found, sorted(set(others).difference(used)))


def noise(folder: Path) -> Recordings:
    """Every recording below `folder`. ESC's fold 4 is for tests and its fold 5 for validation."""
    found = Recordings()
    paths, others = _files(folder, found.left_out)
    chosen = _split(found, folder, {path: nfc(path.name) for path in paths})
    by_name = not found.split_by_folder and not splits.of_path(folder)
    for path, split in chosen.items():
        if by_name and (esc := _ESC_CLIP.fullmatch(path.stem)):
            split = _ESC_FOLDS.get(esc[1], "train")
        found.append(Recording(path, SILENCE, speaker=nfc(path.name), split=split))
    return _not_audio(found, others if folder.is_dir() else ())


rooms = noise
"""Room impulse responses are ordinary recordings, found and split as noise is."""


def background(folder: Path) -> list[Recording]:
    """The noise that a tree of clips brings along, as Speech Commands does. It is for training."""
    return [
        Recording(path, SILENCE, speaker=path.name, split="train")
        for path in audio.among(
            path for path in files_below(folder, LeftOut()) if _is_background(folder, path)
        )
    ]


def _is_background(folder: Path, path: Path) -> bool:
    above = path.parts[len(folder.parts) : -1]
    return BACKGROUND in above and "test" not in map(splits.named, above)


def only(recordings: Iterable[Recording], split: Split) -> list[Recording]:
    return [recording for recording in recordings if recording.split == split]


def held_out(
    folder: Path, found: Recordings, split: Part | None = None
) -> tuple[list[Recording], str]:
    """What to score of the recordings `found` in `folder`, and the name of that part.

    Unless `split` says otherwise, a folder that shows which recordings are for training gives its
    test part, or else its validation part. Any other folder is scored whole.
    """
    whole = splits.of_path(folder)
    by_speaker = not whole and any(r.split == "train" and _SPEAKER_MARK in r.name for r in found)
    marked = by_speaker or found.split_by_folder
    is_that_part = split and split == (whole or splits.named(folder.name))
    if split == "all" or is_that_part or not (split or marked):
        return found, "all"
    wanted: tuple[Split, ...] = (split,) if split else ("test", "validation")
    for part in wanted:
        if chosen := only(found, part):
            return chosen, part
    raise KwsError(
        f"{folder} has no {' or '.join(wanted)} recordings: "
        "to score all of it, even those that training uses, pass --split all"
    )
