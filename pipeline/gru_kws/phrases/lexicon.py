"""From typed text to pronunciations, as a recipe's [pronunciations] holds them."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from itertools import islice, product
from types import MappingProxyType

from gru_kws.errors import KwsError
from gru_kws.fixed import graph
from gru_kws.fixed.settings import MAX_PHONEMES, MAX_VARIANTS
from gru_kws.language import english, pronunciation

FUNCTION_WORDS = frozenset({"a", "an", "the", "of", "and", "to", "for", "at", "is", "my", "me"})
"""Those that speakers swallow."""
Overruled = Mapping[str, tuple[str, ...]]
"""The pronunciations that the user gave for single words."""
NONE: Overruled = MappingProxyType({})

_FLAP = re.compile(r"(\b(?:[AEIOU].|R)) T(?= (?:ER(?! N)|AH L|IH NG|IY$))")
"""A T between a vowel and a weak ending, as in "brighter", which many speakers say like a D."""
_LIST = re.compile(r"\w\s*(?:[,;](?!\d{3})| / )\s*\w")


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


def by_word(overruled: Overruled) -> Overruled:
    """Under the spelling that words have in a reading."""
    latin = {text: said for text, said in overruled.items() if re.fullmatch("[ -ÿ]+", text)}
    read = ((english.words(text), said) for text, said in latin.items())
    return {words[0]: said for words, said in read if len(words) == 1}


def of_word(word: str, overruled: Overruled = NONE) -> tuple[str, ...]:
    """The ways to say one word of a reading. Every word of a model gets its sound here."""
    return overruled.get(word) or tuple(_word_variants(word, flaps=True))


def sounds(written: Sequence[str]) -> set[pronunciation.Pronunciation]:
    """Every run of phonemes that the pronunciations of a word allow."""
    choices = ([each.split("/") for each in re.findall("[A-Z/]+", said)] for said in written)
    return {sound for choice in choices for sound in product(*choice)}


def guessed_words(text: str) -> list[str]:
    """Those that the dictionary lacks."""
    return [word for word in pronunciation.words(text) if word not in pronunciation.dictionary()]


def require_english(text: str, overruled: Overruled = NONE) -> None:
    for word in re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", text)):
        if not word.isascii() and set(guessed_words(word)) - set(overruled):
            raise KwsError(
                f"{word!r} is not English, so its sound is not known: teach it with `gru-kws train`"
            )


def pronunciations(
    text: str, weak: Collection[str] = FUNCTION_WORDS, overruled: Overruled = NONE
) -> tuple[str, ...]:
    """The ways to say a phrase, the usual one first: "S EH T | ~ AH/EY | T AY M ER".

    Each reading gets its usual sound before any gets a second. The `weak` words are marked, but
    for the last of the phrase. `sentences.weak_words` gives those that suit a whole model.
    """
    if not pronunciation.words(text):
        raise KwsError(f"{text!r:.60} holds no word to listen for")
    require_english(text, overruled := by_word(overruled))
    ranked = []
    for reading in filter(None, english.readings(text)):
        marks = ["~ " * (word in weak) for word in reading[:-1]] + [""]
        parts = [
            [(mark + said,) for said in of_word(word, overruled)]
            for mark, word in zip(marks, reading, strict=True)
        ]
        ranked += english.best_joined(parts, MAX_VARIANTS)
    written = [" | ".join(said) for _, said in sorted(ranked, key=lambda each: each[0])]
    fitting = [said for said in written if len(re.findall("[A-Z/]+", said)) <= MAX_PHONEMES]
    if written[0] not in fitting:
        raise KwsError(f"{text!r:.60} is too long: a phrase takes {MAX_PHONEMES} phonemes at most")
    return tuple(dict.fromkeys(fitting))[:MAX_VARIANTS]


def notes(texts: Sequence[str], overruled: Overruled = NONE) -> list[str]:
    """What may surprise the one who typed `texts` about how they are read."""

    def listed(found: Sequence[str]) -> str:
        names = [f"{each!r:.60}" for each in dict.fromkeys(found)]
        return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")

    said, overruled = [], by_word(overruled)
    guessed = [word for text in texts for word in guessed_words(text) if word not in overruled]
    if guessed:
        said.append(
            f"The English dictionary lacks {listed(guessed)}, so that is a guess."
            " Overrule it with --pronounce. For another language, use `gru-kws train`."
        )
    if lists := [text for text in texts if _LIST.search(text)]:
        said.append(
            f"One phrase, to be said as a whole: {listed(lists)}. For several, give each its own"
            " --say, or write (this|that)."
        )
    if signs := [sign for text in texts for sign in english.dropped_signs(text)]:
        said.append(f"Not read aloud: {listed(signs)}. If a sign is to be said, type its word.")
    if short := [word for text in texts for word in english.abbreviations(text)]:
        said.append(
            f"Heard both as a word and letter by letter: {listed(short)}. For only one of the two,"
            " type it in lower case, or with spaces between its letters."
        )
    return said


def refuse_homophones(texts: Sequence[str]) -> None:
    """Refuse English keywords that sound the same. Those that the dictionary lacks are let be."""
    english = [text for text in texts if text.isascii() and pronunciation.words(text)]
    said = {
        text: [" ".join(each) for each in islice(product(*map(_unflapped, words)), MAX_VARIANTS)]
        for text in english
        if not guessed_words(text)
        for words in [pronunciation.words(text)]
    }
    graph.of_phrases(said)


def _unflapped(word: str) -> list[str]:
    return _word_variants(word, flaps=False)
