"""From typed text to pronunciations, as a recipe's [pronunciations] holds them."""

import re
import unicodedata
from collections.abc import Sequence

from gru_kws.data import pronunciation
from gru_kws.errors import KwsError
from gru_kws.fixed import prefix_tree
from gru_kws.fixed.settings import MAX_PHONEMES, MAX_VARIANTS

_FLAP = re.compile(r"(\b(?:[AEIOU].|R)) T(?= (?:ER(?! N)|AH L|IH NG|IY$))")
"""A T between a vowel and a weak ending, as in "brighter", which many speakers say like a D."""


def _word_variants(word: str, flaps: bool) -> list[str]:
    """Variants that differ only in which phonemes they have are written as one: "AA/AO N"."""
    merged: list[list[set[str]]] = []
    for variant in pronunciation.pronunciations(word):
        for known in (each for each in merged if len(each) == len(variant)):
            joined = [choice | {phoneme} for choice, phoneme in zip(known, variant, strict=True)]
            if max(map(len, joined)) <= 2:
                known[:] = joined
                break
        else:
            merged.append([{phoneme} for phoneme in variant])
    written = [" ".join("/".join(sorted(choice)) for choice in each) for each in merged]
    return [_FLAP.sub(r"\1 T/D", each) for each in written] if flaps else written


def guessed_words(text: str) -> list[str]:
    """Those that the dictionary lacks."""
    return [word for word in pronunciation.words(text) if word not in pronunciation.dictionary()]


def variants(text: str, flaps: bool = True) -> tuple[str, ...]:
    """The ways to say a phrase, of which the usual one comes first."""
    words = pronunciation.words(text)
    if not words:
        raise KwsError(f"{text!r:.60} holds no word to listen for")
    for word in re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", text)):
        if not word.isascii() and guessed_words(word):
            raise KwsError(
                f"{word!r} is not English, so its sound is not known: teach it with `gru-kws train`"
            )
    # Each comes with a rank, which counts how far down the dictionary's lists its words are.
    ranked = [(0, "")]
    for word in words:
        ranked = sorted(
            (rank + place, f"{start} {variant}".lstrip())
            for rank, start in ranked
            for place, variant in enumerate(_word_variants(word, flaps))
        )[:MAX_VARIANTS]
        if any(len(said.split()) > MAX_PHONEMES for _, said in ranked):
            raise KwsError(
                f"{text!r:.60} is too long: a phrase takes {MAX_PHONEMES} phonemes at most"
            )
    return tuple(said for _, said in ranked)


def refuse_homophones(texts: Sequence[str]) -> None:
    """Refuse English keywords that sound the same. Those that the dictionary lacks are let be."""
    english = [text for text in texts if text.isascii() and pronunciation.words(text)]
    known = [text for text in english if not guessed_words(text)]
    said = [(text, each) for text in known for each in variants(text, flaps=False)]
    prefix_tree.refuse_homophones([(text, prefix_tree.path_of(each)) for text, each in said])
