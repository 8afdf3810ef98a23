"""The phonemes that training takes a text to have, and which English words sound alike."""

import functools
import itertools
import re

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from gru_kws.errors import KwsError
from gru_kws.language import pronunciation
from gru_kws.language.base import Language
from gru_kws.language.languages import ENGLISH

_LONG_PHONEMES = 5
_MIN_SOUND_ALIKES = 200


def usual(written: str) -> str:
    """A recipe's pronunciation as a run of phonemes, with the first of each choice."""
    return " ".join(re.findall("(?<![/A-Z])[A-Z]+", written))


@functools.cache
def phonemes(text: str, language: Language = ENGLISH) -> str:
    """The usual pronunciation, or "" if the text is not of that language."""
    try:
        words = language.words(text)
        if language.is_english:
            return " ".join(p for word in words for p in pronunciation.pronunciations(word)[0])
        language.require_readable(text)
        said = language.pronunciations(words)
    except KwsError:
        return ""
    return " ".join(usual(said[word][0]) for word in words)


def is_long(text: str, language: Language = ENGLISH) -> bool:
    """A long phrase can be told by its phonemes alone. A short word also needs a pause after it."""
    return len(phonemes(text, language).split()) >= _LONG_PHONEMES


@functools.cache
def sounds(pronounced: str) -> tuple[str, ...]:
    """Many speakers say "cot" and "caught" alike, so those two vowels count as one."""
    return tuple(pronounced.replace("AO", "AA").split())


def sound_alike(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Whether two words differ in at most half of the longer one's `sounds`."""
    return 2 * Levenshtein.distance(first, second) <= max(len(first), len(second))


def sound_alikes(word: str, least: int) -> list[list[str]]:
    """The dictionary's words at each distance from `word`, from `least` phonemes up."""
    find = functools.partial(
        process.extract, sounds(phonemes(word)), _entries(), scorer=Levenshtein.distance
    )
    # The last distance comes whole, since a part of it would favour some spellings.
    nearest = find(limit=None, score_cutoff=find(limit=_MIN_SOUND_ALIKES)[-1][1])
    groups = itertools.groupby(nearest, key=lambda match: match[1])
    return [[match[2] for match in group] for away, group in groups if away >= least]


@functools.cache
def _entries() -> dict[str, tuple[str, ...]]:
    """Each pronunciation once, under its shortest spelling."""
    dictionary = pronunciation.dictionary()
    spellings = sorted((word for word in dictionary if word.isalpha()), key=len, reverse=True)
    by_sound = {sounds(" ".join(dictionary[word][0])): word for word in spellings}
    return {word: sound for sound, word in by_sound.items()}
