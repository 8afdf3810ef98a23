"""From typed text to pronunciations, as a recipe's [pronunciations] holds them."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice, product
from types import MappingProxyType

from gru_kws.errors import KwsError
from gru_kws.fixed import graph
from gru_kws.fixed.settings import MAX_PHONEMES, MAX_VARIANTS
from gru_kws.language import english, pronunciation
from gru_kws.language.base import Language
from gru_kws.language.ipa import nearest
from gru_kws.language.languages import ENGLISH
from gru_kws.phrases.ambiguity import sharing

Overruled = Mapping[str, tuple[str, ...]]
"""The pronunciations that the user gave for single words."""
NONE: Overruled = MappingProxyType({})

_MOST_CHOICES = 10
"""In a rival of several words, since each doubles its sounds. With few, a rival would lose to the
command's own word, which keeps all its choices."""
_LIST = re.compile(r"\w\s*(?:[,;](?!\d{3})| / )\s*\w")


def is_list(text: str) -> bool:
    return _LIST.search(text) is not None


def by_word(overruled: Overruled, language: Language = ENGLISH) -> Overruled:
    """Under the spelling that words have in a reading."""
    texts = [text for text in overruled if not language.is_english or re.fullmatch("[ -ÿ]+", text)]
    read = ((language.words(text), overruled[text]) for text in texts)
    return {words[0]: said for words, said in read if len(words) == 1}


def of_words(
    words: Collection[str], overruled: Overruled, language: Language
) -> dict[str, tuple[str, ...]]:
    """The ways to say each word of a reading. Every word of a model gets its sound here.

    A rival may be several words, which are then said as one.
    """
    parts = [part for word in words for part in word.split()]
    usual = language.pronunciations(part for part in parts if part not in overruled)

    def ways(word: str) -> tuple[str, ...]:
        each = [overruled.get(part) or usual[part] for part in word.split()]
        if len(each) == 1:
            return each[0]
        joined = islice(map(" ".join, product(*each)), MAX_VARIANTS)
        return tuple(said if said.count("/") <= _MOST_CHOICES else nearest(said) for said in joined)

    return {word: ways(word) for word in words}


def kept_apart(words: Collection[str], overruled: Overruled, language: Language) -> Overruled:
    """With `overruled`, the words that lose a choice of phonemes, which made them sound like
    another word. In English, words that can be said alike are true homophones."""
    if language.is_english:
        return overruled
    rivals = " ".join(each for word in words for each in (word, *language.opposites(word))).split()
    said = language.pronunciations(word for word in rivals if word not in overruled)
    ways = {each: each.split() for variants in said.values() for each in variants}
    owners: dict[str, set[str]] = {}
    for word, variants in said.items():
        for each in variants:
            owners.setdefault(each, set()).add(word)
    for first, others in sharing({each: sounds([each]) for each in ways}).items():
        for second in (each for each in others if owners[each] != owners[first]):
            pairs = zip(nearest(first).split(), nearest(second).split(), strict=False)
            for at, (own, other) in enumerate(pairs):
                ways[first][at] = ways[first][at] if own == other else own
    narrowed = {word: tuple(" ".join(ways[each]) for each in said[word]) for word in said}
    return {word: each for word, each in narrowed.items() if each != said[word]} | dict(overruled)


def sounds(written: Sequence[str]) -> set[pronunciation.Pronunciation]:
    """Every run of phonemes that the pronunciations of a word allow."""
    choices = ([each.split("/") for each in re.findall("[A-Z/]+", said)] for said in written)
    return {sound for choice in choices for sound in product(*choice)}


def pronunciations(
    text: str,
    weak: Collection[str] | None = None,
    overruled: Overruled = NONE,
    language: Language = ENGLISH,
) -> tuple[str, ...]:
    """The ways to say a phrase, the usual one first: "S EH T | ~ AH/EY | T AY M ER".

    Each reading gets its usual sound before any gets a second. The `weak` words, or else the
    function words, are marked, but for the last of the phrase. `sentences.with_phrases` chooses
    those that suit a whole model.
    """
    if not language.words(text):
        raise KwsError(f"{text!r:.60} holds no word to listen for")
    language.require_readable(text, overruled := by_word(overruled, language))
    weak, ranked = language.function_words if weak is None else weak, []
    for reading in filter(None, language.readings(text)):
        marks = ["~ " * (word in weak) for word in reading[:-1]] + [""]
        ways = of_words(reading, overruled, language)
        parts = [
            [(mark + said,) for said in ways[word]]
            for mark, word in zip(marks, reading, strict=True)
        ]
        ranked += english.best_joined(parts, MAX_VARIANTS)
    written = [" | ".join(said) for _, said in sorted(ranked, key=lambda each: each[0])]
    fitting = [said for said in written if len(re.findall("[A-Z/]+", said)) <= MAX_PHONEMES]
    if written[0] not in fitting:
        raise KwsError(f"{text!r:.60} is too long: a phrase takes {MAX_PHONEMES} phonemes at most")
    return tuple(dict.fromkeys(fitting))[:MAX_VARIANTS]


def notes(
    texts: Sequence[str], overruled: Overruled = NONE, language: Language = ENGLISH
) -> list[str]:
    """What may surprise the one who typed `texts` about how they are read."""

    def listed(found: Sequence[str]) -> str:
        names = [f"{each!r:.60}" for each in dict.fromkeys(found)]
        return ", ".join(names[:8]) + (f" and {len(names) - 8} more" if len(names) > 8 else "")

    said, overruled = [], by_word(overruled, language)
    guessed = [w for text in texts for w in language.guessed_words(text) if w not in overruled]
    if guessed:
        said.append(
            f"The English dictionary lacks {listed(guessed)}, so that is a guess."
            " Overrule it with --pronounce. For another language, give --language."
        )
    said += filter(None, [language.facts.advice])
    if lists := [text for text in texts if is_list(text)]:
        said.append(
            f"One phrase, to be said as a whole: {listed(lists)}. For several, give each its own"
            " --say, or write (this|that)."
        )
    if signs := [sign for text in texts for sign in language.dropped_signs(text)]:
        said.append(f"Not read aloud: {listed(signs)}. If a sign is to be said, type its word.")
    if short := [word for text in texts for word in english.abbreviations(text)]:
        said.append(
            f"Heard both as a word and letter by letter: {listed(short)}. For only one of the two,"
            " type it in lower case, or with spaces between its letters."
        )
    return said


def refuse_homophones(texts: Sequence[str]) -> None:
    """Refuse English keywords that sound the same. Those that the dictionary lacks are let be."""
    english = [text for text in texts if text.isascii() and ENGLISH.words(text)]
    said = {
        text: [" ".join(each) for each in islice(product(*ways), MAX_VARIANTS)]
        for text in english
        if not ENGLISH.guessed_words(text)
        for ways in [map(ENGLISH.unflapped, ENGLISH.words(text))]
    }
    graph.of_phrases(said)
