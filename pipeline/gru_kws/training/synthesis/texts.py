"""Text to synthesize: near misses of the keywords, other words, and chatter."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from gru_kws.language import pronunciation
from gru_kws.training.corpus import phonetics

_VOWELS = "a e i o u ee oo ay ow oy igh oa aw er ar or".split()  # noqa: SIM905
_CONSONANTS = "b d f g h j k l m n p r s t v w y z ch sh th".split()  # noqa: SIM905
_COMMON = (files(__package__) / "words.txt").read_text(encoding="utf-8").split()
"""Everyday English, the most frequent words first."""
_NUMBERS = [pronunciation.words(str(n))[0] for n in (*range(11, 20), *range(20, 100, 10))]


def _edit(word: str, rng: np.random.Generator) -> str:
    """Change, drop or add one sound, as far as spelling tells."""
    place = int(rng.integers(len(word)))
    if not any(map(str.isascii, word)):  # a voice would spell out a word of two scripts
        return word[:place] + str(rng.choice(["", *word])) + word[place + 1 :] or word
    like = _VOWELS if word[place] in "aeiou" else _CONSONANTS
    other = str(rng.choice(like))
    edits = [
        word[:place] + other + word[place + 1 :],
        word[:place] + other + word[place + 1 :],
        word[:place] + word[place + 1 :],
        str(rng.choice(_CONSONANTS)) + word,
        word + str(rng.choice(["s", "t", "d", "er", "ing", "y", "le", "en"])),
    ]
    # A voice spells out what has no vowel.
    return str(rng.choice([edit for edit in edits if set(edit) & set("aeiouy")] or [word]))


def near_misses(phrase: str, count: int, english: bool, rng: np.random.Generator) -> list[str]:
    """Phrases that differ from `phrase` in a word or a few sounds. Some may sound the same."""
    spoken = phrase.split()
    # In a long phrase one other phoneme is only an accent.
    least = 2 if english and phonetics.is_long(phrase) else 1
    similar = [phonetics.sound_alikes(word, least) if english else [] for word in spoken]
    found = []
    for _ in range(count):
        words = spoken.copy()
        place, chance = int(rng.integers(len(words))), rng.random()
        if len(words) > 1 and chance < 0.2:
            del words[place]
        elif len(words) > 1 and chance < 0.6:
            words[place] = str(rng.choice(_COMMON))
        elif similar[place]:
            # Each distance is drawn as often as all the greater ones together.
            group = similar[place][min(rng.geometric(0.5), len(similar[place])) - 1]
            words[place] = group[rng.integers(len(group))]
        else:
            words[place] = _edit(words[place], rng)
        found.append(" ".join(words))
    return found


def other_words(count: int, known: Sequence[str], rng: np.random.Generator) -> list[str]:
    """Single words: everyday ones, some of those `known`, and numbers that are often confused."""
    return [
        str(rng.choice(known if known and x < 0.2 else _NUMBERS if x > 0.8 else _COMMON))
        for x in rng.random(count)
    ]


def sentences(count: int, rng: np.random.Generator) -> list[str]:
    """Nonsense with the sounds and the rhythm of talk."""
    often = 1 / np.arange(8, len(_COMMON) + 8) ** 0.8
    return [
        " ".join(rng.choice(_COMMON, rng.integers(3, 10), p=often / often.sum()))
        for _ in range(count)
    ]
