"""How English words are said: CMUdict, and a guess for the words that it lacks."""

import gzip
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from gru_kws.errors import KwsError
from gru_kws.language.english import words
from gru_kws.language.letter_to_sound import LetterToSound

__all__ = ["PHONEMES", "Pronunciation", "dictionary", "guess", "pronunciations", "words"]

Pronunciation = tuple[str, ...]
Dictionary = Mapping[str, tuple[Pronunciation, ...]]

PHONEMES = (
    "AA", "AE", "AH", "AO", "AW", "AY", "B", "CH", "D", "DH", "EH", "ER", "EY", "F", "G", "HH",
    "IH", "IY", "JH", "K", "L", "M", "N", "NG", "OW", "OY", "P", "R", "S", "SH", "T", "TH", "UH",
    "UW", "V", "W", "Y", "Z", "ZH",
)  # fmt: skip
"""ARPAbet without stress, in alphabetical order."""

FOLDER = Path(__file__).with_name("cmudict")
MAX_LETTERS = 64
_SIBILANTS = ("CH", "JH", "S", "SH", "Z", "ZH")
_VOICELESS = ("CH", "F", "K", "P", "S", "SH", "T", "TH")
_SHORTEST_STEM, _SHORTEST_PART = 4, 4
# Devices' words. CMUdict knows "led" only as a verb, and "aux" only as French.
_ADDITIONS = b"""led EH L IY D IY
leds EH L IY D IY Z
hdmi EY CH D IY EH M AY
aux AO K S
aux AA K S
"""
_FOREIGN = rb"\naux OW1(?=\n)"


@cache
def dictionary() -> Dictionary:
    """Each word of CMUdict, in lower case, with its variants. The usual one comes first."""
    text = gzip.decompress((FOLDER / "cmudict.dict.gz").read_bytes()) + _ADDITIONS
    # The digits mark stress, and "word(2)" is a variant.
    text = re.sub(rb" #.*|" + _FOREIGN, b"", text).translate(None, b"0123456789()")
    entries: dict[str, tuple[Pronunciation, ...]] = {}
    for line in text.decode().splitlines():
        word, _, phonemes = line.partition(" ")
        variant, known = tuple(phonemes.split()), entries.get(word, ())
        if variant not in known:
            entries[word] = (*known, variant)
    return entries


@cache
def _letter_to_sound() -> LetterToSound:
    with np.load(FOLDER / "aligned.npz") as aligned:
        return LetterToSound(aligned["graphones"].tolist(), aligned["text"])


@cache
def pronunciations(word: str) -> tuple[Pronunciation, ...]:
    """The ways to say one of the `words` of a text: the dictionary's, or else a guess."""
    if known := dictionary().get(word):
        return known
    if len(word) > MAX_LETTERS or not re.fullmatch("[a-z][a-z']*", word):
        raise KwsError(f"{word[:80]!r} is not one word of at most {MAX_LETTERS} lower-case letters")
    return (guess(word, dictionary(), _letter_to_sound()),)


def guess(word: str, known: Dictionary, letter_to_sound: LetterToSound) -> Pronunciation:
    """How to say a word that is not `known`."""
    return (
        _inflection(word, known)
        or _compound(word, known)
        or (letter_to_sound(word) if re.search("[aeiouy]", word) else ())
        or tuple(sound for letter in word if letter != "'" for sound in known[f"{letter}."][0])
    )


def _inflection(word: str, known: Dictionary) -> Pronunciation:
    for suffix in ("'s", "s", "ed", "ing"):
        stem = word.removesuffix(suffix)
        if stem == word or (len(stem) < _SHORTEST_STEM and suffix != "'s"):
            continue
        stems = [stem] if suffix.endswith("s") else [stem + "e", stem]
        if said := next((known[each][0] for each in stems if each in known), None):
            return said + _ending(suffix, said[-1])
    return ()


def _ending(suffix: str, after: str) -> Pronunciation:
    if suffix == "ing":
        return ("IH", "NG")
    if suffix == "ed":
        return ("IH", "D") if after in ("T", "D") else ("T",) if after in _VOICELESS else ("D",)
    return ("IH", "Z") if after in _SIBILANTS else ("S",) if after in _VOICELESS else ("Z",)


def _compound(word: str, known: Dictionary) -> Pronunciation:
    """Two known words, cut as near to the middle as can be."""
    cuts = range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1)
    for cut in sorted(cuts, key=lambda cut: abs(2 * cut - len(word))):
        if word[:cut] in known and word[cut:] in known:
            first, second = known[word[:cut]][0], known[word[cut:]][0]
            return first + second[first[-1] == second[0] :]
    return ()
