"""The recordings that a model is measured on."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os.path import realpath
from pathlib import Path
from typing import Any, Self

from gru_kws.data import corpus
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.corpus import Part, Recording
from gru_kws.data.labels import UNKNOWN, spoken
from gru_kws.errors import KwsError
from gru_kws.evaluation import learned
from gru_kws.evaluation.trials import read_clip
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.phrases import paths
from gru_kws.progress import progress

KINDS = ("clips", "speech", "noise", "music", "rooms")
KEPT_HOURS = 4
"""This much of the clips, or 440 MB, stays in memory. Any more is decoded for each stream."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Decoded(Recording):
    """A file that keeps its name, with its samples."""

    samples: Pcm

    def chunks(self) -> Iterator[Pcm]:
        yield self.samples


def _held_out(
    kind: str, folder: Path, split: Part | None, words: Sequence[str]
) -> tuple[list[Recording], str]:
    if kind == "clips":
        found = corpus.clips(folder, words, transcribed=True)
    else:
        found = corpus.speech(folder) if kind == "speech" else corpus.noise(folder)
    chosen = corpus.held_out(folder, found, split)
    for line in found.left_out.lines():
        print(f"{folder}: {line}", file=sys.stderr)
    return chosen


@dataclass(frozen=True)
class EvaluationSet:
    """`rooms` are impulse responses. `parts` says which part of its folders each kind is."""

    clips: Sequence[Recording] = ()
    speech: Sequence[Recording] = ()
    noise: Sequence[Recording] = ()
    music: Sequence[Recording] = ()
    rooms: Sequence[Recording] = ()
    parts: Mapping[str, str] = field(default_factory=dict)
    with_learned: bool = False
    """Whether the user has asked for the recordings of training too."""

    @classmethod
    def read(
        cls, split: Part | None = None, words: Sequence[str] = (), **folders: Sequence[Path]
    ) -> Self:
        """From the folders of each kind. Without a `split`, those for training are left out.

        The model's `words` settle which level of a tree of clips names the word.
        """
        if folders.get("rooms") and not folders.get("clips"):
            raise KwsError("the rooms are applied to clips: give --clips too")
        found: dict[str, Any] = {}
        parts = {}
        for kind, some in folders.items():
            if chosen := [_held_out(kind, folder, split, words) for folder in some]:
                # A folder that is given twice, or inside another, must not double the hours.
                files = {realpath(str(each.source)): each for part, _ in chosen for each in part}
                found[kind] = list(files.values())
                parts[kind] = " and ".join(dict.fromkeys(part for _, part in chosen))
        return cls(**found, parts=parts, with_learned=split in ("train", "all"))

    def decoded(self) -> Self:
        """The same set with its clips in memory, since every stream plays them."""
        clips, count = [], 0
        for clip in progress(self.clips, "decoding"):
            if isinstance(clip, _Decoded):
                count += len(clip.samples)
            elif count < KEPT_HOURS * 3600 * SAMPLE_RATE:
                clip = _Decoded(**clip.fields(), samples=read_clip(clip))
                count += len(clip.samples)
            clips.append(clip)
        return replace(self, clips=clips)

    def parsed(self, recipe: Recipe) -> Self:
        """Each clip whose transcript is one of the sentences gets its intent and its slots."""
        grammar = recipe.grammar

        def parse(clip: Recording) -> Recording:
            if clip.word != UNKNOWN or not clip.text:
                return clip
            if found := grammar.endings and paths.parse(grammar, clip.text, recipe.language):
                return replace(clip, word=found[0], slots=found[1])
            text = spoken(clip.text)
            for word in grammar.skip_words:
                text = text.removeprefix(f"{word.text} ").removesuffix(f" {word.text}")
            return clip if text == spoken(clip.text) else replace(clip, text=text)

        return replace(self, clips=list(map(parse, self.clips)))

    def without_learned(self, *models: Model) -> Self:
        """Without the clips that any of the models learned from."""
        known = learned.Takes(*models)
        if self.with_learned or not (known and self.clips):
            return self
        clips = [c for c in self.decoded().clips if read_clip(c) not in known]
        if len(clips) == len(self.clips):
            return replace(self, clips=clips)
        if not clips:
            raise KwsError(
                "the model learned from all of these clips, so they would flatter it: "
                "record new takes to measure on"
            )
        count = len(self.clips) - len(clips)
        print(f"Left out {count:,} clips that the model learned from.", file=sys.stderr)
        return replace(self, clips=clips, parts={**self.parts, "clips": "not learned"})

    def to_json(self) -> dict[str, dict[str, Any]]:
        return {
            kind: {"files": len(recordings), "split": self.parts.get(kind, "all")}
            for kind in KINDS
            if (recordings := getattr(self, kind))
        }

    def __str__(self) -> str:
        sentences = []
        for kind, each in self.to_json().items():
            part = "all" if each["split"] == "all" else f"the {each['split']} part,"
            sentences.append(f"{kind.title()}: {part} {each['files']:,} files")
        return ". ".join(sentences)
