"""The user's recordings for training, as segments."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from gru_kws.data import audio, takes
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.data.corpus import Recording, word_key
from gru_kws.data.folders import LeftOut
from gru_kws.data.labels import SILENCE, UNKNOWN
from gru_kws.data.takes import Take
from gru_kws.errors import KwsError
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.model.floating import Floats
from gru_kws.progress import progress
from gru_kws.training.augmentation.waveform import with_copies
from gru_kws.training.corpus.alignment import align
from gru_kws.training.corpus.cache import Cache, Source, digest
from gru_kws.training.corpus.segments import Analysed, Segment, analyse
from gru_kws.training.job import Job

_NAMED = 5
"""How many files of one fault to name for each word."""
_SPEECH_PIECE = 40 * SAMPLE_RATE
"""A longer recording is cut into pieces, and is not aligned with its transcript."""
_NOISE_PIECE = 10 * SAMPLE_RATE
_LONGEST_ROOM = 20 * SAMPLE_RATE
_SHORTEST = SAMPLE_RATE // 20
_FEW_FILES, _COPIES_OF_FEW = 50, 8
"""A word with fewer files than this gets so many times the copies."""


@dataclass
class WordFolder:
    """Each of the `takes` is followed by its augmented copies. `faults` names files by fault."""

    files: int
    takes: list[list[Segment]] = field(default_factory=list)
    talk: list[Segment] = field(default_factory=list)
    faults: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def describe(self) -> str:
        text = f"{len(self.takes)} takes in {self.files} files to train on"
        text += f", and {len(self.talk)} stretches of talk" if self.talk else ""
        for fault, names in self.faults.items():
            more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            text += f"\n    {fault}: {', '.join(names[:_NAMED])}{more}"
        return text


def _takes_of(clip: Recording) -> list[Take]:
    return takes.takes_of(clip.pcm(), clip.word)


@dataclass(frozen=True)
class Recorded:
    """`noise` has a list for each folder, and `rooms` are impulse responses."""

    words: dict[str, WordFolder]
    speech: list[Segment]
    noise: list[list[Segment]]
    rooms: list[Floats]
    left_out: LeftOut


def _says_any(recording: Recording, phrases: Sequence[str]) -> bool:
    text = word_key(recording.text)
    return any(word_key(each)[:3] in text and recording.says(each) for each in phrases)


class _Reader:
    def __init__(self, job: Job, cache: Cache) -> None:
        self._recipe, self._vocabulary, self._cache = job.recipe, job.vocabulary, cache
        self.left_out = LeftOut()
        self._english = job.recipe.synthesis.english

    @staticmethod
    def _sources(
        recordings: Sequence[Recording],
        settings: object,
        make: Callable[[Recording], Iterator[Analysed | str]],
    ) -> list[Source]:
        return [
            Source((f"{path}{span or ''}", settings), (*state, each.text), partial(make, each))
            for each in recordings
            for path, span, *state in [each.fingerprint]
        ]

    def _clip(self, phonemes: str, copies: int, clip: Recording) -> Iterator[Analysed | str]:
        if not (found := _takes_of(clip)):
            yield "silent, left out"
        if any(takes.clipped(take.pcm[take.start : take.end]) for take in found):
            yield "clipped, but used"
        for take in found:
            if take.length <= takes.LONGEST:
                yield from with_copies(take, clip.word, phonemes, copies, self._recipe.front_end)
            elif clip.word == UNKNOWN:
                yield analyse(take.pcm, self._recipe.front_end)
            else:
                yield f"over {takes.LONGEST / SAMPLE_RATE:g} s with no pause, left out"

    def word(self, name: str, clips: Sequence[Recording]) -> WordFolder:
        named_as_said = self._english and self._recipe.synthesis.takes and name != UNKNOWN
        phonemes = self._vocabulary.phonemes(name) if named_as_said else ""
        copies = self._recipe.augmentation.waveform_copies
        copies *= _COPIES_OF_FEW if len(clips) < _FEW_FILES and name in self._recipe.words else 1
        sources = self._sources(clips, (phonemes, copies), partial(self._clip, phonemes, copies))
        folder = WordFolder(len(clips))
        for clip, found in zip(clips, self._cache.contents(sources, name), strict=True):
            spoken = [segment for segment in found.segments if segment.words]
            folder.takes += [spoken[i : i + 1 + copies] for i in range(0, len(spoken), 1 + copies)]
            folder.talk += [segment for segment in found.segments if not segment.words]
            for fault in dict.fromkeys(found.remarks):
                folder.faults[fault].append(clip.name.partition("/")[2])
        return folder

    def _speech(self, aligned: bool, recording: Recording) -> Iterator[Analysed]:
        for number, pcm in enumerate(audio.rechunk(recording.chunks(), _SPEECH_PIECE)):
            if len(pcm) >= _SHORTEST and pcm.any():
                whole = aligned and not number and len(pcm) < _SPEECH_PIECE
                yield analyse(
                    pcm, self._recipe.front_end, align(pcm, recording.text) if whole else ()
                )

    def speech(self, recordings: Sequence[Recording]) -> list[Segment]:
        """Recordings that hold a keyword are left out, unless alignment shows where it is."""
        recipe, taught = self._recipe, self._vocabulary.taught
        unwanted = [*recipe.synthesis.never_say, *recipe.pronunciations]
        unwanted += [word for word in taught if " " in word_key(word)]
        # In this order, those that are aligned come from all the speakers.
        usable = sorted(
            (each for each in recordings if not _says_any(each, unwanted)),
            key=lambda each: digest(each.name),
        )
        words_left, sources = recipe.training.aligned_words if self._english else -1, []
        for each in usable:
            words_left -= len(each.text.split())
            aligned = words_left >= 0 or not each.text
            sources += self._sources([each], ("speech", aligned), partial(self._speech, aligned))
        used = {
            each: found.segments
            for each, found in zip(
                usable, self._cache.contents(sources, "Reading speech"), strict=True
            )
            if all(segment.words for segment in found.segments) or not _says_any(each, taught)
        }
        reason = "its transcript holds a keyword, or a word of synthesis.never_say"
        self.left_out[reason] += [each.name for each in recordings if each not in used]
        return [segment for segments in used.values() for segment in segments]

    def _noise(self, recording: Recording) -> Iterator[Analysed]:
        for piece in audio.rechunk(recording.chunks(), _NOISE_PIECE):
            # Short recordings are often padded with digital silence.
            if len(pcm := np.trim_zeros(piece)) >= _SHORTEST:
                yield analyse(pcm, self._recipe.front_end)

    def noise(self, recordings: Sequence[Recording]) -> list[list[Segment]]:
        found = self._cache.contents(
            self._sources(recordings, "noise", self._noise), "Reading noise"
        )
        folders: dict[Path, list[Segment]] = defaultdict(list)
        for recording, contents in zip(recordings, found, strict=True):
            folders[Path(str(recording.source)).parent] += contents.segments
        return [segments for segments in folders.values() if segments]


def _impulse_response(recording: Recording) -> Floats:
    too_long = f"{recording.name} is too long for a room's impulse response"
    samples = audio.join(recording.chunks(), _LONGEST_ROOM / SAMPLE_RATE, too_long)
    if not samples.any():
        raise KwsError(f"{recording.name} is silent, so it is no impulse response")
    return samples.astype(np.float32)


def read_training(job: Job, cache: Cache) -> Recorded:
    """A word's clips go under the spelling that the recipe has for it."""
    reader, spelling = _Reader(job, cache), {word_key(w): w for w in job.recipe.words}
    clips: dict[str, list[Recording]] = defaultdict(list)
    for clip in job.data["clips"].train:
        clips[spelling.get(word_key(clip.word), clip.word)].append(clip)
    noise = [*job.data["noise"].train, *job.data["music"].train, *clips.pop(SILENCE, ())]
    words = {name: reader.word(name, own) for name, own in sorted(clips.items())}
    for word in job.vocabulary.taught:
        if word not in job.said and not (word in words and words[word].takes):
            raise KwsError(f"there are no usable clips of {word!r} to train on")
    talk = [segment for folder in words.values() for segment in folder.talk]
    return Recorded(
        words,
        reader.speech(job.data["speech"].train) + talk,
        reader.noise(noise),
        [*map(_impulse_response, job.data["rooms"].train)],
        reader.left_out,
    )


def read_validation(job: Job) -> EvaluationSet:
    """Each take is a clip. The user's files are decoded now, so that none stops a finished run."""
    held_out = {kind: found.validation for kind, found in job.data.items()}
    clips = held_out.pop("clips")
    own = [r for kind, some in held_out.items() if not job.data[kind].public for r in some]
    for recording in progress(own, "Checking"):
        for _ in recording.chunks():
            pass
    spoken, left_out = [], LeftOut()
    for clip in (clip for clip in clips if clip.word != SILENCE):
        found = [take for take in _takes_of(clip) if take.length <= takes.LONGEST]
        spoken += [replace(clip, source=take.pcm, span=None) for take in found]
        left_out["no take to validate on"] += [clip.name] * (not found)
    for line in left_out.lines():
        print(line, file=sys.stderr)
    held_out["noise"] = held_out["noise"] + [clip for clip in clips if clip.word == SILENCE]
    speech, noise, music, rooms = (held_out[k] for k in ("speech", "noise", "music", "rooms"))
    parts = dict.fromkeys(job.data, "validation")
    return EvaluationSet(spoken, speech=speech, noise=noise, music=music, rooms=rooms, parts=parts)
