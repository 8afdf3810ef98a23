"""Synthesized keywords, near misses, other words and sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from gru_kws.data import takes
from gru_kws.data.audio import Pcm
from gru_kws.data.corpus import word_key
from gru_kws.data.labels import UNKNOWN
from gru_kws.data.levels import word_span
from gru_kws.errors import KwsError
from gru_kws.phrases.sentences import sample
from gru_kws.training.augmentation.waveform import with_copies
from gru_kws.training.corpus import phonetics
from gru_kws.training.corpus.alignment import align
from gru_kws.training.corpus.cache import Cache, Source
from gru_kws.training.corpus.segments import Analysed, Segment, Word, analyse, frame_of
from gru_kws.training.job import Job
from gru_kws.training.synthesis import texts, voices
from gru_kws.training.synthesis.voices import Voice

_TAKES_TO_KEEP = 40
"""Takes of a word that the base model knows, on which it is distilled."""
_TAKES_OF_SOUND_ALIKES = 100

Takes = list[list[Segment]]
"""Each take, followed by its augmented copies."""


@dataclass(frozen=True)
class Synthesized:
    keywords: dict[str, Takes] = field(default_factory=dict)
    other_words: Takes = field(default_factory=list)
    sentences: list[Segment] = field(default_factory=list)
    voices: tuple[str, ...] = ()
    commands: list[Segment] = field(default_factory=list)
    """Sentences of the model's grammar."""


def _pronounceable(word: str, english: bool) -> bool:
    """An English voice names the characters of other scripts instead of reading them."""
    latin = all(ord(letter) < 0x250 or letter == "\u2019" for letter in word)
    return any(map(str.isalnum, word)) and (latin or not english)


def _of_usual_length(found: Takes) -> Takes:
    """A voice now and then swallows a short text, or babbles on after it."""
    lengths = [take[0].words[0].end - take[0].words[0].start for take in found]
    usual = np.median(lengths or [0])
    return [take for take, n in zip(found, lengths, strict=True) if 0.5 * usual < n < 1.7 * usual]


