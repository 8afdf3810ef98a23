"""Draws the sounds of a scene from the corpus: keywords, and every kind of negative."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import partial
from random import Random
from typing import Literal, NamedTuple

import numpy as np

from gru_kws.data.corpus import word_key
from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.model.training_settings import Sampling
from gru_kws.training.augmentation.concatenation import Concatenator
from gru_kws.training.corpus import phonetics
from gru_kws.training.corpus.cache import Cache
from gru_kws.training.corpus.segments import Segment, Word
from gru_kws.training.corpus.spectrogram import CODES_PER_NEPER, FRAME_RATE, Codes
from gru_kws.training.vocabulary import Vocabulary

UNKNOWN_LABEL = FIRST_WORD - 1
_SHORTEST_COMMAND = FRAME_RATE // 4
"""A keyword that is cut out of a sentence passes for a command if it lasts this many frames."""
_SENTENCE_LEVEL = 0.65
"""The level of a typical word, beside the loudest 300 ms of its sentence."""
_CONCATENATED_OTHERS, _SHARE_OF_OTHERS = 250, 0.4
"""So many of the nearest words are concatenated too, or the joins would mark a keyword."""

Takes = Sequence[Sequence[Segment]]
Kind = Literal["word", "speech", "noise"]


@dataclass(frozen=True)
class Corpus:
    """`recorded` and `synthesized` have the takes of each word, with their augmented copies."""

    recorded: Mapping[str, Takes] = field(default_factory=dict)
    synthesized: Mapping[str, Takes] = field(default_factory=dict)
    synthesized_others: Takes = ()
    speech: Sequence[Segment] = ()
    noise: Sequence[Segment] = ()
    commands: Sequence[Segment] = ()

    def segments(self) -> dict[int, Segment]:
        """Every segment, by its key."""
        groups = [*self.recorded.values(), *self.synthesized.values(), self.synthesized_others]
        words = (segment for takes in groups for copies in takes for segment in copies)
        return {each.key: each for each in (*words, *self.speech, *self.noise, *self.commands)}


class Span(NamedTuple):
    """Frames of a segment. A word's `label` is that of the output that should fire after it."""

    segment: Segment
    start: int
    end: int
    kind: Kind
    label: int = 0


class Sound(NamedTuple):
    """`codes` holds a span with margins, and begins at frame `first` of its segment."""

    span: Span
    codes: Codes
    first: int
    level: float
    words: Sequence[Word]
    replayable: bool = True


Draw = Callable[[Random], Sound]


def _weighted(choices: Sequence[tuple[float, Draw]]) -> Draw:
    draws, totals = [draw for _, draw in choices], [*itertools.accumulate(w for w, _ in choices)]
    return lambda rng: rng.choices(draws, cum_weights=totals)[0](rng)


