"""The language of a code: English by its dictionary, and every other one by espeak-ng."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from gru_kws.errors import KwsError
from gru_kws.language import english, pronunciation
from gru_kws.language.base import Language, primary
from gru_kws.language.english import Reading
from gru_kws.language.foreign import Foreign

CODE = r"^[a-z]{2,3}(-[a-z0-9]+)*$"
_FLAP = re.compile(r"(\b(?:[AEIOU].|R)) T(?= (?:ER(?! N)|AH L|IH NG|IY$))")
"""A T between a vowel and a weak ending, as in "brighter", which many speakers say like a D."""
_PREFIXES = ("un", "de", "dis")
_NOT_OPPOSITES = frozenset({
    "debit", "decode", "default", "define", "degree", "delay", "delight", "deliver", "depart",
    "depress", "design", "detail", "detour", "device", "discard", "disclose", "discount",
    "discover", "dismay", "dismiss", "display", "unless", "until",
})  # fmt: skip
"""These only look as if they had a prefix."""


class English(Language):
    def choices(self, text: str, codes: bool = True) -> list[list[Reading]]:
        return english.choices(text, codes)

    def dropped_signs(self, text: str) -> list[str]:
        return english.dropped_signs(text)

    def pronunciations(self, words: Iterable[str]) -> dict[str, tuple[str, ...]]:
        return {w: tuple(_FLAP.sub(r"\1 T/D", each) for each in self.unflapped(w)) for w in words}

    def unflapped(self, word: str) -> list[str]:
        """Variants that differ only in which phonemes they have are written as one: "AA/AO N"."""
        merged: list[list[set[str]]] = []
        for variant in pronunciation.pronunciations(word):
            for known in (each for each in merged if len(each) == len(variant)):
                joined = [choice | {sound} for choice, sound in zip(known, variant, strict=True)]
                if max(map(len, joined)) <= 2:
                    known[:] = joined
                    break
            else:
                merged.append([{phoneme} for phoneme in variant])
        return [" ".join("/".join(sorted(choice)) for choice in each) for each in merged]

    def require_readable(self, text: str, overruled: Iterable[str] = ()) -> None:
        for word in re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", text)):
            if not word.isascii() and set(self.guessed_words(word)).difference(overruled):
                raise KwsError(f"{word!r} is not English, {english.NAME_ITS_LANGUAGE}")

    def guessed_words(self, text: str) -> list[str]:
        return [word for word in english.words(text) if word not in pronunciation.dictionary()]

    def opposites(self, word: str) -> list[str]:
        found, known = set(super().opposites(word)), pronunciation.dictionary()
        for prefix in _PREFIXES:
            stem = word.removeprefix(prefix)
            other, prefixed = (prefix + word,) * 2 if stem == word else (stem, word)
            # The dictionary has names such as "Delong" too, but no past tense of them.
            pasts = (prefixed + ending for ending in ("d", "ed", word[-1] + "ed"))
            is_word = prefix == "un" or any(past in known for past in pasts)
            if len(stem) >= 3 and other in known and is_word and prefixed not in _NOT_OPPOSITES:
                found.add(other)
        return sorted(found - {word})


ENGLISH = English("en-us")


def tidy_code(typed: str) -> str:
    """From "de_CH" to "de-ch"."""
    code = typed.strip().lower().replace("_", "-")
    if not re.fullmatch(CODE, code):
        raise KwsError(f"{typed!r:.60} is not the code of a language, such as de, fr or pt-BR")
    return code


@cache
def of(code: str) -> Language:
    return ENGLISH if primary(code) == "en" else Foreign(code)
