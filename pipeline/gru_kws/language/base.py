"""What the makers of phrases and grammars need to know of a language."""

import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from gru_kws.language.english import MAX_READINGS, Reading, best_joined

UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
"""Kana and Chinese characters, between whose words there are no spaces."""


@dataclass(frozen=True)
class Facts:
    """A section of languages.toml, which says what each one is."""

    function_words: str = ""
    opposites: str = ""
    negations: Sequence[str] = ()
    skip_words: Sequence[str] = ()
    heard_as: str = ""
    said_as: Mapping[str, str] = field(default_factory=dict)
    scripts: Sequence[str] = ()
    advice: str = ""


@cache
def _facts() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("languages.toml").read_text(encoding="utf-8"))


def _unpointed(word: str) -> str:
    """Without the vowel marks of Hebrew and Arabic, which people type in more ways than one."""
    return re.sub("[\u0591-\u05c7\u064b-\u0652]", "", word)


def primary(code: str) -> str:
    """The language of a code, without its region."""
    first = code.partition("-")[0]
    return {"cmn": "zh", "nb": "no"}.get(first, first)


class Language(ABC):
    def __init__(self, code: str) -> None:
        self.code, self.is_english = code, primary(code) == "en"
        self.facts = Facts(**_facts().get(primary(code), {}))
        self.function_words = frozenset(self.facts.function_words.split())

    @abstractmethod
    def choices(self, text: str, codes: bool = True) -> list[list[Reading]]:
        """For each word, number or sign of `text`, its readings, the usual one first.

        Without `codes`, a number has only its plainest readings.
        """

    @abstractmethod
    def dropped_signs(self, text: str) -> list[str]:
        """The signs of `text` that are neither read aloud nor punctuation."""

    @abstractmethod
    def pronunciations(self, words: Iterable[str]) -> dict[str, tuple[str, ...]]:
        """The ways to say each word of a reading, as a recipe writes them, the usual one first."""

    @abstractmethod
    def require_readable(self, text: str, overruled: Iterable[str] = ()) -> None:
        """Refuses a word that cannot be of this language, unless its sound is `overruled`."""

    def guessed_words(self, text: str) -> list[str]:
        """Those whose sound is less sure than that of the language's other words."""
        return []

    def words(self, text: str) -> list[str]:
        """The usual reading of `text`."""
        return [word for choice in self.choices(text) for word in choice[0]]

    def readings(self, text: str, codes: bool = True) -> list[Reading]:
        """The ways to read `text` aloud, the usual one first, and at most MAX_READINGS."""
        ranked = best_joined(self.choices(text, codes), MAX_READINGS)
        return list(dict.fromkeys(said for _, said in ranked))

    def _as_read(self, text: str) -> str:
        return " ".join(self.words(text.replace("_", " ")))

    @cached_property
    def _opposites(self) -> list[tuple[str, str, bool]]:
        """Both ways round, and whether they are stems."""
        pairs = [pair.split("/") for pair in self.facts.opposites.split()]
        return [
            (_unpointed(self._as_read(own.rstrip("*"))), self._as_read(to.rstrip("*")), "*" in own)
            for pair in pairs
            for own, to in (pair, pair[::-1])
        ]

    @property
    def runs_with_opposites(self) -> list[Reading]:
        """Those of more than one word."""
        return [tuple(own.split()) for own, _, _ in self._opposites if " " in own]

    def opposites(self, word: str) -> list[str]:
        """A run of words counts as one, with its spaces."""
        key = _unpointed(word)
        return sorted({
            other + key.removeprefix(own)
            for own, other, is_stem in self._opposites
            if key == own or (is_stem and key.startswith(own))
        })  # fmt: skip

    def negated(self, word: str, place: str) -> list[str]:
        """The words that stand for the "first" or the "last" one of a command, to negate it."""
        sides = (each.partition(f"{{{place}}}") for each in self.facts.negations)
        return [" ".join([*self.words(a), word, *self.words(b)]) for a, found, b in sides if found]

    def written(self, words: Iterable[str]) -> str:
        """A reading as text again, for a synthesizer."""
        return re.sub(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])|(?<=') ", "", " ".join(words))