def _middle(sound: Sound) -> int:
    """The middle of a word's loudest part, which lies in a vowel."""
    loudness = sound.codes[:, : sound.codes.shape[1] * 2 // 3].mean(axis=1)
    return int(np.median(np.flatnonzero(loudness > loudness.max() - CODES_PER_NEPER)))


def _could_pass_for_one(first: str, second: str) -> bool:
    """Whether the start of one word and the end of the other could be either of them."""
    a, b = word_key(first), word_key(second)
    vowels = a[:1] in "aeiou" and b[:1] in "aeiou"
    return a[:1] == b[:1] or a[-1:] == b[-1:] or vowels or bool(set(a.split()) & set(b.split()))


class Sampler:
    def __init__(
        self, corpus: Corpus, cache: Cache, weights: Sampling, vocabulary: Vocabulary
    ) -> None:
        self.corpus, self.vocabulary = corpus, vocabulary
        self._cache, self._weights = cache, weights
        self._labels = {word: vocabulary.label(word) for word in vocabulary.taught}
        self._kinds = self._ordinary_kinds() + self._concatenated_kinds()
        self.replay(())

    def _sound(self, span: Span, rng: Random) -> Sound:
        """A word brings its own background along, which starts and stops at once."""
        segment, start, end = span[:3]
        if span.kind == "noise" or not segment.words:
            codes = self._cache.read(segment, start, end)
            return Sound(span, codes, start, segment.peak * _SENTENCE_LEVEL, ())
        first = max(start - int(FRAME_RATE * rng.uniform(0.05, 0.4)), 0)
        last = end + int(FRAME_RATE * rng.uniform(0.05, 0.5))
        words = []
        for word in segment.words:
            if word.end <= start:
                first = max(first, word.end)
            elif word.start >= end:
                last = min(last, word.start)
                break
            else:
                words.append(word)
        level = segment.peak * (_SENTENCE_LEVEL if len(segment.words) > 1 else 1)
        return Sound(span, self._cache.read(segment, first, last), first, level, words)

    def _take(self, takes: Takes, label: int, rng: Random) -> Sound:
        copies = rng.choice(takes)
        segment = copies[0] if rng.random() < 0.2 else rng.choice(copies)
        return self._sound(Span(segment, *segment.words[0][1:3], "word", label), rng)

    def _one_of(self, spans: Sequence[Span], rng: Random) -> Sound:
        return self._sound(rng.choice(spans), rng)

    def _spliced(self, pairs: Sequence[tuple[Takes, Takes]], rng: Random) -> Sound:
        """A new word, from the start of one word and the end of another."""
        head, tail = (self._take(takes, UNKNOWN_LABEL, rng) for takes in rng.choice(pairs))
        shift = round(2 * CODES_PER_NEPER * np.log(head.level / tail.level))
        cut, resume = _middle(head) + 1, _middle(tail)
        ending = (tail.codes[resume:].astype(np.int16) + shift).clip(0, 255).astype(np.uint8)
        end = head.first + cut + max(tail.span.end - tail.first - resume, 1)
        span = head.span._replace(start=min(head.span.start, end - 1), end=end)
        return Sound(span, np.vstack([head.codes[:cut], ending]), head.first, head.level, ())

    def _run_of_words(self, speech: Sequence[Segment], seconds: float, rng: Random) -> Sound:
        """Whole words of a sentence, one at least, that last up to about `seconds`."""
        segment = rng.choice(speech)
        words, frames = segment.words, rng.uniform(0.3, 1) * seconds * FRAME_RATE
        earliest = rng.uniform(words[0].start - frames / 2, words[-1].end - frames / 2)
        first = next((i for i, word in enumerate(words) if word.start >= earliest), len(words) - 1)
        last = first
        while last + 1 < len(words) and words[last + 1].end - words[first].start < frames:
            last += 1
        return self._sound(Span(segment, words[first].start, words[last].end, "speech"), rng)

    def _stretch(self, segments: Sequence[Segment], kind: Kind, rng: Random) -> Sound:
        segment = rng.choice(segments)
        seconds = rng.uniform(1, 4) if kind == "speech" else rng.uniform(0.2, 2.5)
        frames = min(int(seconds * FRAME_RATE), segment.frames)
        start = rng.randrange(segment.frames - frames + 1)
        return self._sound(Span(segment, start, start + frames, kind), rng)

    def _cut_words(self) -> tuple[dict[int, list[Span]], list[Span]]:
        """The keywords in the transcribed speech by label, and the words that sound like them."""
        spans: dict[tuple[str, ...], list[Span]] = defaultdict(list)
        for segment in self.corpus.speech:
            for word in segment.words:
                if word.end - word.start >= _SHORTEST_COMMAND:
                    span = Span(segment, word.start, word.end, "word", UNKNOWN_LABEL)
                    spans[phonetics.sounds(word.phonemes)].append(span)
        keywords = {
            label: [span._replace(label=label) for span in spans.get(sounds, ())]
            for sounds, label in self.vocabulary.by_sounds.items()
        }
        kept = {phonetics.sounds(phonetics.phonemes(word)) for word in self.vocabulary.kept}
        alike = [
            span
            for sounds, own in spans.items()
            if sounds not in self.vocabulary.by_sounds.keys() | kept
            and any(phonetics.sound_alike(sounds, keyword) for keyword in self.vocabulary.by_sounds)
            for span in own[:40]
        ]
        return keywords, alike

    def _keywords(self, cut: Mapping[int, Sequence[Span]]) -> list[tuple[float, Draw]]:
        """Words are drawn nearly evenly, and synthesized takes stand in where real ones are few.

        They keep a share however many are real: beside the synthesized near misses, the network
        would otherwise learn that a synthesized voice says no keyword.
        """
        choices: list[tuple[float, Draw]] = []
        for word, label in self._labels.items():
            real, made = self.corpus.recorded.get(word, ()), self.corpus.synthesized.get(word, ())
            spans = cut.get(label, ())
            parts: list[tuple[float, Draw]] = [
                (len(real), partial(self._take, real, label)),
                (min(len(made), 25) + bool(made) * len(real) / 7, partial(self._take, made, label)),
                (min(len(spans) / 2, 10 + len(real) / 6), partial(self._one_of, spans)),
            ]
            choices.append((max(len(real), 300) ** 0.2, _weighted(parts)))
        return choices

    def _ordinary_kinds(self) -> list[tuple[float, Draw]]:
        corpus, weights = self.corpus, self._weights
        cut, alike = self._cut_words()
        recorded = {word: takes for word, takes in corpus.recorded.items() if takes}
        others: list[tuple[float, Draw]] = [
            (len(takes) ** 0.45, partial(self._take, takes, UNKNOWN_LABEL))
            for word, takes in recorded.items()
            if word not in self._labels and word not in self.vocabulary.kept
        ]
        kept = [
            take
            for word in self.vocabulary.kept
            for take in (*corpus.synthesized.get(word, ()), *recorded.get(word, ()))
        ]
        pairs = [
            (recorded[a], recorded[b])
            for a, b in itertools.permutations(list(recorded)[:200], 2)
            if not _could_pass_for_one(a, b)
            for _ in range(min(len(recorded[a]), len(recorded[b]), 300) // 60 + 1)
        ]
        # A segment is drawn once for each few seconds that it lasts.
        by_length = [s for s in self.corpus.speech for _ in range(1 + s.frames // (3 * FRAME_RATE))]
        transcribed = [segment for segment in by_length if segment.words]
        unknown = [segment for segment in by_length if not segment.words]
        # Speech with no transcript takes the place of the transcribed speech that is missing.
        lacking = weights.sentences * max(1 - 4 * len(transcribed) / max(len(by_length), 1), 0)
        made, take, words = corpus.synthesized_others, self._take, self._run_of_words
        kinds: list[tuple[float, Sequence[object], Draw]] = [
            (weights.keywords, [*self._labels], _weighted(self._keywords(cut))),
            (weights.keywords / 2, kept, partial(take, kept, 0)),
            (weights.keywords, corpus.commands, partial(words, corpus.commands, 12)),
            (weights.other_words, others, _weighted(others)),
            (weights.synthesized_words, made, partial(take, made, UNKNOWN_LABEL)),
            (weights.spliced_words, pairs, partial(self._spliced, pairs)),
            (weights.sound_alikes, alike, partial(self._one_of, alike)),
            (weights.short_phrases, transcribed, partial(words, transcribed, 1.4)),
            (weights.sentences - lacking, transcribed, partial(words, transcribed, 6)),
            (weights.untranscribed + lacking, unknown, partial(self._stretch, unknown, "speech")),
            (weights.noises, corpus.noise, partial(self._stretch, corpus.noise, "noise")),
        ]
        return [(weight, draw) for weight, data, draw in kinds if weight and data]

    def _concatenated_kinds(self) -> list[tuple[float, Draw]]:
        weight, decoded = self._weights.concatenated_keywords, self.vocabulary.decoded
        if not weight:
            return []
        voices = Concatenator(self.corpus.speech, self._cache)

        def say(words: Sequence[tuple[str, str]], rng: Random) -> Sound:
            codes, word, segment = voices.say(*rng.choice(words), rng)
            label = self._labels.get(word.text, UNKNOWN_LABEL)
            span = Span(segment, word.start, word.end, "word", label)
            return Sound(span, codes, 0, segment.peak * _SENTENCE_LEVEL, [word])

        def likeness(word: tuple[str, str]) -> float:
            own = word[1].split()
            return max(SequenceMatcher(None, own, said.split()).ratio() for _, said in keywords)

        made = {take[0].words[0] for take in self.corpus.synthesized_others}
        keywords, others = (
            [word for word in sorted(words) if voices.can_say(word[1])]
            for words in (
                {(word, decoded[word]) for word in self._labels if word in decoded},
                {(word.text, word.phonemes) for word in made},
            )
        )
        if not (keywords and others):
            return []
        nearest = sorted(others, key=likeness)[-_CONCATENATED_OTHERS:]
        return [
            (weight, partial(say, keywords)),
            (weight * _SHARE_OF_OTHERS, partial(say, nearest)),
        ]

    def replay(self, hard_negatives: Sequence[Span]) -> None:
        """From now on, also draw these spans, which came near to raising a false alarm."""
        weight = self._weights.hard_negatives * min(len(hard_negatives) / 200, 1)

        def again(rng: Random) -> Sound:
            # Mined a second time, the mislabelled ones would soon be all that is left.
            return self._one_of(hard_negatives, rng)._replace(replayable=False)

        self.draw = _weighted([*self._kinds, (weight, again)])