class _Synthesizer:
    def __init__(self, job: Job, speakers: Sequence[Voice], cache: Cache) -> None:
        self._recipe, self._vocabulary = job.recipe, job.vocabulary
        self._voices, self._cache = speakers, cache
        self._language, self._phonemes = job.recipe.language, job.vocabulary.phonemes

    def _speak(self, text: str, take: int) -> Pcm:
        """In its usual reading, since espeak-ng may give a number another gender."""
        if not self._language.is_english:
            text = self._language.written(self._language.words(text))
        return voices.speak(text, take, self._voices)

    def _look_up(self, said: Sequence[str]) -> None:
        """One run of espeak-ng for all the words is far quicker than one for each."""
        if not self._language.is_english:
            with suppress(KwsError):
                self._language.pronunciations(w for t in said for w in self._language.words(t))

    def _word(self, text: str, take: int) -> Iterator[Analysed]:
        phonemes, copies = self._phonemes(text), self._recipe.augmentation.waveform_copies
        for found in takes.one(self._speak(text, take)):
            if found.length <= takes.LONGEST:
                yield from with_copies(found, text, phonemes, copies, self._recipe.front_end)

    def _sentence(self, text: str, take: int) -> Iterator[Analysed]:
        pcm = self._speak(text, take)
        if self._language.is_english:
            words = align(pcm, text)
        else:  # the aligner knows only English, so the sentence stands as one word
            start, end = map(frame_of, word_span(pcm))
            words = [Word(text, start, end, self._phonemes(text))]
        yield analyse(pcm, self._recipe.front_end, words)

    def _say(self, said: Sequence[str], sentences: bool = False) -> Takes:
        """A text that comes again gets another take. The cache serves every model."""
        names = [voice.name for voice in self._voices]
        settings = names, self._recipe.synthesis.language, self._recipe.augmentation.waveform_copies
        make = self._sentence if sentences else self._word
        self._look_up(said)
        known = self._vocabulary.decoded.get if self._language.is_english else self._phonemes
        sources = [
            Source(
                (text, take, sentences, settings),
                known(text),
                partial(make, text, take),
            )
            for text, count in Counter(said).items()
            for take in range(count)
        ]
        found = self._cache.contents(sources, "Synthesizing speech")
        return [each.segments for each in found if each.segments]

    def _unlike(self, keywords: Sequence[str], others: Sequence[str]) -> list[str]:
        """Those of `others` that sound like no keyword, by the synthesizer or the dictionary."""
        self._look_up(said := sorted({*keywords, *others}))
        sounds: dict[str, set[object]] = defaultdict(set)
        transcriptions = voices.transcriptions(said, self._recipe.synthesis.language)
        for text, ipa in zip(said, transcriptions, strict=True):
            sounds[text] = {ipa, phonetics.sounds(self._phonemes(text))}
        taken = set[object]().union(*(sounds[word] for word in keywords)) - {()}
        return [text for text in others if not sounds[text] & taken]

    def synthesize(self, taught: Sequence[str], known: Sequence[str]) -> Synthesized:
        """`taught` are the keywords to learn, and `known` other words that the model will meet."""
        if not self._voices:
            return Synthesized()
        settings, rng = self._recipe.synthesis, np.random.default_rng
        words, taught, known = (
            [word for word in some if _pronounceable(word, settings.english)]
            for some in ([*self._vocabulary.outputs, *self._vocabulary.decoded], taught, known)
        )
        # The seeds are fixed, so that later runs find the same texts in the cache.
        others = texts.other_words(settings.other_words, known, rng(1))
        for word in taught:
            others += texts.near_misses(
                word_key(word), settings.near_misses, settings.english, rng(0)
            )
        others += [*settings.sound_alikes] * _TAKES_OF_SOUND_ALIKES
        sentences = self._say(texts.sentences(settings.sentences, rng(2)), sentences=True)
        grammar, commands = self._recipe.grammar, []
        if self._recipe.intents:
            commands = self._say(sample(grammar, settings.commands, rng(3)), sentences=True)
        counts = {word: settings.takes if word in taught else _TAKES_TO_KEEP for word in words}
        return Synthesized(
            {word: _of_usual_length(self._say([word] * counts[word])) for word in words},
            self._say(self._unlike([*words, *settings.never_say], others)),
            [segment for (segment,) in sentences],
            tuple(voice.name for voice in self._voices),
            [segment for (segment,) in commands if segment.words],
        )


def choose_voices(job: Job) -> list[Voice]:
    """The voices for a job, or a refusal if it needs speech that they cannot give."""
    settings = job.recipe.synthesis
    for word in sorted(job.said):
        if not _pronounceable(word, settings.english):
            raise KwsError(
                f"{word!r} has no recordings and cannot be synthesized: "
                "record it, or name its language with --language"
            )
    if job.said and not settings.takes:
        raise KwsError("--say needs synthesis.takes to be above 0")
    speakers = voices.installed(settings)
    if not speakers and (job.said or job.vocabulary.kept or job.recipe.grammar.endings):
        raise KwsError("--from and --say need a speech synthesizer: install espeak-ng and flite")
    return speakers


def synthesize(job: Job, speakers: Sequence[Voice], cache: Cache) -> Synthesized:
    others = [*job.data["clips"].words, *(job.base.words if job.base else ())]
    known = [word for word in dict.fromkeys(others) if word not in (*job.recipe.words, UNKNOWN)]
    made = _Synthesizer(job, speakers, cache).synthesize(job.vocabulary.taught, known)
    for word in sorted(job.said):
        if len(made.keywords[word]) < job.recipe.synthesis.takes / 3:
            raise KwsError(f"{word!r} is too long: a phrase may take up to two seconds to say")
    return made
